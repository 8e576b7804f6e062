"""Real runs on targets that are numbers, and on rows that count unequally."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import root_mean_squared_error

import bench
from bench._report.answer import summary
from tests.support.studies import compute, rows, write_study

RIDGE = {"name": "ridge", "use": "sklearn.linear_model.Ridge"}
KNN = {"name": "knn", "use": "sklearn.neighbors.KNeighborsRegressor"}


def regression_table(seed, *, is_linear=True, count=300):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(count, 2)), columns=["a", "b"]).round(3)
    signal = frame.a + frame.b if is_linear else np.abs(frame.a) * 3
    return frame.assign(y=(signal + random.normal(size=count)).round(3))


def run(folder, tables, **settings):
    for name, frame in tables.items():
        frame.to_csv(folder / f"{name}.csv", index=False)
    usual = {
        "datasets": [{"path": f"{name}.csv", "target": "y"} for name in tables],
        "learners": [RIDGE, KNN],
    }
    return bench.run(write_study(folder, **usual | settings), workers=1)


def test_a_targets_unit_changes_no_rank_and_no_verdict(home, tmp_path):
    """Ridge wins the first data set by a little, and loses the second by a lot."""
    found = []
    for unit in (1, 1e6):
        tables = {
            "line": regression_table(0).eval(f"y = y * {unit}"),
            "bend": regression_table(1, is_linear=False),
        }
        settings = {"learners": [RIDGE, KNN, "baseline"], "compare": {"control": "ridge", "rope": 0.01}}
        run(tmp_path, tables, name=f"unit{unit:.0f}", resampling={"iterations": 5}, **settings)
        queries = (
            "SELECT learner, rank, among_best, beats_no_skill, metric, round(score, 5) FROM leaderboard",
            "SELECT learner_a, learner_b, verdict, round(adjusted_p, 5), wilcoxon_p FROM overall_tests",
            "SELECT dataset, learner, verdict, round(chance_better, 3) FROM control_tests",
            "SELECT learner, reason, round(promised, 5) FROM choices",
        )
        found.append([rows(f"{query} WHERE study = 'unit{unit:.0f}' ORDER BY ALL") for query in queries])
    assert found[0] == found[1]
    assert found[0][0][0] == ("baseline", 3, False, False, "relative_rmse", 1)
    assert found[0][3][0][:2] == ("knn", "clear_winner")


def test_weights_count_in_scores_and_tests_and_sql_has_the_numbers(home, tmp_path):
    """The rows that count follow a line, and all others a bend."""
    frame = pd.concat(
        [
            regression_table(0, count=200).assign(w=1.0),
            regression_table(1, is_linear=False, count=600).assign(w=1e-3),
        ]
    )
    datasets = [{"path": "t.csv", "target": "y", "weights": "w"}]
    result = run(tmp_path, {"t": frame}, datasets=datasets, resampling={"iterations": 1})
    tested = bench.sql("FROM predictions")
    for learner, rmse in rows("SELECT learner, rmse FROM results"):
        measured = tested[tested.learner == learner]
        assert measured.true_value.tolist() == frame.y.iloc[measured.test_row].tolist()
        assert rmse == pytest.approx(
            root_mean_squared_error(
                measured.true_value, measured.predicted_value, sample_weight=measured.weight
            )
        )
    unweighted = ((tested.true_value - tested.predicted_value) ** 2).groupby(tested.learner).mean()
    assert unweighted["knn"] < unweighted["ridge"]
    assert rows("SELECT learner_a, verdict FROM overall_tests WHERE family = 'all'") == [("ridge", "better")]
    answer = " ".join(summary(home, result.run_id))
    for part in ("Use ridge", "(MAE) on 'y' is", "the task is regression", "not in the fitting of knn"):
        assert part in answer
    assert 'id="figure-residuals-1-t"' in result.report.read_text()


@pytest.mark.parametrize(("is_number", "is_weighted"), [(True, False), (True, True), (False, True)])
def test_the_baseline_scores_the_same_without_stored_predictions(home, tmp_path, is_number, is_weighted):
    frame = regression_table(0, count=120).eval("w = 1 + 9 * (y > 1)")
    (frame if is_number else frame.eval("y = y > 0")).to_csv(tmp_path / "t.csv", index=False)
    dataset = {"path": "t.csv", "target": "y"} | ({"weights": "w"} if is_weighted else {"drop": ["w"]})
    settings = {"datasets": [dataset], "learners": ["baseline"], "store": {"predictions": False}}
    compute(home, write_study(tmp_path, **settings), workers=1)
    both = rows("SELECT n.value, s.value FROM run_no_skill n JOIN scores s USING (iteration, metric)")
    stated, measured = zip(*both, strict=True)
    assert stated == pytest.approx(measured)


@pytest.mark.parametrize("is_number", [True, False])
def test_a_split_whose_training_rows_weigh_nothing_is_refused_before_the_run(tmp_path, is_number):
    frame = regression_table(0, count=120).assign(w=np.arange(120) // 40)
    (frame if is_number else frame.eval("y = y > 0")).to_csv(tmp_path / "t.csv", index=False)
    datasets = [{"path": "t.csv", "target": "y", "weights": "w"}]
    study = write_study(tmp_path, datasets=datasets, learners=["baseline"], resampling={"kind": "time"})
    with pytest.raises(bench.InputError, match="only training rows of weight 0 in split 1"):
        bench.plan(study)


@pytest.mark.slow_fault
def test_a_study_may_mix_tasks(home, tmp_path):
    tables = {"amount": regression_table(0), "kind": regression_table(1).eval("y = y > 0")}
    forest = {"use": "randomForest", "params": {"ntree": 20}}
    result = run(
        tmp_path,
        tables,
        learners=["baseline", forest],
        metric={"classification": "auc", "regression": "mae"},
        explain={"importance": True, "by": ["a"], "curve": [0.5]},
    )
    assert rows("SELECT learner, metric, score < 0.9 FROM leaderboard") == [
        ("randomForest", "relative_loss", True),
        ("baseline", "relative_loss", False),
    ]
    for view in ("dataset_scores", "importances", "subgroup_scores", "learning_curves"):
        assert rows(f"SELECT DISTINCT dataset, metric FROM {view} ORDER BY ALL") == [
            ("amount", "mae"),
            ("kind", "auc"),
        ]
    page = result.report.read_text()
    assert ('id="figure-residuals-1-amount"' in page, 'id="figure-curves-2-kind"' in page) == (True, True)


@pytest.mark.slow_fault
def test_a_numeric_target_that_drifts_raises_alarms(home, tmp_path):
    frame = regression_table(0, count=3500)
    frame["day"] = pd.Timestamp("2026-01-05") + pd.to_timedelta(np.arange(len(frame)) // 100, "D")
    frame.loc[2800:, "y"] += 1.5
    settings = {
        "learners": [RIDGE],
        "resampling": {"kind": "time", "column": "day", "period": "7d", "last": 2},
    }
    for weeks, kinds in ((3, []), (4, []), (5, [("score", None), ("shifted", "y")])):
        run(tmp_path, {"t": frame[: 700 * weeks]}, **settings)
        assert rows("SELECT kind, feature FROM alarms ORDER BY ALL") == kinds


def test_compare_lets_no_blocks_unit_decide():
    scores = pd.DataFrame(
        np.random.default_rng(0).uniform(1, 2, (12, 3)), columns=["a rmse", "b rmse", "c rmse"]
    )
    scaled = scores.mul(10.0 ** np.arange(12), axis=0)
    assert bench.compare(scaled)["pairs"] == bench.compare(scores)["pairs"]
    assert bench.compare(scaled, rope=0.1)["pairs"] != bench.compare(scores)["pairs"]


def test_the_median_that_a_model_is_set_against_is_that_of_the_training_rows(home, tmp_path):
    frame = regression_table(0, count=200).assign(day=range(200)).eval("y = y + day")
    frame.to_csv(tmp_path / "t.csv", index=False)
    settings = {"datasets": [{"path": "t.csv", "target": "y"}], "learners": ["baseline"], "metric": "mae"}
    study = write_study(tmp_path, resampling={"kind": "time", "column": "day", "folds": 3}, **settings)
    answer = " ".join(bench.run(study).answer)
    [(mae,)] = rows("SELECT avg(abs(true_value - predicted_value)) FROM predictions")
    assert f"(MAE) on 'y' is {mae:.2f}, and" in answer
    assert f"median would have an MAE of {mae:.2f}" in answer


def test_reports_by_other_metrics_of_a_mixed_study_name_them_and_keep_apart(home, tmp_path):
    tables = {"line": regression_table(0), "sign": regression_table(1).eval("y = y > 0")}
    run(tmp_path, tables, learners=["baseline", {"use": "elastic_net", "tune": False}])
    pages = [bench.report("tiny", metric=name) for name in ("mae", "r2")]
    assert [page.parent.name for page in pages] == ["by-mae", "by-r2"]
    assert "scores, by MAE and error, have different units" in pages[0].read_text()


def test_a_class_is_as_rare_as_its_weights_make_it(home, tmp_path):
    frame = regression_table(0).eval("y = y > y.median()")
    settings = {"datasets": [{"path": "t.csv", "target": "y", "weights": "w"}], "learners": ["lda"]}
    answer = " ".join(run(tmp_path, {"t": frame.assign(w=np.where(frame.y, 1, 49))}, **settings).answer)
    assert "Class shares by weight: False 98%, True 2%" in answer
    assert "'True' is only 2.0% of the weight, so the study ranks by AUC" in answer
    with pytest.raises(bench.InputError, match="every row of the class 'True' has the weight 0"):
        run(tmp_path, {"t": frame.assign(w=1 - frame.y)}, **settings)
