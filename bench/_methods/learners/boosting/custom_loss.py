"""Scaling the target of boosted trees under a loss that the study sets.

It is transformed only in ways under which that loss's best prediction is equivariant.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bench._arrays import Array, Floats
from bench._methods.learners.model import Fold, Model, ScaledTarget, Validation
from bench._task.regression import Regression

# By scikit-learn's and CatBoost's names. Their best prediction follows the target's origin and unit.
_STANDARDISED = ("squared_error", "absolute_error", "quantile", "RMSE", "MAE", "Quantile", "Expectile", "Lq")
# These follow its unit alone. CatBoost starts them from a prediction of 1, and diverges if that is far off.
_OF_MEAN_ONE = ("Poisson", "Tweedie", "LogLinQuantile")
# These follow its origin alone, and CatBoost starts them from 0.
_CENTRED = ("Huber", "LogCosh")


def loss_name(loss: object) -> str:
    """Return a loss's name without CatBoost's arguments, such as those in `Quantile:alpha=0.9`."""
    return str(loss).partition(":")[0]


def is_standardised(loss: object) -> bool:
    """Return whether the target may be standardised under this loss."""
    return loss_name(loss) in _STANDARDISED


@dataclass(frozen=True)
class _Unrounded(Regression):
    """A scaling that does not round, since rounding would turn a small positive value into 0."""

    def coded(self, y_true: Array) -> Floats:
        return np.asarray((y_true - self.centre) / self.scale)


class CustomLossTarget(ScaledTarget):
    """Scales the target for the study's loss. The metric neither weights the rows nor takes logarithms."""

    def __init__(self, model: Model, loss: object) -> None:
        super().__init__(model, "squared")
        self._loss_name = loss_name(loss)

    def _scaling_for(self, target: Floats, weights: Floats | None) -> Regression:
        if is_standardised(self._loss_name):
            return super()._scaling_for(target, weights)
        mean = float(np.average(target, weights=weights))
        if self._loss_name in _OF_MEAN_ONE:
            return _Unrounded(scale=abs(mean) or 1.0)
        return _Unrounded(centre=mean if self._loss_name in _CENTRED else 0.0)

    def _validate(self, fold: Fold) -> Validation:
        # Trials share their encoded target, and a search may try several losses.
        return super()._validate(fold._replace(shared=fold.shared.within(self._loss_name)))
