# Runs a command with MySQL, Kafka and a search engine up. See testenv/README.md.
WITH_SERVERS := go run ./testenv/cmd/testenv exec --

# Tests run the binary as it ships, and share its build cache.
export CGO_ENABLED := 0
export GOFLAGS += -trimpath

# ./... stops at a nested module. See go.work.
PACKAGES := ./... ./testenv/chaos/... ./testenv/e2e/...

FUZZTIME ?= 30s
TEST_LIMIT ?= 25m
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)

# Each release has a folder of golden copies, named by its commit or tag. There is no other list.
GOLDEN := testenv/testdata/releases
RELEASES ?= $(notdir $(wildcard $(GOLDEN)/*))
UPGRADE_TEST := go test -count=1 -timeout 15m -vet=off -tags upgrade $(ARGS) ./testenv/e2e/upgrade

.PHONY: build dist deploy-check upgrade capture-release test test-full browser demo scale bench bench-docs chaos chaos-mutants matrix fuzz properties statements statements-mutants simulate lint security

build:
	go build -o bin/tidemark ./cmd/tidemark

# Each package of cases would otherwise build the binary for itself.
test upgrade scale: build
test upgrade scale: export TIDEMARK_TEST_BINARY ?= $(CURDIR)/bin/tidemark

dist:
	deploy/dist.sh '$(VERSION)'

# See deploy/README.md.
deploy-check: dist
	TIDEMARK_TEST_QUICK_JVM=1 deploy/with-tools.sh $(WITH_SERVERS) go test -count=1 -timeout 30m -v -tags deploy $(ARGS) ./testenv/deploy

# -count=1, because Go's test cache cannot see the servers or the binary that the tests run.
# `make lint` runs go vet, whose results go test could not reuse.
test:
	TIDEMARK_TEST_QUICK_JVM=1 $(WITH_SERVERS) go test -count=1 -vet=off -timeout $(TEST_LIMIT) -tags '$(TAGS)' $(ARGS) $(PACKAGES)

# Adds the other modes of each end-to-end case, the longest cases, and the tests that start a broker or an engine of their own.
test-full:
	$(MAKE) test TAGS=full,browser TEST_LIMIT=60m

upgrade capture-release: export TIDEMARK_TEST_QUICK_JVM := 1

# The cases mostly wait, so the releases run at once.
upgrade:
	@test -n '$(RELEASES)' || { echo "no release has a folder in $(GOLDEN)"; exit 1; }
	$(WITH_SERVERS) $(MAKE) -j $(RELEASES:%=upgrade-from-%)

upgrade-from-%:
	deploy/with-release.sh '$*' $(UPGRADE_TEST)

# The folder is made last, because it adds the release to the list.
capture-release:
	@test -n '$(RELEASE)' || { echo "name the commit or tag: make capture-release RELEASE=v1.2.3"; exit 1; }
	@test ! -e '$(GOLDEN)/$(RELEASE)' || { echo "$(GOLDEN)/$(RELEASE) exists, and golden copies are not rewritten"; exit 1; }
	rm -rf bin/captured && mkdir -p bin/captured $(GOLDEN)
	deploy/with-release.sh '$(RELEASE)' $(WITH_SERVERS) $(UPGRADE_TEST) -capture $(CURDIR)/bin/captured
	git show '$(RELEASE):docs/tidemark.schema.json' > bin/captured/tidemark.schema.json
	mv bin/captured '$(GOLDEN)/$(RELEASE)'

demo:
	TIDEMARK_TEST_QUICK_JVM=1 go run ./testenv/cmd/demo $(ARGS)

# One package at a time, because the cases measure.
scale:
	$(WITH_SERVERS) go test -count=1 -p 1 -timeout 60m -v -tags scale -run Scale $(ARGS) ./testenv/e2e/...

# Needs Chromium or Chrome on PATH.
browser:
	TIDEMARK_TEST_QUICK_JVM=1 TIDEMARK_TEST_SCREENSHOTS=$(CURDIR)/bin/screenshots $(WITH_SERVERS) go test -count=1 -tags browser -run '^TestPage[A-Z]' $(ARGS) ./testenv/e2e/commands

# These start their own servers, with TLS and logins.
security:
	TIDEMARK_TEST_QUICK_JVM=1 go test -count=1 -timeout 20m -tags security -run Security $(ARGS) ./testenv/e2e/security

# See testenv/bench/README.md. ARGS=-list names the scenarios. Long loads need Java's optimising compiler.
bench:
	TIDEMARK_TEST_QUICK_JVM= go run -tags bench ./testenv/bench $(ARGS)

# Writes the figures in the documentation. RESULTS=bin/bench/results.json also makes those the committed results.
bench-docs: RESULTS ?= docs/benchmark.json
bench-docs:
	go run -tags bench ./testenv/bench -publish '$(RESULTS)'

# The chaos runs start their own servers.
chaos:
	TIDEMARK_TEST_QUICK_JVM=1 go test -count=1 -timeout 0 -v -tags chaos -run FullRun ./testenv/chaos $(ARGS)

chaos-mutants:
	go test -count=1 -timeout 30m -v -tags chaos -run Mutants ./testenv/chaos $(ARGS)

matrix:
	TIDEMARK_TEST_QUICK_JVM=1 ROWS='$(ROWS)' testenv/matrix.sh $(ARGS)

# go test fuzzes one target at a time.
fuzz:
	@set -e; for package in $$(go list ./source/... ./pipeline/kafka); do \
		listed=$$(go test -list '^Fuzz' $$package) || { echo "$$listed"; exit 1; }; \
		for target in $$(echo "$$listed" | grep '^Fuzz'); do \
			echo "== $$target in $$package"; \
			go test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 5x $$package; \
		done; \
	done

properties: SEEDS ?= 40
properties:
	TIDEMARK_TEST_QUICK_JVM=1 $(WITH_SERVERS) go test -count=1 -timeout 0 -parallel 2 -v -run '^TestRandomDefinitions$$' ./testenv/e2e/documents -seeds $(SEEDS) -steps 30 $(ARGS)

# A seed has 100 statements. They need only MySQL, which the test starts.
statements: SEEDS ?= 100
statements:
	go test -count=1 -timeout 0 -v -run '^TestRandomStatements$$' ./testenv/statements -seeds $(SEEDS) $(ARGS)

statements-mutants:
	go test -count=1 -timeout 30m -v -tags chaos -run Mutants ./testenv/statements $(ARGS)

simulate: SEEDS ?= 5000
simulate:
	go test -count=1 -timeout 0 -run '^TestSimulation$$' ./pipeline/internal/simulation -seeds $(SEEDS) $(ARGS)

# The linter's cached findings name files by their full paths, so two checkouts cannot share them.
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/lint-cache
lint:
	@unformatted=$$(gofmt -l .) && test -z "$$unformatted" || { echo "run gofmt -w on:" $$unformatted; exit 1; }
	go vet -tags full,scale,chaos,bench,browser,security,deploy,upgrade,mariadb,mysql57 $(PACKAGES)
	golangci-lint run $(PACKAGES)
	cd deploy/internal/lint && export GOWORK=off && go vet ./... && golangci-lint run ./...
