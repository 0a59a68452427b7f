export PATH := $(CURDIR)/.toolchain/main/bin:$(PATH)

VERSION := $(shell sed -n 's/^appVersion: "\(.*\)"/\1/p' deploy/helm/berth/Chart.yaml)
# Ends with a slash, such as registry.example.com/ci/
PREFIX ?=
BASE ?= node:24-slim
# The first that answers. A docker client without a daemon does not.
BUILDER ?= $(shell for tool in docker podman buildah; do $$tool info >/dev/null 2>&1 && echo $$tool && break; done)

.PHONY: demo test check images toolchain

demo: toolchain
	@test/lab/demo

test:
	@test/run

check: toolchain
	npm run -s lint
	npm run -s typecheck

images:
	@test -n "$(BUILDER)" || { echo "make images needs a working docker, podman or buildah" >&2; exit 1; }
	$(BUILDER) build --build-arg BASE=$(BASE) -f Dockerfile.coordinator -t $(PREFIX)berth-coordinator:$(VERSION) .
	$(BUILDER) build --build-arg BASE=$(BASE) -f Dockerfile.agent -t $(PREFIX)berth-agent:$(VERSION) .

toolchain:
	@test/lab/toolchain
