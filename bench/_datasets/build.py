"""From a file's raw cells to the table that learners see, with its schema and summary."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from bench import _limits as limits
from bench._arrays import Array, Floats
from bench._columns.base import ColumnType, ColumnValues
from bench._columns.category import Category
from bench._columns.date import Date
from bench._columns.number import Number
from bench._columns.quantity import read_numeric_target
from bench._columns.registry import infer_and_read
from bench._columns.schema import Column, Schema
from bench._datasets.duplicates import with_duplicates_handled
from bench._datasets.far_dates import without_far_dates
from bench._datasets.features import AS_TYPED, Features, read_features
from bench._datasets.inspection.decisions import Inspection, Protocol, inspect_columns
from bench._datasets.inspection.marked_splits import marked_test_rows, marks_of_test_rows
from bench._datasets.roles import StatedRoles, stated_roles
from bench._datasets.row_reader import RowReader
from bench._datasets.sentinels import ask_about_sentinel, note_sentinels
from bench._datasets.set_aside import official_roles, row_weights, set_aside_codes
from bench._datasets.snapshot import snapshot_of
from bench._datasets.subtotals import without_subtotals
from bench._datasets.summary import DatasetSummary
from bench._datasets.table import DUPLICATES, GROUPS, HELD_OUT, TEST, TIME, TRAINING, Table
from bench._datasets.target import read_target
from bench._diagnostics import Diagnostics
from bench._errors import InputError
from bench._formats.options import ReadOptions
from bench._formats.raw_column import RawColumn, has_totals_row
from bench._formats.raw_table import RawTable, are_numbered, unique_names
from bench._questions import QuestionError
from bench._sources.requirements import SplitRequirements

# In `set_aside` for a moment, so that the rows' dates follow them through sorting and deduplication.
_MOMENTS = "(moments)"


class Prepared(BaseModel):
    """A summary, with the details that `datasets show` and `init` need."""

    summary: DatasetSummary
    # How the file was parsed.
    format: tuple[str, ...]


class TimeFound(Exception):
    """The splits should go forward by this column, so the table must be read again with that requirement."""

    def __init__(self, column: str, notes: list[str]) -> None:
        self.column, self.notes = column, notes


def build_table(
    raw: RawTable, options: ReadOptions, requirements: SplitRequirements, diagnostics: Diagnostics
) -> tuple[Table, Table, Prepared]:
    """Build the learners' table and the snapshot for data alarms, which is often the same.

    It empties `raw.columns` as it goes, so that a large file is not in memory twice.
    """
    try:
        return _build(raw, options, requirements, diagnostics)
    except QuestionError as error:
        raise QuestionError([*diagnostics.questions, *error.questions]) from None


def _build(
    raw: RawTable, options: ReadOptions, requirements: SplitRequirements, diagnostics: Diagnostics
) -> tuple[Table, Table, Prepared]:
    if not raw.splits and has_totals_row(raw):
        diagnostics.notes.append(f"The last {raw.unit} is left out, as it sums up the others.")
        raw = replace(raw, columns=[each[:-1] for each in raw.columns], lines=raw.lines[:-1])
    if requirements.protocol_of is None:
        raw = without_subtotals(raw, options, diagnostics)
    names, roles = unique_names(raw.names, diagnostics), stated_roles(raw, options, requirements, diagnostics)
    if roles.target is None:
        every_column = _take_columns(
            raw, names, roles, np.ones(len(raw.lines), bool), options, reads_target=False
        )
        filled = read_features(raw, every_column, roles, options, diagnostics).filled
        kept = [names[index] for index in roles.kept]
        inspect_columns(
            filled, None, Protocol(raw.origin, requirements, kept, splits=options.whose_splits), diagnostics
        )
        raise QuestionError([])
    moments = None
    if requirements.time is not None:
        raw, moments = without_far_dates(raw, roles.for_splits[requirements.time], options, diagnostics)
    target = read_target(raw, roles.target, options, requirements.task, diagnostics)
    unlabelled_cells = raw.filter_rows(target.is_unlabelled)
    official_splits = official_roles(raw)[:, target.kept] if raw.splits else None
    raw = replace(raw, lines=raw.lines[target.kept])
    columns = _take_columns(raw, names, roles, target.kept, options, reads_target=target.codes is None)

    for_splits = {name: columns[index] for name, index in roles.for_splits.items()}
    set_aside = set_aside_codes(requirements, for_splits, raw, options.date_order)
    features = read_features(raw, columns, roles, options, diagnostics)
    context = features.context
    numeric_target = read_numeric_target(columns[roles.target], context) if target.codes is None else None
    outcomes = target.codes if numeric_target is None else numeric_target.values()
    assert outcomes is not None
    if requirements.protocol_of is None:
        note_sentinels(features.filled, diagnostics)
        if numeric_target is not None and roles.target not in raw.find_all(options.numeric, "numeric"):
            ask_about_sentinel(numeric_target, raw.origin, diagnostics)
    weights = None if roles.weights is None else row_weights(columns[roles.weights], context)

    given_split = set_aside.get(HELD_OUT, set_aside.get(requirements.folds or ""))
    stated_time = set() if requirements.is_time_inferred else {roles.time}
    vouched = {
        each.name
        for index, parts in features.by_position.items()
        for each in parts
        if index in {*roles.kept, *features.lettered, *stated_time}
    }
    protocol = Protocol(
        origin=raw.origin,
        requirements=requirements,
        kept=vouched,
        groups=set_aside.get(requirements.groups or ""),
        given_split=given_split if official_splits is None else official_splits[0].astype(np.int64),
        splits=options.whose_splits,
        roles=options.earlier_roles,
    )
    inspection = inspect_columns(features.filled, outcomes, protocol, diagnostics)
    if inspection.time_column is not None:
        raise TimeFound(inspection.time_column, diagnostics.notes[-1:])
    if diagnostics.questions:
        raise QuestionError([])
    is_test = inspection.is_test
    if requirements.folds and not requirements.test:
        marks = infer_and_read(for_splits[requirements.folds], AS_TYPED, context)
        is_test = marked_test_rows(marks, diagnostics) if marks_of_test_rows(marks) else is_test
    if is_test is not None:
        official_splits = np.where(is_test, TEST, TRAINING).astype(np.int8)[None]
    elif official_splits is None and options.splits == "official":
        raise InputError(f"{raw.origin} has no column that marks training and test rows. Remove `splits`.")
    if inspection.groups is not None:
        set_aside[GROUPS] = inspection.groups
    if official_splits is not None:
        given_split = official_splits[0].astype(np.int64)

    inputs = [
        each
        for each in features.filled
        if each.name not in inspection.roles or each.name in inspection.inputs
    ]
    other_types: dict[str, ColumnType] = {
        "target": Category() if target.classes else Number(),
        "weight": Number(),
        "time": Number() if moments is None else Date(date_order=options.date_order or "ymd"),
        "group": Category(),
        "fold": Category(),
    }
    schema = Schema(
        columns=tuple(
            _columns(names, roles, features, inspection, other_types, requirements.is_time_inferred)
        ),
        has_header=not (options.header is False or options.columns or are_numbered(names)),
        missing=options.missing,
        encoding=options.encoding,
        decimal=context.file_mark,
        is_encoded=options.encode != "plain",
    )
    if moments is not None:
        set_aside[_MOMENTS] = moments[target.kept]
    levels = tuple(each.levels for each in inputs)
    table = Table(
        _values(inputs, raw), schema, levels, outcomes, target.classes, set_aside, official_splits, weights
    )
    if requirements.time_scale == "calendar" and (np.diff(set_aside[TIME]) < 0).any():
        # A period's rows are then the same, wherever the source puts new ones.
        table = table.only(np.argsort(set_aside[TIME], kind="stable"))
    table, copied_rows, duplicates = with_duplicates_handled(
        table, options.duplicates or "auto", diagnostics, given_split
    )
    table = replace(table, schema=schema.profiled(table.values))
    labelled_moments = table.set_aside.pop(_MOMENTS, None)

    unlabelled, unlabelled_problem = _read_unlabelled(table, unlabelled_cells)
    unlabelled_moments = None if moments is None else moments[target.is_unlabelled]
    snapshot = snapshot_of(table, labelled_moments, unlabelled, unlabelled_moments)
    open_names = {each.name for each in features.filled}
    summary = _shape_of(table, inputs).model_copy(
        update={
            "copied_rows": copied_rows,
            "duplicates": duplicates,
            "empty_columns": tuple(
                names[index]
                for index in sorted(roles.candidates)
                if not len(columns[index].among_numbers.distinct)
            ),
            "dropped_columns": tuple(
                names[index] for index in roles.others.keys() - roles.candidates - {roles.target}
            ),
            "inferred_roles": {
                each.name: each.role for each in schema.columns if each.name in open_names - vouched
            },
            "inferred_time": requirements.time if requirements.is_time_inferred else None,
            "inferred_groups": inspection.group_column,
            "is_stratified": bool(target.classes)
            and official_splits is None
            and requirements.protocol_of != "paper",
            "contradiction": next(iter(diagnostics.contradictions), None),
            "unlabelled_rows": int(target.is_unlabelled.sum()),
            "unlabelled_problem": unlabelled_problem,
            "newest_time": None if labelled_moments is None else str(labelled_moments.max()),
            "snapshot_hash": None if snapshot is table else snapshot.content_hash(),
            "notes": tuple(dict.fromkeys(diagnostics.notes)),
            "warnings": tuple(dict.fromkeys(diagnostics.warnings)),
        }
    )
    prepared = Prepared(
        summary=summary.with_target(table.target, table.classes, table.weights),
        format=tuple(dict.fromkeys(diagnostics.format)),
    )
    return table, snapshot, prepared


def _take_columns(
    raw: RawTable,
    names: list[str],
    roles: StatedRoles,
    rows: Array,
    options: ReadOptions,
    *,
    reads_target: bool,
) -> dict[int, RawColumn]:
    """Move the columns that will be read out of `raw`, with these rows alone."""
    wanted = {
        *roles.candidates,
        *roles.for_splits.values(),
        roles.weights,
        roles.target if reads_target else None,
    }
    columns = {}
    for index, name in enumerate(names):
        cells, raw.columns[index] = raw.columns[index], None
        if index in wanted:
            columns[index] = RawColumn.of(name, cells if rows.all() else cells.filter(rows), options.missing)
    return columns


def _columns(
    names: list[str],
    roles: StatedRoles,
    features: Features,
    inspection: Inspection,
    other_types: dict[str, ColumnType],
    is_time_inferred: bool,
) -> Iterator[Column]:
    """Describe every column. `other_types` are those of columns that are no features, by their roles."""
    for index, name in enumerate(names):
        parts = features.by_position.get(index, [])
        if index in features.lettered:
            yield Column(name=name, role="dropped", reason="Its letters are the features", is_input=False)
            for letter in parts:
                yield Column(name=letter.name, type=letter.type, reason=f"A letter of {name!r}", part_of=name)
        elif index in roles.others:
            role, reason = roles.others[index]
            own_type = parts[0].type if parts else other_types.get(role)
            is_in_frames = index != roles.time or index in roles.kept or is_time_inferred
            yield Column(
                name=name,
                role=role,
                reason=reason,
                type=own_type,
                is_input=bool(parts),
                is_in_frames=is_in_frames,
            )
        elif not len(parts[0].meanings):
            yield Column(name=name, role="dropped", reason="It is empty", is_input=False)
        elif name in inspection.roles:
            role, reason = inspection.roles[name]
            yield Column(
                name=name, role=role, reason=reason, type=parts[0].type, is_input=name in inspection.inputs
            )
        else:
            reason = "The study lists it under `keep`" if index in roles.kept else "It has no other role"
            is_code = name in inspection.codes
            reason += ". Its whole numbers name kinds" * is_code
            yield Column(name=name, type=parts[0].type, reason=reason, is_code=is_code)


def _values(inputs: list[ColumnValues], raw: RawTable) -> Floats:
    limits.require_cells(len(raw.lines), len(inputs), raw.origin)
    pa.default_memory_pool().release_unused()
    values = np.empty((len(raw.lines), len(inputs)), order="F")
    for index, column in enumerate(inputs):
        values[:, index] = column.values()
    return values


def _read_unlabelled(table: Table, cells: RawTable) -> tuple[Table | None, str | None]:
    """Read the rows without a label as a model would, or say why that fails. Only data alarms see them."""
    if not len(cells.lines):
        return None, None
    try:
        return RowReader.of(table).read(cells, Diagnostics()), None
    except InputError as error:
        return None, str(error)


def _shape_of(table: Table, inputs: list[ColumnValues]) -> DatasetSummary:
    widths, schema = [each.coded_width for each in inputs], table.schema
    numeric = sum(levels is None for levels in table.levels)
    return DatasetSummary(
        name="",
        content_hash=table.content_hash(),
        table_schema=schema,
        rows=len(table.target),
        numeric=numeric,
        categorical=len(inputs) - numeric,
        coded_width=sum(widths),
        bounded_width=sum(min(width, limits.MAX_LEVELS) for width in widths),
        missing_cells=sum(int(np.isnan(column).sum()) for column in table.values.T),
        target=schema.with_role("target")[0],
        weights=next(iter(schema.with_role("weight")), None),
        widest_column=schema.names[int(np.argmax(widths))],
        widest_column_levels=max(widths),
        has_groups=bool({DUPLICATES, GROUPS} & table.set_aside.keys()),
        official_splits=0 if table.official_splits is None else len(table.official_splits),
    )
