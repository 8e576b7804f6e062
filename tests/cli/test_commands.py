import json

import pytest

import bench
from tests.support.mirror import serve_mirror
from tests.support.studies import benchgrid, rows, write_study


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "quikstart"], "Did you mean 'quickstart'?"),
        (["run", "absent.yaml"], "no such study file"),
        (["run", "quickstart", "--learners", "ldaa"], "Did you mean 'lda'?"),
        (["plan", "quickstart", "--cluster", "hpc"], "unknown cluster 'hpc'"),
        (["report", "quickstart"], "has not been run yet"),
        (["sql", "SELECT * FROM result"], "results"),
        (["replay", "abcdef"], "has a job abcdef"),
        (["import", "absent.zip"], "No such file"),
    ],
    ids=str,
)
def test_a_mistake_gets_a_message_and_exit_code_2(arguments, message):
    errors = benchgrid(*arguments, expect=2).stderr
    assert message in errors
    assert "Traceback" not in errors


def test_sql_writes_json_and_csv_in_which_text_stays_text():
    query = "SELECT '=1+1' AS \"@a\", -1.5 AS b, NULL AS c, 'nan'::DOUBLE AS d"
    assert json.loads(benchgrid("sql", query, "--format=json").stdout) == [
        {"@a": "=1+1", "b": -1.5, "c": None, "d": None}
    ]
    assert benchgrid("sql", query, "--format=csv").stdout == "'@a,b,c,d\n'=1+1,-1.5,,nan\n"


def test_text_that_the_terminal_cannot_show_is_escaped(monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    assert "caf\\xe9" in benchgrid("sql", "SELECT 'café'").stdout


def test_the_python_api_and_plan_tell_the_same(tmp_path):
    study = write_study(tmp_path, learners=["lda", "sklearn.dummy.DummyClassifier"])
    result = bench.run(study, iterations=1)
    assert (result.jobs, result.computed, list(result.leaderboard.learner)) == (
        2,
        2,
        ["lda", "DummyClassifier"],
    )
    planned = json.loads(benchgrid("plan", study, "--format=json").stdout)
    assert (planned["jobs"], planned["finished"], planned["chunks"]) == (4, 2, 1)
    assert planned["cpu_hours"] == bench.plan(study).cpu_hours > 0
    result.report.unlink()
    assert bench.report("tiny").is_file()


def test_one_run_names_every_unavailable_set_and_can_go_on_without_them(tmp_path, monkeypatch):
    absent = [{"name": name, "url": f"https://example.org/{name}.csv"} for name in ("first", "second")]
    study = write_study(tmp_path, datasets=[*absent, "iris"])
    with serve_mirror() as mirror:
        monkeypatch.setenv("BENCHGRID_MIRROR", mirror)
        errors = benchgrid("run", study, expect=1).stderr
        assert all(
            text in errors.partition("Error:")[2]
            for text in ("first.csv", "second.csv", "--skip-unavailable")
        )
        assert not rows("FROM runs")
        assert "second" in bench.run(study, skip_unavailable=True).report.read_text()
    assert rows("SELECT DISTINCT dataset FROM results") == [("iris",)]
