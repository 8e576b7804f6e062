"""Inspects an estimator: whether it can serve as a learner or step, and what planning must know of it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from importlib.util import find_spec
from numbers import Integral
from typing import Any

from bench._methods import registry
from bench._methods.boosters import is_from
from bench._methods.building import import_object, nested_estimators
from bench._methods.learners.base import Learner
from bench._methods.steps.base import Step
from bench._methods.third_party import keyed_by_class
from bench._settings import TaskName
from bench._study.problems import WrongTaskError
from bench._task import TASKS

_KNOWN_PACKAGES = ("sklearn", "imblearn", "lightgbm", "xgboost", "catboost")
# Parameters that list columns, in those packages.
_COLUMN_LISTS = ("categorical_features", "categorical_feature", "cat_features", "text_features")
_CLASS_WEIGHTS = (
    *("class_weight", "class_weights", "auto_class_weights", "scale_pos_weight"),
    *("is_unbalance", "unbalance", "unbalanced_sets"),
)
# Raise it when `adapt_catboost` changes results.
_CATBOOST_REVISION = 1


@dataclass
class Traits:
    """What an estimator needs of its input, and what it can and cannot do."""

    selects_by_name: bool = False
    selects_by_position: bool = False
    needs_frame: bool = False
    has_only_labels: bool = False
    # Whether it weighs or samples the classes, which shifts its probabilities.
    shifts_classes: bool = False
    ignores_weights: bool = False
    # Whether its results on a table with weights differ from those of 0.2.0, which lost them inside it.
    has_weights_revision: bool = False
    takes_sparse: bool = False
    # The columns that a model which is fitted already was fitted on.
    needed_columns: list[str] = field(default_factory=list)
    # The name of its data set, if it is a model of ours.
    fitted_on: str | None = None
    trained_until: str | None = None
    # The keys of each mapping from classes, such as class_weight, by the parameter's name.
    class_keys: list[tuple[str, list[Any]]] = field(default_factory=list)
    # Entries of the pipeline's `code`, for our own methods inside it.
    revisions: dict[str, int] = field(default_factory=dict)

    def add(self, estimator: Any) -> None:
        """Merge in the traits of one example estimator, and of the estimators nested in it."""
        from bench._methods.learners.row_weights import has_weights_revision
        from bench._methods.learners.scikit import takes_sparse, weights_argument

        parts = nested_estimators(estimator)
        for selection in _column_selections(estimator):
            self._add_selection(selection)
        self.needs_frame |= is_from(estimator, "catboost") and bool(
            estimator.get_params().get("cat_features")
        )
        self.ignores_weights |= not (
            getattr(estimator, "_takes_weights", False) or weights_argument(estimator)
        )
        self.has_weights_revision |= has_weights_revision(estimator)
        self.takes_sparse = takes_sparse(estimator)
        self.shifts_classes |= any(map(_shifts_classes, parts.values()))
        self.has_only_labels |= not (
            hasattr(estimator, "predict_proba") or hasattr(estimator, "decision_function")
        )
        self.class_keys += [(name, list(keys)) for name, keys in keyed_by_class(estimator).items()]
        for prefix, part in parts.items():
            self._add_revisions(part, is_outermost=not prefix)

    def _add_selection(self, selection: Any) -> None:
        """Record how a parameter selects columns: by name, by position or by type."""
        is_several = isinstance(selection, Iterable) and not isinstance(selection, str)
        columns = list(selection) if is_several else [selection]
        self.selects_by_name |= any(isinstance(column, str) for column in columns)
        self.selects_by_position |= any(isinstance(column, Integral | slice) for column in columns)
        # make_column_selector refuses an array.
        self.needs_frame |= type(selection).__name__ == "make_column_selector"

    def _add_revisions(self, part: Any, *, is_outermost: bool) -> None:
        """Record the revisions of our own code that this part's results depend on."""
        if is_from(part, "catboost"):
            self.revisions["catboost"] = _CATBOOST_REVISION
        for method in _builtins_behind(part):
            is_subclass = is_outermost and type(part) is not import_object(method.estimator)
            # Results of format 1, which left these revisions out, stand. Only a subclass's were wrong.
            if method.revision and (method.revision > 1 or is_subclass):
                self.revisions[method.id] = method.revision


def _shifts_classes(part: Any) -> bool:
    """Whether the estimator resamples or weights the classes, which shifts its probabilities."""
    given = part.get_params(deep=False) if hasattr(part, "get_params") else {}
    is_sampler = hasattr(part, "fit_resample") or "sampling_strategy" in given
    return is_sampler or any(
        str(given.get(name)) not in ("None", "False", "1", "1.0") for name in _CLASS_WEIGHTS
    )


def _column_selections(estimator: Any) -> Iterator[Any]:
    """Yield the parameters that select columns, of the part that is handed the data.

    Later parts of a pipeline see only what that part made of them.
    """
    while isinstance(getattr(estimator, "steps", None), list | tuple) and estimator.steps:
        estimator = estimator.steps[0][1]
    # A user's own class may mean anything by these names, or make a frame itself.
    if type(estimator).__module__.partition(".")[0] not in _KNOWN_PACKAGES:
        return
    given = estimator.get_params(deep=False)
    yield from (entry[2] for entry in given.get("transformers") or () if len(entry) == 3)
    for name in _COLUMN_LISTS:
        # A word such as from_dtype is no column.
        if given.get(name) is not None and not isinstance(given[name], str):
            yield given[name]
    for name, value in given.items():
        if name in ("estimator", "base_estimator"):
            yield from _column_selections(value)
        elif name in ("estimators", "transformer_list") and isinstance(value, list):
            for entry in value:
                yield from _column_selections(entry[1])


def _builtins_behind(part: Any) -> list[Learner | Step]:
    """Return the built-in methods whose estimator class the part is, or derives from."""
    if not is_from(part, "bench"):
        return []
    methods: list[Learner | Step] = [
        *map(registry.learner, registry.LEARNERS),
        *map(registry.step, registry.STEPS),
    ]
    ours = [method for method in methods if method.estimator.startswith("bench.")]
    return [method for method in ours if import_object(method.estimator) in type(part).__mro__]


def require_library(method: Learner) -> None:
    library = method.estimator.partition(".")[0]
    if method.extra and find_spec(library) is None:
        raise ValueError(
            f"{library} is not installed. In benchgrid's folder, run: pip install '.[{method.extra}]'"
        )


def require_estimator(estimator: Any, dotted: str, task: TaskName) -> None:
    """Raise ValueError unless this is a scikit-learn estimator for the task that can be cloned."""
    from bench._methods.learners.scikit import fresh_copy

    has_methods = all(hasattr(estimator, method) for method in ("fit", "predict", "get_params"))
    tags = getattr(estimator, "__sklearn_tags__", None) if has_methods else None
    wanted, kind = TASKS[task].estimator_type, tags().estimator_type if tags else None
    if kind in ("classifier", "regressor") and kind != wanted:
        raise WrongTaskError(f"it is a {kind}", task)
    if not has_methods or kind not in (None, wanted):
        raise ValueError(
            f"{dotted} is not a scikit-learn {wanted}. It needs fit and predict, and get_params, which "
            "sklearn.base.BaseEstimator provides"
        )
    fresh_copy(estimator)


def require_step(estimator: Any, dotted: str, task: TaskName) -> None:
    """Raise ValueError unless this is a transformer or a sampler that serves the task."""
    if task == "regression" and type(estimator).__module__.startswith("imblearn."):
        raise WrongTaskError("it samples by class", task)
    if not (
        hasattr(estimator, "fit_resample") or (hasattr(estimator, "fit") and hasattr(estimator, "transform"))
    ):
        raise ValueError(
            f"{dotted} is neither a transformer (fit and transform) nor a sampler (fit_resample)"
        )
