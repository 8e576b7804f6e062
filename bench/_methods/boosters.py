"""Adapters for where LightGBM, XGBoost and CatBoost depart from scikit-learn's conventions."""

from __future__ import annotations

import warnings
from collections.abc import Collection
from typing import Any

import numpy as np

from bench._methods.building import declared_parameters

_MISSING_LEVEL = "(missing)"


def is_from(estimator: Any, package: str) -> bool:
    """Return whether the estimator's class, or one of its bases, comes from `package`."""
    return any(base.__module__.partition(".")[0] == package for base in type(estimator).__mro__)


def adapt_catboost(estimator: Any, seed: int, cores: int) -> None:
    """Set a job's seed and cores, and turn off logging, unless the user has set these.

    By default CatBoost takes the seed 0 and every core, and writes logs into the working folder.
    """
    given = estimator.get_params()
    # The first name of each entry is set, unless any of its names is given.
    defaults = {
        ("random_seed", "random_state"): seed,
        ("thread_count",): cores,
        ("allow_writing_files", "train_dir"): False,
        ("verbose", "silent", "logging_level"): False,
    }
    changes: dict[str, Any] = {
        names[0]: value for names, value in defaults.items() if not given.keys() & set(names)
    }
    if given.get("thread_count") == -1:
        changes["thread_count"] = cores
    estimator.set_params(**changes)


def compatible_frame(estimator: Any, frame: Any, training: Any) -> Any:
    """Recode a frame's categories so that the estimator accepts them.

    XGBoost refuses a level that the `training` frame lacks, and CatBoost a missing value in a category.
    """
    recoded = {}
    if is_from(estimator, "xgboost"):
        for name in training.select_dtypes("category"):
            recoded[name] = frame[name].cat.set_categories(training[name].cat.categories)
    elif is_from(estimator, "catboost"):
        for feature in estimator.get_params().get("cat_features") or ():
            name = feature if isinstance(feature, str) else frame.columns[feature]
            recoded[name] = frame[name].astype("str").fillna(_MISSING_LEVEL).astype(object)
    return frame.assign(**recoded) if recoded else frame


def ignored_parameters(estimator: Any) -> tuple[list[str], Collection[str]]:
    """Return the given hyperparameters that the estimator would silently ignore, and the known ones."""
    known = set(declared_parameters(type(estimator)))
    extra = {name: value for name, value in estimator.get_params(deep=False).items() if name not in known}
    if extra and is_from(estimator, "lightgbm"):
        # LightGBM's own list of parameters has no public name in Python.
        from lightgbm.basic import _ConfigAliases

        known.update(
            alias for aliases in _ConfigAliases._get_all_param_aliases().values() for alias in aliases
        )
        return [name for name in extra if name not in known], known
    if extra and is_from(estimator, "xgboost"):
        return [name for name in extra if _xgboost_ignores(estimator, name)], known
    if is_from(estimator, "catboost"):
        return list(extra), known
    return [], known


def _xgboost_ignores(estimator: Any, name: str) -> bool:
    """Find out whether XGBoost ignores a hyperparameter, by fitting a tiny model with it."""
    from xgboost import XGBClassifier

    given = estimator.get_params()
    probe = XGBClassifier(n_estimators=1, n_jobs=1, booster=given["booster"], **{name: given[name]})
    with warnings.catch_warnings(record=True, action="always") as caught:
        probe.fit(np.eye(2), [0, 1])
    # XGBoost has no list of its parameters, and the text of this warning is its only sign of an unused one.
    messages = [str(warning.message) for warning in caught]
    return any(f'"{name}"' in message and "not used" in message for message in messages)
