# Building and testing need only Go. The other targets build their tools into bin/tools.

TOOLS := $(CURDIR)/bin/tools
export PATH := $(TOOLS):$(PATH)

.PHONY: build run test test-all lint generate verify bench

build: ## Build bin/bothy
	CGO_ENABLED=0 go build -o bin/bothy ./cmd/bothy

run: build ## Run the server, with a PostgreSQL of its own
	bin/bothy serve

test: ## Run every test, against real PostgreSQL
	go test -count=1 -timeout 30m ./...

test-all: ## Also run the tests that need other programs or take long
	go test -tags extended -count=1 -timeout 30m ./...

lint: $(TOOLS) ## Vet and lint the Go code and the API
	go vet -tags extended ./...
	golangci-lint run ./...
	go run ./proto/internal/imports .cache/proto
	buf lint proto

generate: $(TOOLS) ## Write gen/ and the reference pages in docs/
	rm -rf gen/bothy gen/db .cache/openapi
	go run ./proto/internal/imports .cache/proto
	buf format --write proto
	buf generate
	sqlc generate
	go generate ./...

verify: generate ## Fail if a generated file is out of date
	@test -z "$$(git status --porcelain -- gen proto docs | tee /dev/stderr)"

$(TOOLS): .ci/tools.mod .ci/tools.sum
	go build -modfile=.ci/tools.mod -o $(TOOLS)/ tool
	@touch $(TOOLS)

bench: build ## Time every feature beside pgbench; pass flags as BENCH='-only posts'
	go run ./cmd/bench $(BENCH)

.PHONY: dist
dist: ## Build the release archives and Debian packages in dist/; PLATFORMS and VERSION choose which
	cmd/bothy/packaging/release.sh

.PHONY: chaos
chaos: ## Cause faults under load and check the promises; SEED and ROUNDS repeat or lengthen a run
	go test -tags extended ./server/chaostest -v -count=1 -timeout 2h -run '^TestChaos$$' -chaos.rounds=$(or $(ROUNDS),8) -chaos.seed=$(or $(SEED),$$(date +%s))
