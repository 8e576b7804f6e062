"""Running a step that takes matrices before a learner or a step that takes frames.

The step is fitted on the encoded rows, as it is for any learner. What it did is then done to the frame, so
that the rows and columns which it left alone keep their names, types and missing values.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from bench._arrays import Ints
from bench._limits import MAX_LEVELS
from bench._methods.encoder import Encoder, Frame
from bench._methods.features import Features
from bench._methods.steps.base import MatrixTransformation, Rows, Step, StepResult
from bench._methods.steps.scikit import OnMatrices
from bench._methods.third_party import Context


@dataclass(frozen=True)
class _ThroughEncoder:
    """A matrix transformation, applied to frames through the encoder that it was fitted with."""

    transformation: MatrixTransformation
    encoder: Encoder

    def apply(self, frame: Frame) -> Frame:
        return self.transformation.apply_to_frame(frame, self.encoder)


def coded(rows: Rows) -> StepResult:
    """Encode a frame as features, once for all jobs."""
    return rows.transformed(("coded",), lambda: Encoder.to_matrix(rows.data, MAX_LEVELS))


def learn_on_frame(step: Step, rows: Rows, parameters: Mapping[str, Any], context: Context) -> StepResult:
    """Fit a matrix step on the encoded frame, and return its result as a frame."""
    encoded = coded(rows)
    encoder = cast(Encoder, encoded.transformation)
    result = step.learn(encoded.rows, parameters, context)
    if result.rows is encoded.rows:
        return result._replace(rows=rows)
    transformation = cast(MatrixTransformation, result.transformation)

    def new_frame() -> Frame:
        if result.origins is not None:
            return _resampled(rows.data, encoder, encoded.rows.data, result.rows.data, result.origins)
        if isinstance(transformation, OnMatrices):
            # Transforming the training rows once more would undo a target encoder's cross-fitting.
            return transformation.named(result.rows.data, encoder)
        return transformation.apply_to_frame(rows.data, encoder)

    shared = result.rows.shared.within("frame")
    return StepResult(
        Rows(shared.get("rows", new_frame), result.rows.target, shared),
        None if result.transformation is None else _ThroughEncoder(transformation, encoder),
        result.origins,
        result.notes,
    )


def _resampled(frame: Frame, encoder: Encoder, before: Features, after: Features, origins: Ints) -> Frame:
    """Repeat on the frame what a sampler did to its features: drop, repeat and synthesise rows."""
    is_new = origins < 0
    resampled = frame.iloc[np.where(is_new, 0, origins)].reset_index(drop=True)
    if not is_new.any():
        return resampled
    for variable, name in enumerate(encoder.names):
        values = after.values[variable]
        if after.levels[variable]:
            # A new row takes its level from the first training row that has it.
            examples = np.unique(before.values[variable], return_index=True)[1]
            resampled[name] = frame[name].array.take(examples.take(values.astype(np.int64), mode="clip"))
        else:
            resampled[name] = np.where(is_new, values, resampled[name].to_numpy(np.float64, na_value=np.nan))
    return resampled
