"""Getting the rows' weights to the estimators inside a composite of scikit-learn or imbalanced-learn.

A composite hands `sample_weight` to its parts under that name, which a pipeline does not take. So each
pipeline is replaced by a subclass that does. Metadata routing would do no better: it cannot follow the rows
through a sampler, and AdaBoost and CatBoost lack it.
"""

from __future__ import annotations

from collections.abc import Iterable
from copy import copy
from typing import Any, NamedTuple

from sklearn import config_context
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import StackingClassifier, StackingRegressor, VotingClassifier, VotingRegressor
from sklearn.feature_selection import RFE
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from bench._methods.building import nested_estimators
from bench._methods.learners.weighted_composites import WeightedOneVsOne, WeightedOneVsRest, WeightedPipeline

_SAMPLE_WEIGHT = "sample_weight"
_WITH_MEMBERS = (VotingClassifier, VotingRegressor, StackingClassifier, StackingRegressor)
# Those that pass the arguments of `fit` on to one part, with the part's name.
_WRAPPERS = {
    GridSearchCV: "estimator",
    RandomizedSearchCV: "estimator",
    RFE: "estimator",
    TransformedTargetRegressor: "regressor",
}
_BY_CLASS = {OneVsRestClassifier: WeightedOneVsRest, OneVsOneClassifier: WeightedOneVsOne}


class Weighted(NamedTuple):
    estimator: Any
    #: The name under which its `fit` takes the weights.
    argument: str = _SAMPLE_WEIGHT


def weighted(estimator: Any) -> Weighted | None:
    """The estimator, or an equivalent that shares its parts. None if a part that predicts takes no weights.

    A pipeline's transformers get none.
    """
    if isinstance(estimator, Pipeline):
        return _weighted_pipeline(estimator)
    kind = type(estimator)
    if kind in _WITH_MEMBERS:
        return _weighted_members(estimator)
    if kind in _WRAPPERS:
        part = getattr(estimator, _WRAPPERS[kind])
        if part is None:
            # The default, a linear regression.
            return Weighted(estimator)
        inner = None if _swaps_parts(estimator) else _as_part(part)
        return None if inner is None else Weighted(_with(estimator, **{_WRAPPERS[kind]: inner}))
    if kind in _BY_CLASS:
        return _weighted_by_class(estimator)
    if kind is CalibratedClassifierCV and (inner := _as_part(estimator.estimator)) is not None:
        return Weighted(_with(estimator, estimator=inner))
    return Weighted(estimator) if has_fit_parameter(estimator, _SAMPLE_WEIGHT) else None


def has_weights_revision(estimator: Any) -> bool:
    """For the job's key: whether 0.2.0 lost the weights on their way to a part, or in the calibration."""
    found, last, has_sampler = weighted(estimator), estimator, False
    while isinstance(last, Pipeline):
        has_sampler |= any(hasattr(step, "fit_resample") for _, step in last.steps)
        last = last.steps[-1][1]
    if found is None:
        return has_sampler and has_fit_parameter(last, _SAMPLE_WEIGHT)
    if has_sampler or not has_fit_parameter(last, _SAMPLE_WEIGHT):
        return True
    if type(last) is CalibratedClassifierCV and last.estimator is not None:
        return _as_part(last.estimator) is not None and not has_fit_parameter(last.estimator, _SAMPLE_WEIGHT)
    return last is not estimator and hasattr(last, "decision_function") and not hasattr(last, "predict_proba")


def _as_part(estimator: Any) -> Any:
    """What takes `sample_weight` in its place, or None."""
    found = weighted(estimator) if hasattr(estimator, "fit") else None
    return found.estimator if found and found.argument == _SAMPLE_WEIGHT else None


def _with(estimator: Any, /, **parts: Any) -> Any:
    changed = copy(estimator)
    vars(changed).update(parts)
    return changed


def _weighted_pipeline(pipeline: Any) -> Weighted | None:
    *first, (name, last) = pipeline.steps
    found, has_sampler = weighted(last), any(hasattr(step, "fit_resample") for _, step in first)
    if found is None:
        return None
    steps = [*first, (name, found.estimator)]
    is_plain = type(pipeline) is Pipeline or type(pipeline).__module__ == "imblearn.pipeline"
    if not is_plain or found.argument != _SAMPLE_WEIGHT:
        # A user's subclass keeps its own `fit`.
        return None if has_sampler else Weighted(_with(pipeline, steps=steps), f"{name}__{found.argument}")
    if type(pipeline) is Pipeline:
        return Weighted(WeightedPipeline(steps))
    from bench._methods.learners.weighted_sampling import WeightedSamplingPipeline

    return Weighted(WeightedSamplingPipeline(steps))


def _weighted_members(ensemble: Any) -> Weighted | None:
    members = [(name, each if each == "drop" else _as_part(each)) for name, each in ensemble.estimators]
    parts: dict[str, Any] = {"estimators": members}
    if getattr(ensemble, "final_estimator", None) is not None:
        parts["final_estimator"] = _as_part(ensemble.final_estimator)
    if any(each is None for each in (*parts.values(), *dict(members).values())):
        return None
    return Weighted(_with(ensemble, **parts))


def _weighted_by_class(classifier: Any) -> Weighted | None:
    inner = _as_part(classifier.estimator)
    if inner is None:
        return None
    if not isinstance(inner, WeightedPipeline):
        if len(nested_estimators(inner)) > 1 or not hasattr(inner, "set_fit_request"):
            return None
        with config_context(enable_metadata_routing=True):
            inner = clone(inner).set_fit_request(sample_weight=True)
    return Weighted(_BY_CLASS[type(classifier)](**classifier.get_params(deep=False) | {"estimator": inner}))


def _swaps_parts(search: Any) -> bool:
    """Whether a search tries estimators. It would take one that refuses weights for a bad candidate."""
    grids = getattr(search, "param_grid", None) or getattr(search, "param_distributions", None) or []
    listed = (values for grid in ([grids] if isinstance(grids, dict) else grids) for values in grid.values())
    tried = (each for values in listed if isinstance(values, Iterable) for each in values)
    return any(hasattr(each, "predict") and _as_part(each) is not each for each in tried)
