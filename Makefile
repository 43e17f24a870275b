# build, run and test need only Go. lint and generate build their tools into bin/tools.

TOOLS := $(CURDIR)/bin/tools
export PATH := $(TOOLS):$(PATH)

# Vetting is left to make lint.
TEST := go test -count=1 -vet=off -timeout 30m

.PHONY: build run test test-all test-race lint generate verify bench

build: ## Build bin/bothy
	CGO_ENABLED=0 go build -o bin/bothy ./cmd/bothy

run: build ## Run the server, with a PostgreSQL of its own
	bin/bothy serve

test: ## Run the tests that need only Go and PostgreSQL, which is downloaded if it is not installed
	CGO_ENABLED=0 $(TEST) ./...

test-all: ## Also run those that need other programs or take long, which have the build tag extended
	CGO_ENABLED=0 $(TEST) -tags extended ./...

test-race: ## Run the tests of the server and the gateway under the race detector, which needs a C compiler
	CGO_ENABLED=1 $(TEST) -race $(filter-out %/chaostest %/embedded,$(shell go list ./server/... ./gateway/...))

lint: $(TOOLS) ## Vet and lint the Go code and the API
	go vet -tags extended,fixture ./...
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
	CGO_ENABLED=0 go test -tags extended ./server/chaostest -v -count=1 -timeout 2h -run '^TestChaos$$' -chaos.rounds=$(or $(ROUNDS),8) -chaos.seed=$(or $(SEED),$$(date +%s))
