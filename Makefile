PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
# A 1.x release with a wheel for this Python.
OLD_DUCKDB = $(shell $(BIN)/python -c 'import sys; print("1.1.3" if sys.version_info < (3, 14) else "1.4.2")')

.PHONY: install demo test test-faults lint speed

install: $(INSTALLED)

# uv only makes the install quick; `pip install -r requirements.txt -e .` gives the same.
$(INSTALLED): requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "benchgrid needs Python 3.11 or newer: make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python -r requirements.txt -e . \
		|| $(BIN)/pip install --quiet -r requirements.txt -e .
	touch $@

demo: install
	$(BIN)/benchgrid run quickstart

# An old client, with which a test reads the database.
.venv/duckdb-1: | $(INSTALLED)
	$(BIN)/pip install --quiet --disable-pip-version-check --no-warn-conflicts --target $@ duckdb==$(OLD_DUCKDB)

test: install .venv/duckdb-1
	$(BIN)/pytest -q -n 2 --dist loadfile

test-faults: install
	$(BIN)/pytest -q -m slow_fault

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

speed: install
	$(BIN)/python -m tests.speed.cells $(SETS)
