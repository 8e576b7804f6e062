"""Row weights in the composites of scikit-learn and imbalanced-learn."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import (
    BaggingClassifier,
    StackingClassifier,
    StackingRegressor,
    VotingClassifier,
    VotingRegressor,
)
from sklearn.feature_selection import RFE
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from bench._datasets.summary import DatasetSummary
from bench._methods.features import Features
from bench._methods.learners.row_weights import has_weights_revision, weighted
from bench._methods.learners.scikit import as_model, weights_argument
from bench._methods.third_party import Context
from bench._runs.planning.compatibility import dataset_key_inputs
from bench._study.loading import load_study
from bench._study.resampling import Resampling
from bench._study.resolving import resolve
from tests.support.jobs import plan_of, run_cell, table_of
from tests.support.scores import score_of
from tests.support.studies import write_study

RANDOM = np.random.default_rng(0)
# The features tell nothing, so a prediction is the share of the weights: 0.9, where half of the rows are 1.
VALUES, TARGET = RANDOM.normal(size=(600, 2)), np.arange(600) % 2
WEIGHTS = np.where(TARGET, 9.0, 1.0)


class OwnPipeline(Pipeline):
    pass


def scaled(last, kind=Pipeline):
    return kind([("scale", StandardScaler()), ("last", last)])


def members(first):
    return [("plain", first), ("scaled", scaled(first)), ("none", "drop")]


def mean_output(estimator, objective=None):
    features = Features.from_matrix(VALUES, np.zeros(2, np.int64))
    model = as_model(estimator, Context(0, 1, ("0", "1"), (0, 1), objective))
    target, classes = (TARGET.astype(float), 0) if objective else (TARGET, 2)
    model._fit(features, target, classes, WEIGHTS)
    model._finish(features, target, classes)
    return pickle.loads(pickle.dumps(model))._output(features)[:, -1].mean()


REVISED = [
    scaled(LinearSVC()),
    scaled(scaled(LinearSVC())),
    scaled(LinearSVC(), OwnPipeline),
    VotingClassifier(members(LogisticRegression()), voting="soft"),
    scaled(VotingClassifier(members(LogisticRegression()), voting="soft")),
    StackingClassifier(members(LogisticRegression()), scaled(LogisticRegression())),
    CalibratedClassifierCV(scaled(LogisticRegression())),
    GridSearchCV(scaled(LogisticRegression()), {"last__C": [0.1, 1]}, error_score="raise"),
    RFE(LogisticRegression()),
    OneVsRestClassifier(LogisticRegression()),
    OneVsRestClassifier(scaled(LogisticRegression())),
    OneVsOneClassifier(LinearSVC()),
]
UNCHANGED = [
    LinearSVC(),
    scaled(LogisticRegression()),
    scaled(LogisticRegression(), OwnPipeline),
    CalibratedClassifierCV(LinearSVC()),
    BaggingClassifier(scaled(LogisticRegression())),
]


@pytest.mark.filterwarnings("ignore:Since OwnPipeline")
@pytest.mark.parametrize("estimator", REVISED + UNCHANGED, ids=lambda each: type(each).__name__)
def test_a_classifier_s_probabilities_follow_the_weights(estimator):
    assert mean_output(estimator) == pytest.approx(0.9, abs=0.02)
    assert has_weights_revision(estimator) == (estimator in REVISED)


@pytest.mark.parametrize(
    "estimator",
    [
        VotingRegressor(members(LinearRegression())),
        StackingRegressor(members(LinearRegression()), LinearRegression()),
        TransformedTargetRegressor(scaled(LinearRegression())),
        TransformedTargetRegressor(),
    ],
    ids=lambda each: type(each).__name__,
)
def test_a_regressor_follows_the_weights(estimator):
    assert mean_output(estimator, "squared") == pytest.approx(0.9, abs=0.02)


def test_a_pipeline_gives_what_it_gives_with_scikit_learn_s_own_argument():
    reference = scaled(LogisticRegression()).fit(VALUES, TARGET, last__sample_weight=WEIGHTS)
    ours = weighted(scaled(LogisticRegression())).estimator.fit(VALUES, TARGET, sample_weight=WEIGHTS)
    assert ours.predict_proba(VALUES).tolist() == reference.predict_proba(VALUES).tolist()


@pytest.mark.parametrize(
    "estimator",
    [
        scaled(KNeighborsClassifier()),
        VotingClassifier([("a", LogisticRegression()), ("b", KNeighborsClassifier())], voting="soft"),
        GridSearchCV(scaled(LogisticRegression()), {"last": [KNeighborsClassifier()]}),
    ],
    ids=lambda each: type(each).__name__,
)
def test_one_part_that_takes_no_weights_is_known_and_fits_without(estimator):
    assert (weights_argument(estimator), has_weights_revision(estimator)) == (None, False)
    assert mean_output(estimator) == pytest.approx(0.5, abs=0.05)


class Recorder(LogisticRegression):
    def fit(self, X, y, sample_weight=None):
        self.seen_ = np.asarray(X.todense() if hasattr(X, "todense") else X), np.asarray(y), sample_weight
        return super().fit(X, y, sample_weight)


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, csr_array])
@pytest.mark.parametrize("name", ["RandomUnderSampler", "RandomOverSampler", "SMOTE", "SMOTETomek"])
def test_a_sampled_row_keeps_its_weight_and_a_new_one_gets_its_class_s_mean(name, form):
    imblearn = pytest.importorskip("imblearn")
    modules = (imblearn.under_sampling, imblearn.over_sampling, imblearn.combine)
    sampler = next(getattr(each, name) for each in modules if hasattr(each, name))(random_state=0)
    target, weights = (np.arange(600) % 4 == 0).astype(int), RANDOM.uniform(1, 9, 600)
    pipeline = imblearn.pipeline.make_pipeline(sampler, Recorder())
    assert has_weights_revision(pipeline)
    fitted = weighted(pipeline).estimator.fit(form(VALUES), target, sample_weight=weights)
    rows, classes, given = fitted.steps[-1][1].seen_
    known = dict(zip(VALUES[:, 0], weights, strict=True))
    assert classes.mean() == 0.5
    assert given == pytest.approx([known.get(row[0], weights[target == 1].mean()) for row in rows])
    assert len(fitted.predict(form(VALUES))) == 600


def test_a_stack_needs_no_final_estimator():
    stack = {"estimators": [["a", {"use": "sklearn.linear_model.LogisticRegression"}]]}
    plan = plan_of(
        learners=[{"use": "sklearn.ensemble.StackingClassifier", "params": stack}], metric="log_loss"
    )
    [record] = run_cell(plan, replace(table_of(VALUES, TARGET), weights=WEIGHTS)).values()
    assert record["status"] == "ok", record["message"]
    # The entropy of 0.9 and 0.1, where a fit without weights gives 0.69.
    assert score_of(record, "cross_entropy") == pytest.approx(0.325, abs=0.06)


def test_only_composites_on_a_table_with_weights_get_a_new_key(tmp_path):
    def pipeline(name):
        steps = [["last", {"use": name}]]
        return {"name": name[-3:], "use": "sklearn.pipeline.Pipeline", "params": {"steps": steps}}

    learners = [pipeline("sklearn.svm.LinearSVC"), pipeline("sklearn.linear_model.LogisticRegression")]
    resolved = resolve(load_study(write_study(tmp_path, learners=learners))).pipelines
    for weights, expected in (("w", [True, False]), (None, [False, False])):
        summary = DatasetSummary(name="t", content_hash=None, weights=weights)
        assert [bool(dataset_key_inputs(summary, each, Resampling())) for each in resolved] == expected
