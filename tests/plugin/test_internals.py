"""Airflow's internals stay in one place, under a bound on its version.

The tests that start Airflow exercise each of them: `benchgrid run` the task API, the pages the login and
the permissions, and the faults the DAG runs' states.
"""

import ast
import tomllib
from importlib import metadata

from packaging.requirements import Requirement
from packaging.version import Version

from tests.support.needs import ROOT

PUBLIC = (
    "airflow.sdk",
    "airflow.providers",
    "airflow.configuration",
    "airflow.listeners",
    "airflow.plugins_manager",
    "airflow.dag_processing.bundles",
)


def test_other_modules_import_only_airflows_public_interface():
    for path in [*ROOT.glob("plugins/**/*.py"), *ROOT.glob("dags/*.py")]:
        imported = [node.module for node in ast.walk(ast.parse(path.read_text())) if hasattr(node, "module")]
        private = [name for name in imported if name.startswith("airflow.") and not name.startswith(PUBLIC)]
        assert not private or path.name == "_internals.py", (path, private)
        assert "_AIRFLOW_" not in path.read_text() or path.name == "_internals.py", path


def test_the_bound_admits_all_of_the_minor_release_that_is_tested_and_no_later_one():
    declared = map(
        Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    )
    [bound] = [each.specifier for each in declared if each.name == "apache-airflow"]
    tested = Version(metadata.version("apache-airflow"))
    assert tested in bound
    assert f"{tested.major}.{tested.minor}.0" in bound
    assert f"{tested.major}.{tested.minor + 1}" not in bound
