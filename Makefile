PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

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

test: install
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
