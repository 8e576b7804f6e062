"""Routing sample weights to the estimators inside a composite of scikit-learn or imbalanced-learn.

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
    """An estimator that takes sample weights."""

    estimator: Any
    #: The name under which its `fit` takes the weights.
    argument: str = _SAMPLE_WEIGHT


def weighted(estimator: Any) -> Weighted | None:
    """Return the estimator, or an equivalent that shares its parts, in a form that takes sample weights.

    None if a part that predicts takes no weights. A pipeline's transformers get none.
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
        inner = None if _swaps_parts(estimator) else _weighted_part(part)
        return None if inner is None else Weighted(_with(estimator, **{_WRAPPERS[kind]: inner}))
    if kind in _BY_CLASS:
        return _weighted_by_class(estimator)
    if kind is CalibratedClassifierCV:
        inner = _weighted_part(estimator.estimator)
        if inner is not None:
            return Weighted(_with(estimator, estimator=inner))
    return Weighted(estimator) if has_fit_parameter(estimator, _SAMPLE_WEIGHT) else None


def has_weights_revision(estimator: Any) -> bool:
    """Return whether release 0.2.0 lost this estimator's weights, so that its jobs need new keys.

    It lost them on the way to some nested estimators, and in the calibration.
    """
    routed = weighted(estimator)
    last = estimator
    has_sampler = False
    while isinstance(last, Pipeline):
        has_sampler |= any(hasattr(step, "fit_resample") for _, step in last.steps)
        last = last.steps[-1][1]
    if routed is None:
        return has_sampler and has_fit_parameter(last, _SAMPLE_WEIGHT)
    if has_sampler or not has_fit_parameter(last, _SAMPLE_WEIGHT):
        return True
    if type(last) is CalibratedClassifierCV and last.estimator is not None:
        return _weighted_part(last.estimator) is not None and not has_fit_parameter(
            last.estimator, _SAMPLE_WEIGHT
        )
    return last is not estimator and hasattr(last, "decision_function") and not hasattr(last, "predict_proba")


def _weighted_part(estimator: Any) -> Any:
    """Return a replacement for a nested estimator that takes `sample_weight` by that name, or None."""
    routed = weighted(estimator) if hasattr(estimator, "fit") else None
    return routed.estimator if routed and routed.argument == _SAMPLE_WEIGHT else None


def _with(estimator: Any, /, **parts: Any) -> Any:
    """Return a shallow copy of the estimator with these attributes replaced."""
    changed = copy(estimator)
    vars(changed).update(parts)
    return changed


def _weighted_pipeline(pipeline: Any) -> Weighted | None:
    """Route the weights through a pipeline's samplers to its last step."""
    *first, (name, last) = pipeline.steps
    routed = weighted(last)
    has_sampler = any(hasattr(step, "fit_resample") for _, step in first)
    if routed is None:
        return None
    steps = [*first, (name, routed.estimator)]
    is_plain = type(pipeline) is Pipeline or type(pipeline).__module__ == "imblearn.pipeline"
    if not is_plain or routed.argument != _SAMPLE_WEIGHT:
        # A user's subclass keeps its own `fit`.
        return None if has_sampler else Weighted(_with(pipeline, steps=steps), f"{name}__{routed.argument}")
    if type(pipeline) is Pipeline:
        return Weighted(WeightedPipeline(steps))
    from bench._methods.learners.weighted_sampling import WeightedSamplingPipeline

    return Weighted(WeightedSamplingPipeline(steps))


def _weighted_members(ensemble: Any) -> Weighted | None:
    """Route the weights to every member of a voting or stacking ensemble."""
    members = [
        (name, member if member == "drop" else _weighted_part(member)) for name, member in ensemble.estimators
    ]
    parts: dict[str, Any] = {"estimators": members}
    if getattr(ensemble, "final_estimator", None) is not None:
        parts["final_estimator"] = _weighted_part(ensemble.final_estimator)
    if any(member is None for member in (*parts.values(), *dict(members).values())):
        return None
    return Weighted(_with(ensemble, **parts))


def _weighted_by_class(classifier: Any) -> Weighted | None:
    """Route the weights through a one-against-rest or one-against-one classifier."""
    inner = _weighted_part(classifier.estimator)
    if inner is None:
        return None
    if not isinstance(inner, WeightedPipeline):
        if len(nested_estimators(inner)) > 1 or not hasattr(inner, "set_fit_request"):
            return None
        with config_context(enable_metadata_routing=True):
            inner = clone(inner).set_fit_request(sample_weight=True)
    return Weighted(_BY_CLASS[type(classifier)](**classifier.get_params(deep=False) | {"estimator": inner}))


def _swaps_parts(search: Any) -> bool:
    """Return whether a search tries an estimator that does not take weights as it is.

    The search would count the resulting error as a bad candidate.
    """
    grids = getattr(search, "param_grid", None) or getattr(search, "param_distributions", None) or []
    if isinstance(grids, dict):
        grids = [grids]
    candidates: list[Any] = []
    for grid in grids:
        for values in grid.values():
            if isinstance(values, Iterable):
                candidates += list(values)
    return any(hasattr(value, "predict") and _weighted_part(value) is not value for value in candidates)
