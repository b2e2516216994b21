PYTHON ?= python3
PYTEST_ARGS ?=
BENCH_ARGS ?=
IMAGE ?= localhost/keel:$(shell sed -n 's/^__version__ = "\(.*\)"/\1/p' keel/__init__.py)
BUILDER ?= $(notdir $(firstword $(shell command -v docker; command -v podman; command -v buildah) docker))
BIN := .venv/bin
OLDEST := .tools/oldest
DEBIAN_PACKAGES := busybox-static debootstrap docker-registry e2fsprogs git gpg gpg-agent iproute2 jq openssl procps systemd-container
# One worker more than two cores, since tests also wait for systemd and the API server.
PYTEST := -m pytest -n 3 --dist loadfile $(PYTEST_ARGS)
# As pip does for an installed Keel. The engine's processes write no bytecode, and would compile it at each start.
COMPILE := -m compileall -q keel

.DEFAULT_GOAL := help
.DELETE_ON_ERROR:
.NOTPARALLEL:
.PHONY: bench bench-fleet soak e2e chaos test-vm image help demo demo-cluster demo-shell test test-slow test-oldest test-newest test-cold lint generate setup bytecode debian-packages

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "make %-13s %s\n", $$1, $$2 }' Makefile

demo: .venv/runtime.stamp ## Apply examples/quickstart to a temporary root, twice (no cluster, no root)
	@PATH="$(CURDIR)/$(BIN):$$PATH" sh examples/demo.sh

demo-cluster: .venv/runtime.stamp ## The same through a throwaway API server, the agent and kubectl (no root)
	@$(BIN)/python -m examples.demo_cluster

demo-shell: .venv/runtime.stamp ## Open a shell on a throwaway cluster of three nodes, for the tutorial (no root)
	@$(BIN)/python -m examples.demo_cluster --shell

test: setup lint ## Set up, then run the linters and the tests
	$(BIN)/python $(PYTEST) -m 'not slow'

test-slow: setup ## Run the long scenarios: molecule, the jobs, real restarts, packages and fleets
	$(BIN)/python $(PYTEST) -m slow

test-oldest: debian-packages $(OLDEST)/dev.stamp ## Run the engine's tests on Python 3.11 and ansible-core 2.19
	$(OLDEST)/bin/python $(COMPILE)
	$(OLDEST)/bin/python $(PYTEST) tests/engine tests/roles

test-newest: setup
	$(BIN)/python $(PYTEST) tests/engine tests/roles

test-cold: setup ## Run the engine's tests without its fork servers
	KEEL_ENGINE=cold $(BIN)/python $(PYTEST) tests/engine tests/roles

# The first test also waits for the images, which can take longer than any other test may.
e2e: DEBIAN_PACKAGES += buildah
e2e: .venv/dev.stamp debian-packages ## Build the image, install deploy/ on a real node, and use it (root)
	$(BIN)/python -m pytest tests/e2e -o faulthandler_timeout=1800 $(PYTEST_ARGS)

# The first test also waits for the disks and the boot.
test-vm: DEBIAN_PACKAGES += qemu-system-x86 qemu-utils
test-vm: setup ## Run the kernel's tests in two virtual machines, alone (root)
	$(BIN)/python -m pytest -n 2 --dist loadfile --no-loadscope-reorder tests/vm -o faulthandler_timeout=1800 $(PYTEST_ARGS)

chaos: setup ## Run real agents and the controller under seeded faults, then check every host (root)
	$(BIN)/python -m pytest tests/chaos $(PYTEST_ARGS)

image: ## Build the container image, named IMAGE, for PLATFORM or else this machine
	$(BUILDER) build --file deploy/Dockerfile $(if $(BASE),--build-arg BASE=$(BASE)) \
		$(if $(PLATFORM),--platform $(PLATFORM)) --tag $(IMAGE) .

soak: setup ## Have one agent make 1,000 runs, and check that it does not grow
	KEEL_SOAK_RUNS=1000 $(BIN)/pytest -rP -o faulthandler_timeout=0 tests/agent/test_soak.py

bench: bytecode ## Measure Keel beside ansible-playbook, Puppet and CFEngine (installs the last two if root)
	@sh tests/bench/install-peers.sh
	@$(BIN)/python -m tests.bench $(BENCH_ARGS)

bench-fleet: bytecode ## Measure the status of up to 5,000 nodes on a real API server and controller
	@$(BIN)/python -m tests.bench.fleet $(BENCH_ARGS)

lint: .venv/dev.stamp ## Run ruff, mypy, import-linter and ansible-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	ANSIBLE_COLLECTIONS_PATH="$(CURDIR)/keel/ansible_runtime" PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/ansible-lint --offline \
		roles playbooks molecule examples/command/roles keel/molecule/playbooks keel/scaffold/sample_type

generate: .venv/runtime.stamp ## Write the files that are generated from the code
	$(BIN)/python -m keel.api.crd.generate
	$(BIN)/python -m keel.scaffold.schemas
	$(BIN)/python -m tests.deploy.generate
	$(BIN)/python -m tests.docs.generate

setup: bytecode debian-packages ## Install all that the tests need
	@$(BIN)/python -m tests.bed.tools etcd kube-apiserver kubectl helm lua promtool || echo "The tests that need it will skip."

bytecode: .venv/dev.stamp
	@$(BIN)/python $(COMPILE)

# All but jq are for tests that run as root. apt's lists tell the test bed where to get a host's root.
debian-packages:
	@if [ "$$(id -u)" = 0 ] && command -v apt-get >/dev/null; then \
		missing=$$(for name in $(DEBIAN_PACKAGES); do \
			dpkg-query -W -f '$${Status}' $$name 2>/dev/null | grep -q 'ok installed' || echo $$name; done); \
		if [ -n "$$missing" ] || [ -z "$$(apt-get indextargets 'Origin: Debian')" ]; then \
			apt-get update -qq || echo "Going on with the package lists that apt has."; \
			DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $$missing; \
		fi; \
	fi

# The image's Python if it can be had, so that the tests run on what is shipped.
$(BIN)/pip:
	python=$$($(if $(filter file,$(origin PYTHON)),$(PYTHON) -m tests.bed.tools python3.13 ||) echo $(PYTHON)) \
		&& "$$python" -m venv .venv

.venv/runtime.stamp: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	@touch $@

.venv/dev.stamp: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[collections,dev]'
	@touch $@ .venv/runtime.stamp

$(OLDEST)/bin/pip:
	python=$$($(PYTHON) -m tests.bed.tools python3.11) && "$$python" -m venv $(OLDEST)

$(OLDEST)/dev.stamp: pyproject.toml constraints.txt | $(OLDEST)/bin/pip
	$(OLDEST)/bin/pip install --quiet --constraint constraints.txt --editable '.[collections]' cryptography hypothesis pytest pytest-xdist
	@touch $@
