"""A model that was fitted elsewhere, as a learner that is never fitted again."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from bench._arrays import Array, Floats
from bench._columns.labels import find_label
from bench._methods.encoder import Frame
from bench._methods.learners.base import Learner
from bench._methods.learners.model import Model
from bench._methods.third_party import Context, carried_file


@lru_cache(maxsize=4)
def _loaded(name: str) -> Any:
    import joblib

    model = joblib.load(carried_file(name))
    # A model of ours is scored on a batch that fails its checks too, so that the alarm can report the damage.
    return model.set_params(force=True) if type(model).__module__.startswith("bench._model.") else model


class _AsItIs(Model):
    """Predicts with a saved model. Fitting does nothing."""

    def __init__(self, file: str, context: Context) -> None:
        self._estimator = _loaded(file)
        self._context = context

    def _fit(self, features: Frame, target: Array, classes: int, weights: Floats | None = None) -> None:
        pass

    def _predict(self, features: Frame) -> Array:
        y_pred = np.asarray(self._estimator.predict(self._input(features))).ravel()
        if self._context.objective:
            return y_pred.astype(np.float64)
        labels, indices = np.unique(y_pred, return_inverse=True)
        return np.array(self._class_indices(labels))[indices]

    def _output(self, features: Frame) -> Floats | None:
        if self._context.objective:
            return self._predict(features)[:, None]
        if not hasattr(self._estimator, "predict_proba"):
            return None
        output = np.zeros((len(features), len(self._context.trained)))
        output[:, self._class_indices(self._estimator.classes_)] = self._estimator.predict_proba(
            self._input(features)
        )
        return output

    def _class_indices(self, labels: Any) -> list[int]:
        """Map the model's class labels to those of the encoded target."""
        known = [self._context.labels[index] for index in self._context.trained]
        matches = [find_label(label, known) for label in labels]
        if None in matches:
            raise ValueError(f"the model has the class {labels[matches.index(None)]}, which the table lacks")
        return [known.index(str(label)) for label in matches]

    def _input(self, frame: Frame) -> Any:
        """Convert the frame for the model.

        A category becomes plain values, unless the model wants its dtype.
        """
        names = getattr(self._estimator, "feature_names_in_", None)
        if not type(self._estimator).__module__.startswith(("lightgbm", "xgboost", "bench")):
            frame = frame.astype(dict.fromkeys(frame.select_dtypes("category"), object)).infer_objects()
        return frame.to_numpy() if names is None else frame[list(names)]


class _Fitted(Learner):
    """The learner that loads the model file in its parameter `file`."""

    def needed_columns(self, parameters: Mapping[str, Any]) -> list[str]:
        return list(getattr(_loaded(parameters["file"]), "feature_names_in_", ()))

    def model(self, parameters: Mapping[str, Any], context: Context) -> Model:
        return _AsItIs(parameters["file"], context)


METHOD = _Fitted(
    id="bench.fitted_model",
    revision=2,
    estimator="joblib.load",
    input="frame",
    fit_seconds=lambda shape, parameters: 0.02 + 1e-6 * shape.entries,
)
