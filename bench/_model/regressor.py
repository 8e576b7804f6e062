"""The model for numbers. Model files name this module and class, so neither may move."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin

from bench._arrays import Array, Floats
from bench._datasets.cells import Cells, Remarks
from bench._datasets.reading import Reading
from bench._errors import InputError
from bench._model.estimator import FittedModel
from bench._pipeline.cell import Cell
from bench._pipeline.choosing import Choices
from bench._pipeline.fitted import FittedPipeline, Fitter
from bench._task.regression import quantile

_COVERAGE = 0.9
# Many folds, since a model of far fewer rows errs more than the final one. They stop at this many residuals.
_FOLDS, _ENOUGH_RESIDUALS = 10, 2000


class FittedRegressor(RegressorMixin, FittedModel):  # type: ignore[misc]
    """A study's pipeline as a scikit-learn regressor."""

    def fit(self, X: Any, y: Any) -> Self:
        """Tune and fit again by the study's protocol. X needs its group, time and weight columns too."""
        target = np.asarray(y, np.float64).ravel()
        if not np.isfinite(target).all():
            raise InputError("y needs one number for each row, and no gaps.")
        return self._train(*self.recipe.with_rows(X, target), estimate=None)

    def predict(self, X: Any) -> Floats:
        return self._of_frame(X, FittedPipeline.predict)

    def predict_interval(self, X: Any) -> Floats:
        """For each row a low and a high end, between which 90% of new rows have their true value."""
        return self._around(self.predict(X))

    def _around(self, predicted: Floats) -> Floats:
        if self._used.pipeline.objective == "log":
            return np.asarray(np.expm1(np.log1p(predicted.clip(0))[:, None] + self._margins).clip(0))
        lowest = np.minimum(self._floor, predicted)[:, None]
        return np.asarray(np.maximum(predicted[:, None] + self._margins, lowest))

    def _printed(self, cells: Cells, remarks: Remarks, reading: Reading) -> dict[str, Array]:
        predicted = self._of_cells(cells, remarks, reading, FittedPipeline.predict)
        low, high = self._around(predicted).T
        return {"predicted": predicted, "low": low, "high": high}

    def _learn_more(self, cell: Cell, choices: Choices) -> None:
        """The intervals, from the same fit's residuals on inner folds. In time, the newest come first."""
        pipeline, rows, said = self.recipe.pipeline, np.empty(0, np.int64), np.empty(0)
        for train, test in reversed(cell.inner_folds(_FOLDS)):
            fitted = Fitter(replace(cell, split=(train, test)), pipeline, choices).fit().finish()
            rows, said = np.append(rows, test), np.append(said, fitted.predict(cell.raw.take(test)))
            if len(rows) >= _ENOUGH_RESIDUALS:
                break
        if not len(rows):
            raise InputError("The rows are too few to tell how far off a prediction may be.")
        truth, weights = cell.truth(rows)
        residuals = np.log1p(truth) - np.log1p(said.clip(0)) if pipeline.objective == "log" else truth - said
        tail = (1 - _COVERAGE) / 2
        self._margins = np.array([quantile(residuals, share, weights) for share in (tail, 1 - tail)])
        # An amount that never was negative is not said to be.
        self._floor = 0.0 if cell.table.target.min() >= 0 else -np.inf
