version: "2"
run:
  build-tags: [browser, clusters, modules, mounts, namespaces, peers, release, stall]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, gocritic, intrange, misspell, nolintlint, revive, unconvert, unparam]
  settings:
    misspell:
      ignore-rules: [cancelled]
    depguard:
      rules:
        nats:
          list-mode: lax
          files: ["!$test", "!**/broker/*.go", "!**/integration/**"]
          deny: [{pkg: github.com/nats-io, desc: "only broker knows subjects, streams and consumers"}]
        # Outside tests, each part of the tree imports of salvo only what its rule allows. A path
        # without $ takes in the packages below it. A package in no rule falls under "leaves".
        leaves:
          list-mode: lax
          files: ["!$test", "!${base-path}/{broker,cmd,integration,worker,producer/{intake,graph,selector,example}}/**",
            "!${base-path}/internal/{calls,cli,client,cluster,coordinator,input,live,nitro,node,snakemake,store,view}/**", "!${base-path}/producer/*.go"]
          deny: &salvo [{pkg: salvo/, desc: "that is against the direction of imports in .golangci.yml"}]
        base:
          list-mode: lax
          files: ["!$test", "${base-path}/{internal/node,producer/selector}/**"]
          deny: *salvo
          allow: [salvo/schema, salvo/internal/units, salvo/internal/wake, salvo/internal/node/slots]
        broker:
          list-mode: lax
          files: ["!$test", "${base-path}/broker/**"]
          deny: *salvo
          allow: [salvo/schema, salvo/internal/units, salvo/broker]
        input:
          list-mode: lax
          files: ["!$test", "${base-path}/internal/input/**"]
          deny: *salvo
          allow: [salvo/schema, salvo/internal/units, salvo/internal/input, salvo/internal/node/slots, salvo/worker/direct]
        store:
          list-mode: lax
          files: ["!$test", "${base-path}/internal/store/**"]
          deny: *salvo
          allow: [salvo/schema, salvo/internal/units, salvo/internal/printed, salvo/internal/store]
        cluster:
          list-mode: lax
          files: ["!$test", "${base-path}/internal/{cluster,nitro}/**"]
          deny: *salvo
          allow: [salvo/schema, salvo/internal/units, salvo/internal/node, salvo/internal/input, salvo/internal/store, salvo/internal/cluster]
        worker:
          list-mode: lax
          files: ["!$test", "${base-path}/worker/**"]
          deny: *salvo
          allow: [salvo/schema, salvo/internal/units, salvo/internal/version, salvo/internal/node, salvo/broker,
            salvo/internal/wake, salvo/internal/printed, salvo/internal/cluster/scheduler, salvo/worker]
        ledger:
          list-mode: lax
          files: ["!$test", "${base-path}/internal/coordinator/ledger/**"]
          deny: *salvo
          allow: [salvo/schema, salvo/internal/units, salvo/internal/wake, salvo/internal/node/slots, salvo/producer/selector]
        roles: # the parts that the coordinator starts
          list-mode: lax
          files: ["!$test", "${base-path}/{producer/intake,producer/graph,internal/coordinator/*}/**"]
          deny: *salvo
          allow: [salvo/schema, salvo/internal/units, salvo/internal/version, salvo/internal/node, salvo/internal/input, salvo/internal/store,
            salvo/internal/wake, salvo/broker, salvo/internal/cluster/scheduler, salvo/producer/selector, salvo/producer/graph, salvo/internal/coordinator/ledger]
        clients: # what reaches a job from another process
          list-mode: lax
          files: ["!$test", "${base-path}/internal/client/**", "${base-path}/producer/*.go"]
          deny: *salvo
          allow: [salvo/schema, salvo/internal/units, salvo/internal/version, salvo/internal/input, salvo/internal/store, salvo/broker,
            salvo/internal/cluster, salvo/internal/client]
        live: # it reads tasks back as the intake does
          list-mode: lax
          files: ["!$test", "${base-path}/internal/live/**"]
          deny: *salvo
          allow: [salvo/schema, salvo/internal/store, salvo/broker, salvo/internal/cluster/submit, salvo/internal/client, salvo/producer/intake]
        snakemake:
          list-mode: lax
          files: ["!$test", "${base-path}/internal/snakemake/**"]
          deny: *salvo
          allow: [salvo/schema, salvo/internal/input, salvo/internal/store, salvo/internal/cluster/scheduler, salvo/internal/client, salvo/internal/live]
        calls: # it serves a script from within the coordinator's process
          list-mode: lax
          files: ["!$test", "${base-path}/internal/calls/**"]
          deny: *salvo
          allow: [salvo/schema, salvo/internal/wake, salvo/internal/input, salvo/internal/store, salvo/producer/intake, salvo/internal/coordinator$]
        views:
          list-mode: lax
          files: ["!$test", "${base-path}/internal/view/**"]
          deny: *salvo
          allow: [salvo/schema, salvo/internal/units, salvo/internal/printed, salvo/internal/input, salvo/internal/store,
            salvo/internal/client, salvo/internal/live, salvo/internal/view]
        coordinator: # it joins the parts; only calls, cli, cmd and integration are above it
          list-mode: lax
          files: ["!$test", "${base-path}/internal/coordinator/*.go"]
          deny: [{pkg: salvo/worker, desc: "a worker is another process"}, {pkg: salvo/internal/client, desc: "a client is another process"}]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
