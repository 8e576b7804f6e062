"""The training table for a model's `fit(X, y)`."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bench._datasets.cells import Cells, Remarks, as_seen, spell
from bench._datasets.column import Column
from bench._datasets.copies import Copies
from bench._datasets.labels import find_label
from bench._datasets.set_aside import set_aside_codes
from bench._datasets.split_columns import COPIES, SplitColumn, TimeColumn, name_of
from bench._datasets.table import Table
from bench._errors import InputError
from bench._model.new_rows import frame_cells
from bench._model.recipe import Recipe


def training_rows(recipe: Recipe, X: Any, y: Any) -> tuple[Recipe, Table]:
    """The table, and the recipe with any levels and classes that these rows add."""
    resampling = recipe.plan.resampling
    # Inner folds heed groups and time, but not a column of outer folds.
    wanted = [
        each for each in resampling.set_aside if isinstance(each, TimeColumn) or each == resampling.groups
    ]
    cells = frame_cells(X, recipe.columns, also=tuple(map(name_of, wanted)))
    table = recipe.columns.read(cells, Remarks())
    codes, labels = pd.factorize(np.asarray(y).ravel(), sort=True)
    if len(codes) != len(table.values) or (codes < 0).any():
        raise InputError(f"y needs one label for each of the {len(table.values):,} rows, and no gaps.")
    texts = [spell(label) if isinstance(label, float) else as_seen(str(label)) for label in labels.tolist()]
    known = [find_label(text, recipe.classes) for text in texts]
    if None in known:
        recipe = replace(recipe, classes=tuple(texts), labels=labels, positive=None)
    else:
        codes = np.array([recipe.classes.index(str(label)) for label in known])[codes]
        if len(labels) == len(recipe.classes):
            recipe = replace(recipe, labels=labels[[known.index(label) for label in recipe.classes]])
    set_aside = dict(set_aside_codes(each, _column(each, cells), cells, recipe.date_order) for each in wanted)
    table = replace(table, target=codes.astype(np.int64), classes=recipe.classes, set_aside=set_aside)
    if recipe.duplicates == "drop":
        table = table.only(~Copies(table).repeats)
    elif recipe.duplicates == "group" and (groups := Copies(table).groups()) is not None:
        table = replace(table, set_aside=set_aside | {COPIES: groups})
    return replace(recipe, columns=replace(recipe.columns, levels=table.levels)), table


def _column(wanted: SplitColumn, cells: Cells) -> Column:
    place = cells.find_one(name_of(wanted), "the study's group or time column")
    return Column.of(cells.names[place], cells.columns[place], ())
