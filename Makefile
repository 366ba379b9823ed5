# See docs/install.md. Each of these may be set on the command line.
PREFIX ?= ~/.local
DESTDIR ?=
ARCHS ?= amd64 arm64 ppc64le
BENCH ?=
# The packages that start goroutines.
RACE ?= $(shell go list ./... | sed 's/^salvo/./' | while read -r p; do grep -qE '^\s*go |\.Go\b' $$p/*.go && echo $$p; done)
SEED ?= 1
FAULTS ?= 1000
JOBS ?= 8
PYTHON ?= python3
# Resuming reads bytecode and annotations, which change with each version.
OTHER_PYTHONS ?=

SHELL := bash
.SHELLFLAGS := -euo pipefail -c
export CGO_ENABLED := 0
export PYTHON

BUILD := go build -trimpath -ldflags='-s -w'
UNRACED := TestShortCampaign|Backlog|ExhaustiveSearch|TestGenerated|TestTables|TestEditsAndReplays|TestNATS(Logins|Leader)|TestTheFirstPages
UNRACED := $(UNRACED)|TestScripts/^(run|again|sweep|input|format|standin|submit|nitro|view|print|edit_live|stream_backlog|stream_endless|fleet_task_)
TAGS := browser,clusters,modules,mounts,namespaces,peers,release,stall
# Recipes read this from the environment, so that any folder name is safe.
export ROOT_OF_INSTALL := $(DESTDIR)$(patsubst ~%,$(HOME)%,$(PREFIX))

.PHONY: build test test-race test-namespaces test-peers test-api test-browser test-clusters test-release \
	test-modules test-stall test-mounts test-python wheel lint bench chaos chaos-root install uninstall dist clean

build:
	$(BUILD) -o bin/salvo ./cmd/salvo

# End-to-end tests build the binary themselves, so the test cache would miss a change to it.
# A test that needs more than Go and a bare Linux goes behind the build tag of another target.
test:
	go test -count=1 -parallel 4 ./...

# GOFLAGS gives the detector to all that the tests build. Each process reports a race in a file
# as it finds it, so the run fails also for one that is killed, or whose exit nobody looks at.
# The round of faults is left out: its timeouts are too short for a program this much slower.
# To keep the checks short, so are the tests that repeat at a large size what others do, or in which
# little happens side by side; UNRACED=TestShortCampaign runs them. Properties get fewer cases.
test-race:
	@reports=$$(mktemp -d); trap 'rm -rf "$$reports"' EXIT; chmod 1777 "$$reports"; status=0; \
	export RAPID_CHECKS=10 CGO_ENABLED=1 GOFLAGS="$$(go env GOFLAGS) -race" GORACE="log_path=$$reports/race atexit_sleep_ms=0"; \
	go test -count=1 -parallel 4 -tags namespaces -skip '$(UNRACED)' $(RACE) || status=$$?; \
	for report in "$$reports"/*; do if test -e "$$report"; then cat "$$report"; status=1; fi; done; \
	exit $$status

test-namespaces:
	go test -count=1 -tags namespaces -run 'InNamespaces|ShortCampaign' ./integration ./integration/chaos

# These stories mostly wait, for a heartbeat to grow old or a stop to be overdue.
test-mounts:
	unshare --mount go test -count=1 -parallel 8 -tags mounts -run OnMounts ./integration ./integration/chaos

test-peers:
	go test -count=1 -tags peers -run 'GNUParallel|TestGlobs(Sort|GoTo)|WithPeers' ./internal/input/sweep ./worker/process ./integration

test-python: build
	$(PYTHON) -m pytest -q
	for python in $(OTHER_PYTHONS); do "$$python" -m pytest -q python/tests/test_resume.py -k 'change or annotated'; done

test-api:
	.ci/check-api

test-browser test-clusters test-release test-modules test-stall: test-%:
	go test -count=1 -tags $* ./integration/$*

# The linter's cache holds the paths of its findings, so a cache that clones share reports another clone's files.
lint:
	GOGC=400 GOLANGCI_LINT_CACHE=$$PWD/bin/lint-cache golangci-lint run ./...
	go vet -tags $(TAGS) ./...
	find .ci scripts integration -type f -exec awk 'FILENAME ~ /[.]sh$$/ || /^#!.*sh/ { print FILENAME } { nextfile }' {} + | \
		xargs -d '\n' shellcheck
	$(PYTHON) -m ruff check .
	$(PYTHON) -m ruff format --check python
	$(PYTHON) -m mypy

bench:
	go run ./integration/bench $(BENCH)

chaos:
	go run ./integration/chaos -seed $(SEED) -faults $(FAULTS) -jobs $(JOBS)

chaos-root:
	go run ./integration/chaos -seed $(SEED) -faults $(FAULTS) -jobs $(JOBS) -root

# $(call copy,FOLDER,FILE...) copies files with their paths, for all users to read.
copy = find $(2) -name '*.salvo*' -prune -o -type f -print0 | tar -c --null -T - --mode=go=rX | \
	tar -x --no-same-owner -C $(1)

# $(call generate,FOLDER) writes the man pages and the completions under FOLDER/share.
define generate
	mkdir -p $(1)/share/{man/man1,bash-completion/completions,zsh/site-functions,fish/vendor_completions.d}; \
	GOOS= GOARCH= go run ./internal/cli/manual $(1)/share/man/man1; \
	bin/salvo completion bash >$(1)/share/bash-completion/completions/salvo; \
	bin/salvo completion zsh >$(1)/share/zsh/site-functions/_salvo; \
	bin/salvo completion fish >$(1)/share/fish/vendor_completions.d/salvo.fish
endef

install: build
	@umask 022; to=$$ROOT_OF_INSTALL; \
	install -D bin/salvo "$$to/bin/salvo"; \
	$(call generate,"$$to"); \
	mkdir -p "$$to"/share/{salvo,doc/salvo}; \
	$(call copy,"$$to/share/salvo",scripts); \
	$(call copy,"$$to/share/doc/salvo",docs LICENSE $(wildcard README.md CHANGELOG.md)); \
	echo "installed $$to/bin/salvo"

uninstall:
	cd "$$ROOT_OF_INSTALL" && rm -rf bin/salvo share/{salvo/scripts,doc/salvo,man/man1/salvo{,-*}.1} \
		share/{bash-completion/completions/salvo,zsh/site-functions/_salvo,fish/vendor_completions.d/salvo.fish}

# Prints the name and the folder of each module that is linked in.
LINKED := go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/salvo | sort -u

dist: build
	@rm -rf dist; umask 022; version=$$(bin/salvo version | cut -d ' ' -f 2); \
	for arch in $(ARCHS); do \
		export GOOS=linux GOARCH=$$arch; name=salvo-$$version-linux-$$arch; to=dist/$$name; \
		$(BUILD) -o $$to/bin/salvo ./cmd/salvo; \
		$(call generate,$$to); \
		$(call copy,$$to,scripts docs LICENSE $(wildcard README.md CHANGELOG.md)); \
		install -D -m 644 "$$(go env GOROOT)/LICENSE" $$to/licenses/go/LICENSE; \
		$(LINKED) | while read -r module folder; do \
			find "$$folder" -type f -regextype egrep -regex '.*/(LICEN[CS]E|COPYING|NOTICE|PATENTS)[^/]*' -printf '%P\n' | \
				while read -r file; do install -D -m 644 "$$folder/$$file" "$$to/licenses/$$module/$$file"; done; \
			test -d "$$to/licenses/$$module" || { echo "$$module has no licence file" >&2; exit 1; }; \
		done; \
		tar -cz -f $$to.tar.gz --sort=name --owner=0 --group=0 --numeric-owner -C dist $$name; \
		rm -r $$to; echo $$to.tar.gz; \
	done; \
	cd dist; sha256sum -- *.tar.gz >SHA256SUMS

wheel:
	$(PYTHON) python/build_wheel.py

clean:
	rm -rf bin dist scripts/example.txt.salvo*
