"""From a file's cells to the table that learners see."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench._arrays import Ints
from bench._datasets import limits
from bench._datasets.cells import Cells, Remarks, counted, listed
from bench._datasets.column import Column
from bench._datasets.column_kinds import type_of
from bench._datasets.column_types import ColumnType, DateOrder
from bench._datasets.features import Feature, Interpreter, as_category
from bench._datasets.pitfalls import find_pitfalls
from bench._datasets.reading import Reading
from bench._datasets.table import Table
from bench._datasets.target import find_target, read_target
from bench._errors import InputError


@dataclass(frozen=True)
class Built:
    table: Table
    target_name: str
    column_types: tuple[ColumnType, ...]
    # Per feature column, the columns that one-hot coding makes of it.
    coded_widths: tuple[int, ...]
    unlabelled_rows: int


@dataclass(frozen=True)
class Preparation:
    """What a study asks of a table, beyond how its file is read."""

    # The columns that define splits, and so are no features.
    set_aside: tuple[str, ...] = ()
    date_order: DateOrder | None = None


def build_table(cells: Cells, reading: Reading, preparation: Preparation, remarks: Remarks) -> Built:
    """Empties `cells.columns` as it goes, so that a large file is not in memory twice."""
    dropped = cells.find_all(reading.drop, "drop")
    aside = {name: cells.find_one(name, "the study's fold or group column") for name in preparation.set_aside}
    position = find_target(cells, reading, dropped | set(aside.values()), remarks)
    target_name = cells.names[position]
    if position in aside.values():
        raise InputError(
            f"{cells.origin}: {target_name!r} is the target, so it cannot define folds or groups."
        )
    if position in dropped:
        raise InputError(f"{cells.origin}: {target_name!r} is the target. Take it out of `drop`.")
    target = read_target(cells, position, reading, remarks)
    if ignored := sorted(cells.ignored - {position, *aside.values()}):
        marked = [cells.names[index] for index in ignored]
        remarks.notes.append(f"Left out, as the publisher marks them as no features: {listed(marked)}.")

    cells = replace(cells, lines=cells.lines[target.kept])
    unused = (dropped | cells.ignored | {position}) - set(aside.values())
    columns = {}
    for index, name in enumerate(_unique_names(cells.names, remarks)):
        raw, cells.columns[index] = cells.columns[index], None
        if index not in unused:
            columns[index] = Column.of(
                name, raw if target.kept.all() else raw.filter(target.kept), reading.missing
            )
    ranks = {name: _ranks(columns[index], cells) for name, index in aside.items()}
    features = _features(
        cells, {i: column for i, column in columns.items() if i not in aside.values()}, reading, remarks
    )
    declared = (cells.find_all(reading.categorical, "categorical") | cells.nominal) & set(columns)
    categories = {columns[index].name for index in declared}
    column_types = tuple(
        type_of(
            feature,
            remarks,
            is_declared_category=feature.column.name in categories,
            date_order=preparation.date_order,
        )
        for feature in features
    )
    remarks.warnings += find_pitfalls(features, target)

    if len(cells.lines) * len(features) > limits.CODED_CELLS:
        raise InputError(
            f"{cells.origin} has more than {limits.CODED_CELLS:,} cells, the limit. Use fewer rows."
        )
    pa.default_memory_pool().release_unused()
    values = np.empty((len(cells.lines), len(features)), order="F")
    for index, feature in enumerate(features):
        values[:, index] = feature.column.spread(feature.meanings)
    names = tuple(feature.column.name for feature in features)
    levels = tuple(feature.levels for feature in features)
    table = Table(values, names, levels, target.codes, target.classes, ranks)
    widths = tuple(feature.coded_width for feature in features)
    return Built(table, target_name, column_types, widths, target.unlabelled_rows)


def _unique_names(names: list[str], remarks: Remarks) -> list[str]:
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if repeated:
        remarks.warnings.append(f"Several columns are called {listed(repeated)}; their positions were added.")
    return [f"{name} ({number})" if name in repeated else name for number, name in enumerate(names, 1)]


def _features(cells: Cells, columns: dict[int, Column], reading: Reading, remarks: Remarks) -> list[Feature]:
    numeric = cells.find_all(reading.numeric, "numeric")
    letters = cells.find_all(reading.letters, "letters")
    categorical = (cells.find_all(reading.categorical, "categorical") | cells.nominal) - numeric
    undecided = [column for index, column in columns.items() if index not in categorical | letters]
    interpreter = Interpreter(cells, undecided, reading.decimal, remarks)
    features: list[Feature] = []
    for index, column in columns.items():
        if index in letters:
            features += map(as_category, _split_letters(column, cells))
        elif index in categorical:
            features.append(as_category(column))
        else:
            features.append(interpreter.feature(column, numeric=index in numeric))
    if empty := [feature.column.name for feature in features if not len(feature.meanings)]:
        remarks.warnings.append(f"Left out {counted(len(empty), 'empty column')}: {listed(empty)}.")
    if len(empty) == len(features):
        raise InputError(f"{cells.origin} has no column besides the target. Check `separator` and `drop`.")
    return [feature for feature in features if len(feature.meanings)]


def _split_letters(column: Column, cells: Cells) -> list[Column]:
    texts = column.texts()
    uneven = np.array([len(text) != len(texts[0]) for text in texts], dtype=bool)
    if uneven.any():
        row, text = column.first(uneven)
        raise InputError(
            f"{cells.place(row)}: column {column.name!r} has {len(text)} letters here "
            f"and {len(texts[0])} above. `letters` needs strings of one length."
        )
    strings = pa.array(texts, pa.string()).take(pa.array(column.codes, mask=column.codes < 0))
    return [
        Column.of(
            f"{column.name}{at + 1}", pa.chunked_array([pc.utf8_slice_codeunits(strings, at, at + 1)]), ()
        )
        for at in range(len(texts[0]) if texts else 0)
    ]


def _ranks(column: Column, cells: Cells) -> Ints:
    column = column.as_labels()
    if (column.codes < 0).any():
        raise InputError(
            f"{cells.place(int(column.codes.argmin()))}: column {column.name!r} is empty, but every row "
            "needs a fold or group. Fill it in, or remove the row."
        )
    ranks = column.levels()[1]
    numbers = column.parsed.under(column.parsed.evident_mark or "point")
    if not np.isnan(numbers).any():
        # 10 comes after 9. The codes 01 and 1, and ids too long for a float, still stay apart.
        ranks = np.argsort(np.lexsort((ranks, numbers)))
    return np.asarray(ranks[column.codes], dtype=np.int64)
