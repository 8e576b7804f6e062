"""What a class must be to serve as a learner or a step."""

from __future__ import annotations

from importlib.util import find_spec
from typing import Any

from bench._methods.learners.base import Learner


def require_library(method: Learner) -> None:
    library = method.estimator.partition(".")[0]
    if method.extra and find_spec(library) is None:
        raise ValueError(
            f"{library} is not installed. Run `make install` in benchgrid's folder, or there: "
            f"pip install '.[{method.extra}]'"
        )


def require_classifier(estimator: Any, dotted: str) -> None:
    from bench._methods.learners.scikit import fresh_copy

    has_methods = all(hasattr(estimator, method) for method in ("fit", "predict", "get_params"))
    tags = getattr(estimator, "__sklearn_tags__", None) if has_methods else None
    if not has_methods or (tags and tags().estimator_type not in (None, "classifier")):
        raise ValueError(
            f"{dotted} is not a scikit-learn classifier. It needs fit and predict, and get_params, which "
            "sklearn.base.BaseEstimator provides"
        )
    fresh_copy(estimator)


def require_step(estimator: Any, dotted: str) -> None:
    if not (
        hasattr(estimator, "fit_resample") or (hasattr(estimator, "fit") and hasattr(estimator, "transform"))
    ):
        raise ValueError(
            f"{dotted} is neither a transformer (fit and transform) nor a sampler (fit_resample)"
        )
