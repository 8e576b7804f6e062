"""The DAG and the direct driver take a run through the same stages, in the same order."""

import itertools

import pytest

from bench._runs.stages import Stage, stage_graph
from tests.support.studies import benchgrid, rows, write_study


@pytest.mark.parametrize(("publishes", "notifies"), list(itertools.product([False, True], repeat=2)))
def test_every_stage_is_listed_after_those_that_it_follows(publishes, notifies):
    graph = stage_graph(publishes=publishes, notifies=notifies)
    order = list(graph)
    assert all(order.index(earlier) < order.index(stage) for stage in graph for earlier in graph[stage])
    left_out = {Stage.PUBLISH: not publishes, Stage.NOTIFY: not notifies}
    assert set(order) == {stage for stage in Stage if not left_out.get(stage)}


@pytest.mark.parametrize("driver", ["direct", pytest.param("airflow", marks=pytest.mark.slow_fault)])
def test_a_command_fails_with_the_error_of_publish_and_keeps_its_report(home, tmp_path, driver):
    options = ["--no-airflow"] if driver == "direct" else []
    study = write_study(tmp_path, publish={"path": "iris.model"}, resampling={"iterations": 10})
    (model := tmp_path / "iris.model").write_text("a file of the user's")
    failed = benchgrid("run", study, *options, expect=2)
    assert "is no benchgrid model" in failed.stderr
    [report] = home.reports.rglob("report.html")
    assert (str(report) in failed.stdout) == (driver == "direct")
    model.unlink()
    assert "Published lda" in benchgrid("run", study, *options).stderr
    assert rows("SELECT outcome FROM publications ORDER BY run_id") == [("error",), ("published",)]
