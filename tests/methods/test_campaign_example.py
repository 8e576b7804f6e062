"""The example of docs/metrics.md, with the figures that it quotes."""

import pytest

from tests.support.needs import ROOT
from tests.support.studies import compute, rows

pytest.importorskip("imblearn")


def means(study, metric):
    chosen = f"study = '{study}' AND metric = '{metric}'"
    found = rows(f"SELECT learner, variant, avg(value) FROM scores WHERE {chosen} GROUP BY ALL")
    return {(learner, variant): mean for learner, variant, mean in found if learner != "rpart"}


def test_weights_and_smote_lower_the_cost_and_leave_the_order(home):
    ranking, cost = (
        compute(home, ROOT / "examples" / "campaign" / f"{name}.yaml") for name in ("ranking", "cost")
    )
    assert (ranking.failed, cost.failed, ranking.to_compute, cost.to_compute) == (0, 0, 30, 10)
    assert list(means("campaign-ranking", "pr_auc").values()) == pytest.approx([0.346] * 4, abs=0.015)
    costs = means("campaign-cost", "cost")
    quoted = [costs["named", "none"], costs["weighted", "none"], costs["weighted", "smote"]]
    assert quoted == pytest.approx([0.86, 0.54, 0.74], abs=0.01)
