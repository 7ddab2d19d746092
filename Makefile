# Each target does its own set-up, in .venv. It needs Python 3.11 or later and a C compiler.
PYTHON ?= python3
BIN := .venv/bin
COMPILED := $(shell grep -rlx 'import cython' agent --include='*.py') $(shell find agent -name '*.pxd')
BUILD_INPUTS := pyproject.toml setup.py $(COMPILED)

.PHONY: demo test lint wheel-check arm-check bench clean

demo: .venv/agent-installed
	@$(BIN)/nad-train lab --scenario demo --out build/demo > /dev/null
	$(BIN)/nad-agent --pcap build/demo/demo.pcap

test: .venv/all-installed
	$(BIN)/pytest --numprocesses auto --dist worksteal

lint: .venv/all-installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports --no-cache
	$(BIN)/python typings/generate.py
	$(BIN)/mypy

wheel-check: .venv/all-installed
	rm -rf build/checked # so that it holds one wheel
	$(BIN)/python -m build --outdir build/checked > build/checked.log
	for python in $(PYTHON) $(NEWER_PYTHON); do \
		PYTHON=$$python tests/install/check.sh build/checked/*.whl || exit; \
	done

arm-check: .venv/agent-installed
	tests/install/arm.sh

bench: .venv/all-installed
	$(BIN)/python -m benchmarks

clean:
	rm -rf .venv build typings/cython/cimports
	find agent -name '*.so' -delete

$(BIN)/python:
	$(PYTHON) -m venv .venv
	mkdir -p build

# An old extension would hide edits to its source, so these depend on every compiled file.
.venv/agent-installed: $(BUILD_INPUTS) | $(BIN)/python
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	touch $@

.venv/all-installed: $(BUILD_INPUTS) | $(BIN)/python
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[train,cluster,report,notify,dev]'
	touch $@ .venv/agent-installed
