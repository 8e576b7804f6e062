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
    "portfolio": "portfolio.learner",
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


def _load(folder: str, entry: str) -> Any:
    """Import a method by its entry in one of the lists above."""
    file, _, name = entry.partition(":")
    return getattr(import_module(f"bench._methods.{folder}.{file}"), name or "METHOD")


@cache
def learner(name: str) -> Learner:
    """Return a built-in learner by its name or id, or wrap any class or factory by its dotted name."""
    from bench._methods.learners.base import Learner

    if name in LEARNERS or name == FITTED_MODEL:
        return cast(Learner, _load("learners", LEARNERS.get(name, "fitted_model")))
    if name.startswith("bench."):
        for builtin in map(learner, LEARNERS):
            if builtin.id == name:
                return builtin.untuned()
    return Learner(id=name, estimator=name)


def learner_with_similar_cost(dotted: str) -> Learner:
    """Return the built-in learner whose cost model suits a class, or else the class as a learner."""
    for builtin in map(learner, LEARNERS):
        if dotted in (builtin.estimator, *builtin.similar):
            return builtin
    return learner(dotted)


@cache
def step(name: str, input: InputKind = "matrix") -> Step:
    """Return a built-in step by its name, or wrap any transformer or sampler by its dotted name."""
    from bench._methods.steps.base import Step
    from bench._methods.steps.scikit import ScikitStep

    if name in STEPS:
        return cast(Step, _load("steps", STEPS[name]))
    return ScikitStep(id=name, estimator=name, input=input)


def natural_limits(parameter: str, uses: str = "") -> tuple[float, ...]:
    """Return the bounds beyond which a hyperparameter's range cannot be widened.

    `parameter` is a step's, such as `ro.alpha`, or one of the learner `uses`.
    """
    if "." not in parameter:
        return learner(uses).natural_limits.get(parameter, ()) if uses in LEARNERS else ()
    name, _, step_parameter = parameter.partition(".")
    return step(name).natural_limits.get(step_parameter, ()) if name in STEPS else ()


@cache
def tuner(name: str) -> Tuner:
    return cast("Tuner", _load("tuners", TUNERS[name]))


@cache
def builtin_metrics(task: TaskName | None = None) -> tuple[Metric, ...]:
    """Return the built-in metrics for one task, or all of them."""
    metrics: list[Metric] = []
    for file in _METRIC_FILES:
        metrics += import_module(f"bench._methods.metrics.{file}").METRICS
    return tuple(metric for metric in metrics if task in (None, metric.task))


@cache
def metric(name: str) -> Metric:
    """Return a built-in metric or a scikit-learn scorer. Raises ValueError for any other name."""
    known = {alias: builtin for builtin in builtin_metrics() for alias in (builtin.name, *builtin.aliases)}
    if name in known:
        return known[name]
    from bench._methods.metrics.scorer import scorer_metric, scorer_names

    if name not in scorer_names():
        raise ValueError(unknown_name("metric", name, [*known, *scorer_names()]))
    return scorer_metric(name)
