VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
MODULE  := $(shell go list -m)
BUILD   := CGO_ENABLED=0 go build -trimpath -ldflags '-s -w -X $(MODULE)/cmd/bellows/internal/cli.version=$(VERSION)'
IMAGE   ?= localhost/bellows:dev
DIST    ?= dist
ARCH    ?= $(shell go env GOARCH)

.PHONY: build test test-integration test-workers test-services test-mesos lint generate bench dist image

build: ## bin/bellows
	$(BUILD) -o bin/bellows ./cmd/bellows

test: ## every test that needs only Go
	go test ./...

test-integration: ## those, and the tests against real services, which .ci/run installs
	$(MAKE) --jobs 2 --output-sync test-workers test-services

# These take half of the time, most of it waiting, so they run beside the rest.
test-workers:
	go test -tags integration -timeout 60m ./test/workers

test-services:
	go test -tags integration -p 1 -timeout 30m $$(go list -tags integration ./... | grep -v /test/workers)

test-mesos: ## the tests against the Mesos binaries in $MESOS_BIN
	@test -x "$(MESOS_BIN)/mesos-master" || { echo "set MESOS_BIN to a folder with mesos-master and mesos-agent" >&2; exit 2; }
	go test -tags mesos -count 1 -parallel 4 -timeout 30m ./test/survival
	go test -tags mesos -count 1 ./mesos ./test/serving -run 'RealMesos|OnMesos'
	go test -tags mesos -count 1 -timeout 30m ./mesos/model ./cluster/mesos -run Conformance

lint:
	go vet -tags integration,mesos ./...
	golangci-lint run
	tsc --project cmd/bellows/internal/server/dashboard/jsconfig.json

bench: ## one table of figures, baselines and targets; ARGS='-only churn' for part of it
	@go run ./bench $(ARGS)

generate: ## needs protoc
	go generate ./mesos/...

dist: ## static binaries for Linux
	for arch in amd64 arm64; do GOOS=linux GOARCH=$$arch $(BUILD) -o dist/bellows-linux-$$arch ./cmd/bellows || exit; done
	cd dist && sha256sum bellows-linux-* > SHA256SUMS

image: ## $(DIST)/bellows-image.tar, an OCI image named $(IMAGE); it needs no container engine
	GOOS=linux GOARCH=$(ARCH) $(BUILD) -o $(DIST)/bellows-linux-$(ARCH) ./cmd/bellows
	go run ./deploy/image $(IMAGE) $(ARCH) $(DIST)/bellows-linux-$(ARCH) > $(DIST)/bellows-image.tar
