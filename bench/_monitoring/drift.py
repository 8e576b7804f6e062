"""Tests of drift in one column: whether the values of some new rows differ from those of reference rows.

Drift needs a difference that is beyond chance, large enough to matter, and larger than the column has moved
by itself from one window of rows to the next.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from math import log, sqrt
from statistics import NormalDist
from typing import Literal, NamedTuple

import numpy as np

from bench._arrays import Bools, Floats
from bench._monitoring.versions import Values
from bench._wording import counted, number_text, percent, quoted

# The least change that matters: in the share of missing values, of a level, or of the values below any point.
_MIN_CHANGE = 0.1
# A rare class matters sooner: a change by this much, or by this factor.
_MIN_CLASS_CHANGE = 0.05
_MIN_CLASS_FACTOR = 1.5
_QUANTILES = (np.arange(100) + 0.5) / 100
_MAX_LEVELS = 100
# An extreme value is at least this many times as far from the median as the old range's end.
_MIN_EXCESS = 2.0

Kind = Literal["blank", "constant", "shifted", "new_levels", "class_share", "extreme_values"]


class Drift(NamedTuple):
    kind: Kind
    # What follows the column's name in a sentence.
    text: str


@dataclass(frozen=True)
class Distribution:
    rows: int
    filled: int
    # For numbers.
    quantiles: list[float] = field(default_factory=list)
    # Rows by level, for the commonest ones.
    levels: dict[str, int] = field(default_factory=dict)
    # Rows whose level is not listed, or is theirs alone: about as many of the next rows will have a new one.
    rare: int = 0
    is_constant: bool = False
    # How far it has moved between earlier windows, as a month or a running total does.
    usual_shift: float = 0


def distribution(values: Values) -> Distribution:
    rows, cells = len(values.cells), values.cells[~np.isnan(values.cells)]
    if not len(cells):
        return Distribution(rows, 0)
    is_constant = bool(cells.min() == cells.max())
    if values.levels is None:
        quantiles = np.quantile(cells, _QUANTILES, method="inverted_cdf").tolist()
        return Distribution(rows, len(cells), quantiles, is_constant=is_constant)
    codes, counts = np.unique(cells.astype(np.int64), return_counts=True)
    commonest = np.argsort(-counts, kind="stable")[:_MAX_LEVELS]
    return Distribution(
        rows,
        len(cells),
        levels={values.levels[codes[index]]: int(counts[index]) for index in commonest},
        rare=len(cells) - int(counts[commonest][counts[commonest] > 1].sum()),
        is_constant=is_constant,
    )


def usual_distribution(windows: Sequence[Values]) -> Distribution:
    """Describe the last window, with how far the column has moved from each window to the next."""
    described = [distribution(each) for each in windows]
    shifts = sorted(_distance(first, second) for first, second in pairwise(described))
    # Not the largest, which may be the very change that was accepted.
    return replace(described[-1], usual_shift=shifts[-2] if len(shifts) > 2 else 0)


@dataclass(frozen=True)
class ColumnTest:
    # The significance level of each test.
    level: float
    # What sentences call the new rows.
    window: str
    # A date is new by its nature, so it can only go blank.
    is_date: bool = False
    is_class: bool = False

    def compare(self, before: Distribution, now: Distribution) -> Drift | None:
        old, new = 1 - before.filled / before.rows, 1 - now.filled / now.rows
        is_material = new - old >= _MIN_CHANGE or (not now.filled and new > old)
        if is_material and _differ(old, before.rows, new, now.rows, self.level):
            return Drift(
                "blank",
                f"is blank in {percent(new)} of {self.window}, against {percent(old)} in the reference",
            )
        if self.is_date or not (before.filled and now.filled):
            return None
        return self._class_shares(before, now) if self.is_class else self._values(before, now)

    def _class_shares(self, before: Distribution, now: Distribution) -> Drift | None:
        if _distance(before, now) <= 2 * before.usual_shift:
            return None
        for label, old, new in _changed_levels(before, now, self.level):
            if abs(new - old) >= _MIN_CLASS_CHANGE or max(old, new) >= _MIN_CLASS_FACTOR * min(old, new):
                text = f"{label!r} is {new:.1%} of {self.window}, against {old:.1%} in the reference"
                return Drift("class_share", text)
        return None

    def _values(self, before: Distribution, now: Distribution) -> Drift | None:
        distance = _distance(before, now)
        if distance <= 2 * before.usual_shift:
            return None
        if now.quantiles:
            # The two-sample Kolmogorov-Smirnov test. The quantiles are a step apart.
            critical = sqrt(-log(self.level / 2) / 2 * (1 / before.filled + 1 / now.filled))
            has_moved = distance >= critical + 1 / len(_QUANTILES)
            how = f"its median, with the middle 80%, is {_middle(now)} in {self.window}, against "
            how += _middle(before)
        else:
            changed = _changed_levels(before, now, self.level)
            has_moved, how = bool(changed), ""
            for name, old, new in changed[:1]:
                how = f"{name!r} is {new:.0%} of {self.window}, against {old:.0%}"
        if has_moved and now.is_constant and not before.is_constant:
            value = quoted(list(now.levels)) if now.levels else number_text(now.quantiles[0])
            return Drift("constant", f"is {value} throughout {self.window}, and varied in the reference")
        unseen = {name: rows for name, rows in now.levels.items() if name not in before.levels}
        old, new = before.rare / before.filled, sum(unseen.values()) / now.filled
        if new - 2 * old >= _MIN_CHANGE and _differ(old, before.filled, new, now.filled, self.level):
            return Drift(
                "new_levels", f"has new levels in {percent(new)} of {self.window}: {quoted(list(unseen))}"
            )
        if has_moved and distance >= _MIN_CHANGE:
            return Drift("shifted", f"has shifted: {how} in the reference")
        return None


def has_risen(before: Bools, now: Bools, level: float) -> bool:
    """Whether the share of true values has risen beyond chance, and by enough to matter."""
    old, new = float(before.mean()), float(now.mean())
    return new - old >= _MIN_CHANGE and _differ(old, len(before), new, len(now), level)


def extreme_values(old: Floats, new: Floats, level: float, is_ordered: bool) -> tuple[Bools, Drift | None]:
    """Find new values that lie too far beyond the old range for chance, however few they are.

    The k largest of all values are new ones with the chance share^k, whatever the distribution. A tail no
    heavier than 1/x takes each of them r times beyond the old range with at most the chance 1/r.
    """
    old, is_extreme = old[~np.isnan(old)], np.zeros(len(new), bool)
    filled = int((~np.isnan(new)).sum())
    if not filled or len(old) < 2 or old.min() == old.max():
        return is_extreme, None
    low, median, high = np.quantile(old, [0, 0.5, 1])
    # The range at least: a sparse column has its median at one end.
    reach_up, reach_down = max(high - median, (high - low) / 2), max(median - low, (high - low) / 2)
    if is_ordered and _has_trend(old):
        # A counter or a running total goes on at its own pace.
        reach_up, reach_down = np.array([reach_up, reach_down]) + 2 * (high - low) * filled / len(old)
    excess = np.nan_to_num(np.maximum((new - median) / reach_up, (median - new) / reach_down))
    is_extreme = excess >= _MIN_EXCESS
    largest_first = np.sort(excess[is_extreme])[::-1]
    counts = np.arange(1, len(largest_first) + 1)
    log_chances = counts * np.log(filled / (filled + len(old)) / largest_first)
    if not (log_chances < log(level)).any():
        return is_extreme, None
    text = (
        f"has values far beyond its old range of {number_text(low)} to {number_text(high)}, such as "
        f"{number_text(new[excess.argmax()])}, in {counted(len(largest_first), 'row')}"
    )
    return is_extreme, Drift("extreme_values", text)


def _has_trend(values: Floats) -> bool:
    return bool(abs(np.corrcoef(np.arange(len(values)), values)[0, 1]) > 0.5)


def _middle(described: Distribution) -> str:
    return "{} ({} to {})".format(*(number_text(described.quantiles[at], 4) for at in (50, 10, 89)))


def _distance(first: Distribution, second: Distribution) -> float:
    """From 0 to 1: the largest difference in the share below a point, or the share that changed its level."""
    if not (first.filled and second.filled):
        return 0.0
    if first.quantiles and second.quantiles:
        points = [*first.quantiles, *second.quantiles]
        below = [np.searchsorted(each.quantiles, points, "right") for each in (first, second)]
        return float(np.abs(below[0] - below[1]).max() / len(_QUANTILES))
    return sum(abs(new - old) for _, old, new in _shares(first, second)) / 2


def _shares(before: Distribution, now: Distribution) -> list[tuple[str, float, float]]:
    return [
        (name, before.levels.get(name, 0) / before.filled, now.levels.get(name, 0) / now.filled)
        for name in before.levels | now.levels
    ]


def _changed_levels(before: Distribution, now: Distribution, level: float) -> list[tuple[str, float, float]]:
    """Those whose shares differ beyond chance, with both shares. The largest change comes first."""
    shares = _shares(before, now)
    # A level that one of two full lists lacks may just have missed it.
    floor = max(
        min(each.levels.values()) / each.filled * (len(each.levels) == _MAX_LEVELS) for each in (before, now)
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
