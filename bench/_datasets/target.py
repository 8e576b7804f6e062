"""The target column: which it is, its classes, and the rows that have one."""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np

from bench._arrays import Bools, Ints
from bench._datasets.cells import Cells, Remarks, counted, fold, listed
from bench._datasets.column import Column
from bench._datasets.labels import find_label
from bench._datasets.reading import Reading
from bench._errors import InputError, unknown_name

_USUAL_NAMES = ("class", "target", "label")
# Up to this many classes are never doubted; more whole numbers than the second are a quantity.
_FEW_CLASSES = 20
_MOST_NUMBERED_CLASSES = 100


@dataclass(frozen=True)
class Target:
    classes: tuple[str, ...]
    # Per row of the file, whether it has a class.
    kept: Bools
    # Per kept row, the index of its class.
    codes: Ints
    unlabelled_rows: int


def find_target(cells: Cells, reading: Reading, taken: set[int], remarks: Remarks) -> int:
    """The target's position. Unless it is named, the columns in `taken` are out of the question."""
    if reading.target is not None:
        return cells.find_one(reading.target, "target")
    if declared := sorted(cells.targets - taken):
        if len(declared) > 1:
            names = listed([cells.names[index] for index in declared])
            raise InputError(
                f"{cells.origin} declares the targets {names}. Set `target`, and `drop` the others."
            )
        return declared[0]
    free = [index for index in range(len(cells.names)) if index not in taken | cells.ignored]
    if not free:
        raise InputError(f"{cells.origin}: no column is left for the target. Shorten `drop`.")
    usual = [index for index in free if fold(cells.names[index]) in _USUAL_NAMES]
    if len(usual) == 1:
        return usual[0]
    remarks.warnings.append(
        f"The last column, {cells.names[free[-1]]!r}, is taken as the target. Set `target` to be sure."
    )
    return free[-1]


def read_target(cells: Cells, position: int, reading: Reading, remarks: Remarks) -> Target:
    column = Column.of(cells.names[position], cells.columns[position], reading.missing).as_labels()
    labels: list[str | None] = list(column.texts())
    unlabelled = column.codes < 0
    if unlabelled.any():
        remarks.warnings.append(
            f"Left out {counted(int(unlabelled.sum()), 'row')} without a label in {column.name!r}: "
            f"{cells.unit} {listed(cells.lines[unlabelled].tolist())}."
        )
    if reading.classes:
        labels = _gather(column, cells, reading, remarks)
    elif position not in cells.nominal | cells.find_all(reading.categorical, "categorical"):
        _refuse_quantity(column, cells)
    ranks = {
        label: rank for rank, label in enumerate(sorted({label for label in labels if label is not None}))
    }
    if len(ranks) < 2:
        found = f"only the class {listed(list(ranks))}" if ranks else "no labels"
        raise InputError(
            f"{cells.origin}: the target {column.name!r} has {found}, and classifying takes two or more. "
            "Check `target`."
        )
    codes = np.array([*(-1 if label is None else ranks[label] for label in labels), -1])[column.codes]
    return Target(tuple(ranks), codes >= 0, codes[codes >= 0].astype(np.int64), int(unlabelled.sum()))


def _gather(column: Column, cells: Cells, reading: Reading, remarks: Remarks) -> list[str | None]:
    labels = column.texts()
    class_of: dict[str, str] = {}
    for name, gathered in reading.classes.items():
        for typed in gathered:
            # +1 may find the label 1, and true the label TRUE, but 2.10 is never 2.1.
            label = typed
            if re.fullmatch(r"(?i)\+\d+|true|false", typed):
                label = find_label(typed, labels) or typed
            if label not in labels:
                raise InputError(f"{cells.origin}: classes: {name}: {unknown_name('label', typed, labels)}")
            if class_of.setdefault(label, name) != name:
                raise InputError(f"{cells.origin}: classes: the label {label!r} is in two classes.")
    if others := [index for index, label in enumerate(labels) if label not in class_of]:
        remarks.notes.append(
            f"Left out {counted(int(column.counts[others].sum()), 'row')} whose label is in none of "
            f"`classes`: {listed([labels[index] for index in others])}."
        )
    return [class_of.get(label) for label in labels]


def _refuse_quantity(column: Column, cells: Cells) -> None:
    count, rows = len(column.distinct), int(column.counts.sum())
    if count <= _FEW_CLASSES:
        return
    scattered = count > rows / 2
    mend = f"Choose another `target`, or set `categorical: [{column.name}]` if they really are classes."
    if column.parsed.is_number.mean() > 0.9:
        numbers = np.fmin(column.parsed.point, column.parsed.comma)[column.parsed.is_number]
        if scattered or count > _MOST_NUMBERED_CLASSES or (numbers != np.round(numbers)).any():
            raise InputError(
                f"{cells.origin}: the target {column.name!r} has {count:,} distinct numbers in {rows:,} "
                f"rows. That is regression, and benchgrid compares classifiers. {mend}"
            )
    elif scattered:
        raise InputError(
            f"{cells.origin}: the target {column.name!r} has {count:,} distinct labels in {rows:,} rows, "
            f"like an id or free text. {mend}"
        )
