"""The step `scale`, which gives each numeric column mean 0 and standard deviation 1."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bench._arrays import Floats
from bench._methods.collinearity import varies
from bench._methods.encoder import Encoder, Frame
from bench._methods.features import Features
from bench._methods.steps.base import Rows, Step, StepResult
from bench._methods.third_party import Context


@dataclass(frozen=True)
class _Scaling:
    """The standardisation of the numeric features."""

    mean: Floats
    deviation: Floats

    @classmethod
    def learn(cls, features: Features) -> _Scaling:
        """Learn the means and deviations. As in StandardScaler, a constant column is only centred."""
        numbers = features.numbers
        return cls(numbers.mean(axis=1), np.where(varies(numbers), numbers.std(axis=1), 1.0))

    def apply(self, features: Features) -> Features:
        values = features.values.copy()
        values[features.is_numeric] = (features.numbers - self.mean[:, None]) / self.deviation[:, None]
        return Features(values, features.levels)

    def apply_to_frame(self, frame: Frame, encoder: Encoder) -> Frame:
        scaled = frame.copy()
        scaled[encoder.numeric_names] = (frame[encoder.numeric_names] - self.mean) / self.deviation
        return scaled


class _Scale(Step):
    """The step. It leaves rows without numeric features as they are."""

    def learn(self, rows: Rows, parameters: Mapping[str, Any], context: Context) -> StepResult:
        if not rows.data.is_numeric.any():
            return StepResult(rows)
        return rows.transformed((self.id,), lambda: _Scaling.learn(rows.data))


METHOD = _Scale(id="scale", revision=1, estimator="sklearn.preprocessing.StandardScaler")
