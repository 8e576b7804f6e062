"""`report --metric`, on real predictions."""

import tarfile
from pathlib import Path

import numpy as np
import pytest

import bench
from bench._errors import InputError
from bench._home import Home
from bench._runs.driving import finishing
from tests.support.studies import compute, rows, write_study

VERDICTS = "SELECT learner, variant, rank, among_best, metric, score, error FROM leaderboard"


def test_another_metric_turns_the_answer_round_and_changes_nothing_that_is_stored(home, tmp_path):
    random = np.random.default_rng(0)
    lines = [f"{random.normal(1.5 * (row < 30)):.4f},{'yes' if row < 30 else 'no'}\n" for row in range(600)]
    (tmp_path / "rare.csv").write_text("x,y\n" + "".join(lines))
    weighted = {
        "name": "weighted",
        "use": "sklearn.linear_model.LogisticRegression",
        "params": {"class_weight": "balanced"},
    }
    resampling = {"kind": "cv", "stratify": True}
    study = write_study(
        tmp_path,
        datasets=[{"path": "rare.csv", "target": "y"}],
        learners=["logistic", weighted],
        resampling=resampling,
        metric="error",
    )
    finishing.analyse(home, compute(home, study).run_id)
    stored = rows(VERDICTS), rows("SELECT count(*) FROM records")
    assert [row[0] for row in stored[0]] == ["logistic", "weighted"]
    assert rows("SELECT hides_rare_class, round(no_skill, 6) FROM baselines") == [(True, 0.05)]
    page = bench.report("tiny", metric="balanced_accuracy")
    assert page.parent.name == "by-balanced_accuracy"
    assert "Use weighted" in page.read_text()
    assert (rows(VERDICTS), rows("SELECT count(*) FROM records")) == stored
    with pytest.raises(InputError, match="Did you mean 'recall'"):
        bench.report("tiny", metric="recal")


def test_a_released_run_gets_the_new_report_and_keeps_its_stored_verdicts(tmp_path):
    with tarfile.open(Path(__file__).parents[1] / "store" / "format-1.tar.gz") as archive:
        archive.extractall(tmp_path / "released", filter="data")
    home = Home.open(tmp_path / "released" / "home")
    stored = rows(VERDICTS, home)
    assert all(metric == "error" and score == error for *_, metric, score, error in stored)
    assert "judges the run anew" in bench.report("released", home=home.root).read_text()
    assert rows(VERDICTS, home) == stored
