"""Features of dates and times of day: a trend, calendar parts, Fourier terms, and distances between dates.

Trees get each part as a number. A matrix also gets sines and cosines, so that a linear model can follow a
season, and 23:00 lies next to midnight.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Literal, NamedTuple

import numpy as np

from bench._arrays import Floats
from bench._datasets.table_rows import TableRows
from bench._features.base import MATRICES, Feature, Learned, TrainingRows

_YEAR = 365.2425
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
# Of more dates in a row, each is set only against the first.
_MAX_DATES_FOR_ALL_PAIRS = 6
# Python reads the years 69 to 99 as 1969 to 1999, and 00 to 68 as 2000 to 2068. In days since 1970:
_TWO_DIGIT_YEARS = (-365.0, 36160.0)
_CENTURY = 36525
# Over more days than this, a learner can tell a season from a trend itself.
_MAX_SPAN_WITHOUT_TREND = 1.5 * _YEAR
# A season is clear from this statistic (4 degrees of freedom). A trend must add this share to it.
_MIN_CHI_SQUARE, _MAX_SHARE_OF_TREND = 25.0, 0.05

CycleName = Literal["time of day", "weekday", "day of month", "day of year"]


class _Cycle(NamedTuple):
    # From days since 1970 to the share of the cycle that has passed.
    phase: Callable[[Floats], Floats]
    # The training rows must span this many days, or they could not tell the cycle from a trend.
    min_days: float
    harmonics: int


def _month_phase(days: Floats) -> Floats:
    dates = np.floor(np.nan_to_num(days)).astype("datetime64[D]")
    return np.where(np.isnan(days), np.nan, (dates - dates.astype("datetime64[M]")).astype(float) / 31)


_CYCLES: dict[CycleName, _Cycle] = {
    "time of day": _Cycle(lambda days: np.round(days % 1, 7), 0, 4),
    # 1970 began on a Thursday.
    "weekday": _Cycle(lambda days: (np.floor(days) + 3) % 7 / 7, 13, 0),
    "day of month": _Cycle(_month_phase, 85, 0),
    "day of year": _Cycle(lambda days: np.floor(days) % _YEAR / _YEAR, 330, 2),
}


@dataclass(frozen=True)
class Calendar:
    """The features of one column of dates, or of times of day."""

    position: int
    name: str
    # The middle of the training dates, in days since 1970. None where no trend is used, as for times of day.
    origin: float | None
    # The cycles within which the training rows vary, each with its number of harmonics.
    cycles: dict[CycleName, int]
    # A later date has a year of two digits, and lies a century earlier.
    last_day: float = np.inf
    # The standard deviation of the training dates, which is the unit of the trend.
    scale: float = 1.0
    # The trend is carried this many days from the origin: as far beyond the training dates as those span.
    reach: float = np.inf

    @classmethod
    def learn(cls, rows: TableRows, position: int, *, has_dates: bool) -> Calendar:
        days = np.unique(rows.days(position))
        days = days[~np.isnan(days)]
        last_day = _turn_of_century(days) if has_dates else np.inf
        days = np.where(days > last_day, days - _CENTURY, days)
        span = np.ptp(days) if len(days) else 0
        # In monthly or yearly rows, the weekday is an accident.
        is_daily = len(days) > 1 and np.diff(np.sort(days)).min() < 7
        cycles = {}
        for name, cycle in _CYCLES.items():
            if not has_dates and name != "time of day":
                continue
            if span < cycle.min_days or (name in ("weekday", "day of month") and not is_daily):
                continue
            # Leap years move a yearly date by a day.
            resolution = 1 / 48 if name == "day of year" else 1 / 1440
            phases = len(np.unique(np.round(cycle.phase(days) / resolution) % round(1 / resolution)))
            if phases > (2 if name == "day of year" else 1):
                cycles[name] = min(cycle.harmonics, (phases - 1) // 2)
        column = rows.table.columns[position]
        if not (has_dates and len(days)):
            return cls(position, column, None, cycles)
        # Stand-ins such as 9999-12-31 must not set the scale.
        first, last = np.quantile(days, [0.01, 0.99], method="nearest")
        scale = _scale_of(days.clip(first, last))
        return cls(position, column, (first + last) / 2, cycles, last_day, scale, 1.55 * (last - first))

    @property
    def features(self) -> list[Feature]:
        features = [] if self.origin is None else [Feature(f"{self.name}: trend")]
        for name, harmonics in self.cycles.items():
            if name == "weekday":
                features.append(Feature(f"{self.name}: weekday", ("trees",)))
                features.append(Feature(f"{self.name}: day of week", MATRICES, _WEEKDAYS))
            else:
                features.append(Feature(f"{self.name}: {name}"))
            for number in range(1, harmonics + 1):
                features += [
                    Feature(f"{self.name}: {name} {wave} {number}", MATRICES) for wave in ("sin", "cos")
                ]
        return features

    def days(self, rows: TableRows) -> Floats:
        days = rows.days(self.position)
        return np.where(days > self.last_day, days - _CENTURY, days)

    def apply(self, rows: TableRows) -> list[Floats]:
        days = self.days(rows)
        values = (
            [] if self.origin is None else [(days - self.origin).clip(-self.reach, self.reach) / self.scale]
        )
        for name, harmonics in self.cycles.items():
            phase = _CYCLES[name].phase(days)
            values += [phase, np.round(7 * phase)] if name == "weekday" else [phase]
            for number in range(1, harmonics + 1):
                values += [np.sin(2 * np.pi * number * phase), np.cos(2 * np.pi * number * phase)]
        return values


@dataclass(frozen=True)
class Distance:
    """The time from one of a row's dates to another, such as an age, in units of `scale` days."""

    first: Calendar
    second: Calendar
    scale: float = 1.0

    @property
    def features(self) -> list[Feature]:
        return [Feature(f"{self.first.name} to {self.second.name}")]

    def apply(self, rows: TableRows) -> list[Floats]:
        return [np.round(self.second.days(rows) - self.first.days(rows), 7) / self.scale]


def learn_dates(training: TrainingRows, dates: Sequence[int], clocks: Sequence[int]) -> Iterator[Learned]:
    """`dates` and `clocks` are the positions of such columns."""
    rows = training.rows
    calendars = [Calendar.learn(rows, position, has_dates=True) for position in dates]
    calendars = [
        replace(each, origin=None) if _is_only_seasonal(each, training) else each for each in calendars
    ]
    pairs = list(combinations(calendars, 2))
    if len(dates) > _MAX_DATES_FOR_ALL_PAIRS:
        pairs = pairs[: len(dates) - 1]
    calendars += [Calendar.learn(rows, position, has_dates=False) for position in clocks]
    for calendar in calendars:
        yield Learned(calendar, calendar.apply(rows))
    for first, second in pairs:
        distance = Distance(first, second, _scale_of(Distance(first, second).apply(rows)[0]))
        yield Learned(distance, distance.apply(rows))


def _is_only_seasonal(calendar: Calendar, training: TrainingRows) -> bool:
    """Whether about one year of rows shows a season, to which a linear trend adds next to nothing.

    Within one year, a learner can fit the season by the trend, and would then keep December's level for good.
    """
    days = calendar.days(training.rows)
    is_dated = ~np.isnan(days)
    if "day of year" not in calendar.cycles or np.ptp(days[is_dated]) > _MAX_SPAN_WITHOUT_TREND:
        return False
    days, outcomes = days[is_dated], training.outcomes[is_dated]
    angles = 2 * np.pi * days / _YEAR
    season = [wave(number * angles) for number in (1, 2) for wave in (np.sin, np.cos)]

    def unexplained(*columns: Floats) -> float:
        inputs = np.column_stack([np.ones(len(days)), *columns])
        return float(np.square(outcomes - inputs @ np.linalg.lstsq(inputs, outcomes)[0]).sum())

    total, after_season = unexplained(), unexplained(*season)
    is_clear = total - after_season > _MIN_CHI_SQUARE * total / len(days)
    added = after_season - unexplained(*season, (days - days.mean()) / _YEAR)
    return is_clear and added < _MAX_SHARE_OF_TREND * (total - after_season)


def _scale_of(days: Floats) -> float:
    known = days[~np.isnan(days)]
    return float(known.std()) if len(known) and np.ptp(known) else 1.0


def _turn_of_century(days: Floats) -> float:
    """Find where sorted dates of birth with two-digit years wrap round: '68 is then 1968, next to '69."""
    first, last = _TWO_DIGIT_YEARS
    if len(days) < 2 or not (first <= days[0] and days[-1] <= last):
        return np.inf
    steps = np.diff(days)
    widest = int(steps.argmax())
    is_wrapped = steps[widest] > days[0] + _CENTURY - days[-1]
    return float(days[widest] + steps[widest] / 2) if is_wrapped else np.inf
