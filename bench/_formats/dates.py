"""Recognising and parsing dates and times in the formats that people write."""

from __future__ import annotations

import re
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from typing import Literal, get_args

import numpy as np

from bench._arrays import Array, Floats
from bench._errors import InputError
from bench._formats.options import DateOrder

_NAMED_MONTH = [
    pattern.replace("MONTH", month)
    for pattern in (
        "%d MONTH %Y",
        "%d. MONTH %Y",
        "%d-MONTH-%Y",
        "%d-MONTH-%y",
        "%d MONTH %y",
        "%d/MONTH/%Y",
        "%dMONTH%Y",
        "MONTH %d, %Y",
        "MONTH %d %Y",
        "MONTH %Y",
        "MONTH-%Y",
        "MONTH-%y",
        "%Y-MONTH-%d",
        "%a, %d MONTH %Y",
        "%A, %d MONTH %Y",
        "%A, MONTH %d, %Y",
    )
    for month in ("%b", "%B")
]
# These mean the same under every order.
_PLAIN_DAYS = ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y-%m", "%Y/%m", "%m/%Y", "%m.%Y", "%m-%Y", *_NAMED_MONTH]
_DAYS: dict[DateOrder, list[str]] = {
    "ymd": [*_PLAIN_DAYS, *(f"%y{mark}%m{mark}%d" for mark in "-/.")],
    "dmy": [*_PLAIN_DAYS, *(f"%d{mark}%m{mark}{year}" for mark in "/.-" for year in ("%Y", "%y"))],
    "mdy": [*_PLAIN_DAYS, *(f"%m{mark}%d{mark}{year}" for mark in "/-" for year in ("%Y", "%y"))],
}
# A quarter or an ISO week stands for its first day.
_PERIOD = re.compile(r"(?i)((?:19|20)\d\d)[- ]?(?:Q([1-4])|W(0?[1-9]|[1-4]\d|5[0-3]))")
_PERIOD_FORMAT = "period"
_SHORT_YEAR = re.compile(r"\d\d?[/.]\d\d?[/.]\d\d?\b")
# Jan-22 is a spreadsheet's month and year. With more numbers than this, they are days of a month.
_MONTH_AND_NUMBER, _MAX_SHORT_YEARS = re.compile(r"[A-Za-z]+-\d\d"), 20
_CLOCKS = ("%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I:%M %p", "%I:%M:%S %p", "%I:%M%p")
_ZONES = ("", "%z", " %z", " UTC", " GMT")
_TIMES = [
    f"{separator}{clock}{zone}" for zone in _ZONES for separator in (" ", "T", ", ") for clock in _CLOCKS
]
_ZONED = re.compile(r":\d\d(\.\d+)?( ?[AP]M)? ?(Z|UTC|GMT|[-+]\d\d(:?\d\d)?)$", re.IGNORECASE)
# Spares trying every format on a column of words, and keeps out codes such as 1-2-3.
_COULD_BE_DATE = re.compile(r"\d{4}[-/.]\d|\d[-/.]\d{4}|\d[-/.]\d\d?[-/.]\d\d|[A-Za-z]{3}[-/ ]?\d\d?\b|\d{4}")

_YEAR, _MONTH_NUMBER = r"(19|20)\d\d", r"(0[1-9]|1[0-2])"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_SHAPES = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d|\d{4})",
    rf"\d{{4}}-{_MONTH_NUMBER}|{_YEAR}/{_MONTH_NUMBER}|{_MONTH_NUMBER}[-/.]{_YEAR}",
    rf"\d\d?[-./ ]*{_MONTH}[-,/ ]*\d{{2,4}}|{_MONTH}[- ](\d\d?,? )?\d{{4}}|\d{{4}}-{_MONTH}-\d\d?",
)
_DATE = re.compile(rf"(?i)([a-z]{{3,9}}, )?({'|'.join(_SHAPES)})([T ,]+\d\d?:\d\d.*)?")


ORDER_NAMES = {"ymd": "the year comes first", "dmy": "the day comes first", "mdy": "the month comes first"}
DateFormat = Literal["digits", "months", "spreadsheet", "seconds", "milliseconds"]
# For counts of time: the units in a day, the day since 1970 that 0 stands for, and their plausible range.
_COUNTS: dict[DateFormat, tuple[float, float, float, float]] = {
    "spreadsheet": (1, -25569, 3_000, 80_000),
    "seconds": (86_400, 0, 1e8, 5e9),
    "milliseconds": (86_400e3, 0, 1e11, 5e12),
}
_MIN_DIGIT_DATES = 10


def looks_like_date(text: str) -> bool:
    """Return whether a text has the shape of a date.

    This is far quicker than parsing, and also true where the order of day and month is ambiguous.
    """
    return bool(_DATE.fullmatch(text))


def parse_dates(texts: Sequence[str], order: DateOrder, *, every: bool = False) -> Array:
    """Parse texts to datetime64, in UTC where a text names its zone. NaT stands for a text that is no date.

    Without `every`, parsing stops at the first such text, and later ones may be NaT too.
    """
    moments = np.full(len(texts), np.datetime64("NaT", "us"))
    text_array = np.asarray(texts, dtype=object)
    # A column can mix formats: spreadsheets leave out the time at midnight.
    pending = np.arange(len(texts))
    while len(pending):
        pattern = _format_of(text_array[pending[0]], order)
        if pattern is not None:
            moments[pending] = _parse(text_array[pending], pattern)
        if not every and np.isnat(moments[pending[0]]):
            break
        pending = pending[1:]
        if pattern is not None:
            pending = pending[np.isnat(moments[pending])]
    return moments


def date_interpretations(texts: Sequence[str], stated: DateOrder | None = None) -> dict[DateOrder, Array]:
    """Parse the texts in each date order that fits all of them, and keep the distinct results.

    Several results mean that the dates are ambiguous.
    """
    by_order: dict[DateOrder, Array] = {}
    if all(map(_MONTH_AND_NUMBER.fullmatch, texts)) and len({text[-2:] for text in texts}) > _MAX_SHORT_YEARS:
        return by_order
    for order in (stated,) if stated else get_args(DateOrder):
        moments = parse_dates(texts, order)
        if not np.isnat(moments).any() and not any((moments == other).all() for other in by_order.values()):
            by_order[order] = moments
        if by_order and all(text[:4].isdigit() for text in texts):
            break
    if len(by_order) > 1 and "ymd" in by_order and _SHORT_YEAR.match(texts[0]):
        # Nearly every 25/12/24 can be read with the year first. Its days are then years, and lie far apart.
        spans = {order: np.ptp(moments) for order, moments in by_order.items()}
        if spans.pop("ymd") >= min(spans.values()):
            del by_order["ymd"]
    return by_order


def has_zone(text: str) -> bool | None:
    """Return whether a time names its zone, or None for a date without a time of day."""
    return bool(_ZONED.search(text)) if ":" in text else None


def require_one_kind_of_time(texts: Sequence[str], subject: str) -> None:
    """Refuse a mix of times with and without a zone, since equal-looking ones may be hours apart."""
    examples = {has_zone(text): text for text in texts}
    if True in examples and False in examples:
        raise InputError(
            f"{subject} has times with a zone, such as {examples[True]!r}, and without, such as "
            f"{examples[False]!r}. Give a zone for all or for none."
        )


def _start_of_period(text: str) -> date | None:
    if not (found := _PERIOD.fullmatch(text)):
        return None
    year, quarter, week = found.groups()
    if quarter:
        return date(int(year), 3 * int(quarter) - 2, 1)
    return date.fromisocalendar(int(year), 1, 1) + timedelta(weeks=int(week) - 1)


def _parse(texts: Array, pattern: str) -> Array:
    if pattern == _PERIOD_FORMAT:
        return np.array([_start_of_period(text) or "NaT" for text in texts], "datetime64[us]")
    # Imported late, as most tables have no dates and pandas takes half a second to load.
    import pandas as pd

    moments = pd.to_datetime(texts, format=pattern, errors="coerce", utc=True)
    return np.asarray(moments.tz_localize(None).as_unit("us"))


def _format_of(text: str, order: DateOrder) -> str | None:
    """Find the strptime format of a text, or None if it is no date."""
    if not _COULD_BE_DATE.search(text):
        return None
    if _PERIOD.fullmatch(text):
        return _PERIOD_FORMAT
    clock = re.search(r"(, | |T)\d\d?:\d\d", text)
    day = text[: clock.start()] if clock else text
    day_format = next((pattern for pattern in _DAYS[order] if _fits(day, pattern)), None)
    if day_format is None or clock is None:
        return day_format
    # Python reads fractions of a second to six digits, and pandas to nine.
    time = re.sub(r"(\.\d{6})\d+", r"\1", text[clock.start() :])
    return next((day_format + pattern for pattern in _TIMES if _fits(time, pattern)), None)


def _fits(text: str, pattern: str) -> bool:
    try:
        datetime.strptime(text, pattern)
    except ValueError:
        return False
    return True


def date_format_of(numbers: Floats, *, is_stated: bool) -> DateFormat | None:
    """Tell how distinct numbers count time.

    Unless they are stated to be dates, only 20241231 and 202412 are taken for one.
    """
    if not len(numbers):
        return None
    written_out: tuple[DateFormat, ...] = ("digits", "months")
    for name in written_out if is_stated or len(numbers) >= _MIN_DIGIT_DATES else ():
        if np.isfinite(numbers_as_days(numbers, name)).all():
            return name
    for name, (_, _, lowest, highest) in _COUNTS.items() if is_stated else ():
        if lowest <= numbers.min() and numbers.max() <= highest:
            return name
    return None


def numbers_as_days(numbers: Floats, date_format: DateFormat) -> Floats:
    """Convert numbers to days since 1970. NaN for one that is no date."""
    if date_format == "months":
        return numbers_as_days(np.where(numbers % 1 == 0, 100 * numbers + 1, np.nan), "digits")
    if date_format != "digits":
        per_day, origin, _, _ = _COUNTS[date_format]
        return numbers / per_day + origin
    is_in_range = (numbers >= 1900_01_01) & (numbers <= 2100_12_31) & (numbers % 1 == 0)
    digits = np.where(is_in_range, numbers, 0).astype(np.int64)
    month, day = digits // 100 % 100, digits % 100
    months = (12 * (digits // 10_000 - 1970) + month - 1).astype("datetime64[M]")
    dates = months.astype("datetime64[D]") + (day - 1)
    is_date = is_in_range & (month >= 1) & (month <= 12) & (dates.astype("datetime64[M]") == months)
    return np.where(is_date, dates.astype(np.int64), np.nan)
