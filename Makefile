# Building needs only Go. The other targets install what they lack: tools into .tools, programs by scripts/install.

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)
IMAGE ?= hookwharf
ARCH ?= $(shell go env GOARCH)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
PACKAGES ?= ./... ./test/...

FIRST_RELEASE = 70e0d94

RELEASE = CGO_ENABLED=0 go build -trimpath -ldflags '-s -w -X github.com/hookwharf/hookwharf/services/cmd/hookwharf/internal/cli.version=$(VERSION)'
# Go's test cache cannot see the binary that the system tests run.
TEST = go test -count=1 -timeout 20m

.PHONY: help build run test test-race test-deploy test-matrix test-upgrade lint generate bench pgo chaos image dist FORCE

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  make %-12s %s\n", $$1, $$2}' Makefile

build: ## Build bin/hookwharf
	go build -o bin/hookwharf ./services/cmd/hookwharf

run: build ## Run everything on this machine, PostgreSQL included
	@scripts/install postgresql
	@exec bin/hookwharf dev $(ARGS)

test: build ## Run the unit, system and browser tests
	@scripts/install postgresql chromium nginx node
	$(TEST) $(ARGS) $(PACKAGES)

test-race: ## Run the unit tests and the engine's system tests under the race detector
	@scripts/install postgresql
	go build -race -pgo=off -o bin/hookwharf-race ./services/cmd/hookwharf
	HOOKWHARF_TEST_BINARY="$(CURDIR)/bin/hookwharf-race" $(TEST) -race $(or $(ARGS),./... ./test/engine)

test-deploy: build ## Test the chart on a real API server, the alerts, the dashboard and the image
	@scripts/install postgresql promtool helm etcd kube-apiserver
	$(TEST) -tags deploy $(ARGS) ./test/deploy
	GOWORK=off go -C deploy/image test ./...

test-matrix: build ## Run the system tests on PostgreSQL 18, through PgBouncer, as four processes, and with unusual database defaults
	@scripts/install postgresql chromium nginx node pgbouncer postgresql-18
	HOOKWHARF_POSTGRES_BIN="$$(scripts/install --prefix)/tools/bin" $(TEST) $(or $(ARGS),./... ./test/...)
	HOOKWHARF_TEST_PGBOUNCER=1 $(TEST) $(or $(ARGS),./test/...)
	HOOKWHARF_TEST_SPLIT=1 $(TEST) $(or $(ARGS),./test/...)
	HOOKWHARF_TEST_UNUSUAL_DEFAULTS=1 $(TEST) $(or $(ARGS),./test/...)

test-upgrade: build .tools/first-release/hookwharf ## Test against the first release's binary, and upgrade a million queued deliveries
	@scripts/install postgresql
	$(TEST) -timeout 60m -v -tags upgrade ./test/upgrade -old "$(CURDIR)/.tools/first-release/hookwharf" $(ARGS)

.tools/first-release/hookwharf:
	rm -rf $(@D) && mkdir -p $(@D)/source
	git archive --output $(@D)/source.tar $(FIRST_RELEASE) && tar -xf $(@D)/source.tar -C $(@D)/source
	go -C $(@D)/source build -buildvcs=false -o ../hookwharf ./services/cmd/hookwharf
	rm -rf $(@D)/source $(@D)/source.tar

lint: .tools/golangci-lint .tools/buf ## Lint the Go code, tests included, and the protobuf files
	go vet -tags deploy,upgrade ./... ./test/...
	.tools/golangci-lint run --build-tags deploy,upgrade ./... ./test/...
	cd deploy/image && GOWORK=off ../../.tools/golangci-lint run ./...
	.tools/buf lint

generate: .tools/buf .tools/protoc-gen-go .tools/protoc-gen-go-grpc .tools/protoc-gen-grpc-gateway ## Regenerate code and reference pages
	.tools/buf generate
	.tools/buf generate --template buf.gen.internal.yaml
	go test -count=1 ./services/cmd/hookwharf/internal/config -run ReferencePage -update

bench: build ## Measure against the baseline; ARGS=-h lists the options
	@scripts/install postgresql
	go run ./test/bench $(ARGS)

pgo: build ## Rewrite the CPU profile that builds use for profile-guided optimization
	@scripts/install postgresql
	go run ./test/bench -alone -rounds 1 -length 4s -only rest,grpc,batch,ten,sql-cpu,keys,cel,https \
		-pgo services/cmd/hookwharf/default.pgo $(ARGS)

chaos: build ## Run under seeded faults and judge the history; ARGS=-h lists the options
	@scripts/install postgresql
	go run ./test/chaos $(ARGS)

image: ## Build the container image into dist/, without a daemon
	GOOS=linux GOARCH=$(ARCH) $(RELEASE) -o dist/linux_$(ARCH)/hookwharf ./services/cmd/hookwharf
	GOWORK=off go -C deploy/image run . -binary "$(CURDIR)/dist/linux_$(ARCH)/hookwharf" -arch $(ARCH) \
		-name $(IMAGE) -version $(VERSION) -out "$(CURDIR)/dist"

dist: ## Build the release archives and their checksums into dist/
	@set -e; for platform in $(PLATFORMS); do \
		os=$${platform%/*}; arch=$${platform#*/}; archive=hookwharf_$(VERSION)_$${os}_$$arch.tar.gz; echo dist/$$archive; \
		GOOS=$$os GOARCH=$$arch $(RELEASE) -o dist/$${os}_$$arch/hookwharf ./services/cmd/hookwharf; \
		tar -czf dist/$$archive $(wildcard README.md CHANGELOG.md LICENSE) docs deploy -C dist/$${os}_$$arch hookwharf; \
	done
	cd dist && shasum -a 256 hookwharf_$(VERSION)_*.tar.gz > hookwharf_$(VERSION)_checksums.txt

.tools/buf: TOOL = github.com/bufbuild/buf/cmd/buf@v1.75.0
.tools/golangci-lint: TOOL = github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
.tools/protoc-gen-go: TOOL = google.golang.org/protobuf/cmd/protoc-gen-go@v1.36.12
.tools/protoc-gen-go-grpc: TOOL = google.golang.org/grpc/cmd/protoc-gen-go-grpc@v1.6.2
.tools/protoc-gen-grpc-gateway: TOOL = github.com/grpc-ecosystem/grpc-gateway/v2/protoc-gen-grpc-gateway@v2.34.0

# A tool is built when it is missing, or was built from another version.
.tools/%: FORCE
	@go version -m $@ 2>/dev/null | awk '$$1 == "mod" {print $$3}' | grep -qxF $(lastword $(subst @, ,$(TOOL))) || \
		{ echo "Building $(TOOL)"; GOBIN="$(CURDIR)/.tools" go install $(TOOL); }
