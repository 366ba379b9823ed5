version: "2"
run:
  build-tags: [browser, clusters, namespaces, peers, release, stall]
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
        # The layers, lowest first. Outside tests, a package imports only from the layers before its own.
        # internal/cli is above them all.
        records: # records, and facts about a node or an allocation
          list-mode: lax
          files: ["!$test", "**/schema/*.go", "**/internal/units/*.go", "**/internal/host/*.go",
            "**/internal/scheduler/*.go", "**/internal/spawn/*.go", "**/internal/direct/*.go"]
          deny: &upward [{pkg: salvo/, desc: "it is not in a lower layer; see .golangci.yml"}]
        formats: # formats, transport and processes
          list-mode: lax
          files: ["!$test", "**/broker/*.go", "**/internal/taskfile/*.go", "**/internal/tasklog/*.go",
            "**/internal/slots/*.go", "**/internal/process/*.go", "**/internal/site/*.go", "**/internal/submit/*.go"]
          deny: *upward
          allow: [salvo/schema$, salvo/internal/units$, salvo/internal/host$, salvo/internal/scheduler$,
            salvo/internal/spawn$, salvo/internal/direct$]
        accounts: # what is computed from tasks and rows
          list-mode: lax
          files: ["!$test", "**/internal/sweep/*.go", "**/internal/tally/*.go", "**/internal/window/*.go",
            "**/internal/output/*.go", "**/internal/keeper/*.go"]
          deny: *upward
          allow: [salvo/schema$, salvo/internal/units$, salvo/internal/host$, salvo/internal/scheduler$,
            salvo/internal/spawn$, salvo/internal/direct$, salvo/broker$, salvo/internal/taskfile$,
            salvo/internal/tasklog$, salvo/internal/slots$, salvo/internal/process$, salvo/internal/site$,
            salvo/internal/submit$]
        files: # a job's files, and views of them
          list-mode: lax
          files: ["!$test", "**/internal/jobdir/*.go", "**/internal/query/*.go", "**/internal/progress/*.go"]
          deny: *upward
          allow: [salvo/schema$, salvo/internal/units$, salvo/internal/host$, salvo/internal/scheduler$,
            salvo/internal/spawn$, salvo/internal/direct$, salvo/broker$, salvo/internal/taskfile$,
            salvo/internal/tasklog$, salvo/internal/slots$, salvo/internal/process$, salvo/internal/site$,
            salvo/internal/submit$, salvo/internal/sweep$, salvo/internal/tally$, salvo/internal/window$,
            salvo/internal/output$, salvo/internal/keeper$]
        roles: # the roles in a job
          list-mode: lax
          files: ["!$test", "**/worker/*.go", "**/internal/intake/*.go", "**/internal/collector/*.go",
            "**/internal/fleet/*.go", "**/internal/remote/*.go", "**/internal/export/*.go"]
          deny: *upward
          allow: [salvo/schema$, salvo/internal/units$, salvo/internal/host$, salvo/internal/scheduler$,
            salvo/internal/spawn$, salvo/internal/direct$, salvo/broker$, salvo/internal/taskfile$,
            salvo/internal/tasklog$, salvo/internal/slots$, salvo/internal/process$, salvo/internal/site$,
            salvo/internal/submit$, salvo/internal/sweep$, salvo/internal/tally$, salvo/internal/window$,
            salvo/internal/output$, salvo/internal/keeper$, salvo/internal/jobdir$, salvo/internal/query$,
            salvo/internal/progress$]
        jobs: # whole jobs
          list-mode: lax
          files: ["!$test", "**/producer/*.go", "**/internal/job/*.go", "**/internal/dashboard/*.go"]
          deny: *upward
          allow: [salvo/schema$, salvo/internal/units$, salvo/internal/host$, salvo/internal/scheduler$,
            salvo/internal/spawn$, salvo/internal/direct$, salvo/broker$, salvo/internal/taskfile$,
            salvo/internal/tasklog$, salvo/internal/slots$, salvo/internal/process$, salvo/internal/site$,
            salvo/internal/submit$, salvo/internal/sweep$, salvo/internal/tally$, salvo/internal/window$,
            salvo/internal/output$, salvo/internal/keeper$, salvo/internal/jobdir$, salvo/internal/query$,
            salvo/internal/progress$, salvo/worker$, salvo/internal/intake$, salvo/internal/collector$,
            salvo/internal/fleet$, salvo/internal/remote$, salvo/internal/export$]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
