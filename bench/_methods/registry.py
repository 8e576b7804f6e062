"""The only list of the built-in methods. A method's file is imported when it is asked for."""

from __future__ import annotations

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any, cast

from bench._errors import unknown_name
from bench._methods.base import InputKind

if TYPE_CHECKING:
    from bench._methods.learners.base import Learner
    from bench._methods.metrics.base import Metric
    from bench._methods.steps.base import Step
    from bench._methods.tuners.base import Tuner
    from bench._settings import TaskName

# The name in a study, and its file in the folder of its kind. It is the file's METHOD, unless a name follows.
LEARNERS = {
    "lda": "lda",
    "qda": "qda",
    "multinom": "multinom",
    "naiveBayes": "naive_bayes",
    "rbfsvm": "rbfsvm",
    "nnet": "nnet",
    "rpart": "rpart",
    "randomForest": "random_forest",
    "gaussian_nb": "sethia:GAUSSIAN_NB",
    "lda_svd": "sethia:LDA_SVD",
    "knn": "sethia:KNN",
    "adaboost": "sethia:ADABOOST",
    "gradient_boosting": "sethia:GRADIENT_BOOSTING",
    "decision_tree": "sethia:DECISION_TREE",
    "random_forest_10": "sethia:RANDOM_FOREST_10",
    "extra_trees": "sethia:EXTRA_TREES",
    "logistic": "sethia:LOGISTIC",
    "linear_svm": "sethia:LINEAR_SVM",
    "lightgbm": "lightgbm",
    "xgboost": "xgboost",
    "catboost": "catboost",
    "hist_gradient_boosting": "hist_gradient_boosting",
    "elastic_net": "elastic_net",
    "mlp": "mlp",
    "tabicl": "tabicl",
    "baseline": "baseline",
    "ensemble": "ensemble",
}
# Those that have a checkpoint to download.
PRETRAINED = ("tabicl",)
# What a learner with a `model` uses. No study names it.
FITTED_MODEL = "fitted model"
STEPS = {
    "ro": "ro",
    "pca": "pca",
    "fil": "fil",
    "scale": "scale",
}
TUNERS = {
    "kriging": "kriging",
    "skopt": "scikit_optimize",
    "random": "random_search",
    "compass": "compass",
}
# The files that define METRICS.
_METRIC_FILES = ("of_labels", "of_probabilities", "of_numbers")


def _load(folder: str, place: str) -> Any:
    file, _, name = place.partition(":")
    return getattr(import_module(f"bench._methods.{folder}.{file}"), name or "METHOD")


@cache
def learner(name: str) -> Learner:
    """A built-in learner by its name or id, or any class or factory by its dotted name."""
    from bench._methods.learners.base import Learner

    if name in LEARNERS or name == FITTED_MODEL:
        return cast(Learner, _load("learners", LEARNERS.get(name, "fitted_model")))
    for each in map(learner, LEARNERS) if name.startswith("bench.") else ():
        if each.id == name:
            return each.untuned()
    return Learner(id=name, estimator=name)


def learner_with_similar_cost(dotted: str) -> Learner:
    """The built-in learner whose cost model suits a class."""
    alike = (each for each in map(learner, LEARNERS) if dotted in (each.estimator, *each.similar))
    return next(alike, learner(dotted))


@cache
def step(name: str, input: InputKind = "matrix") -> Step:
    """A built-in step by its name, or any transformer or sampler by its dotted name."""
    from bench._methods.steps.base import Step
    from bench._methods.steps.scikit import ScikitStep

    if name in STEPS:
        return cast(Step, _load("steps", STEPS[name]))
    return ScikitStep(id=name, estimator=name, input=input)


def natural_limits(parameter: str, uses: str = "") -> tuple[float, ...]:
    """The ends of a parameter, such as `ro.alpha` or one of the learner `uses`, that cannot be widened."""
    if "." not in parameter:
        return learner(uses).natural_limits.get(parameter, ()) if uses in LEARNERS else ()
    name, _, own_name = parameter.partition(".")
    return step(name).natural_limits.get(own_name, ()) if name in STEPS else ()


@cache
def tuner(name: str) -> Tuner:
    return cast("Tuner", _load("tuners", TUNERS[name]))


@cache
def builtin_metrics(task: TaskName | None = None) -> tuple[Metric, ...]:
    """Those for one task, or all."""
    files = (import_module(f"bench._methods.metrics.{file}") for file in _METRIC_FILES)
    return tuple(each for file in files for each in file.METRICS if task in (None, each.task))


@cache
def metric(name: str) -> Metric:
    """A built-in metric or one of scikit-learn's scorers. Raises ValueError for any other name."""
    known = {alias: each for each in builtin_metrics() for alias in (each.name, *each.aliases)}
    if name in known:
        return known[name]
    from bench._methods.metrics.scorer import scorer_metric, scorer_names

    if name not in scorer_names():
        raise ValueError(unknown_name("metric", name, [*known, *scorer_names()]))
    return scorer_metric(name)
