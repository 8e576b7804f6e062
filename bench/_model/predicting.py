"""A model's predictions for a file, as CSV."""

from __future__ import annotations

import csv
import io
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from bench._datasets.cells import Remarks
from bench._datasets.numbers import PLAIN_NUMBER, matches
from bench._datasets.reading import LAYOUT_SETTINGS, Reading
from bench._errors import InputError, unknown_name
from bench._model.classifier import FittedClassifier
from bench._settings import validate
from bench._spreadsheets import inert

# The other settings of a data set say what its columns mean, which training has fixed.
_SETTINGS = (*LAYOUT_SETTINGS, "missing", "decimal", "drop", "date_order")


def predictions_csv(
    model: FittedClassifier,
    path: Path,
    settings: dict[str, Any],
    keep: Sequence[str],
    warn: Callable[[str], None],
) -> str:
    if unknown := [key for key in settings if key not in _SETTINGS]:
        raise InputError(f"--set: {unknown_name('key', unknown[0], _SETTINGS)}")
    reading, remarks, recipe = validate(Reading, settings, "--set"), Remarks(), model._used
    cells = recipe.columns.file_cells(path, reading, remarks)
    kept = [cells.find_one(name, "--keep") for name in keep]
    table = recipe.columns.read(cells, remarks, reading)
    for warning in dict.fromkeys(remarks.warnings):
        warn(warning)

    output = [
        (cells.names[place], _safe(cells.columns[place].cast(pa.string()).to_pylist())) for place in kept
    ]
    labels = _safe(recipe.classes)
    output.append(("predicted", [labels[place] for place in model._predicted(table)]))
    if hasattr(model, "predict_proba"):
        probabilities = model._probabilities(table)
        for place in recipe.label_order:
            shown = [f"{value:.7g}" for value in probabilities[:, place].tolist()]
            output.append((f"probability_{recipe.classes[place]}", shown))
    else:
        warn(f"{recipe.learner} gives no probabilities, so only the predicted classes are printed.")
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(_safe([name for name, _ in output]))
    writer.writerows(zip(*(values for _, values in output), strict=True))
    return text.getvalue()


def _safe(texts: Sequence[str | None]) -> list[str]:
    """A spreadsheet must take no label for a formula. The label -1 is a number, and stays one."""
    filled = [text or "" for text in texts]
    are_numbers = matches(pa.array(filled, pa.string()), PLAIN_NUMBER)
    return [text if is_number else inert(text) for text, is_number in zip(filled, are_numbers, strict=True)]
