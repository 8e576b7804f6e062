"""From a file's cells to the table that learners see."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench._arrays import Floats
from bench._datasets import limits
from bench._datasets.cells import Cells, Remarks, counted, listed
from bench._datasets.column import Column
from bench._datasets.column_kinds import column_types_of
from bench._datasets.column_types import ColumnType, DateOrder
from bench._datasets.copies import Copies
from bench._datasets.features import Feature, Interpreter, as_category
from bench._datasets.official_splits import roles_in_splits
from bench._datasets.pitfalls import (
    DOUBTFUL,
    Pitfall,
    class_warnings,
    find_pitfalls,
    held_out_parts,
    warning_of,
)
from bench._datasets.reading import Reading
from bench._datasets.set_aside import set_aside_codes
from bench._datasets.source_layout import SourceLayout
from bench._datasets.split_columns import COPIES, SplitColumn, name_of
from bench._datasets.summary import Duplicates
from bench._datasets.table import Table
from bench._datasets.target import Target, find_target, read_target
from bench._errors import InputError


@dataclass(frozen=True)
class Preparation:
    """What a study asks of a table, beyond how its file is read."""

    set_aside: tuple[SplitColumn, ...] = ()
    date_order: DateOrder | None = None
    duplicates: Duplicates = "keep"
    text: tuple[str, ...] = ()
    ordered: Mapping[str, tuple[str, ...]] = field(default_factory=dict)


@dataclass(frozen=True)
class Built:
    table: Table
    target_name: str
    column_types: tuple[ColumnType, ...]
    # Per feature column, the columns that one-hot coding makes of it.
    coded_widths: tuple[int, ...]
    unlabelled_rows: int
    pitfalls: dict[Pitfall, list[str]]
    # The warnings that make scores doubtful.
    doubts: tuple[str, ...]
    layout: SourceLayout
    copied_rows: int = 0
    copies_flatter: bool = False


def build_table(cells: Cells, reading: Reading, preparation: Preparation, remarks: Remarks) -> Built:
    """Empties `cells.columns` as it goes, so that a large file is not in memory twice."""
    # Asked first, so that an unknown column is reported under the setting that names it.
    texts = cells.find_all(preparation.text, "text")
    orders = {cells.find_one(name, "ordered"): order for name, order in preparation.ordered.items()}
    aside = {
        wanted: cells.find_one(name_of(wanted), "the study's fold, group or time column")
        for wanted in preparation.set_aside
    }
    target_name, target, used = _choose_columns(cells, reading, set(aside.values()), remarks)
    official_splits = roles_in_splits(cells)[:, target.kept] if cells.splits else None
    cells = replace(cells, lines=cells.lines[target.kept])
    columns = {}
    all_names = unique_names(cells.names, remarks)
    for index, name in enumerate(all_names):
        raw, cells.columns[index] = cells.columns[index], None
        if index in used:
            columns[index] = Column.of(
                name, raw if target.kept.all() else raw.filter(target.kept), reading.missing
            )
    set_aside = dict(
        set_aside_codes(wanted, columns[index], cells, preparation.date_order)
        for wanted, index in aside.items()
    )
    doubts = _tested_both_ways([columns[index] for wanted, index in aside.items() if isinstance(wanted, str)])
    remarks.warnings += doubts

    columns = {index: column for index, column in columns.items() if index not in aside.values()}
    reading = reading.amended(Reading(categorical=(*preparation.text, *preparation.ordered)))
    features = _features(cells, columns, reading, remarks)
    declared = cells.find_all(reading.categorical, "categorical") | cells.nominal
    column_types = column_types_of(
        features,
        remarks,
        preparation.date_order,
        categories={all_names[index] for index in declared},
        texts={all_names[index] for index in texts},
        orders={all_names[index]: order for index, order in orders.items()},
    )
    pitfalls = find_pitfalls(features, target)
    remarks.warnings += [warning_of(*found) for found in pitfalls.items()] + class_warnings(target)
    doubts += [warning_of(pitfall, names) for pitfall, names in pitfalls.items() if pitfall in DOUBTFUL]

    names = tuple(feature.column.name for feature in features)
    levels = tuple(feature.levels for feature in features)
    values = _values(features, cells)
    table = Table(values, names, levels, target.codes, target.classes, set_aside, official_splits)
    widths = tuple(feature.coded_width for feature in features)
    layout = SourceLayout.of(all_names, target_name, features, reading, cells)
    built = Built(
        table, target_name, column_types, widths, target.unlabelled_rows, pitfalls, tuple(doubts), layout
    )
    return _with_copies_handled(built, preparation.duplicates, remarks)


def _choose_columns(
    cells: Cells, reading: Reading, aside: set[int], remarks: Remarks
) -> tuple[str, Target, set[int]]:
    """The target's name, the target, and the positions of the other columns that are used."""
    dropped = cells.find_all(reading.drop, "drop")
    position = find_target(cells, reading, dropped | aside, remarks)
    name = cells.names[position]
    if position in aside:
        raise InputError(f"{cells.origin}: {name!r} is the target, so it cannot define folds or groups.")
    if position in dropped:
        raise InputError(f"{cells.origin}: {name!r} is the target. Take it out of `drop`.")
    target = read_target(cells, position, reading, remarks)
    if ignored := sorted(cells.ignored - {position, *aside}):
        marked = [cells.names[index] for index in ignored]
        remarks.notes.append(f"Left out, as the publisher marks them as no features: {listed(marked)}.")
    return name, target, set(range(len(cells.names))) - dropped - cells.ignored - {position} | aside


def _tested_both_ways(fold_columns: list[Column]) -> list[str]:
    return [
        f"Column {column.name!r} divides the rows into training and test rows, but each part is tested in "
        f"turn and the scores are averaged. For the one intended split, set `resampling: {{kind: predefined, "
        f"column: {column.name}, test: [{parts[0]}]}}`."
        for column in fold_columns
        if len(column.distinct) < 10 and (parts := held_out_parts(column.levels()[0]))
    ]


def _values(features: list[Feature], cells: Cells) -> Floats:
    if len(cells.lines) * len(features) > limits.CODED_CELLS:
        raise InputError(
            f"{cells.origin} has more than {limits.CODED_CELLS:,} cells, the limit. Use fewer rows."
        )
    pa.default_memory_pool().release_unused()
    values = np.empty((len(cells.lines), len(features)), order="F")
    for index, feature in enumerate(features):
        values[:, index] = feature.column.spread(feature.meanings)
    return values


def _with_copies_handled(built: Built, duplicates: Duplicates, remarks: Remarks) -> Built:
    table, copies = built.table, Copies(built.table)
    count, flatter, doubts = int(copies.repeats.sum()), copies.flatter_scores(), built.doubts
    found = f"{count:,} of {len(table.target):,} rows are copies of other rows"
    if duplicates == "drop" and count:
        table = table.only(~copies.repeats)
        remarks.notes.append(f"{found}, and were left out.")
    elif duplicates == "group" and (groups := copies.groups()) is not None:
        table = replace(table, set_aside=table.set_aside | {COPIES: groups})
        remarks.notes.append(f"{found}. Rows with the same features stay on one side of every split.")
    elif flatter:
        doubts += (
            f"{found}. Learners are tested on rows that they were trained on, which flatters those that "
            "memorise. Set `duplicates: group` to keep copies together, or `duplicates: drop`.",
        )
        remarks.warnings.append(doubts[-1])
    return replace(built, table=table, doubts=doubts, copied_rows=count, copies_flatter=flatter)


def unique_names(names: list[str], remarks: Remarks) -> list[str]:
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
            features += map(as_category, split_letters(column, cells))
        elif index in categorical:
            features.append(as_category(column))
        else:
            features.append(interpreter.feature(column, numeric=index in numeric))
    if empty := [feature.column.name for feature in features if not len(feature.meanings)]:
        remarks.warnings.append(f"Left out {counted(len(empty), 'empty column')}: {listed(empty)}.")
    if len(empty) == len(features):
        raise InputError(f"{cells.origin} has no column besides the target. Check `separator` and `drop`.")
    return [feature for feature in features if len(feature.meanings)]


def split_letters(column: Column, cells: Cells) -> list[Column]:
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
