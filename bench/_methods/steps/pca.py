"""The step `pca`, which replaces the numeric features with their principal components."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from bench._arrays import Floats
from bench._methods.collinearity import DEPENDENT_BELOW, standardising
from bench._methods.encoder import Encoder, Frame, as_frame
from bench._methods.features import Features
from bench._methods.standalone import InputCoding
from bench._methods.steps.base import Rows, Step, StepResult
from bench._methods.third_party import Context


@dataclass(frozen=True)
class Rotation:
    """The projection of standardised numeric features on their principal components."""

    mean: Floats
    # Components by numeric variables, with the standardising folded in.
    loadings: Floats

    @classmethod
    def learn(cls, features: Features) -> Rotation:
        """Find the components by an eigendecomposition of the correlation matrix."""
        mean, inverse_deviation = standardising(features.numbers)
        if not inverse_deviation.any():
            return cls(np.zeros_like(mean), np.eye(len(mean)))
        scaled = (features.numbers - mean) * inverse_deviation
        variances, directions = np.linalg.eigh(scaled @ scaled.T / (features.rows - 1))
        # A component without variance is rounding noise, which scale-free learners would magnify.
        directions = directions[:, variances > DEPENDENT_BELOW].T[::-1]
        # The sign is arbitrary. With two variables all loadings tie, so a near-largest one decides.
        leading = (np.abs(directions) > 0.99 * np.abs(directions).max(axis=1, keepdims=True)).argmax(axis=1)
        signs = np.sign(directions[np.arange(len(directions)), leading])
        return cls(mean, directions * signs[:, None] * inverse_deviation.T)

    def apply(self, features: Features) -> Features:
        """Return the components, followed by the categories."""
        categories = ~features.is_numeric
        return Features(
            np.concatenate([self.loadings @ (features.numbers - self.mean), features.values[categories]]),
            np.concatenate([np.zeros(len(self.loadings), np.int64), features.levels[categories]]),
        )

    def apply_to_frame(self, frame: Frame, encoder: Encoder) -> Frame:
        components = self.apply(encoder.apply(frame)).numbers.T
        names = [f"PC{number + 1}" for number in range(len(self.loadings))]
        others = frame[encoder.names].drop(columns=encoder.numeric_names)
        return as_frame(components, names).join(
            others.rename(columns={name: f"{name} (own)" for name in names})
        )


class PrincipalComponents(TransformerMixin, BaseEstimator):
    """Standardise the numeric columns and replace them with all components that have any variance.

    For a data frame with categories, `transform` returns a frame in which they follow unchanged.
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        self._coding, features = InputCoding.learn(self, X)
        self._rotation = Rotation.learn(features)
        self.n_components_ = len(self._rotation.loadings)
        return self

    def transform(self, X: Any) -> Any:
        check_is_fitted(self)
        components = self._rotation.apply(self._coding.apply(self, X)).numbers.T
        if not self._coding.encoder.categories:
            return components
        import pandas as pd

        names = [f"PC{number + 1}" for number in range(self.n_components_)]
        return pd.concat(
            [pd.DataFrame(components, X.index, names), X.iloc[:, self._coding.encoder.categories]], axis=1
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class _Rotate(Step):
    """The step. It leaves rows without numeric features as they are."""

    def learn(self, rows: Rows, parameters: Mapping[str, Any], context: Context) -> StepResult:
        if not rows.data.is_numeric.any():
            return StepResult(rows)
        return rows.transformed((self.id,), lambda: Rotation.learn(rows.data))


METHOD = _Rotate(id="pca", revision=1, estimator="bench.steps.PrincipalComponents")
