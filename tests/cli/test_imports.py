"""What has little to do imports no library that it does not need, as imports would be most of its time."""

import subprocess
import sys

from tests.support.studies import write_study

FETCH = """
from bench._home import Home
from bench._runs.planning.fetching import fetch
from bench._runs.request import new_request
assert fetch(Home.open(), new_request(Home.open(), sys.argv[1]), 0, print)[1] is None
"""


def imported_by(code, *arguments):
    command = [sys.executable, "-c", f"import sys\n{code}\nprint(*sys.modules)", *arguments]
    return set(subprocess.check_output(command, text=True).split())


def test_a_query_and_the_wait_for_airflow_need_no_pandas():
    assert "pandas" not in imported_by("import bench._cli.app, bench._store.database, bench._runs.outcome")


def test_fetching_again_does_not_import_the_learners(home, tmp_path):
    (tmp_path / "t.csv").write_text("x,y\n" + "".join(f"{row % 7},{'ab'[row % 2]}\n" for row in range(50)))
    study = write_study(tmp_path, datasets=[{"path": "t.csv", "target": "y"}], metric="auc")
    assert ["sklearn" in imported_by(FETCH, study) for _ in range(2)] == [True, False]


def test_the_order_of_imports_does_not_make_the_database_be_rebuilt(home):
    code = "from bench._store.database import Home, _layout; print(_layout(Home.open()))"
    firsts = ("bench._store.database", "bench._runs.outcome", "bench._store.research_rows")
    layouts = {subprocess.check_output([sys.executable, "-c", f"import {each}; {code}"]) for each in firsts}
    assert len(layouts) == 1
