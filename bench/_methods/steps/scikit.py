"""Any scikit-learn transformer, or sampler in the manner of imbalanced-learn, as a step."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bench._arrays import Floats, Ints
from bench._methods.base import Shape
from bench._methods.building import build_estimator
from bench._methods.encoder import Encoder, Frame, as_frame
from bench._methods.features import Coding, Features
from bench._methods.steps.base import Rows, Step, StepResult
from bench._methods.third_party import Context, adapt, seed_global_generators


class ScikitStep(Step):
    """Wraps a user's transformer or sampler."""

    def learn(self, rows: Rows, parameters: Mapping[str, Any], context: Context) -> StepResult:
        shared = rows.shared.within(self.id, self.input, json.dumps(parameters, sort_keys=True))

        def learn_once() -> StepResult:
            estimator = adapt(build_estimator(self.estimator, parameters), context)
            seed_global_generators(context.seed)
            learn = _sample if hasattr(estimator, "fit_resample") else _transform
            return learn(estimator, rows._replace(shared=shared))

        return shared.get("learned", learn_once)

    def seconds(self, shape: Shape) -> float:
        return 3e-3 + 2e-7 * shape.entries


def _sample(sampler: Any, rows: Rows) -> StepResult:
    """Resample the training rows. On a matrix, each resulting row is traced back to its origin."""
    is_matrix = isinstance(rows.data, Features)
    sampled, target = sampler.fit_resample(_input_copy(rows.data), rows.target.copy())
    target = np.asarray(target, np.int64).ravel()
    if len(target) != sampled.shape[0] or not np.array_equal(np.unique(target), np.unique(rows.target)):
        raise ValueError(
            f"{type(sampler).__name__} must return a label for each row, and rows of every class"
        )
    if not is_matrix:
        return StepResult(Rows(as_frame(sampled, rows.data.columns), target, rows.shared))
    matrix = _dense(sampled)
    index_of = {row.tobytes(): index for index, row in enumerate(rows.data.matrix())}
    origins: Ints = np.array([index_of.get(row.tobytes(), -1) for row in matrix], np.int64)
    return StepResult(
        Rows(Features.from_matrix(matrix, rows.data.levels), target, rows.shared), origins=origins
    )


def _transform(transformer: Any, rows: Rows) -> StepResult:
    """Fit a transformer, and transform the training rows."""
    # A target encoder's fit_transform differs from fit and transform, and keeps a row's own label out.
    if hasattr(transformer, "fit_transform"):
        output = transformer.fit_transform(_input_copy(rows.data), rows.target.copy())
    else:
        transformer.fit(_input_copy(rows.data), rows.target.copy())
        output = transformer.transform(_input_copy(rows.data))
    if output.shape[0] != len(rows.target):
        raise ValueError(
            f"{type(transformer).__name__} changed the number of rows. For that, write fit_resample"
        )
    if not isinstance(rows.data, Features):
        return StepResult(
            rows._replace(data=as_frame(output, _output_names(transformer))), _OnFrames(transformer)
        )
    matrix = _dense(output)
    coding = Coding.learn(matrix, np.zeros(matrix.shape[1], bool))
    return StepResult(rows._replace(data=coding.apply(matrix)), OnMatrices(transformer, coding))


@dataclass(frozen=True)
class _OnFrames:
    """A fitted transformer that takes frames."""

    transformer: Any

    def apply(self, frame: Frame) -> Frame:
        return as_frame(self.transformer.transform(frame.copy()), _output_names(self.transformer))


@dataclass(frozen=True)
class OnMatrices:
    """A fitted transformer that takes one-hot coded matrices."""

    transformer: Any
    # Imputes the missing values that the transformer leaves.
    coding: Coding

    def apply(self, features: Features) -> Features:
        return self.coding.apply(_dense(self.transformer.transform(features.matrix())))

    def apply_to_frame(self, frame: Frame, encoder: Encoder) -> Frame:
        return self.named(self.apply(encoder.apply(frame)), encoder)

    def named(self, output: Features, encoder: Encoder) -> Frame:
        """Convert the transformer's output to a frame with its feature names."""
        names = _output_names(self.transformer, encoder.one_hot_names)
        return as_frame(output.matrix(), None if names is None else np.asarray(names)[self.coding.variables])


def _output_names(transformer: Any, given: list[str] | None = None) -> Any:
    """Return the transformer's output feature names, or None if it has none."""
    try:
        return transformer.get_feature_names_out(given)
    except AttributeError:
        # A composite has the method even if one of its parts lacks it.
        return None


def _input_copy(data: Any) -> Any:
    """Return a new matrix or frame, since an estimator may write into its input."""
    return data.matrix() if isinstance(data, Features) else data.copy()


def _dense(output: Any) -> Floats:
    return np.ascontiguousarray(output.toarray() if hasattr(output, "toarray") else output, np.float64)
