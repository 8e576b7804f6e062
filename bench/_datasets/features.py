"""Reading a training file's candidate features, each by the type that is declared or inferred for it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

from bench._columns.base import ColumnValues, Declaration, ReadContext
from bench._columns.registry import infer_and_read, training_context
from bench._datasets.roles import StatedRoles
from bench._diagnostics import Diagnostics
from bench._errors import InputError
from bench._formats.options import ReadOptions
from bench._formats.raw_column import RawColumn, split_letters
from bench._formats.raw_table import RawTable
from bench._questions import QuestionError
from bench._wording import counted, quoted

AS_TYPED = Declaration("category", keeps_spellings=True)
_MAX_PROBLEMS_SHOWN = 10


@dataclass(frozen=True)
class Features:
    context: ReadContext
    # By position in the file: the column's values, or those of each of its letters.
    by_position: dict[int, list[ColumnValues]]
    # The positions of the columns that are split into letters.
    lettered: set[int]

    @property
    def filled(self) -> list[ColumnValues]:
        return [each for parts in self.by_position.values() for each in parts if len(each.meanings)]


def read_features(
    raw: RawTable,
    columns: Mapping[int, RawColumn],
    roles: StatedRoles,
    options: ReadOptions,
    diagnostics: Diagnostics,
) -> Features:
    """The problems of all columns are reported together."""
    declarations, lettered = _declarations(raw, roles, options), raw.find_all(options.letters, "letters")
    may_hold_numbers = [
        column
        for index, column in columns.items()
        if declarations[index].kind in (None, "number")
        and not declarations[index].is_strings
        and index not in (*lettered, *roles.for_splits.values())
    ]
    context = training_context(raw, may_hold_numbers, diagnostics, options.decimal, options.date_order)
    by_position, problems = {}, []
    for index in sorted(roles.candidates):
        try:
            if index in lettered:
                letters = split_letters(columns[index], raw)
                by_position[index] = [infer_and_read(each, AS_TYPED, context) for each in letters]
            elif index == roles.time:
                by_position[index] = _time_feature(columns[index], declarations[index], context)
            else:
                by_position[index] = [infer_and_read(columns[index], declarations[index], context)]
        except QuestionError as error:
            diagnostics.questions += error.questions
        except InputError as error:
            problems.append(str(error))
    if problems:
        raise InputError("\n".join([*problems[:_MAX_PROBLEMS_SHOWN], *map(str, diagnostics.questions)]))
    features = Features(context, by_position, lettered & roles.candidates)
    if empty := [each.name for parts in by_position.values() for each in parts if not len(each.meanings)]:
        diagnostics.notes.append(f"Left out {counted(len(empty), 'empty column')}: {quoted(empty)}.")
    if not features.filled and diagnostics.questions:
        raise QuestionError([])
    if not features.filled:
        raise InputError(f"{raw.origin} has no column besides the target. Check `separator` and `drop`.")
    return features


def _time_feature(raw: RawColumn, declared: Declaration, context: ReadContext) -> list[ColumnValues]:
    """Read the splits' time column. Labels such as 2024Q1 are no feature, as every test row has a new one."""
    values = infer_and_read(raw, declared, context)
    return [values] if values.levels is None or values.type.encodings == ("date",) else []


def _declarations(raw: RawTable, roles: StatedRoles, options: ReadOptions) -> list[Declaration]:
    numbers, texts = raw.find_all(options.numeric, "numeric"), raw.find_all(options.text, "text")
    dates = raw.find_all(options.dates, "dates")
    orders = {raw.find_one(name, "ordered"): order for name, order in options.ordered.items()}
    categories = raw.find_all(options.categorical, "categorical") | orders.keys() | raw.nominal

    def declared(index: int) -> Declaration:
        if index in numbers:
            return Declaration("number")
        if index in dates:
            return Declaration("date")
        if index in texts:
            return Declaration("text", keeps_spellings=True)
        if index in categories:
            return Declaration("category", orders.get(index), index in orders or index in roles.kept)
        is_strings = index in raw.strings
        return Declaration(None, None, is_strings or index in roles.kept, is_strings)

    is_plain = options.encode == "plain"
    return [replace(declared(index), is_plain=is_plain) for index in range(len(raw.names))]
