"""What a class must be to serve as a learner or a step."""

from __future__ import annotations

from importlib.util import find_spec
from typing import Any

from bench._methods.learners.base import Learner
from bench._task import estimator_type_of
from bench._task.base import TaskName


def require_library(method: Learner) -> None:
    library = method.estimator.partition(".")[0]
    if method.extra and find_spec(library) is None:
        raise ValueError(
            f"{library} is not installed. Run `make install` in benchgrid's folder, or there: "
            f"pip install '.[{method.extra}]'"
        )


def require_estimator(estimator: Any, dotted: str, task: TaskName) -> None:
    from bench._methods.learners.scikit import fresh_copy

    has_methods = all(hasattr(estimator, method) for method in ("fit", "predict", "get_params"))
    tags = getattr(estimator, "__sklearn_tags__", None) if has_methods else None
    wanted, kind = estimator_type_of(task), tags().estimator_type if tags else None
    if kind in ("classifier", "regressor") and kind != wanted:
        raise ValueError(f"it is a {kind}, and the task is {task}")
    if not has_methods or kind not in (None, wanted):
        raise ValueError(
            f"{dotted} is not a scikit-learn {wanted}. It needs fit and predict, and get_params, which "
            "sklearn.base.BaseEstimator provides"
        )
    fresh_copy(estimator)


def require_step(estimator: Any, dotted: str, task: TaskName) -> None:
    if task == "regression" and type(estimator).__module__.startswith("imblearn."):
        raise ValueError("it samples by class, and the task is regression")
    if not (
        hasattr(estimator, "fit_resample") or (hasattr(estimator, "fit") and hasattr(estimator, "transform"))
    ):
        raise ValueError(
            f"{dotted} is neither a transformer (fit and transform) nor a sampler (fit_resample)"
        )
