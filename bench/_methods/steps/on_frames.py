"""A step that takes matrices, before a learner or a step that takes frames.

The step learns from the coded rows, as it does for any learner. What it did is then done to the frame, so
that the rows and columns which it left alone keep their names, types and gaps.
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
    transformation: MatrixTransformation
    encoder: Encoder

    def apply(self, frame: Frame) -> Frame:
        return self.transformation.apply_to_frame(frame, self.encoder)


def coded(rows: Rows) -> StepResult:
    """From a frame to features."""
    return rows.transformed(("coded",), lambda: Encoder.to_matrix(rows.data, MAX_LEVELS))


def learn_on_frame(step: Step, rows: Rows, parameters: Mapping[str, Any], context: Context) -> StepResult:
    given = coded(rows)
    encoder, learned = cast(Encoder, given.transformation), step.learn(given.rows, parameters, context)
    if learned.rows is given.rows:
        return learned._replace(rows=rows)
    transformation = cast(MatrixTransformation, learned.transformation)

    def new_frame() -> Frame:
        if learned.origins is not None:
            return _resampled(rows.data, encoder, given.rows.data, learned.rows.data, learned.origins)
        if isinstance(transformation, OnMatrices):
            # Transforming the training rows once more would undo a target encoder's cross-fitting.
            return transformation.named(learned.rows.data, encoder)
        return transformation.apply_to_frame(rows.data, encoder)

    shared = learned.rows.shared.within("frame")
    return StepResult(
        Rows(shared.get("rows", new_frame), learned.rows.target, shared),
        None if learned.transformation is None else _ThroughEncoder(transformation, encoder),
        learned.origins,
        learned.notes,
    )


def _resampled(frame: Frame, encoder: Encoder, before: Features, after: Features, origins: Ints) -> Frame:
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
