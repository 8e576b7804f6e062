"""Where the classifiers of LightGBM, XGBoost and CatBoost depart from scikit-learn's conventions."""

from __future__ import annotations

import warnings
from collections.abc import Collection
from typing import Any

import numpy as np

from bench._methods.building import declared_parameters

_GAP = "(missing)"


def is_from(estimator: Any, package: str) -> bool:
    return any(base.__module__.partition(".")[0] == package for base in type(estimator).__mro__)


def adapt_catboost(estimator: Any, seed: int, cores: int) -> None:
    """Left alone, it takes the seed 0 and every core, and writes logs into the working folder."""
    given = estimator.get_params()
    usual = {
        ("random_seed", "random_state"): seed,
        ("thread_count",): cores,
        ("allow_writing_files", "train_dir"): False,
        ("verbose", "silent", "logging_level"): False,
    }
    changes: dict[str, Any] = {
        names[0]: value for names, value in usual.items() if not given.keys() & set(names)
    }
    if given.get("thread_count") == -1:
        changes["thread_count"] = cores
    estimator.set_params(**changes)


def fitting_frame(estimator: Any, frame: Any, training: Any) -> Any:
    """XGBoost refuses a level that the training rows lack, and CatBoost a gap among levels."""
    if is_from(estimator, "xgboost"):
        levels = {name: training[name].cat.categories for name in training.select_dtypes("category")}
        return frame.assign(**{name: frame[name].cat.set_categories(each) for name, each in levels.items()})
    if is_from(estimator, "catboost"):
        listed = estimator.get_params().get("cat_features") or ()
        names = [each if isinstance(each, str) else frame.columns[each] for each in listed]
        return frame.assign(**{name: frame[name].astype("str").fillna(_GAP).astype(object) for name in names})
    return frame


def ignored_parameters(estimator: Any) -> tuple[list[str], Collection[str]]:
    """The names that the estimator accepts and would ignore, and the names that it knows."""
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
    """It has no list of its parameters, but warns of the unused ones when it is fitted."""
    from xgboost import XGBClassifier

    given = estimator.get_params()
    trial = XGBClassifier(n_estimators=1, n_jobs=1, booster=given["booster"], **{name: given[name]})
    with warnings.catch_warnings(record=True, action="always") as caught:
        trial.fit(np.eye(2), [0, 1])
    return any(f'"{name}"' in str(each.message) and "not used" in str(each.message) for each in caught)
