"""Checks of a batch of new rows against the training rows: blank, recoded and out-of-range columns."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import exp

from bench._columns.base import ColumnValues, Levels
from bench._diagnostics import Diagnostics
from bench._errors import InputError
from bench._wording import percent, quoted

# In fewer rows, any of this happens by chance.
_MIN_BATCH_ROWS = 10
# A column is broken if this share of the rows is affected, beyond what training had.
_BROKEN_SHARE = 0.5
# A rise in the share of missing values by this much is worth a warning.
_RISE = 0.1
# What is less likely than this is not put down to chance.
_CHANCE = 1e-4


class BrokenBatchError(InputError):
    """A column of the rows to predict has gone blank, or has been recoded."""

    def __init__(self, finding: str) -> None:
        super().__init__(finding)
        self.finding = finding

    def __str__(self) -> str:
        how = "To predict it all the same, use `--force`, or `force=True` as a parameter of the model."
        return f"{super().__str__()} {how}"


def check_batch(
    columns: Sequence[ColumnValues],
    levels: Sequence[Levels | None],
    origin: str,
    diagnostics: Diagnostics,
    *,
    force: bool,
) -> None:
    """Warn of values unlike those of training. Without `force`, refuse a column in which most are."""
    faults, emptied = [], []
    for column, trained in zip(columns, levels, strict=True):
        findings = list(_findings(column, trained))
        diagnostics.warnings += [f"Column {text}." for text, _ in findings]
        faults += [text for text, is_fault in findings if is_fault]
        if not (len(column.meanings) or column.type.had_missing or findings):
            emptied.append(column.name)
    if faults and not force:
        raise BrokenBatchError(
            f"{origin} looks broken, so nothing was predicted: {'; '.join(faults[:5])}. Check its source."
        )
    rows = len(columns[0].raw.codes) if columns else 0
    if rows >= _MIN_BATCH_ROWS and len(columns) > 1 and all(len(each.meanings) <= 1 for each in columns):
        diagnostics.warnings.append(f"Each column has one value in all {rows:,} rows.")
    if emptied:
        diagnostics.warnings.append(f"Empty here, but never in training: {quoted(emptied)}.")


def _findings(column: ColumnValues, trained: Levels | None) -> Iterator[tuple[str, bool]]:
    """Each as a sentence, and whether it makes the batch unfit to be predicted."""
    rows, usual = len(column.raw.codes), column.type.profile.missing_share
    is_batch = rows >= _MIN_BATCH_ROWS
    if is_batch:
        missing = float((column.raw.codes < 0).mean())
        is_broken = missing - usual >= _BROKEN_SHARE or (missing == 1 and usual**rows < _CHANCE)
        # Hoeffding's bound on the chance of such a rise.
        has_risen = missing - usual >= _RISE and exp(-2 * rows * (missing - usual) ** 2) < _CHANCE
        if is_broken or has_risen:
            text = f"is empty in {percent(missing)} of the rows, against {percent(usual)} in training"
            yield f"{column.name!r} {text}", is_broken
    if (found := column.type.outliers(column, trained)) is not None:
        yield (
            f"{column.name!r} {found.text}",
            is_batch and found.rows / rows - 2 * found.usual_share >= _BROKEN_SHARE,
        )
