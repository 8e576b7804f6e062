PYTHON ?= python3
BIN := .venv/bin
# A 1.x release with a wheel for this Python.
OLD_DUCKDB = $(shell $(BIN)/python -c 'import sys; print("1.1.3" if sys.version_info < (3, 14) else "1.4.2")')
TEST_EXTRAS := boosting,celery,delta,dev,mlflow,postgres,s3
# Some tests of every package of the source. They start no Airflow, cluster or browser, and few processes.
test-files = $(patsubst %,tests/$(1)/test_%.py,$(2))
QUICK_TESTS := tests/stats tests/tuning \
	$(call test-files,analysis,blocks compare time_scores) \
	$(call test-files,cli,checking init) \
	$(call test-files,cluster,packing slurm_replies) \
	$(call test-files,datasets,columns delimited downloads folders formats new_rows spec) \
	tests/features/test_features.py::test_no_rows_own_label_changes_its_features \
	tests/docs/test_pages.py \
	$(call test-files,kernels,compiled trees) \
	$(call test-files,learners,composites) \
	$(call test-files,methods,metrics pins) \
	$(call test-files,model,labels saved_models) \
	$(call test-files,monitoring,data_alarms) \
	$(call test-files,notebook,fingerprint given_studies) \
	$(call test-files,pipeline,deciding) \
	$(call test-files,plugin,environment executors internals ipc messages study_summaries) \
	tests/publishing/test_gate.py::test_a_model_is_fitted_on_tested_rows_and_a_rollback_holds \
	$(call test-files,report,consistency) \
	$(call test-files,runs,hosts lease recovery reuse_rules) \
	$(call test-files,store,database) \
	$(call test-files,study,extends files job_keys splits yaml) \
	tests/worker

.PHONY: install bytecode demo docs check test test-faults lint speed speed-boosting

# Installs $(1) at the pinned versions. uv only makes it quick; pip gives the same.
install-pinned = $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python -c requirements.txt -e '$(1)' \
	|| $(BIN)/pip install --quiet -c requirements.txt -e '$(1)'

install: .venv/installed-extras

.venv/installed: requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "benchgrid needs Python 3.11 or newer: make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check uv
	$(call install-pinned,.)
	touch $@

.venv/installed-extras: .venv/installed
	$(call install-pinned,.[$(TEST_EXTRAS)])
	touch $@

.venv/installed-docs: .venv/installed
	$(call install-pinned,.[docs])
	touch $@

.venv/installed-peers: .venv/installed-extras
	$(call install-pinned,.[benchmarks])
	touch $@

# By pip, since uv would pass over a build of PyTorch for the CPU that pip is set up to find.
.venv/installed-tabicl: .venv/installed-extras
	$(BIN)/pip install --quiet --disable-pip-version-check -c requirements.txt -e '.[tabicl]'
	touch $@

# The demo needs no extra, so it does not wait for them.
demo: .venv/installed
	$(BIN)/benchgrid run examples/demo.yaml

# The manual as a site, in site/. A broken link fails it.
docs: .venv/installed-docs
	$(BIN)/python docs/generate_reference.py
	$(BIN)/sphinx-build --quiet --fresh-env --fail-on-warning --keep-going --nitpicky docs site

# An old client, with which a test reads the database.
.venv/duckdb-1: | .venv/installed
	$(BIN)/pip install --quiet --disable-pip-version-check --no-warn-conflicts --target $@ duckdb==$(OLD_DUCKDB)

# The tests start many processes, and each would compile the source anew where Python keeps no bytecode.
bytecode: install
	$(BIN)/python -m compileall -q bench plugins

check: lint bytecode
	$(BIN)/pytest -q -n 2 --dist loadfile $(QUICK_TESTS)

test: bytecode .venv/duckdb-1
	$(BIN)/pytest -q -n 2 --dist loadfile

test-faults: bytecode .venv/installed-tabicl
	$(BIN)/pytest -q -n 2 --dist loadfile -m slow_fault

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

speed: install
	$(BIN)/python -m tests.speed.cells $(SETS)

speed-boosting: .venv/installed-peers
	$(BIN)/python -m tests.speed.boosting $(SETS)
