"""Data alarms: how a table's newest rows differ from those of a reference run.

Each run stores a small profile of its newest rows. An alarm needs a difference that is beyond chance, large
enough to matter, and larger than the column has moved by itself from one stretch of rows to the next.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import log, sqrt
from statistics import NormalDist
from typing import Literal, NamedTuple

import numpy as np
from pydantic import BaseModel

from bench._arrays import Floats, Ints
from bench._datasets.summary import DatasetSummary
from bench._datasets.table import Table
from bench._wording import amount_text, percent, quoted, wait_text

# The chance of a false alarm in one run, which all columns and kinds share.
_FALSE_ALARMS = 0.005
# The least change that matters: in the share of gaps, of a level, or of the values below any point.
_LEAST_CHANGE = 0.1
# A rare class matters sooner: a change by this much, or by this factor.
_LEAST_CLASS_CHANGE = 0.05
_LEAST_CLASS_FACTOR = 1.5
_FEW_ROWS = 0.5
_QUANTILES = (np.arange(100) + 0.5) / 100
_MOST_LEVELS = 100

Kind = Literal[
    "blank", "constant", "shifted", "other_type", "new_levels", "class_share", "few_rows", "stopped_growing"
]


class DataAlarm(NamedTuple):
    kind: Kind
    feature: str | None
    message: str


class ColumnProfile(BaseModel):
    # `other` is dates and free text, whose values are always new.
    holds: Literal["numbers", "categories", "other"]
    filled: int
    quantiles: list[float] = []
    # Rows by level, for the commonest ones.
    levels: dict[str, int] = {}
    # Rows whose level is not listed, or is theirs alone: about as many of the next rows will have a new one.
    rare: int = 0
    is_constant: bool = False
    # How far it has moved between earlier stretches, as a month or a running total does.
    usual_shift: float = 0


class Profile(BaseModel):
    table_rows: int
    newest_time: int
    # How many rows are described, and how many arrived for this run: None if that is not known or not over.
    rows: int
    arrived: int | None = None
    usually_arrive: int | None = None
    # By the clock, in seconds: when this was taken, when the table last grew, and how long that may take.
    taken_at: float = 0
    grown_at: float = 0
    patience: float | None = None
    columns: dict[str, ColumnProfile]
    target_name: str
    target: ColumnProfile

    @property
    def is_overdue(self) -> bool:
        return self.patience is not None and self.taken_at - self.grown_at > self.patience


def profile_of(table: Table, summary: DatasetSummary, stretches: Sequence[Ints], newest_time: int) -> Profile:
    """`stretches` are the newest rows, last, and before them some earlier ones of about that size."""

    def column(cells: Floats, levels: Sequence[str] | None, is_other: bool = False) -> ColumnProfile:
        if is_other:
            return ColumnProfile(holds="other", filled=int((~np.isnan(cells[stretches[-1]])).sum()))
        *earlier, newest = (_described(cells[rows], levels) for rows in stretches)
        shifts = sorted(map(_distance, earlier, [*earlier[1:], newest]))
        # Not the largest, which may be the very change that was accepted.
        return newest.model_copy(update={"usual_shift": round(shifts[-2], 3) if len(shifts) > 2 else 0})

    features = zip(summary.column_types, table.values.T, table.levels, strict=True)
    columns = {
        each.name: column(cells, levels, each.kind in ("date", "text")) for each, cells, levels in features
    }
    return Profile(
        table_rows=len(table.target),
        newest_time=newest_time,
        rows=len(stretches[-1]),
        columns=columns | {name: ColumnProfile(holds="other", filled=0) for name in summary.empty_columns},
        target_name=summary.target,
        target=column(table.target.astype(np.float64), table.classes or None),
    )


def data_alarms(reference: Profile, current: Profile) -> list[DataAlarm]:
    """What is amiss in the current run's data. An alarm's cause is gone when it is no longer among these."""
    shared = [name for name in current.columns if name in reference.columns]
    # A column has up to three tests.
    level = _FALSE_ALARMS / (3 * len(shared) + 1)
    alarms = list(_about_growth(reference, current))
    for name in shared:
        found = _about_column(
            reference.columns[name], current.columns[name], reference.rows, current.rows, level
        )
        if found is not None:
            alarms.append(DataAlarm(found[0], name, f"Column {name!r} {found[1]}."))
    before, now = reference.target, current.target
    if reference.target_name != current.target_name or before.holds != now.holds:
        return alarms
    if now.holds == "numbers":
        if found := _about_column(before, now, reference.rows, current.rows, level):
            alarms.append(
                DataAlarm(found[0], current.target_name, f"The target {current.target_name!r} {found[1]}.")
            )
        return alarms
    for label, old, new in _changed_levels(before, now, level):
        if abs(new - old) >= _LEAST_CLASS_CHANGE or max(old, new) >= _LEAST_CLASS_FACTOR * min(old, new):
            message = (
                f"The class {label!r} is {new:.1%} of the newest rows, against {old:.1%} in the reference."
            )
            return [*alarms, DataAlarm("class_share", None, message)]
    return alarms


def _about_growth(reference: Profile, current: Profile) -> Iterator[DataAlarm]:
    is_accepted = reference.is_overdue and reference.grown_at == current.grown_at
    if current.is_overdue and not is_accepted:
        since = wait_text(current.taken_at - current.grown_at)
        message = (
            f"The table has stopped growing: it has had the same {current.table_rows:,} rows for {since}."
        )
        yield DataAlarm("stopped_growing", None, message)
    usual, arrived = reference.arrived or current.usually_arrive, current.arrived
    # Counts vary by about their square root.
    if (
        usual
        and arrived is not None
        and arrived < _FEW_ROWS * usual
        and usual - arrived > 4 * sqrt(usual + arrived)
    ):
        yield DataAlarm("few_rows", None, f"Only {arrived:,} new rows came, against {usual:,} before.")


def _about_column(
    before: ColumnProfile, now: ColumnProfile, rows_before: int, rows_now: int, level: float
) -> tuple[Kind, str] | None:
    old, new = 1 - before.filled / rows_before, 1 - now.filled / rows_now
    if (
        (new - old >= _LEAST_CHANGE or not now.filled)
        and new > old
        and _differ(old, rows_before, new, rows_now, level)
    ):
        return (
            "blank",
            f"is blank in {percent(new)} of the newest rows, against {percent(old)} in the reference",
        )
    if not (before.filled and now.filled):
        return None
    if (before.holds == "numbers") != (now.holds == "numbers"):
        was, holds = ("numbers" if each.holds == "numbers" else "text" for each in (before, now))
        return "other_type", f"holds {holds}, and held {was} in the reference"
    distance = _distance(before, now)
    if "other" in (before.holds, now.holds) or distance <= 2 * before.usual_shift:
        return None
    old = before.rare / before.filled
    unseen = {name: rows for name, rows in now.levels.items() if name not in before.levels}
    new = sum(unseen.values()) / now.filled
    if now.holds == "numbers":
        # The two-sample Kolmogorov-Smirnov test. The quantiles are a step apart.
        beyond_chance = sqrt(-log(level / 2) / 2 * (1 / before.filled + 1 / now.filled)) + 1 / len(_QUANTILES)
        has_moved = distance >= beyond_chance
        middles = (
            "{} ({} to {})".format(*(amount_text(each.quantiles[at], 4) for at in (50, 10, 89)))
            for each in (now, before)
        )
        how = "its median, with the middle 80%, is {} in the newest rows, against {}".format(*middles)
    else:
        changed = _changed_levels(before, now, level)
        has_moved = bool(changed)
        how = "{0!r} is {2:.0%} of the newest rows, against {1:.0%}".format(*changed[0]) if changed else ""
    if has_moved and now.is_constant and not before.is_constant:
        value = next(iter(now.levels)) if now.levels else now.quantiles[0]
        return "constant", f"is {quoted([value])} in all of the newest rows, and varied in the reference"
    if new - 2 * old >= _LEAST_CHANGE and _differ(old, before.filled, new, now.filled, level):
        return "new_levels", f"has new levels in {percent(new)} of the newest rows: {quoted(list(unseen))}"
    return (
        ("shifted", f"has shifted: {how} in the reference")
        if has_moved and distance >= _LEAST_CHANGE
        else None
    )


def _described(cells: Floats, levels: Sequence[str] | None) -> ColumnProfile:
    cells = cells[~np.isnan(cells)]
    if not len(cells):
        return ColumnProfile(holds="numbers" if levels is None else "categories", filled=0)
    is_constant = bool(cells.min() == cells.max())
    if levels is None:
        quantiles = np.quantile(cells, _QUANTILES, method="inverted_cdf").tolist()
        return ColumnProfile(holds="numbers", filled=len(cells), quantiles=quantiles, is_constant=is_constant)
    codes, counts = np.unique(cells.astype(np.int64), return_counts=True)
    commonest = np.argsort(-counts, kind="stable")[:_MOST_LEVELS]
    return ColumnProfile(
        holds="categories",
        filled=len(cells),
        levels={levels[codes[index]]: int(counts[index]) for index in commonest},
        rare=len(cells) - int(counts[commonest][counts[commonest] > 1].sum()),
        is_constant=is_constant,
    )


def _distance(first: ColumnProfile, second: ColumnProfile) -> float:
    """From 0 to 1: the largest difference in the share below a point, or the share that changed its level."""
    if not (first.filled and second.filled):
        return 0.0
    if first.quantiles and second.quantiles:
        points = [*first.quantiles, *second.quantiles]
        below = [np.searchsorted(each.quantiles, points, "right") for each in (first, second)]
        return float(np.abs(below[0] - below[1]).max() / len(_QUANTILES))
    return sum(abs(new - old) for _, old, new in _shares(first, second)) / 2


def _shares(before: ColumnProfile, now: ColumnProfile) -> list[tuple[str, float, float]]:
    return [
        (name, before.levels.get(name, 0) / before.filled, now.levels.get(name, 0) / now.filled)
        for name in before.levels | now.levels
    ]


def _changed_levels(
    before: ColumnProfile, now: ColumnProfile, level: float
) -> list[tuple[str, float, float]]:
    """Those whose shares differ beyond chance, with both shares. The largest change comes first."""
    shares = _shares(before, now)
    # A level that one of two full lists lacks may just have missed it.
    floor = max(
        min(each.levels.values()) / each.filled * (len(each.levels) == _MOST_LEVELS) for each in (before, now)
    )
    changed = [
        (name, old, new)
        for name, old, new in shares
        if _differ(max(old, floor), before.filled, max(new, floor), now.filled, level / len(shares))
    ]
    return sorted(changed, key=lambda each: (-round(abs(each[2] - each[1]), 9), each[1]))


def _differ(first: float, first_rows: int, second: float, second_rows: int, level: float) -> bool:
    """The test of two shares, with Yates' correction."""
    pooled = (first * first_rows + second * second_rows) / (first_rows + second_rows)
    spread = 1 / first_rows + 1 / second_rows
    return abs(first - second) - spread / 2 > -NormalDist().inv_cdf(level / 2) * sqrt(
        pooled * (1 - pooled) * spread
    )
