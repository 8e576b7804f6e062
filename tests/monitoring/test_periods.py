"""A table that grows by a week at a time."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import bench
from tests.monitoring.weeks import alarm_weeks
from tests.support.studies import benchgrid, rows


def week(number, *, signal=2.0, blank=False):
    random = np.random.default_rng(number)
    frame = pd.DataFrame(random.normal(size=(700, 3)), columns=["a", "b", "c"]).round(3)
    frame["y"] = (signal * frame.a + random.logistic(size=len(frame)) > 0).astype(int)
    frame["day"] = pd.Timestamp("2026-01-05") + pd.to_timedelta(
        7 * number + np.arange(len(frame)) // 100, "D"
    )
    return frame.assign(c=np.nan) if blank else frame


@pytest.mark.parametrize(
    "resampling",
    ["period: 7d, last: 3", pytest.param("folds: 3", marks=pytest.mark.slow_fault)],
)
def test_the_newest_rows_raise_alarms_that_stay_until_accepted(home, tmp_path, resampling):
    study, weeks = tmp_path / "weekly.yaml", [week(number) for number in range(6)]
    study.write_text(
        "datasets: [{path: t.csv, target: y}]\nlearners: [lda]\nmetric: auc\nfail_on_regression: true\n"
        f"resampling: {{kind: time, column: day, {resampling}}}\n"
    )

    def run(*more):
        weeks.extend(more)
        pd.concat(weeks).to_csv(tmp_path / "t.csv", index=False)
        return bench.run(study, workers=1)

    run()
    with pytest.raises(bench.RegressionError, match=r"(?s)'c' is blank.*on the newest 700 rows its AUC"):
        run(week(6, signal=0.8, blank=True))
    [(first,)] = rows("SELECT DISTINCT since_run_id FROM alarms")
    weeks[6] = week(6, signal=0.8)
    with pytest.raises(bench.RegressionError):
        run(week(7, signal=0.8))
    assert rows("SELECT kind, since_run_id FROM alarms") == [("score", first)]
    assert "Open alarms of weekly" in benchgrid("status").stdout
    assert "Closed: lda got worse" in benchgrid("accept", "weekly").stdout
    result = run(week(8, signal=0.8))
    assert 'id="figure-periods-1-t"' in result.report.read_text()
    predictions = bench.sql("SELECT *, probabilities[2] AS p FROM predictions").groupby("iteration")
    for (_, own), row in zip(predictions, bench.sql("FROM period_scores").itertuples(), strict=True):
        assert (row.score, row.test_rows) == (pytest.approx(roc_auc_score(own.truth, own.p)), len(own))
        assert 0.01 < row.score - row.score_low < 0.07


@pytest.mark.slow_fault
def test_calm_weeks_are_calm_and_a_drift_is_seen_by_its_second_week():
    """`python -m tests.speed.analysis alarms` gives the same figures from more weeks."""
    is_open = np.array([[False, *map(bool, alarm_weeks(seed, [0] * 10))] for seed in range(20)])
    # An alarm that is still open in the next week is not raised again.
    assert np.mean(is_open[:, 1:] & ~is_open[:, :-1]) <= 1 / 50
    assert np.mean([any(alarm_weeks(seed, [0.05] * 2)) for seed in range(30)]) >= 0.85
    assert alarm_weeks(0, [0, 0], blank="gappy") == [set(), {"gappy"}]


def test_weeks_of_few_rows_are_judged_together(home, tmp_path):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"day": pd.date_range("2026-01-05", periods=420, freq="8h")})
    frame["a"] = random.normal(size=420).round(3)
    frame["y"] = (50_000 + 1000 * (2 * frame.a + random.normal(size=420) + 9 * (frame.index >= 378))).round()
    study = tmp_path / "weekly.yaml"
    study.write_text(
        "datasets: [{path: t.csv, target: y}]\nlearners: [sklearn.linear_model.Ridge]\n"
        "resampling: {kind: time, column: day, period: 7d, last: 5}\n"
    )
    for count in (378, 420):
        frame[:count].to_csv(tmp_path / "t.csv", index=False)
        answer = " ".join(bench.run(study, workers=1).answer)
    assert "Ridge got worse on t: on the newest 42 rows" in answer
    assert re.search(r"its median, with the middle 80%, is 5\d{4} \(", answer)
