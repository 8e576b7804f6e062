"""Checks of a batch of new rows against the training rows: blank, recoded and out-of-range columns."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bench._arrays import Array, Floats
from bench._errors import InputError
from bench._wording import amount_text, counted, percent

# In fewer rows, any of this happens by chance.
MIN_BATCH_ROWS = 10
# A column is broken if this share of the rows is affected, beyond what training had.
_BROKEN_SHARE = 0.5


class BrokenBatchError(InputError):
    """A column of the rows to predict has gone blank, or has been recoded."""


@dataclass(frozen=True)
class TrainingProfile:
    """What a column's values were like in the training rows."""

    missing_share: float
    # For categories: the share of rows whose level occurs once. About as many new rows will have a new one.
    singleton_share: float = 0.0
    # For numbers.
    lowest: float = -np.inf
    highest: float = np.inf

    @classmethod
    def of(cls, values: Floats, *, is_numeric: bool) -> TrainingProfile:
        known = values[~np.isnan(values)]
        missing_share = 1 - len(known) / len(values)
        if not len(known):
            return cls(missing_share, 1.0)
        if is_numeric:
            return cls(missing_share, lowest=float(known.min()), highest=float(known.max()))
        return cls(missing_share, float((np.bincount(known.astype(np.int64)) == 1).sum() / len(known)))

    def is_far_outside(self, numbers: Floats) -> Array:
        """Further from the training range than that is wide. A constant had no effect on the model."""
        width = (self.highest - self.lowest) or np.inf
        return (numbers < self.lowest - width) | (numbers > self.highest + width)


@dataclass(frozen=True)
class ColumnCheck:
    # What makes the batch unfit to be predicted, and what is only worth a warning.
    fault: str | None = None
    warning: str | None = None


def check_column(
    name: str, values: Floats, counts: Array, rows: int, profile: TrainingProfile, levels: int | None
) -> ColumnCheck:
    """`values` are the distinct numbers, or indices of levels, of which training had the first `levels`."""
    is_batch, filled = rows >= MIN_BATCH_ROWS, int(counts.sum())
    missing = 1 - filled / rows
    has_emptied = not filled and profile.missing_share**rows < 1e-4
    if is_batch and (missing - profile.missing_share >= _BROKEN_SHARE or has_emptied):
        found = (
            f"{name!r} is empty in {percent(missing)} of the rows, against "
            f"{percent(profile.missing_share)} in training"
        )
        return ColumnCheck(found, f"Column {found}.")
    if levels is not None:
        unseen = counts[values >= levels].sum() / rows
        if is_batch and unseen - 2 * profile.singleton_share >= _BROKEN_SHARE:
            return ColumnCheck(
                f"{name!r} has levels that training did not have in {percent(unseen)} of the rows"
            )
        return ColumnCheck()
    is_far = profile.is_far_outside(values)
    if not is_far.any():
        return ColumnCheck()
    affected = int(counts[is_far].sum())
    furthest = values[is_far][np.abs(values[is_far] - profile.lowest).argmax()]
    found = (
        f"{name!r} is far outside its training range of {amount_text(profile.lowest)} to "
        f"{amount_text(profile.highest)} in {counted(affected, 'row')}, as with {amount_text(furthest)}"
    )
    is_broken = is_batch and affected / rows >= _BROKEN_SHARE
    return ColumnCheck(found if is_broken else None, f"Column {found}.")
