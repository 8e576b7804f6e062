"""The columns of a table of scores: what their names mean, which hold numbers, and the numbers themselves."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench._arrays import Bools, Floats
from bench._columns.number import read_numbers
from bench._columns.registry import training_context
from bench._diagnostics import Diagnostics
from bench._errors import InputError
from bench._formats.options import DecimalMark
from bench._formats.raw_column import RawColumn
from bench._formats.raw_table import RawTable, normalise_name

# 0.91 ± 0.02, 0.91 +/- 0.02, $0.91 \pm 0.02$, 0.91 (0.02) and 0.91 [0.89, 0.93], perhaps with a star.
MEAN_AND_SPREAD = (
    r"^[$*]*([-+−]?[\d.,]+(?:[eE][-+]?\d+)?\s*%?)\s*"  # noqa: RUF001
    r"(?:\$?(?:±|\+/?-|\\pm)\$?\s*[\d.,][-+\d.,eE]*\s*%?|[(\[][-+±/\d.,;eE%\s]+[)\]])[$*\s]*$"
)

Meaning = Literal[
    "method",
    "block",
    "repeat",
    "row_number",
    "metric_name",
    "summary",
    "size",
    "spread",
    "higher_is_better",
    "lower_is_better",
    "in_target_unit",
]
_KEY_SUFFIX = r"s?( ?(name|id|no\.?|number))?"
_NAME_PATTERNS: dict[Meaning, str] = {
    "method": "(model|method|learner|algorithm|algo|classifier|clf|estimator|framework|pipeline|approach)"
    + _KEY_SUFFIX,
    "block": "(data ?set|data|task|problem|block|benchmark)" + _KEY_SUFFIX,
    "repeat": "(fold|split|iteration|repetition|repeat|rep|run|seed|trial)" + _KEY_SUFFIX,
    "row_number": r"(row|index|id)( ?(id|no\.?|number))?|unnamed: 0|#|no\.?|row names",
    "metric_name": "(metric|measure|function)" + _KEY_SUFFIX,
    "summary": r"((grand )?total|sum|(average|avg\.?|mean|median)( rank)?|(# ?)?wins(\W.*)?|w/t/l):?",
    "size": r"(n|num|number of|#) ?(features|samples|rows|columns|instances|classes|attributes)"
    r"|features|samples|rows|instances|classes|attributes",
    "spread": r"(.*\W)?(std|stdev|stddev|sd|se|sem|ci)\)?|(std|sd)\W.*",
    "higher_is_better": r"(.*\W)?(accurac(y|ies)|acc|bacc|aucs?|auroc|auprc|f1|f ?score|precision|recall"
    r"|sensitivity|specificity|mcc|kappa|r2|spearman|pearson|ndcg|profit)(\W.*)?",
    "lower_is_better": r"(.*\W)?(errors?|err|loss(es)?|logloss|cross.?entropy|brier|rmse|rmsle|mse|mae|mape"
    r"|deviance|cost|regret|ranks?|times?|runtimes?|duration|latency|seconds)(\W.*)?",
    "in_target_unit": r"(.*\W)?(rmse|mse|mae|mean (squared|absolute) error)(\W.*)?",
}
# A score that is derived from a metric, such as "error reduction", need not have that metric's direction.
_DERIVED_SCORE = r"reduction|improvement|gain|drop|diff|delta|^1 ?-"
# As in scikit-learn's neg_log_loss.
_NEGATED_SCORE = r"\bneg(ated)?\b"


def name_means(name: str, *meanings: Meaning) -> bool:
    """Return whether the name is a usual one for any of these meanings."""
    return any(re.fullmatch(_NAME_PATTERNS[meaning], normalise_name(name)) for meaning in meanings)


def is_metric_name(name: str) -> bool:
    return name_means(name, "higher_is_better", "lower_is_better")


def direction_of(name: str) -> bool | None:
    """Return whether higher is better for a score of this name, or None if the name leaves that open."""
    is_higher_better = name_means(name, "higher_is_better")
    if is_higher_better == name_means(name, "lower_is_better"):
        return None
    if re.search(_DERIVED_SCORE, normalise_name(name)):
        return None
    if re.search(_NEGATED_SCORE, normalise_name(name)):
        return not is_higher_better
    return is_higher_better


def without_spread(table: RawTable, position: int) -> RawColumn:
    """Return a column, with a value such as 0.91 ± 0.02 read as its mean."""
    raw = table.columns[position]
    if pa.types.is_string(raw.type):
        raw = pc.utf8_trim_whitespace(pc.replace_substring_regex(raw, MEAN_AND_SPREAD, r"\1"))
    return RawColumn.of(table.names[position], raw, ()).among_numbers


def text_values(table: RawTable, position: int) -> list[str]:
    """Return a column's value in each row as text, which is empty where it is missing."""
    column = RawColumn.of(table.names[position], table.columns[position], ())
    # A missing value has the code -1.
    texts = [*column.texts, ""]
    return [texts[code] for code in column.codes]


def count_distinct(table: RawTable, position: int) -> int:
    return len(set(text_values(table, position)))


def holds_text(column: RawColumn, min_numeric_share: float = 0.5) -> bool:
    """Return whether none of the column's distinct values are numbers, or fewer than the given share."""
    # A column with a value such as "0.21?" holds scores, and is refused later.
    if any(re.match(r"[-+]?\d*[.,]\d", text) for text in column.texts):
        return False
    is_number = column.parsed.is_number
    if not len(is_number):
        return False
    return bool(is_number.sum() < max(1, min_numeric_share * len(is_number)))


def is_row_number(column: RawColumn) -> bool:
    """Return whether the column counts up from 0 or 1."""
    values = column.per_row(column.parsed.point)
    return bool(len(values) > 2 and values[0] in (0, 1) and (np.diff(values) == 1).all())


def only_rows(table: RawTable, kept: Bools) -> RawTable:
    return replace(table, columns=[column.filter(kept) for column in table.columns], lines=table.lines[kept])


def without_summaries(table: RawTable, block_column: int, diagnostics: Diagnostics) -> RawTable:
    """Drop the rows of means or totals that papers and spreadsheets put under the blocks."""
    # Such a row may have its name in the first column instead.
    names = zip(text_values(table, block_column), text_values(table, 0), strict=True)
    blocks = [block or first for block, first in names]
    summaries = {block for block in set(blocks) if name_means(block, "summary")}
    kept = np.array([block not in summaries for block in blocks])
    for line in table.lines[~kept]:
        diagnostics.warnings.append(f"Left out {table.unit} {line}, which sums up the others.")
    return only_rows(table, kept)


def parse_scores(
    columns: list[RawColumn], table: RawTable, decimal: DecimalMark | None, diagnostics: Diagnostics
) -> Floats:
    """Read these columns of the table as numbers, shape (rows, columns). No value may be missing."""
    for column in columns:
        if not column.parsed.is_number.all():
            row, text = column.first_occurrence(~column.parsed.is_number)
            raise InputError(
                f"{table.location(row)}: {text!r} in column {column.name!r} is not a number. Correct it, or "
                "leave the column out with `drop`."
            )
        if (column.codes < 0).any():
            raise InputError(
                f"{table.location(int(column.codes.argmin()))}: column {column.name!r} has no score. Every "
                "method needs one in every block: fill it in, delete the row, or leave the column out with "
                "`drop`."
            )
    if len({column.parsed.units for column in columns}) > 1:
        raise InputError(
            f"{table.origin}: only some columns have a % or currency sign. Write all scores alike."
        )
    context = training_context(table, columns, diagnostics, decimal)
    scores = [read_numbers(column, context).values() for column in columns]
    return np.array(scores).reshape(len(columns), len(table.lines)).T
