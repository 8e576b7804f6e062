"""A model's predictions for a file, as CSV."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from bench._diagnostics import Diagnostics
from bench._errors import InputError, unknown_name
from bench._formats.numbers import PLAIN_NUMBER, matches
from bench._formats.options import LAYOUT_SETTINGS, ReadOptions
from bench._model.estimator import FittedModel
from bench._settings import validate
from bench._wording import Say, WarningLine, escape_formula

# The other settings of a data set say what its columns mean, which training has fixed.
_SETTINGS = (*LAYOUT_SETTINGS, "missing", "decimal", "drop", "date_order")
_ROWS_AT_ONCE = 10_000


def predictions_csv(
    model: FittedModel, path: Path, settings: dict[str, Any], keep: Sequence[str] | None, say: Say
) -> Iterator[str]:
    """Yield the CSV text in pieces. Every row has been predicted when the first one comes.

    `keep` names the file's columns to copy before the predictions. None copies all.
    """
    if unknown := [key for key in settings if key not in _SETTINGS]:
        raise InputError(f"--set: {unknown_name('key', unknown[0], _SETTINGS)}")
    options, diagnostics = validate(ReadOptions, settings, "--set"), Diagnostics()
    raw_table = model._used.columns.file_cells(path, options, diagnostics)
    kept = (
        range(len(raw_table.names)) if keep is None else [raw_table.find_one(name, "--keep") for name in keep]
    )
    outputs = model._output_columns(raw_table, diagnostics, options)
    for note in dict.fromkeys(diagnostics.notes):
        say(f"Note: {note}")
    for warning in dict.fromkeys(diagnostics.warnings):
        say(WarningLine(warning))
    copied = [raw_table.names[index] for index in kept]
    yield _as_csv(
        [_escaped([*(f"{name} (input)" if name in outputs else name for name in copied), *outputs])]
    )
    for start in range(0, len(raw_table.lines), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        columns = [_escaped(raw_table.columns[index][rows].cast(pa.string()).to_pylist()) for index in kept]
        for name, values in outputs.items():
            as_list, digits = values[rows].tolist(), 7 if name.startswith("probability") else 12
            columns.append(
                _escaped(as_list) if values.dtype == object else [f"{each:.{digits}g}" for each in as_list]
            )
        yield _as_csv(zip(*columns, strict=True))


def _as_csv(rows: Iterable[Sequence[str]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


def _escaped(texts: Sequence[str | None]) -> list[str]:
    """Escape labels that a spreadsheet would take for formulas. The label -1 is a number, and stays one."""
    filled = [text or "" for text in texts]
    are_numbers = matches(pa.array(filled, pa.string()), PLAIN_NUMBER)
    return [
        text if is_number else escape_formula(text)
        for text, is_number in zip(filled, are_numbers, strict=True)
    ]
