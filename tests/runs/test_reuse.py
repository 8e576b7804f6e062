import shutil
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata

import pytest

from bench._home import Home
from tests.support.jobs import SMALL_BUDGET
from tests.support.studies import benchgrid, compute, rows, scores, troubled, write_study


def test_only_what_is_new_is_computed(home, tmp_path):
    def computed(options=None, **settings):
        return compute(home, write_study(tmp_path, **settings), **options or {}).to_compute

    assert computed(learners=["lda", "qda"]) == 4
    before = scores()
    assert computed(learners=["lda", "qda"]) == 0
    assert computed(learners=["qda", {"name": "renamed", "use": "lda"}], name="other") == 0
    assert computed(learners=["qda", "naiveBayes", "lda"]) == 2
    assert set(before) < set(scores())
    assert computed({"fresh": True, "learners": ["lda"]}, learners=["qda", "naiveBayes", "lda"]) == 2
    assert rows("SELECT count(*) FROM results WHERE study = 'tiny'") == [(6,)]
    assert rows("SELECT count(*) FROM records") == [(8,)]


def test_changed_data_and_code_are_computed_again_and_the_old_results_kept(home, tmp_path):
    data = tmp_path / "data.csv"
    data.write_text("x,y\n" + "".join(f"{row % 7 + row % 2},{'ab'[row % 2]}\n" for row in range(40)))
    study = write_study(
        tmp_path, datasets=[{"path": "data.csv", "target": "y"}], learners=["lda", troubled("none")]
    )
    assert compute(home, study).to_compute == 4
    with (tmp_path / "troubled.py").open("a") as source:
        source.write("CHANGED = True\n")
    assert compute(home, study).to_compute == 2
    data.write_text(data.read_text() + "3,a\n")
    assert compute(home, study).to_compute == 4
    assert rows("SELECT (SELECT count(*) FROM results), count(*) FROM history") == [(4, 12)]


def test_another_library_version_counts_unless_the_study_takes_any(home, tmp_path, monkeypatch):
    compute(home, write_study(tmp_path))
    # A newer release, as far as the installed metadata can tell.
    info = tmp_path / "site" / "scipy-99.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Name: scipy\nVersion: 99\n")
    monkeypatch.syspath_prepend(info.parent)
    monkeypatch.setenv("PYTHONPATH", str(info.parent))
    assert metadata.version("scipy") == "99"
    assert compute(home, write_study(tmp_path, reuse="any-version")).to_compute == 0
    assert compute(home, write_study(tmp_path)).to_compute == 2


def test_outputs_that_are_now_wanted_are_computed(home, tmp_path):
    tuned = {"learners": ["rpart"], "tuning": SMALL_BUDGET}
    counts = "SELECT (SELECT count(*) FROM predictions), count(*) FROM traces"
    compute(home, write_study(tmp_path, **tuned, store={"predictions": False, "traces": False}))
    assert rows(counts) == [(0, 0)]
    assert compute(home, write_study(tmp_path, **tuned)).to_compute == 2
    assert rows(counts) == [(60, 12)]
    recounted = "SELECT job_key, avg((truth != predicted)::INT) FROM predictions GROUP BY 1 ORDER BY 1"
    assert rows(recounted) == rows("SELECT job_key, error FROM results ORDER BY 1")


@pytest.mark.slow_fault
def test_chunking_and_workers_change_no_result(home, lab, tmp_path, monkeypatch):
    study = write_study(
        tmp_path, learners=["randomForest", "nnet"], variants=["fil", "ro+pca+fil"], tuning=SMALL_BUDGET
    )
    monkeypatch.setenv("SLURM_CONF", lab.environment["SLURM_CONF"])
    lab.write_cluster(home, ssh=None, max_jobs_per_chunk=3)
    compute(home, study, cluster="lab")
    other = Home.open(tmp_path / "other")
    compute(other, study, workers=2)
    assert scores(home) == scores(other)
    for view, varying in (("predictions", "run_id"), ("traces", "run_id, seconds")):
        query = f"SELECT * EXCLUDE ({varying}) FROM {view} ORDER BY ALL"
        assert str(rows(query, home)) == str(rows(query, other))


@pytest.mark.slow_fault
def test_two_runs_at_once_leave_every_job_once(home, tmp_path):
    studies = [write_study(tmp_path, name=name, learners=["lda", name]) for name in ("knn", "qda")]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda study: benchgrid("run", study, "--no-airflow"), studies))
    assert rows("SELECT count(*), count(DISTINCT job_key) FROM results") == [(8, 6)]
    assert rows("SELECT count(*) FROM leaderboard") == [(4,)]


@pytest.mark.parametrize("harm", ["remove", "spoil", "move"])
def test_the_database_is_built_again_from_the_records(stored, tmp_path, harm):
    home, before = stored.home, scores()
    if harm == "move":
        home = Home.open(shutil.move(home.root, tmp_path / "it's [moved]"))
    else:
        home.database.unlink() if harm == "remove" else home.database.write_text("spoilt")
    assert scores(home) == before
    assert rows("SELECT count(*) FROM predictions", home) == [(4 * 30 + 2 * 36,)]
