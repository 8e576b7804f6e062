"""The model for numbers. Model files name this module and class, so neither may move."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin

from bench._arrays import Array, Floats
from bench._diagnostics import Diagnostics
from bench._errors import InputError
from bench._formats.options import ReadOptions
from bench._formats.raw_table import RawTable
from bench._model.estimator import FittedModel
from bench._pipeline.fitted import FittedPipeline, Fitter
from bench._pipeline.selection import SearchResult
from bench._pipeline.split_context import SplitContext
from bench._task.regression import quantile

_COVERAGE = 0.9
# Many folds, since a model of far fewer rows errs more than the final one. They stop at this many residuals.
INTERVAL_FOLDS, _ENOUGH_RESIDUALS = 10, 2000
_ROWS_A_POINT, _MAX_POINTS = 100, 5


class FittedRegressor(RegressorMixin, FittedModel):  # type: ignore[misc]
    """A study's pipeline as a scikit-learn regressor."""

    def fit(self, X: Any, y: Any) -> Self:
        """Tune and fit again by the study's protocol. X needs its group, time and weight columns too."""
        target = np.asarray(y, np.float64).ravel()
        if not np.isfinite(target).all():
            raise InputError("y needs one number for each row, and no missing values.")
        return self._train(*self.recipe.with_rows(X, target), estimate=None)

    def predict(self, X: Any) -> Floats:
        return self._apply_to_frame(X, FittedPipeline.predict)

    def predict_interval(self, X: Any) -> Floats:
        """For each row a low and a high end, between which 90% of new rows have their true value."""
        return self._around(self.predict(X))

    def _around(self, predicted: Floats) -> Floats:
        is_log = self._used.pipeline.objective == "log"
        centres = np.log1p(predicted.clip(0)) if is_log else predicted
        ends = centres[:, None] + np.interp(centres, *self._typical_miss)[:, None] * self._margins
        return np.asarray(
            np.maximum(np.expm1(ends) if is_log else ends, np.minimum(self._floor, predicted)[:, None])
        )

    def _output_columns(
        self, raw_table: RawTable, diagnostics: Diagnostics, options: ReadOptions
    ) -> dict[str, Array]:
        predicted = self._apply_to_raw(raw_table, diagnostics, options, FittedPipeline.predict)
        low, high = self._around(predicted).T
        return {"predicted": predicted, "low": low, "high": high}

    def _fit_extras(self, split: SplitContext, choices: SearchResult) -> None:
        """Learn prediction intervals from out-of-fold residuals. In time, the newest folds come first."""
        pipeline, rows, y_pred = self.recipe.pipeline, np.empty(0, np.int64), np.empty(0)
        for train, test in reversed(split.inner_folds(INTERVAL_FOLDS)):
            fitted = Fitter(replace(split, rows=(train, test)), pipeline, choices).fit().finish()
            rows, y_pred = np.append(rows, test), np.append(y_pred, fitted.predict(split.raw.take(test)))
            if len(rows) >= _ENOUGH_RESIDUALS:
                break
        if not len(rows):
            raise InputError("The rows are too few to tell how far off a prediction may be.")
        y_true, weights = split.targets(rows)
        if pipeline.objective == "log":
            y_true, y_pred = np.log1p(y_true), np.log1p(y_pred.clip(0))
        self._typical_miss = _error_by_prediction(y_pred, np.abs(y_true - y_pred))
        residuals = (y_true - y_pred) / np.interp(y_pred, *self._typical_miss)
        tail = (1 - _COVERAGE) / 2
        self._margins = np.array([quantile(residuals, share, weights) for share in (tail, 1 - tail)])
        # A target that never was negative gets no negative interval.
        self._floor = 0.0 if split.table.target.min() >= 0 else -np.inf


def _error_by_prediction(y_pred: Floats, errors: Floats) -> tuple[Floats, Floats]:
    """Tabulate the mean absolute error by prediction, since large values often have larger errors."""
    parts = np.array_split(
        np.argsort(y_pred, kind="stable"), np.clip(len(y_pred) // _ROWS_A_POINT, 1, _MAX_POINTS)
    )
    centres, usual = np.transpose([(y_pred[part].mean(), errors[part].mean()) for part in parts])
    # A little of the overall error, so that a range without any does not get intervals of no width.
    return centres, 0.9 * usual + 0.1 * (errors.mean() or 1.0)
