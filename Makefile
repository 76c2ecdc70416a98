PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# One process for each core. A file's tests stay together, so that they can share an index.
PYTEST := $(BIN)/pytest --numprocesses auto --dist loadfile

.PHONY: run test test-fast lint bench

run: $(VENV)/installed
	$(BIN)/microgoogle serve

test: $(VENV)/installed-test
	$(PYTEST) $(TESTS)

test-fast: $(VENV)/installed-test
	$(PYTEST) -m "not slow" $(TESTS)

lint: $(VENV)/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# make bench SITES=directory DATA=directory [ONLY="pages ranking"]; see docs/benchmarks.md
bench: $(VENV)/installed-bench
	$(BIN)/python -m benchmarks $(SITES) $(DATA) $(ONLY)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("MicroGoogle needs Python 3.11 or later: try make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV) || { rm -rf $(VENV); exit 1; }

$(VENV)/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet -c constraints.txt -e .
	@touch $@

$(VENV)/installed-%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet -c constraints.txt -e '.[test,$*]'
	@touch $@
