import subprocess

import psutil

import bench
from tests.support.studies import COMMAND, benchgrid, compute, rows, troubled, wait_for, write_study

ONCE = {"iterations": 1}


def test_a_learner_that_raises_hangs_or_crashes_costs_one_job(home, tmp_path):
    causes = {
        "exit": ("failed", "exit code 0"),
        "hang": ("timeout", "job_timeout, 5 s"),
        "kill-self": ("failed", "(signal 9) twice"),
        "nan": ("failed", "not finite"),
        "raise": ("failed", "RuntimeError: out of <luck>"),
        "segfault": ("failed", "(signal 11)"),
    }
    learners = [*map(troubled, ["scribble", *causes, "none"]), "sklearn.dummy.DummyClassifier"]
    study = write_study(tmp_path, learners=learners, resampling=ONCE, job_timeout="5s")
    assert compute(home, study, workers=1).submitted == 1

    results = bench.sql("SELECT * FROM standardised").set_index("learner")
    assert results.error["scribble"] == results.error["none"] < 0.2
    for name, (status, message) in causes.items():
        assert results.status[name] == status
        assert message in results.message[name]
        assert results.error[name] == results.error["DummyClassifier"]
        assert results.accuracy_by_predict[name] == 0
    assert results.train_seconds[list(causes)].isna().all()


def test_a_failure_is_reused_until_it_is_retried_or_gets_more_time(home, gate, tmp_path):
    gate.close()
    settings = {"learners": [troubled("raise", folder=str(gate.folder)), gate.learner], "resampling": ONCE}
    study = write_study(tmp_path, **settings, job_timeout="1s")
    compute(home, study)
    [(key,)] = rows("SELECT job_key FROM results WHERE learner = 'raise'")
    assert "raise RuntimeError" in benchgrid("replay", key[:8], expect=1).stderr
    assert "out of <luck>" in benchgrid("status").stdout
    gate.open()
    assert compute(home, study).to_compute == 0
    assert compute(home, write_study(tmp_path, **settings, job_timeout="1m")).to_compute == 1
    assert compute(home, study, retry_failed=True).to_compute == 1
    assert rows("SELECT status FROM results") == [("ok",)] * 2


def test_a_failing_trial_does_not_fail_its_job(home, tmp_path):
    tune = {"kind": ["a", "bad"], "depth": {"low": 1, "high": 2}}
    compute(
        home, write_study(tmp_path, learners=[{"use": "troubled.Troubled", "tune": tune}], resampling=ONCE)
    )
    assert rows("SELECT status, params->>'kind', evaluations FROM results") == [("ok", "a", 4)]
    assert rows("SELECT count(inner_score) FROM traces") == [(2,)]


def test_workers_end_with_a_killed_command_and_its_results_are_kept(home, gate, tmp_path):
    gate.close()
    study = write_study(tmp_path, learners=["lda", gate.learner], resampling=ONCE)
    command = subprocess.Popen(
        [*COMMAND, "run", study, "--no-airflow", "--workers=1"], stderr=subprocess.DEVNULL
    )
    worker = psutil.Process(wait_for(gate.held)[0])
    command.kill()
    command.wait()
    wait_for(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)
    gate.open()
    compute(home, study)
    assert rows("SELECT status FROM records") == [("ok",)] * 2


def test_tiny_classes_are_named_by_plan_and_the_run_completes(home, tmp_path):
    labels = ["a", "b"] * 20 + ["lone", "pair", "pair"]
    (tmp_path / "rare.csv").write_text("x,y\n" + "".join(f"{row % 9},{y}\n" for row, y in enumerate(labels)))
    study = write_study(
        tmp_path,
        datasets=[{"path": "rare.csv", "target": "y"}],
        learners=["lda", "rpart"],
        resampling={"kind": "cv", "stratify": True},
    )
    [note] = [note for note in bench.plan(study).notes if "Tiny classes" in note]
    assert all(name in note for name in ("rare", "'lone'", "'pair'"))
    compute(home, study)
    assert rows("SELECT status FROM results") == [("ok",)] * 10
