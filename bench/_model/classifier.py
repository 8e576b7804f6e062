"""The model for classes. Model files name this module and class, so neither may move."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if

from bench._arrays import Array, Floats
from bench._columns.labels import find_label
from bench._datasets.table_rows import TableRows
from bench._diagnostics import Diagnostics
from bench._errors import InputError
from bench._formats.options import ReadOptions
from bench._formats.raw_table import RawTable, normalise_text, number_as_text
from bench._model.estimator import FittedModel
from bench._pipeline.fitted import FittedPipeline


class FittedClassifier(ClassifierMixin, FittedModel):  # type: ignore[misc]
    """A study's pipeline as a scikit-learn classifier, which returns the data's own labels."""

    @property
    def classes_(self) -> Array:
        return np.asarray(self._used.labels[self._used.label_order])

    @property
    def threshold_(self) -> float | None:
        """Of two classes, the probability from which the positive one is predicted. None without a rule."""
        rule = self._fitted.decision.rule
        return None if rule is None else rule.threshold(self._fitted.task)

    def fit(self, X: Any, y: Any) -> Self:
        """Tune and fit again by the study's protocol. X needs its group, time and weight columns too."""
        import pandas as pd

        recipe, (codes, labels) = self.recipe, pd.factorize(np.asarray(y).ravel(), sort=True)
        if (codes < 0).any():
            raise InputError("y needs one label for each row, and no missing values.")
        texts = [
            number_as_text(label) if isinstance(label, float) else normalise_text(str(label))
            for label in labels.tolist()
        ]
        known = [find_label(text, recipe.classes) for text in texts]
        if None in known:
            recipe = replace(recipe, classes=tuple(texts), labels=labels, positive=None)
        else:
            codes = np.array([recipe.classes.index(str(label)) for label in known])[codes]
            if len(labels) == len(recipe.classes):
                recipe = replace(recipe, labels=labels[[known.index(label) for label in recipe.classes]])
        return self._train(*recipe.with_rows(X, codes.astype(np.int64)), estimate=None)

    def predict(self, X: Any) -> Array:
        indices = self._apply_to_frame(X, FittedPipeline.predict)
        return np.asarray(self._used.labels[indices])

    @available_if(lambda model: getattr(model, "_has_output", True))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Floats:
        """A column for each of `classes_`."""
        return self._apply_to_frame(X, FittedPipeline.output)[:, self._used.label_order]

    def _output_columns(
        self, raw_table: RawTable, diagnostics: Diagnostics, options: ReadOptions
    ) -> dict[str, Array]:
        def both(fitted: FittedPipeline, raw: TableRows) -> Floats:
            predictions = fitted.predictions(raw, np.empty(0), None)
            return np.column_stack(
                [each for each in (predictions.y_pred, predictions.probabilities) if each is not None]
            )

        recipe, (indices, *probabilities) = (
            self._used,
            self._apply_to_raw(raw_table, diagnostics, options, both).T,
        )
        outputs = {"predicted": np.array(recipe.classes, object)[indices.astype(np.int64)]}
        if not probabilities:
            diagnostics.notes.append(
                f"{recipe.learner} gives no probabilities, so only the predicted classes are printed."
            )
            return outputs
        return outputs | {
            f"probability_{recipe.classes[index]}": probabilities[index] for index in recipe.label_order
        }
