"""What a real run says of its columns, subgroups, decision rule and ensemble."""

import numpy as np
import pandas as pd
import pytest
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

import bench
from bench._analysis_stages import analysed_run
from bench._report.answer import answer
from bench._store.prediction_rows import Importance, SubgroupScore
from tests.support.studies import rows, troubled, write_study

FEATURES = ["strong", "weak", "noise", "twin", "region"]


@pytest.fixture
def table(tmp_path):
    """In the south, the label is a toss of a coin."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(1500, 3)), columns=FEATURES[:3])
    frame["twin"] = frame.weak + random.normal(0, 0.1, len(frame))
    frame["region"] = random.choice([1, 2, 3], len(frame), p=[0.69, 0.3, 0.01])
    margin = (3 * frame.strong + 1.5 * frame.weak) * (frame.region != 2) - 1.5
    frame["y"] = (margin + random.logistic(size=len(frame)) > 0).astype(int)
    frame.round(4).to_csv(tmp_path / "t.csv", index=False)
    return frame.round(4)


def answer_on(home, result, topic):
    return " ".join(finding.text for finding in answer(home, result.run_id) if finding.topic == topic)


def test_explanations_agree_with_scikit_learn_and_leave_the_scores_alone(home, tmp_path, table):
    settings = {
        "datasets": [{"path": "t.csv", "target": "y"}],
        "learners": [{"name": "linear", "use": "sklearn.linear_model.LogisticRegression"}],
        "metric": "auc",
        "resampling": {"kind": "cv", "folds": 5},
    }
    bench.run(write_study(tmp_path, **settings), workers=1)
    before = rows("SELECT job_key, auc FROM results ORDER BY ALL")
    explain = {"importance": True, "by": ["region"], "curve": [0.02]}
    result = bench.run(write_study(tmp_path, **settings, explain=explain), workers=1)
    assert rows("SELECT job_key, auc FROM results ORDER BY ALL") == before

    tested = bench.sql("SELECT iteration, test_row, probabilities[2] AS p FROM predictions")
    expected = []
    for _, split in tested.groupby("iteration"):
        train, test = table.drop(split.test_row), table.loc[split.test_row]
        model = LogisticRegression().fit(train[FEATURES], train.y)
        found = permutation_importance(model, test[FEATURES], test.y, scoring="roc_auc", random_state=0)
        expected.append(found.importances_mean)
    importances = bench.sql("FROM importances").set_index("feature").loc[FEATURES]
    assert importances.importance.tolist() == pytest.approx(np.mean(expected, axis=0), abs=0.02)
    assert importances.importance_low["strong"] > 0 > importances.importance_low["noise"]

    tested = tested.join(table, on="test_row")
    for level, count, score, is_small in rows(
        "SELECT level, test_rows, score, too_small FROM subgroup_scores"
    ):
        own = tested[tested.region == int(level)]
        assert (count, score, is_small) == (
            len(own),
            pytest.approx(roc_auc_score(own.y, own.p)),
            level == "3",
        )
    [(few, _), (full, score)] = rows("SELECT train_rows, score FROM learning_curves ORDER BY ALL")
    assert (few < 50, full, score) == (True, 1200, pytest.approx(np.mean([auc for _, auc in before])))

    why = answer_on(home, result, "Why")
    for part in ("relies most on 'strong'", "are highly correlated", "worse where region is 2", "region 3 ("):
        assert part in why
    # Importances are in the study's metric, and are not passed off as another's.
    by_another = analysed_run(home, result.run_id, "brier")
    assert (by_another.rows(Importance), len(by_another.rows(SubgroupScore))) == ([], 3)


def test_a_growing_business_has_a_proven_lead_its_main_column_and_its_worst_subgroup(home, tmp_path):
    random = np.random.default_rng(0)
    day = np.arange(600)
    visits = random.gamma(4, 10, 600) * 6 ** (day / 600)
    is_noisy = random.random(600) < 0.25
    frame = pd.DataFrame(
        {
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D"),
            "visits": visits.round(1),
            "shop": np.where(is_noisy, "pier", "town"),
            "sales": (visits * (2 + random.normal(0, np.where(is_noisy, 0.8, 0.15)))).round(2),
        }
    )
    frame.to_csv(tmp_path / "sales.csv", index=False)
    (tmp_path / "sales.yaml").write_text(
        "datasets: [{path: sales.csv, target: sales}]\nlearners: [sklearn.linear_model.Ridge]\n"
        "resampling: {kind: time, column: day, folds: 5}\nexplain: {importance: true}\n"
    )
    said = " ".join(bench.run(tmp_path / "sales.yaml", workers=1).answer)
    assert said.startswith("Use Ridge")
    for part in ("relies most on 'visits'", "where shop is pier", "in the next one (95% prediction"):
        assert part in said


def test_the_worst_subgroup_is_named_though_one_row_makes_it_so(home, tmp_path):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"shop": np.tile(["pier", "town", "mall"], 50)})
    frame["sales"] = 10 * (frame.shop == "town") + random.normal(50, 1, 150)
    frame.loc[0, "sales"] += 60
    frame.to_csv(tmp_path / "t.csv", index=False)
    study = write_study(
        tmp_path,
        datasets=[{"path": "t.csv", "target": "sales"}],
        learners=["sklearn.linear_model.Ridge"],
        resampling={"kind": "cv", "folds": 3},
        explain={"importance": True},
    )
    why = answer_on(home, bench.run(study, workers=1), "Why")
    assert "does worst where shop is pier" in why
    assert why.endswith("That could be chance.")


def test_the_rule_and_the_ensemble_are_reported(home, tmp_path, table):
    study = write_study(
        tmp_path,
        datasets=[{"path": "t.csv", "target": "y"}],
        learners=["lda", "naiveBayes", troubled("raise", "broken"), "ensemble"],
        metric="balanced_accuracy",
    )
    result = bench.run(study, workers=1)
    thresholds = rows("SELECT min(threshold), max(threshold) FROM results WHERE learner = 'lda'")
    assert thresholds == rows("SELECT threshold_low, threshold_high FROM run_decisions WHERE learner = 'lda'")
    tested = bench.sql("SELECT *, probabilities[2] AS p FROM predictions WHERE learner = 'lda'")
    [(at, scores)] = rows("SELECT thresholds, scores FROM run_decisions WHERE learner = 'lda'")
    expected = [
        balanced_accuracy_score(own.truth == "1", own.p >= 0.3) for _, own in tested.groupby("iteration")
    ]
    assert scores[list(at).index(0.3)] == pytest.approx(np.mean(expected))
    assert "predicts '1' from a probability of 0." in answer_on(home, result, "Decision")
    assert rows("SELECT sum(weight) FROM ensemble_weights") == [(pytest.approx(1),)]
    for part in ("the best single learner", "as long to predict", "weights", "Left out broken, which failed"):
        assert part in answer_on(home, result, "Ensemble")
    assert 'id="figure-threshold-1-t"' in result.report.read_text()
