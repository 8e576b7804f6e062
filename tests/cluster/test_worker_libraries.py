"""A cluster has only the libraries that `cluster setup` installs, or that an earlier release of it did."""

import os
from importlib import metadata

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from bench._cluster.setup import WORKER_LIBRARIES
from bench._runs.driving import reconciling
from tests.support.studies import plan_run, write_study


def with_dependencies(names):
    found, waiting = set(), list(names)
    while waiting:
        name = canonicalize_name(waiting.pop())
        if name not in found:
            found.add(name)
            needs = map(Requirement, metadata.requires(name) or ())
            waiting += [need.name for need in needs if not need.marker or need.marker.evaluate({"extra": ""})]
    return found


def test_a_worker_needs_no_other_library(home, tmp_path, monkeypatch):
    # psutil serves only a local pool, and cachetools is uploaded with the code.
    allowed = with_dependencies([*WORKER_LIBRARIES, "psutil", "cachetools"]) | {"benchgrid"}
    absent = [
        module
        for module, sources in metadata.packages_distributions().items()
        if allowed.isdisjoint(map(canonicalize_name, sources))
    ]
    assert {"pandas", "duckdb", "airflow"} <= set(absent)
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "sitecustomize.py").write_text(
        "import sys\n"
        "class Absent:\n"
        "    def find_spec(name, path, target=None):\n"
        f"        if name in {absent}:\n"
        "            raise ModuleNotFoundError(f'No module named {name!r}', name=name)\n"
        "sys.meta_path.insert(0, Absent)\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"), prepend=os.pathsep)
    learners = ["gaussian_nb", "knn", "troubled.Troubled"]
    tuning = {"tuner": "random", "evaluations": 2}
    study = write_study(
        tmp_path, learners=learners, variants=["none", "pca"], tuning=tuning, resampling={"iterations": 1}
    )
    state = reconciling.advance(home, plan_run(home, study, workers=1), 300, lambda state: None)
    assert (state.state, state.failed) == ("finished", 0), state.message
