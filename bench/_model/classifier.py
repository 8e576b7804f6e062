"""The model that `bench.fit` returns. Model files name this module and class, so neither may move."""

from __future__ import annotations

import warnings
from importlib import metadata
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from bench._arrays import Array, Floats
from bench._datasets.cells import Remarks
from bench._datasets.table import Table
from bench._errors import InputError
from bench._model.carried_code import CarriedCode
from bench._model.recipe import Recipe
from bench._model.refitting import training_rows
from bench._model.training import Trained, train


def _gives_probabilities(model: FittedClassifier) -> bool:
    return not hasattr(model, "_trained") or model._trained.has_probabilities


class FittedClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A study's pipeline as a scikit-learn classifier. `bench.fit` makes one.

    It takes a frame with the data set's raw columns, in any order, and returns the data's own labels.
    Save and load it with `pickle` or `joblib`, and trust such a file as you would code.

    `split` is the number of the study's split whose seeds `fit` uses.

    Attributes
    ----------
    study_, dataset_, learner_, variant_ : the names of what was fitted
    definition_ : the study's text
    params_ : the pipeline's fixed parameters, and those that tuning chose
    estimate_ : the benchmark's `metric`, `score`, `score_low`, `score_high`, `failures` and `run_id`;
        None if this pipeline was not benchmarked on these rows
    classes_, feature_names_in_, n_features_in_ : as in scikit-learn
    """

    def __init__(self, recipe: Recipe, split: int = 0) -> None:
        self.recipe = recipe
        self.split = split

    def fit(self, X: Any, y: Any) -> Self:
        """Tune and fit again by the study's protocol. X needs the study's group or time column too."""
        return self._train(*training_rows(self.recipe, X, y), estimate=None)

    def predict(self, X: Any) -> Array:
        table = self._table(X)
        return np.asarray(self._used.labels[self._predicted(table)])

    @available_if(_gives_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Floats:
        """A column for each of `classes_`."""
        return self._probabilities(self._table(X))[:, self._used.label_order]

    def _train(self, recipe: Recipe, table: Table, *, estimate: dict[str, Any] | None) -> Self:
        with self.recipe.code.in_force():
            self._trained: Trained = train(recipe, table, self.split)
        # The recipe, with the levels and classes of these rows.
        self._used = recipe
        self.study_, self.definition_, self.dataset_ = recipe.study, recipe.definition, recipe.dataset
        self.learner_, self.variant_ = recipe.learner, recipe.variant
        self.params_, self.estimate_ = self._trained.parameters, estimate
        self.classes_ = recipe.labels[recipe.label_order]
        self.feature_names_in_ = np.array(recipe.columns.needed, dtype=object)
        self.n_features_in_ = len(self.feature_names_in_)
        return self

    def _table(self, X: Any) -> Table:
        check_is_fitted(self)
        return self._used.columns.read(self._used.columns.frame_cells(X), Remarks())

    def _predicted(self, table: Table) -> Array:
        with self.recipe.code.in_force():
            return self._trained.predict(table)

    def _probabilities(self, table: Table) -> Floats:
        with self.recipe.code.in_force():
            return self._trained.probabilities(table)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        return f"FittedClassifier({self.recipe!r})"

    def __getstate__(self) -> dict[str, Any]:
        """Plain values alone, so that any release can read them and say what the content needs."""
        code = self.recipe.code
        versions = {name: metadata.version(name) for name in ("benchgrid", *self.recipe.libraries)}
        return {"versions": versions, "files": code.files, "content": code.dumps(vars(self))}

    def __setstate__(self, state: dict[str, Any]) -> None:
        differences = ", ".join(
            f"{name} {version} (here: {_installed(name)})"
            for name, version in state["versions"].items()
            if _installed(name) != version
        )
        code = CarriedCode(state["files"])
        try:
            self.__dict__.update(code.loads(state["content"]))
        except Exception as error:
            mend = (
                f" It was fitted with {differences}. Install those, or fit it again." if differences else ""
            )
            raise InputError(f"The model cannot be loaded: {type(error).__name__}: {error}.{mend}") from error
        if differences:
            warnings.warn(
                f"The model was fitted with {differences}, and may predict otherwise.", stacklevel=2
            )


def _installed(library: str) -> str:
    try:
        return metadata.version(library)
    except metadata.PackageNotFoundError:
        return "not installed"
