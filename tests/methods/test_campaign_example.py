"""The example of docs/decisions.md, with the figures that it quotes."""

import pytest

from tests.support.needs import ROOT
from tests.support.studies import compute, rows

pytest.importorskip("imblearn")


def means(study, metric):
    chosen = f"study = '{study}' AND metric = '{metric}'"
    found = rows(f"SELECT learner, variant, avg(value) FROM scores WHERE {chosen} GROUP BY ALL")
    return {(learner, variant): mean for learner, variant, mean in found if learner != "rpart"}


def test_the_threshold_lowers_the_cost_and_weights_and_smote_add_nothing(home):
    ranking, cost = (
        compute(home, ROOT / "examples" / "campaign" / f"{name}.yaml") for name in ("ranking", "cost")
    )
    assert (ranking.failed, cost.failed) == (0, 0)
    assert list(means("campaign-ranking", "pr_auc").values()) == pytest.approx([0.346] * 4, abs=0.015)
    costs = means("campaign-cost", "cost")
    assert (costs.pop(("named", "none")), min(costs.values()), max(costs.values())) == pytest.approx(
        (0.53, 0.59, 0.62), abs=0.01
    )
    assert rows("SELECT DISTINCT round(threshold, 2) FROM results WHERE study = 'campaign-cost'") == [(0.09,)]
