"""A learner's settings mean what they say."""

import json
from dataclasses import replace

import numpy as np
import pytest
from sklearn.feature_selection import SelectKBest, f_classif
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, StandardScaler

import bench
from bench._study.identity import method_hash, seeded_as
from bench.learners import LDA
from tests.support.jobs import cell_for, mixed_table, plan_of, run_cell, table_of
from tests.support.scores import score_of

pytestmark = pytest.mark.usefixtures("outside")

LOGISTIC = "sklearn.linear_model.LogisticRegression"


def two_classes(labels=("no", "yes")):
    random = np.random.default_rng(0)
    target = (random.random(150) < 0.25).astype(int)
    return replace(table_of(random.random((150, 3)) + 0.3 * target[:, None], target), classes=labels)


def record_of(learner, table=None, **settings):
    return run_cell(plan_of(learners=[learner], **settings), table or two_classes())[0]


def assert_same_as(estimator, learner, table=None):
    table = table or two_classes()
    record, cell = record_of(learner, table), cell_for(plan_of(), table)
    assert record["status"] == "ok", record["message"]
    estimator.fit(table.values[cell.train_rows], table.target[cell.train_rows])
    assert record["probabilities"] == pytest.approx(
        estimator.predict_proba(table.values[cell.test_rows]).ravel(), abs=1e-6
    )


@pytest.mark.parametrize(
    ("labels", "weights"),
    [
        (("no", "yes"), {"no": 1, "yes": 5}),
        (("no", "yes"), {"yes": 5}),
        (("no", "yes"), {0: 1, 1: 5}),
        (("0", "1"), {0: 1, 1: 5}),
        (("1", "2"), {1: 1, 2: 5}),
        (("-1", "1"), {-1: 1, 1: 5}),
        (("False", "True"), {False: 1, True: 5}),
    ],
    ids=str,
)
def test_class_weights_go_by_the_datas_labels(labels, weights):
    weighted, table = LogisticRegression(class_weight={0: 1, 1: 5}), two_classes(labels)
    assert_same_as(
        weighted, {"use": LOGISTIC, "params": {"class_weight": weights}, "calibrate": False}, table
    )
    nested = {"use": "outside.scaled", "params": {"clf__class_weight": weights}, "calibrate": False}
    assert_same_as(make_pipeline(StandardScaler(), weighted), nested, table)


def test_tuples_functions_and_built_ins_can_be_written_in_a_pipeline():
    steps = [
        ["range", {"use": "sklearn.preprocessing.MinMaxScaler", "params": {"feature_range": [1, 3]}}],
        [
            "log",
            {"use": "sklearn.preprocessing.FunctionTransformer", "params": {"func": {"use": "numpy.log"}}},
        ],
        [
            "best",
            {
                "use": "sklearn.feature_selection.SelectKBest",
                "params": {"k": 2, "score_func": {"use": "sklearn.feature_selection.f_classif"}},
            },
        ],
        ["clf", {"use": "lda"}],
    ]
    expected = make_pipeline(
        MinMaxScaler((1, 3)), FunctionTransformer(np.log), SelectKBest(f_classif, k=2), LDA()
    )
    assert_same_as(expected, {"use": "sklearn.pipeline.Pipeline", "params": {"steps": steps}})
    assert_same_as(
        expected, {"use": "sklearn.pipeline.make_pipeline", "params": {"steps": [step for _, step in steps]}}
    )


def test_an_estimator_can_stand_in_a_mapping():
    grid = {"clf": [{"use": "gaussian_nb"}]}
    search = {"estimator": {"use": "outside.scaled"}, "param_grid": grid}
    learner = {"use": "sklearn.model_selection.GridSearchCV", "params": search}
    assert_same_as(make_pipeline(StandardScaler(), GaussianNB()), learner)


def test_a_pipelines_step_can_be_swapped_and_searched():
    swapped = {"scale": "passthrough", "clf": {"use": "gaussian_nb"}, "clf__var_smoothing": 0.5}
    assert_same_as(GaussianNB(var_smoothing=0.5), {"use": "outside.scaled", "params": swapped})
    tune = {
        "clf": [{"use": "lda"}, {"use": LOGISTIC}],
        "clf__C": {"low": 1, "high": 9, "when": {"clf": {"use": LOGISTIC}}},
    }
    record = record_of({"use": "outside.scaled", "tune": tune})
    assert None not in record["trace_score"]
    assert {len(json.loads(trial)) for trial in record["trace_params"]} == {1, 2}


@pytest.mark.parametrize(
    ("use", "parameter", "high", "is_integer"),
    [
        ("xgboost.XGBClassifier", "subsample", 1, False),
        ("xgboost.XGBClassifier", "reg_lambda", 9, False),
        ("xgboost.XGBClassifier", "max_depth", 9, True),
        ("lightgbm.LGBMClassifier", "feature_fraction", 1, False),
        ("catboost.CatBoostClassifier", "subsample", 1, False),
        ("outside.scaled", "clf__l1_ratio", 1, False),
        ("outside.scaled", "clf__max_iter", 9, True),
        ("knn", "p", 3, True),
        ("sklearn.linear_model.SGDClassifier", "verbose", 1, True),
    ],
)
def test_whole_bounds_mean_whole_numbers_only_where_the_parameter_takes_them(
    use, parameter, high, is_integer
):
    low = 0 if high == 1 else 1
    plan = plan_of(learners=[{"use": use, "tune": {parameter: {"low": low, "high": high}}}])
    assert plan.pipelines[0].space[parameter].is_integer == is_integer


@pytest.mark.parametrize(
    ("learner", "message"),
    [
        (
            {"use": "lightgbm.LGBMClassifier", "tune": {"learning_rat": [0.1, 0.2]}},
            "Did you mean 'learning_rate'",
        ),
        ({"use": "xgboost.XGBClassifier", "params": {"max_dept": 3}}, "Did you mean 'max_depth'"),
        ({"use": "catboost.CatBoostClassifier", "params": {"dept": 3}}, "Did you mean 'depth'"),
        (
            {
                "use": "outside.scaled",
                "params": {"clf": {"use": "lightgbm.LGBMClassifier"}, "clf__num_leavs": 3},
            },
            "clf__num_leaves",
        ),
        ({"use": "outside.scaled", "params": {"clf__C": -1}}, "'C' parameter"),
        ({"use": "outside.scaled", "tune": {"clf__C": {"low": -1, "high": 1}}}, "'C' parameter"),
        ({"use": "outside.scaled", "params": {"clf__c": 1}}, "Did you mean 'clf__C'"),
        ({"use": "outside.scaled", "params": {"clf": {"use": "rpart", "params": {"cp": -1}}}}, "cp must be"),
        ({"use": "catboost.CatBoostClassifier", "params": {"cat_features": [0]}}, "Add `input: frame`"),
        ({"use": "knn", "tune": {"p": {"values": [1, 2], "when": {"metrik": "minkowski"}}}}, "when: unknown"),
        ({"use": "knn", "tune": {"p": {"values": [1, 2], "when": {"p": 1}}}}, "circle"),
        ({"use": "knn", "params": {"p": 1}, "grid": {"p": [1, 2]}}, "in both params and grid"),
        ({"use": "knn", "grid": {"p": [1, 1]}}, "2 entries are called"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_mistake_is_refused_however_deep_it_lies(learner, message):
    with pytest.raises(bench.InputError, match=message):
        plan_of(learners=[learner])


def test_parameters_that_a_library_takes_as_keywords_are_accepted():
    learners = [
        {"use": "lightgbm.LGBMClassifier", "params": {"max_bin": 63, "verbose": -1}},
        {"use": "xgboost.XGBClassifier", "params": {"eta": 0.1}},
    ]
    assert len(plan_of(learners=learners).pipelines) == 2


def test_catboost_takes_categories_and_the_seed_and_writes_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before, table = set(tmp_path.iterdir()), mixed_table()
    table.values[::7, 4] = np.nan
    params = {"iterations": 5, "cat_features": ["x4"]}
    learner = {"use": "catboost.CatBoostClassifier", "input": "frame", "params": params}
    record, seeded_with_0 = (
        record_of(learner, table),
        record_of(learner | {"params": params | {"random_seed": 0}}, table),
    )
    assert (record["status"], seeded_with_0["status"]) == ("ok", "ok")
    assert score_of(record, "cross_entropy") != score_of(seeded_with_0, "cross_entropy")
    assert set(tmp_path.iterdir()) == before


@pytest.mark.parametrize("subclass", ["outside.Empty", "outside.Wrapping"])
def test_a_subclass_of_a_built_in_keeps_its_results_and_its_revision(subclass):
    plan = plan_of(learners=["naiveBayes", subclass])
    parent, child = run_cell(plan, mixed_table()).values()
    assert child["probabilities"] == pytest.approx(parent["probabilities"])
    assert plan.pipelines[1].code["bench.learners.NaiveBayes"] == 1


def test_raising_a_revision_changes_the_key_of_a_learner_that_holds_the_method(monkeypatch):
    from bench._methods import registry

    nested = {"use": "outside.scaled", "params": {"clf": {"use": "lda"}}}
    before, learner = method_hash(plan_of(learners=[nested]).pipelines[0]), registry.learner
    monkeypatch.setattr(
        registry,
        "learner",
        lambda name: replace(learner(name), revision=2) if name == "lda" else learner(name),
    )
    assert method_hash(plan_of(learners=[nested]).pipelines[0]) != before


def test_a_fit_that_does_not_converge_says_so():
    [warning] = record_of({"use": LOGISTIC, "params": {"max_iter": 1}})["warnings"]
    assert warning.startswith("ConvergenceWarning: lbfgs failed to converge")
    assert record_of(LOGISTIC)["warnings"] == []


def test_trials_that_raise_are_named_and_a_search_of_nothing_else_fails():
    none = record_of({"use": "outside.Plain", "tune": {"fewest_rows": [100, 110]}})
    assert (none["status"], "too few rows for me" in none["message"]) == ("failed", True)
    some = record_of({"use": "outside.Plain", "tune": {"fewest_rows": [0, 110]}})
    assert some["warnings"] == [
        "1 of 2 trials failed on the inner folds. The first: ValueError: too few rows for me"
    ]


def test_a_grid_is_several_learners_with_one_seed():
    plan = plan_of(
        learners=[{"use": "random_forest_10", "grid": {"max_depth": [50, 60], "n_estimators": [3]}}]
    )
    assert len({seeded_as(each) for each in plan.pipelines}) == 1
    assert len({method_hash(each) for each in plan.pipelines}) == 2
    first, second = run_cell(plan, two_classes()).values()
    assert first["probabilities"].tolist() == second["probabilities"].tolist()


def test_when_leaves_a_parameter_out_where_it_does_nothing():
    tune = {"kernel": ["rbf", "poly"], "degree": {"low": 2, "high": 4, "when": {"kernel": "poly"}}}
    record = record_of({"use": "sklearn.svm.SVC", "tune": tune, "tuning": {"evaluations": 20}})
    tried = sorted(tuple(json.loads(trial).values()) for trial in record["trace_params"] if "poly" in trial)
    assert (tried, record["evaluations"]) == ([(2, "poly"), (3, "poly"), (4, "poly")], 4)
    fixed = {"use": "sklearn.svm.SVC", "params": {"kernel": "rbf"}, "tune": {"degree": tune["degree"]}}
    assert not plan_of(learners=[fixed]).pipelines[0].is_tuned


def test_a_learners_own_tuning_overrides_the_studys():
    own = {"name": "own", "use": "rpart", "tuning": {"evaluations": 4, "folds": 2, "metric": "log_loss"}}
    plan = plan_of(
        learners=["rpart", own, {"name": "off", "use": "rpart", "tune": False}], tuning={"evaluations": 7}
    )
    together = run_cell(plan, two_classes())
    assert [(each["evaluations"], each["tuned_by"]) for each in together.values()] == [
        (7, "error"),
        (4, "cross_entropy"),
        (0, None),
    ]
    assert together[1]["trace_score"] == run_cell(plan, two_classes(), order=[1])[1]["trace_score"]


def test_a_time_limit_keeps_the_best_trial_so_far():
    slow = {"use": "outside.Plain", "params": {"pause": 0.02}, "tune": {"smoothing": {"low": 0.1, "high": 9}}}
    record = record_of(slow, tuning={"evaluations": 1000, "time_limit": 0.15})
    assert (record["status"], record["cut_short"]) == ("ok", True)
    assert 1 <= record["evaluations"] <= 3
    assert record["inner_score"] == min(record["trace_score"])
    assert not record_of(slow, tuning={"evaluations": 2, "time_limit": "1h"})["cut_short"]


def test_a_built_in_inside_another_estimator_brings_its_search():
    def searched(inner):
        bagged = {
            "use": "sklearn.ensemble.BaggingClassifier",
            "params": {"estimator": inner, "n_estimators": 3},
        }
        return set(json.loads(record_of(bagged)["params"]))

    assert searched({"use": "rpart"}) == {"estimator__cp", "estimator__minsplit"}
    assert searched({"use": "rpart", "params": {"cp": 0.01}}) == {"estimator__minsplit"}
    assert searched({"use": "rpart", "tune": False}) == set()
