"""The model for numbers. Model files name this module and class, so neither may move."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin

from bench._arrays import Array, Floats, Ints
from bench._datasets.table_rows import TableRows
from bench._diagnostics import Diagnostics
from bench._errors import InputError
from bench._formats.options import ReadOptions
from bench._formats.raw_table import RawTable
from bench._methods.cache import Scope
from bench._model.estimator import FittedModel
from bench._model.intervals import Bounds, Intervals
from bench._pipeline.fitted import FittedPipeline
from bench._pipeline.fitter import Fitter
from bench._pipeline.selection import SearchResult
from bench._pipeline.split_context import SplitContext
from bench._study.splits import groups_of_rows

# Many folds, since a model of far fewer rows errs more than the final one. They stop at this many residuals.
INTERVAL_FOLDS, _ENOUGH_RESIDUALS = 10, 3000


class FittedRegressor(RegressorMixin, FittedModel):  # type: ignore[misc]
    """A study's pipeline as a scikit-learn regressor."""

    def fit(self, X: Any, y: Any) -> Self:
        """Tune and fit again by the study's protocol. X needs its group, time and weight columns too."""
        target = np.asarray(y, np.float64).ravel()
        if not np.isfinite(target).all():
            raise InputError("y needs one number for each row, and no missing values.")
        return self._train(*self.recipe.with_rows(X, target), estimate=None)

    def predict(self, X: Any) -> Floats:
        """Predict a number for each row, within what the target can be."""
        return self._apply_to_frame(X, FittedPipeline.predict).clip(*self._bounds)

    def predict_interval(self, X: Any) -> Floats:
        """For each row a low and a high end, between which 90% of new rows have their true value."""
        return self._apply_to_frame(X, self._with_interval)[:, 1:]

    def _with_interval(self, fitted: FittedPipeline, rows: TableRows) -> Floats:
        predicted = fitted.predict(rows).clip(*self._bounds)
        return np.column_stack([predicted, self._intervals.around(predicted, rows, self._bounds)])

    def _output_columns(
        self, raw_table: RawTable, diagnostics: Diagnostics, options: ReadOptions
    ) -> dict[str, Array]:
        predicted, low, high = self._apply_to_raw(raw_table, diagnostics, options, self._with_interval).T
        return {"predicted": predicted, "low": low, "high": high}

    def _fit_extras(self, split: SplitContext, choices: SearchResult) -> None:
        """Learn the target's bounds, and prediction intervals."""
        self._bounds = Bounds.of(split.table.target)
        rows, y_pred = self._out_of_fold(split, choices)
        if not len(rows):
            raise InputError("The rows are too few to tell how far off a prediction may be.")
        y_true, weights = split.targets(rows)
        groups = None if split.resampling.kind == "time" else groups_of_rows(split.table, split.resampling)
        self._intervals = Intervals.learn(
            split.raw.take(rows),
            y_true,
            y_pred.clip(*self._bounds),
            weights,
            None if groups is None else groups[rows],
        )

    def _out_of_fold(self, split: SplitContext, choices: SearchResult) -> tuple[Ints, Floats]:
        """Predict some training rows by the same fit without them. In time, the newest folds come first."""
        if choices.fitted is not None and choices.out_of_fold is not None:
            is_scored = ~np.isnan(choices.out_of_fold[:, 0])
            return split.train_rows[is_scored], choices.out_of_fold[is_scored, 0]
        pipeline, rows, y_pred = self.recipe.pipeline, np.empty(0, np.int64), np.empty(0)
        for train, test in reversed(split.inner_folds(INTERVAL_FOLDS)):
            fold = replace(split, rows=(train, test), shared=Scope())
            fitted = Fitter(fold, pipeline, choices).fit().finish()
            rows, y_pred = np.append(rows, test), np.append(y_pred, fitted.predict(split.raw.take(test)))
            if len(rows) >= _ENOUGH_RESIDUALS:
                break
        return rows, y_pred
