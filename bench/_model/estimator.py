"""A fitted pipeline as a scikit-learn estimator, whatever its task."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from importlib import metadata
from typing import Any, Self

import numpy as np
from sklearn import config_context, get_config
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from bench._arrays import Array
from bench._datasets.row_reader import AS_IN_TRAINING
from bench._datasets.table import TIME, Table
from bench._datasets.table_rows import TableRows
from bench._diagnostics import Diagnostics
from bench._errors import InputError
from bench._formats.options import ReadOptions
from bench._formats.raw_table import RawTable
from bench._model.files import dumps, loads
from bench._model.recipe import Recipe
from bench._pipeline.fitted import FittedPipeline
from bench._pipeline.fitter import Fitter
from bench._pipeline.selection import SearchResult, choose
from bench._pipeline.split_context import SplitContext
from bench._study.user_code import UserCode
from bench._task.base import Predictions

MODEL_FORMAT = 3
# New rows are predicted in batches of this many cells, counted after one-hot coding.
_BATCH_CELLS = 4_000_000


class FittedModel(BaseEstimator):  # type: ignore[misc]
    """A fitted pipeline that predicts a frame with the data set's raw columns. `bench.fit` makes one.

    Save and load it with `pickle` or `joblib`, and trust such a file as you would code.
    `split` is the number of the study's split whose seeds `fit` uses. With `force`, a batch is predicted
    even if one of its columns looks blank or recoded.

    Attributes
    ----------
    study_, dataset_, learner_, variant_ : the names of what was fitted
    definition_ : the study's text
    params_ : the pipeline's fixed parameters, and those that tuning chose
    estimate_ : the benchmark's `metric`, `score`, `score_low`, `score_high`, `failures` and `run_id`;
        None if this pipeline was not benchmarked on these rows
    feature_names_in_, n_features_in_ : as in scikit-learn
    """

    force = False

    def __init__(self, recipe: Recipe, split: int = 0, force: bool = False) -> None:
        self.recipe = recipe
        self.split = split
        self.force = force

    def _output_columns(
        self, raw_table: RawTable, diagnostics: Diagnostics, options: ReadOptions
    ) -> dict[str, Array]:
        """Predict a file's rows, as the columns that `benchgrid predict` prints."""
        raise NotImplementedError

    def _fit_extras(self, context: SplitContext, choices: SearchResult) -> None:
        """Fit what only a saved model needs, and no job."""

    def _train(self, recipe: Recipe, table: Table, *, estimate: dict[str, Any] | None) -> Self:
        with recipe.context(table, self.split) as context:
            choices = choose(context, recipe.pipeline)
            self._fitted = Fitter(context, recipe.pipeline, choices).fit().finish()
            self._has_output = self._fitted.output(context.raw.take(np.arange(2))) is not None
            self._fit_extras(context, choices)
        for warning in choices.tuned.warnings:
            warnings.warn(warning, stacklevel=3)
        self._trained_until = None
        if recipe.resampling.is_on_calendar:
            self._trained_until = str(np.datetime64(int(table.set_aside[TIME].max()), "us"))
        self.params_ = recipe.pipeline.fixed | choices.tuned.chosen
        # The recipe, with the levels and classes of these rows.
        self._used = recipe
        # The process that predicts may not share this setting of scikit-learn's.
        self._transform_output = get_config()["transform_output"]
        self.study_, self.definition_, self.dataset_ = recipe.study, recipe.definition, recipe.dataset
        self.learner_, self.variant_, self.estimate_ = recipe.learner, recipe.pipeline.variant, estimate
        self.feature_names_in_ = np.array(recipe.columns.schema.needed, dtype=object)
        self.n_features_in_ = len(self.feature_names_in_)
        return self

    def _apply_to_frame(self, X: Any, method: Callable[[FittedPipeline, TableRows], Any]) -> Array:
        check_is_fitted(self)
        columns, diagnostics = self._used.columns, Diagnostics()
        results = self._apply_to_raw(columns.read_frame(X), diagnostics, AS_IN_TRAINING, method)
        for warning in dict.fromkeys(diagnostics.warnings):
            warnings.warn(warning, stacklevel=3)
        return results

    def _apply_to_raw(
        self,
        raw_table: RawTable,
        diagnostics: Diagnostics,
        options: ReadOptions,
        method: Callable[[FittedPipeline, TableRows], Any],
    ) -> Array:
        """Read the rows in batches, and apply a method of the pipeline to each."""
        columns = self._used.columns
        width = sum(len(levels or ()) or 1 for levels in columns.levels) + len(self._used.classes)
        size = max(_BATCH_CELLS // width, 200)
        return self._apply_to_tables(
            columns.batches(raw_table, diagnostics, options, size, force=self.force), method
        )

    def _predictions_for(self, table: Table) -> Predictions:
        """Predict rows of the table that it was fitted on, as a job predicts its test rows."""
        with self.recipe.code.activated(), config_context(transform_output=self._transform_output):
            rows = TableRows(replace(table, schema=self._used.columns.schema))
            return self._fitted.predictions(rows, table.target, table.weights)

    def _apply_to_tables(
        self, tables: Iterable[Table], method: Callable[[FittedPipeline, TableRows], Any]
    ) -> Array:
        results = []
        with self.recipe.code.activated(), config_context(transform_output=self._transform_output):
            for table in tables:
                rows, parts = zip(*self._by_dtypes(table), strict=True)
                joined = np.concatenate([method(self._fitted, TableRows(part)) for part in parts])
                results.append(joined[np.argsort(np.concatenate(rows))] if len(parts) > 1 else joined)
        return np.concatenate(results)

    def _by_dtypes(self, table: Table) -> Iterator[tuple[Array, Table]]:
        """Split the table into parts whose frames have the same dtypes, each with its rows' positions.

        One missing value turns a frame's whole column of booleans or integers into floats. A row's
        prediction must not depend on another row in that way.
        """
        strict = [
            position
            for position, each in enumerate(table.schema.types if self._fitted.builds_frames else ())
            if each.identity()["kind"] in ("integer", "boolean") and not each.had_missing
        ]
        misfits = table.values[:, strict] % 1 != 0
        if not misfits.any():
            yield np.arange(len(misfits)), table
            return
        patterns = np.unique(misfits, axis=0, return_inverse=True)[1].ravel()
        for rows in np.split(np.argsort(patterns, kind="stable"), np.bincount(patterns).cumsum()[:-1]):
            yield rows, table.only(rows)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        return f"{type(self).__name__}({self.recipe!r})"

    def __getstate__(self) -> dict[str, Any]:
        """Store plain values alone, so that any release can read them and name what is missing."""
        code = self.recipe.code
        versions = {name: _installed(name) for name in ("benchgrid", *self.recipe.pipeline.libraries)}
        return {
            "format": MODEL_FORMAT,
            "versions": versions,
            "trained_until": getattr(self, "_trained_until", None),
            "files": code.files,
            "content": dumps(vars(self), code),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        versions, format = dict(state["versions"]), state.get("format", 1)
        release = versions.pop("benchgrid")
        if format > MODEL_FORMAT:
            raise InputError(
                f"The model was written by benchgrid {release}, in a newer format. Install that."
            )
        installed = {
            name: _installed(name) for name, version in versions.items() if _installed(name) != version
        }
        differences = ", ".join(
            f"{name} {versions[name]} (here: {version or 'none'})" for name, version in installed.items()
        )
        code = UserCode(state["files"])
        try:
            if format == MODEL_FORMAT:
                self.__dict__.update(loads(state["content"], code))
            else:
                from bench._model.upgrades import stand_in, upgraded

                self.__dict__.update(upgraded(loads(state["content"], code, stand_in)))
        except Exception as error:
            hint = (
                f" It was fitted with {differences}. Install those, or fit it again." if differences else ""
            )
            raise InputError(f"The model cannot be loaded: {type(error).__name__}: {error}.{hint}") from error
        # A library that is absent, though the model has loaded, served only to fit it.
        if any(installed.values()):
            warnings.warn(
                f"The model was fitted with {differences}, and may predict otherwise.", stacklevel=2
            )


def _installed(library: str) -> str | None:
    try:
        return metadata.version(library)
    except metadata.PackageNotFoundError:
        return None
