# Runs a command with MySQL, Kafka and a search engine up. See docs/testing.md.
WITH_SERVERS := go run ./testenv/cmd/testenv exec --

.PHONY: build test demo scale lint

build:
	CGO_ENABLED=0 go build -trimpath -o bin/tidemark ./cmd/tidemark

# -count=1, because Go's test cache cannot see the servers or the binary that the tests build.
test:
	$(WITH_SERVERS) go test -count=1 -timeout 15m $(ARGS) ./...

demo:
	go run ./testenv/cmd/demo $(ARGS)

scale:
	$(WITH_SERVERS) go test -count=1 -timeout 60m -v -tags scale -run Scale $(ARGS) ./testenv/e2e

lint:
	@unformatted=$$(gofmt -l .) && test -z "$$unformatted" || { echo "run gofmt -w on:" $$unformatted; exit 1; }
	go vet -tags scale,chaos,bench ./...
	golangci-lint run ./...
