"""From a file's cells to the table that learners see."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from bench._arrays import Array, Floats
from bench._datasets import limits
from bench._datasets.cells import Cells, Remarks, are_numbered, unique_names
from bench._datasets.column import Column, totals_row
from bench._datasets.column_types import SourceLayout
from bench._datasets.copies import with_copies_handled
from bench._datasets.far_dates import is_far_beyond
from bench._datasets.features import Feature, Interpreter, as_category, column_type_of, split_letters
from bench._datasets.inspection import Oddity, inspect_columns, marked_test_rows, test_levels
from bench._datasets.new_rows import TrainedColumns
from bench._datasets.reading import Reading
from bench._datasets.set_aside import moments_of_rows, official_roles, row_weights, set_aside_codes
from bench._datasets.snapshot import snapshot_of
from bench._datasets.spec import Demands
from bench._datasets.summary import DatasetSummary
from bench._datasets.table import COPIES, GROUPS, HELD_OUT, TEST, TIME, TRAINING, Table, is_nested
from bench._datasets.target import find_target, read_target
from bench._errors import InputError
from bench._wording import counted, listed, moment_text, quoted

_MOMENTS = "(moments)"


class Prepared(BaseModel):
    """A summary, with the details that `datasets show`, `init` and a model need."""

    summary: DatasetSummary
    numeric: tuple[str, ...]
    categorical: tuple[str, ...]
    notes: tuple[str, ...]
    # The columns that each oddity concerns.
    found: dict[Oddity, list[str]]
    # The id whose rows stay together, if a study's `groups` could name it instead.
    named_groups: str | None
    # Whether the target's numbers could be classes as well as amounts.
    could_be_either: bool
    layout: SourceLayout


def build_table(
    cells: Cells, reading: Reading, demands: Demands, remarks: Remarks
) -> tuple[Table, Table, Prepared]:
    """Build the learners' table and the snapshot for data alarms, which is often the same.

    It empties `cells.columns` as it goes, so that a large file is not in memory twice.
    """
    if not cells.splits and totals_row(cells):
        remarks.decisions.append(f"The last {cells.unit} is left out, as it sums up the others.")
        cells = replace(cells, columns=[each[:-1] for each in cells.columns], lines=cells.lines[:-1])
    names = unique_names(cells.names, remarks)
    keep = {names[index] for index in cells.find_all(reading.keep, "keep")}
    aside = {name: cells.find_one(name, "the study's fold, group or time column") for name in demands.columns}
    weights_at = None if reading.weights is None else cells.find_one(reading.weights, "weights")
    taken = {*aside.values(), *(() if weights_at is None else (weights_at,))}
    target_at, used = _choose_columns(cells, reading, taken, remarks)
    moments = None
    if demands.time is not None:
        cells, moments = _without_far_dates(cells, aside[demands.time], reading, remarks)
    target = read_target(cells, target_at, reading, demands.task, remarks)
    unlabelled_cells = cells.only(target.is_unlabelled)
    roles = official_roles(cells)[:, target.kept] if cells.splits else None
    cells = replace(cells, lines=cells.lines[target.kept])
    columns = {}
    for index, name in enumerate(names):
        raw, cells.columns[index] = cells.columns[index], None
        if index in used or index in taken or (index == target_at and target.codes is None):
            raw = raw if target.kept.all() else raw.filter(target.kept)
            columns[index] = Column.of(name, raw, reading.missing)
    set_aside = set_aside_codes(
        demands, {name: columns[at] for name, at in aside.items()}, cells, reading.date_order
    )

    # A column of weights, such as an exposure, is a feature too only under `keep`.
    used |= {index for index in taken - set(aside.values()) if names[index] in keep}
    interpreter, features = _features(cells, columns, used, set(aside.values()), keep, reading, remarks)
    labels = target.codes
    outcomes: Array = (
        interpreter.feature(columns[target_at], numeric=True).values() if labels is None else labels
    )
    weights = None if weights_at is None else row_weights(columns[weights_at], interpreter, cells, remarks)

    if roles is not None or reading.splits:
        demands = demands._replace(states_splits=roles is not None or reading.splits == "study")
    keep |= {each.name for each in features if each.name not in names}
    try:
        inspection = inspect_columns(
            features, outcomes, keep, demands, set_aside.get(demands.groups or ""), remarks
        )
    except InputError as error:
        raise InputError(f"{cells.origin}: {error}") from None
    features = [each for each in features if each.name not in inspection.left_out]
    is_test = inspection.is_test
    if demands.folds and not demands.test and test_levels(mark := as_category(columns[aside[demands.folds]])):
        is_test = marked_test_rows(mark, remarks)
    if is_test is not None:
        roles = np.where(is_test, TEST, TRAINING).astype(np.int8)[None]
    elif roles is None and reading.splits == "official":
        raise InputError(f"{cells.origin} has no column that marks training and test rows. Remove `splits`.")
    if inspection.groups is not None:
        set_aside[GROUPS] = inspection.groups
        dictated = (
            roles[0] if roles is not None else set_aside.get(HELD_OUT, set_aside.get(demands.folds or ""))
        )
        if dictated is not None and not is_nested(inspection.groups, dictated.astype(np.int64)):
            remarks.doubts.append(
                f"The given split has rows with one {quoted(inspection.group_columns)} on both sides, so its "
                "scores hold for known ones and may flatter for new ones."
            )

    feature_names, levels = tuple(each.name for each in features), tuple(each.levels for each in features)
    values = _values(features, cells)
    if moments is not None:
        # They follow the rows through sorting and the dropping of copies.
        set_aside[_MOMENTS] = moments[target.kept]
    table = Table(values, feature_names, levels, outcomes, target.classes, set_aside, roles, weights)
    if demands.time_scale == "calendar" and (np.diff(set_aside[TIME]) < 0).any():
        # A period's rows are then the same, wherever the source puts new ones.
        table = table.only(np.argsort(set_aside[TIME], kind="stable"))
    table, copied_rows, duplicates = with_copies_handled(table, reading.duplicates or "auto", remarks)
    labelled_moments = table.set_aside.pop(_MOMENTS, None)

    declared = cells.find_all((*reading.categorical, *reading.text, *reading.ordered), "categorical")
    categories = {names[index] for index in declared | cells.nominal}
    texts = {names[index] for index in cells.find_all(reading.text, "text")}
    orders = {names[cells.find_one(name, "ordered")]: order for name, order in reading.ordered.items()}
    column_types = tuple(
        column_type_of(
            each, each.name in categories, each.name in texts, orders.get(each.name), reading, remarks
        )
        for each in features
    )
    layout = SourceLayout(
        columns=tuple(names),
        target=names[target_at],
        has_header=not (reading.header is False or reading.columns or are_numbered(names)),
        missing=reading.missing,
        letters=tuple(names[index] for index in sorted(cells.find_all(reading.letters, "letters"))),
        encoding=reading.encoding,
        group_columns=inspection.group_columns,
        decimal=interpreter.file_mark,
        notations={each.name: each.notation for each in features if each.notation is not None},
    )
    unlabelled, unlabelled_problem = None, None
    if target.is_unlabelled.any():
        try:
            unlabelled = TrainedColumns.of(table, column_types, layout).read(unlabelled_cells, Remarks())
        except InputError as error:
            unlabelled_problem = str(error)
    snapshot = snapshot_of(
        table, labelled_moments, unlabelled, None if moments is None else moments[target.is_unlabelled]
    )
    widths = [each.coded_width for each in features]
    numeric = tuple(each.name for each in features if each.levels is None)
    summary = DatasetSummary(
        name="",
        content_hash=table.content_hash(),
        rows=len(table.target),
        numeric=len(numeric),
        categorical=len(features) - len(numeric),
        coded_width=sum(widths),
        bounded_width=sum(min(width, limits.MOST_LEVELS) for width in widths),
        missing_cells=sum(int(np.isnan(column).sum()) for column in table.values.T),
        target=names[target_at],
        weights=None if weights_at is None else names[weights_at],
        column_types=column_types,
        widest_column=feature_names[int(np.argmax(widths))],
        widest_column_levels=max(widths),
        copied_rows=copied_rows,
        duplicates=duplicates,
        has_groups=bool({COPIES, GROUPS} & table.set_aside.keys()),
        empty_columns=tuple(
            columns[index].name for index in sorted(used) if not len(columns[index].among_numbers.distinct)
        ),
        official_splits=0 if roles is None else len(roles),
        unlabelled_rows=int(target.is_unlabelled.sum()),
        newest_time=None if labelled_moments is None else str(labelled_moments.max()),
        source_columns=tuple(names),
        dropped_columns=tuple(names[at] for at in range(len(names)) if at not in used and at != target_at),
        snapshot_hash=None if snapshot is table else snapshot.content_hash(),
        unlabelled_problem=unlabelled_problem,
        decisions=tuple(dict.fromkeys(remarks.decisions)),
        warnings=tuple(dict.fromkeys(remarks.warnings + remarks.doubts)),
        doubts=tuple(remarks.doubts),
    )
    return (
        table,
        snapshot,
        Prepared(
            summary=summary.with_target(table.target, table.classes, table.weights),
            numeric=numeric,
            categorical=tuple(each.name for each in features if each.levels is not None),
            notes=tuple(dict.fromkeys(remarks.notes)),
            found=inspection.found,
            named_groups=inspection.named_groups,
            could_be_either=target.could_be_either,
            layout=layout,
        ),
    )


def _without_far_dates(
    cells: Cells, position: int, reading: Reading, remarks: Remarks
) -> tuple[Cells, Array | None]:
    """The rows that stay, and their dates if the time column holds dates."""
    name = cells.names[position]
    moments = moments_of_rows(
        Column.of(name, cells.columns[position], reading.missing), cells, reading.date_order
    )
    if moments is None or cells.splits or not (is_far := is_far_beyond(moments)).any():
        return cells, moments
    far, last = (
        [moment_text(each) for each in np.unique(moments[rows]).astype(np.int64)]
        for rows in (is_far, ~is_far & ~np.isnat(moments))
    )
    remarks.doubts.append(
        f"Left out {counted(int(is_far.sum()), 'row')} whose {name!r} lies far beyond the others, which end "
        f"on {last[-1]}: {listed(far)} ({cells.unit} {quoted(cells.lines[is_far].tolist())}). Correct those "
        "dates, or remove the rows."
    )
    kept = cells.only(~is_far)
    cells.columns.clear()
    return kept, moments[~is_far]


def _choose_columns(
    cells: Cells, reading: Reading, taken: set[int], remarks: Remarks
) -> tuple[int, set[int]]:
    """The positions of the target, and of the columns that can be features."""
    dropped, kept = cells.find_all(reading.drop, "drop"), cells.find_all(reading.keep, "keep")
    position = find_target(cells, reading, dropped | taken, remarks)
    name = cells.names[position]
    if position in taken:
        raise InputError(
            f"{cells.origin}: {name!r} is the target, so it cannot define folds, groups or weights."
        )
    if position in dropped:
        raise InputError(f"{cells.origin}: {name!r} is the target. Take it out of `drop`.")
    if ignored := sorted(cells.ignored - kept - {position, *taken}):
        marked = [cells.names[index] for index in ignored]
        remarks.notes.append(f"Left out, as the publisher marks them as no features: {quoted(marked)}.")
    return position, set(range(len(cells.names))) - dropped - taken - {position, *ignored}


def _features(
    cells: Cells,
    columns: dict[int, Column],
    used: set[int],
    aside: set[int],
    keep: set[str],
    reading: Reading,
    remarks: Remarks,
) -> tuple[Interpreter, list[Feature]]:
    numeric = cells.find_all(reading.numeric, "numeric")
    letters = cells.find_all(reading.letters, "letters")
    as_typed = cells.find_all(reading.text, "text") | cells.find_all(reading.ordered, "ordered")
    categorical = (cells.find_all(reading.categorical, "categorical") | as_typed | cells.nominal) - numeric
    decided = categorical | letters | aside
    undecided = [column for index, column in columns.items() if index not in decided]
    interpreter = Interpreter(cells, undecided, reading.decimal, remarks)
    features: list[Feature] = []
    problems = []
    for index in sorted(used):
        column = columns[index]
        try:
            if index in letters:
                features += map(as_category, split_letters(column, cells))
                continue
            feature = (
                as_category(column)
                if index in categorical
                else interpreter.feature(column, numeric=index in numeric)
            )
            features.append(feature if index in as_typed or column.name in keep else feature.respelt(remarks))
        except InputError as error:
            problems.append(str(error))
    if problems:
        raise InputError("\n".join(problems[:10]))
    if empty := [feature.name for feature in features if not len(feature.meanings)]:
        remarks.warnings.append(f"Left out {counted(len(empty), 'empty column')}: {quoted(empty)}.")
    if len(empty) == len(features):
        raise InputError(f"{cells.origin} has no column besides the target. Check `separator` and `drop`.")
    return interpreter, [feature for feature in features if len(feature.meanings)]


def _values(features: list[Feature], cells: Cells) -> Floats:
    limits.require_cells(len(cells.lines), len(features), cells.origin)
    pa.default_memory_pool().release_unused()
    values = np.empty((len(cells.lines), len(features)), order="F")
    for index, feature in enumerate(features):
        values[:, index] = feature.values()
    return values
