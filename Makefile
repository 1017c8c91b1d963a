# `make demo` and `make test` need only Python 3.11-3.13. Each sets up .venv if it must.

VENV ?= .venv
SUPPORTED := import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 14))
PYTHON ?= $(firstword $(foreach python,python3 python3.13 python3.12 python3.11,\
	$(shell $(python) -c '$(SUPPORTED)' 2>/dev/null && echo $(python))))
MEMBERS := $(patsubst %/pyproject.toml,%,$(wildcard src/*/pyproject.toml))
BIN := $(abspath $(VENV))/bin
READY := $(VENV)/.ready
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode -c constraints.txt
VERSION = $(shell $(BIN)/python -c 'import promus_core; print(promus_core.__version__)')

export PATH := $(BIN):$(CURDIR)/.tools/bin:$(PATH)

.PHONY: demo test test-packaging test-contracts lint docs tools dist bench constraints

demo: $(READY)
	$(BIN)/promus demo

test: $(READY)
	$(BIN)/pytest -q -n auto --maxprocesses 8 -rs

test-packaging: $(READY)
	$(BIN)/pytest -q -m packaging tests/packaging

test-contracts: $(READY)
	cd contracts && ../.tools/bin/forge fmt --check && ../.tools/bin/forge test
	$(BIN)/python scripts/build_contracts.py --check

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/python scripts/build_reference.py --check

docs: $(READY)
	$(BIN)/python scripts/build_reference.py

tools:
	scripts/install-tools

# Without the pin, the root wheel would name its members by a temporary path.
DIST ?= dist
dist: $(READY)
	PROMUS_PIN='==$(VERSION)' $(BIN)/uv build --quiet --all-packages --clear --out-dir $(DIST)

bench: $(READY)
	$(INSTALL) --group bench
	for benchmark in benchmarks/*.py; do $(BIN)/python $$benchmark || exit; done

constraints: $(READY)
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		$(addsuffix /pyproject.toml,$(MEMBERS)) --group dev --group bench \
		$(foreach member,$(notdir $(MEMBERS)),--no-emit-package $(member)) -o constraints.txt

$(READY): pyproject.toml constraints.txt $(addsuffix /pyproject.toml,$(MEMBERS))
	@test -n "$(PYTHON)" || { echo "Promus needs Python 3.11, 3.12 or 3.13 on PATH." >&2; exit 1; }
	test -x $(BIN)/uv || { $(PYTHON) -m venv $(VENV) && $(BIN)/pip install --quiet uv; }
	$(INSTALL) $(addprefix -e ,$(MEMBERS)) --group dev
	touch $@
