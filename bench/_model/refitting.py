"""The training table for a model's `fit(X, y)`."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bench._datasets.cells import as_seen, spell
from bench._datasets.labels import find_label
from bench._datasets.reading import Reading
from bench._datasets.table import Table
from bench._errors import InputError
from bench._model.recipe import Recipe


def training_rows(recipe: Recipe, X: Any, y: Any) -> tuple[Recipe, Table]:
    """The table, and the recipe with any levels and classes that these rows add."""
    codes, labels = pd.factorize(np.asarray(y).ravel(), sort=True)
    if (codes < 0).any():
        raise InputError("y needs one label for each row, and no gaps.")
    texts = [spell(label) if isinstance(label, float) else as_seen(str(label)) for label in labels.tolist()]
    known = [find_label(text, recipe.classes) for text in texts]
    if None in known:
        recipe = replace(recipe, classes=tuple(texts), labels=labels, positive=None)
    else:
        codes = np.array([recipe.classes.index(str(label)) for label in known])[codes]
        if len(labels) == len(recipe.classes):
            recipe = replace(recipe, labels=labels[[known.index(label) for label in recipe.classes]])
    reading = Reading(duplicates=recipe.duplicates, date_order=recipe.date_order)
    table = recipe.columns.training_table(
        X, codes.astype(np.int64), recipe.classes, recipe.plan.resampling.demands, reading
    )
    return replace(recipe, columns=replace(recipe.columns, levels=table.levels)), table
