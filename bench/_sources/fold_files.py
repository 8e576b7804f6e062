"""A data set's `splits` as a file: a row for each row of the table, and a column for each repeat."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np

from bench._arrays import Ints
from bench._diagnostics import Diagnostics
from bench._errors import InputError
from bench._formats.detect import read_file
from bench._formats.options import ReadOptions
from bench._formats.raw_column import RawColumn
from bench._formats.raw_table import RawTable
from bench._sources.downloads import File
from bench._sources.source import Source

MAX_SPLITS = 1000


def with_fold_file(source: Source, file: File) -> Source:
    """Return the source with the file's folds as its official splits."""

    def load(scratch: Path, diagnostics: Diagnostics) -> RawTable:
        table = source.load(scratch, diagnostics)
        return replace(table, splits=read_splits(file.path, len(table.lines), table.origin))

    options = source.options.model_copy(update={"splits": "official"})
    return replace(source, fingerprint=[source.fingerprint, file.sha256], options=options, load=load)


def read_splits(path: Path, rows: int, table_origin: str) -> tuple[tuple[Ints, Ints], ...]:
    """Read the training and test rows of each split: repeat after repeat, each with its folds in order."""
    folds = read_file(path, ReadOptions(), Diagnostics())
    if len(folds.lines) != rows and _has_numbered_header(path, rows):
        folds = read_file(path, ReadOptions(header=False, skip_rows=1), Diagnostics())
    if len(folds.lines) != rows:
        raise InputError(
            f"{path} has {len(folds.lines):,} rows, and {table_origin} has {rows:,}. `splits` needs a row "
            f"for each row of the table, in the same order."
        )
    repeats = [
        RawColumn.of(name, values, ("",)) for name, values in zip(folds.names, folds.columns, strict=True)
    ]
    if len(repeats) > 1 and len(repeats[0].distinct) == rows:
        _require_table_order(repeats.pop(0), path)
    count = sum(len(repeat.distinct) for repeat in repeats)
    if count > MAX_SPLITS:
        raise InputError(
            f"{path} gives {count:,} splits, and the limit is {MAX_SPLITS:,}. Each column must hold the "
            f"rows' test folds, such as 0 to 9."
        )
    return tuple(split for repeat in repeats for split in _splits_of(repeat, folds))


def _has_numbered_header(path: Path, rows: int) -> bool:
    """Whether the header is 0, 1, 2 and so on, as pandas writes it. That looks like a row of folds."""
    try:
        lines = read_file(path, ReadOptions(header=False), Diagnostics())
    except InputError:
        # Its format keeps the names apart from the rows.
        return False
    first = [str(value) for column in lines.columns if (value := column[0].as_py()) not in (None, "")]
    return len(lines.lines) == rows + 1 and first == [str(number) for number in range(len(first))]


def _require_table_order(row_names: RawColumn, path: Path) -> None:
    """Refuse a first column of row numbers that is out of order, since folds are matched by position."""
    if not (row_names.parsed.is_number.all() and (np.diff(row_names.parsed.point) > 0).all()):
        raise InputError(
            f"{path}: column {row_names.name!r} has another value in each row, and they do not count "
            f"upwards. Folds are matched to rows by position, so put them in the table's order and remove "
            f"that column."
        )


def _splits_of(repeat: RawColumn, folds: RawTable) -> list[tuple[Ints, Ints]]:
    if (repeat.codes < 0).any():
        raise InputError(
            f"{folds.location(int(repeat.codes.argmin()))}: column {repeat.name!r} has no fold. "
            "Every row needs one."
        )
    labels = [str(label).lower() for label in repeat.distinct.to_pylist()]
    if sorted(labels) == ["test", "train"]:
        tested = [repeat.codes == labels.index("test")]
    elif repeat.parsed.is_number.all() and all(
        number.is_integer() for number in repeat.parsed.point.tolist()
    ):
        numbers = repeat.parsed.point[repeat.codes]
        # As in scikit-learn's PredefinedSplit, a row of fold -1 is only ever trained on.
        tested = [numbers == fold for fold in np.unique(numbers) if fold != -1]
    else:
        raise InputError(
            f"{folds.origin}: column {repeat.name!r} must hold each row's test fold as a whole number, or "
            f"the words train and test. It begins with {', '.join(labels[:3])}."
        )
    if not tested or tested[0].all():
        raise InputError(f"{folds.origin}: column {repeat.name!r} has one value, and a split needs two.")
    return [(np.flatnonzero(~is_test), np.flatnonzero(is_test)) for is_test in tested]
