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
    coded_width: int
    unlabelled_rows: int


def build_table(cells: Cells, reading: Reading, set_aside: tuple[str, ...], remarks: Remarks) -> Built:
    """Empties `cells.columns` as it goes, so that a large file is not in memory twice."""
    dropped = cells.find_all(reading.drop, "drop")
    aside = {name: cells.find_one(name, "the study's fold or group column") for name in set_aside}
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
    coded_width = _checked_width(features, cells)
    remarks.warnings += find_pitfalls(features, target)

    pa.default_memory_pool().release_unused()
    values = np.empty((len(cells.lines), len(features)), order="F")
    for index, feature in enumerate(features):
        values[:, index] = feature.column.spread(feature.meanings)
    names = tuple(feature.column.name for feature in features)
    levels = tuple(feature.levels for feature in features)
    table = Table(values, names, levels, target.codes, target.classes, ranks)
    return Built(table, target_name, coded_width, target.unlabelled_rows)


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


def _checked_width(features: list[Feature], cells: Cells) -> int:
    width, rows = sum(feature.coded_width for feature in features), len(cells.lines)
    if width > limits.CODED_WIDTH or width * rows > limits.CODED_CELLS:
        widest = max(features, key=lambda feature: feature.coded_width)
        mend = "Use fewer rows or columns."
        if widest.coded_width > width / 100:
            name = widest.column.name
            mend = f"Column {name!r} alone has {widest.coded_width:,} levels: set `drop: [{name}]`."
        raise InputError(
            f"{cells.origin} has {rows:,} rows and, after one-hot coding, {width:,} columns. The limits are "
            f"{limits.CODED_WIDTH:,} columns and {limits.CODED_CELLS:,} cells. {mend}"
        )
    return width
