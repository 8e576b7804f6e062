"""The example of a paper, through Airflow and a real Slurm, against TabArena's published scores."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bench
from tests.paper.test_artefacts import compiled
from tests.support.needs import ROOT, shared
from tests.support.studies import benchgrid


@pytest.mark.slow_fault
def test_the_example_lands_near_the_published_lightgbm_and_ranks_as_by_hand(home, lab, tmp_path, monkeypatch):
    arena = shared("data/arena")
    monkeypatch.setenv("TABARENA", str(arena))
    study = shutil.copytree(ROOT / "examples/paper", tmp_path / "paper") / "paper.yaml"
    assert len(study.read_text().splitlines()) < 40
    lab.write_cluster(home)
    finished = benchgrid("run", study, "--cluster", "lab", "--iterations", 1)

    compiled(Path(finished.stdout.splitlines()[-1]).parent / "paper")
    ours = bench.sql(
        """SELECT dataset, learner AS method, avg(CASE WHEN rmse IS NOT NULL THEN rmse
            WHEN dataset = 'maternal_health_risk' THEN cross_entropy ELSE 1 - auc END) AS error
        FROM results WHERE status = 'ok' GROUP BY ALL"""
    )
    everyone = pd.concat([ours, pd.read_csv(arena / "published.csv")])
    errors = everyone.pivot(index="dataset", columns="method", values="error").loc[ours.dataset.unique()]
    assert 0.9 < np.exp(np.log(errors["lightgbm[tuned]"] / errors["LightGBM (tuned)"]).mean()) < 1.1
    ranks = bench.sql("SELECT learner, mean_rank FROM leaderboard WHERE rank IS NOT NULL")
    # Equal AUCs were published with differences of 1e-16, and are ties.
    by_hand = errors.dropna(axis=1).round(12).rank(axis=1).mean()
    assert dict(ranks.to_numpy()) == pytest.approx(by_hand.to_dict())
