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


_KEY = r"s?( ?(name|id|no\.?|number))?"
_NAMES = {
    "method": "(model|method|learner|algorithm|algo|classifier|clf|estimator|framework|pipeline|approach)"
    + _KEY,
    "block": "(data ?set|data|task|problem|block|benchmark)" + _KEY,
    "repeat": "(fold|split|iteration|repetition|repeat|rep|run|seed|trial)" + _KEY,
    "row": r"(row|index|id)( ?(id|no\.?|number))?|unnamed: 0|#|no\.?|row names",
    "measure": "(metric|measure|function)" + _KEY,
    "summary": r"((grand )?total|sum|(average|avg\.?|mean|median)( rank)?):?",
    "spread": r"(.*\W)?(std|stdev|stddev|sd|se|sem|ci)\)?|(std|sd)\W.*",
    "gain": r"(.*\W)?(accurac(y|ies)|acc|bacc|aucs?|auroc|auprc|f1|f ?score|precision|recall|sensitivity"
    r"|specificity|mcc|kappa|r2|spearman|pearson|ndcg|profit)(\W.*)?",
    "loss": r"(.*\W)?(errors?|err|loss(es)?|logloss|cross.?entropy|brier|rmse|rmsle|mse|mae|mape|deviance"
    r"|cost|regret|ranks?|times?|runtimes?|duration|latency|seconds)(\W.*)?",
    "amount": r"(.*\W)?(rmse|mse|mae|mean (squared|absolute) error)(\W.*)?",
}
Meaning = Literal[
    "method", "block", "repeat", "row", "measure", "summary", "spread", "gain", "loss", "amount"
]


def means(name: str, *meanings: Meaning) -> bool:
    return any(re.fullmatch(_NAMES[meaning], normalise_name(name)) for meaning in meanings)


def direction_of(name: str) -> bool | None:
    """Whether higher is better for a score of this name; None if the name leaves that open."""
    is_gain, is_loss = means(name, "gain"), means(name, "loss")
    if is_gain == is_loss or re.search(
        r"reduction|improvement|gain|drop|diff|delta|^1 ?-", normalise_name(name)
    ):
        return None
    # As scikit-learn's neg_log_loss.
    return is_gain != bool(re.search(r"\bneg(ated)?\b", normalise_name(name)))


def means_only(cells: RawTable, position: int) -> RawColumn:
    """The column, with a cell such as 0.91 ± 0.02 read as its mean."""
    raw = cells.columns[position]
    if pa.types.is_string(raw.type):
        raw = pc.utf8_trim_whitespace(pc.replace_substring_regex(raw, MEAN_AND_SPREAD, r"\1"))
    return RawColumn.of(cells.names[position], raw, ()).among_numbers


def labels(cells: RawTable, position: int) -> list[str]:
    column = RawColumn.of(cells.names[position], cells.columns[position], ())
    texts = [*column.texts, ""]
    return [texts[code] for code in column.codes]


def holds_text(column: RawColumn, least_numbers: float = 0.5) -> bool:
    is_number = column.parsed.is_number
    # A column with a cell such as "0.21?" holds scores, and is refused later.
    has_decimals = any(re.match(r"[-+]?\d*[.,]\d", text) for text in column.texts)
    return not has_decimals and is_number.sum() < max(min(1, len(is_number)), least_numbers * len(is_number))


def numbers_the_rows(column: RawColumn) -> bool:
    values = column.per_row(column.parsed.point)
    return bool(len(values) > 2 and values[0] in (0, 1) and (np.diff(values) == 1).all())


def only_rows(cells: RawTable, kept: Bools) -> RawTable:
    return replace(cells, columns=[column.filter(kept) for column in cells.columns], lines=cells.lines[kept])


def without_summaries(cells: RawTable, position: int, diagnostics: Diagnostics) -> RawTable:
    """Papers and spreadsheets put a row of means under the blocks, which `position` names."""
    blocks = [block or first for block, first in zip(labels(cells, position), labels(cells, 0), strict=True)]
    summaries = {block for block in set(blocks) if means(block, "summary")}
    kept = np.array([block not in summaries for block in blocks])
    for line in cells.lines[~kept]:
        diagnostics.warnings.append(f"Left out {cells.unit} {line}, which sums up the others.")
    return only_rows(cells, kept)


def scores_in(
    columns: list[RawColumn], cells: RawTable, decimal: DecimalMark | None, diagnostics: Diagnostics
) -> Floats:
    """Rows by columns. Every cell must hold a number."""
    for column in columns:
        if not column.parsed.is_number.all():
            row, text = column.first_occurrence(~column.parsed.is_number)
            raise InputError(
                f"{cells.location(row)}: {text!r} in column {column.name!r} is not a number. Correct it, or "
                "leave the column out with `drop`."
            )
        if (column.codes < 0).any():
            raise InputError(
                f"{cells.location(int(column.codes.argmin()))}: column {column.name!r} has no score. Every "
                "method needs one in every block: fill it in, delete the row, or leave the column out with "
                "`drop`."
            )
    if len({column.parsed.units for column in columns}) > 1:
        raise InputError(
            f"{cells.origin}: only some columns have a % or currency sign. Write all scores alike."
        )
    context = training_context(cells, columns, diagnostics, decimal)
    scores = [read_numbers(column, context).values() for column in columns]
    return np.array(scores).reshape(len(columns), len(cells.lines)).T
