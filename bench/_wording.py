"""Formatting of counts, lists, scores and times for sentences, tables and figures."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from os.path import commonprefix
from typing import Any

# A callback that shows the user one line of progress.
Say = Callable[[str], None]
_SEARCH_MESSAGE = re.compile(r"(?:SearchError: )?([^:]* failed on the inner folds\. The first: \w+):")


class WarningLine(str):
    """A line for `Say` that is a warning. A display that overwrites its lines keeps these."""

    def __new__(cls, text: object) -> WarningLine:
        return super().__new__(cls, f"Warning: {text}")


_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r\n]")


def counted(number: int, noun: str) -> str:
    """Format a count with its noun, such as "1 row" or "2,000 rows"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Sequence[str], most: int = 5) -> str:
    """Join names, as in "a, b and c" or "a, b and 7 more"."""
    shown = list(names)
    if len(names) > most + 1:
        shown = [*names[:most], f"{len(names) - most:,} more"]
    if len(shown) < 2:
        return "".join(shown)
    return f"{', '.join(shown[:-1])} and {shown[-1]}"


def quoted(items: Sequence[object], most: int = 5) -> str:
    """Quote and join a user's values, as in "'a', 'b' and 7 more". Long texts are truncated."""
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(repr(item[:60] if isinstance(item, str) else item) for item in items[:most]) + more


def duration(seconds: float) -> str:
    """Format a measured time in seconds or milliseconds."""
    if seconds >= 100:
        return f"{seconds:,.0f} s"
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1000:.3g} ms"


def wait_text(seconds: float) -> str:
    """Format a waiting time roughly, in the unit that suits it."""
    if seconds < 90:
        return f"{seconds:.0f} s"
    if seconds > 2 * 86400:
        return f"{seconds / 86400:.0f} days"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def score_text(value: float | None) -> str:
    """Format a score of any magnitude, since a user's metric has no fixed range."""
    if value is None:
        return "unknown"
    # Four digits, since 95.485 beside 18,590 reads as thousands.
    if abs(value) >= 10:
        return f"{value:,.0f}" if 999.95 <= abs(value) < 1e15 else f"{value:#.4g}"
    # Anything below 1e-15 is rounding error, and is shown as 0.
    return f"{value:#.2g}" if 1e-15 < abs(value) < 0.00995 else f"{value:z.3f}"


def message_summary(message: str) -> str:
    """Return the part of a job's message that is safe to pass on: an error's type, or the worker's own words.

    Whatever a learner or a library wrote comes after the first colon. Only a search's message goes on, with
    the type of its first trial's error.
    """
    of_a_search = _SEARCH_MESSAGE.match(message)
    return of_a_search[1] if of_a_search else message.partition(":")[0]


def number_text(value: float, digits: int = 6) -> str:
    """Format a value of a user's column without an exponent: 1200000, not 1.2e+06."""
    return f"{float(f'{value:.{digits}g}'):.15g}"


def p_value(p: float) -> str:
    """Format a p-value for a table."""
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def p_clause(p: float) -> str:
    """Format a p-value for a sentence, with its "p =" or "p <"."""
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def percent(share: float) -> str:
    """Format a share as a whole percentage, never rounding it to 0% or 100%."""
    if 0 < share < 0.005:
        return "<1%"
    return ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def posterior_percent(probability: float) -> str:
    """Format a posterior probability, which is never 0 or 1, though its Monte Carlo estimate can be."""
    return percent(min(max(probability, 0.001), 0.999))


def shortened(names: Sequence[str], longest: int) -> list[str]:
    """Shorten names to labels of at most `longest` characters, keeping them distinct."""
    printable = ["".join(letter if letter.isprintable() else " " for letter in name) for name in names]
    indices_by_label: dict[str, list[int]] = {}
    for index, name in enumerate(printable):
        indices_by_label.setdefault(_without_middle(name, longest), []).append(index)

    labels = [""] * len(printable)
    for label, indices in indices_by_label.items():
        group = [printable[index] for index in indices]
        for index, name in zip(indices, group, strict=True):
            labels[index] = label if len(group) == 1 else _around_difference(name, group, longest)

    # Labels that still collide are numbered.
    counts = Counter(labels)
    return [
        label if counts[label] == 1 else _without_middle(f"{label} #{number}", longest)
        for number, label in enumerate(labels, 1)
    ]


def _without_middle(name: str, longest: int) -> str:
    tail = (longest - 1) // 2
    return name if len(name) <= longest else f"{name[: longest - 1 - tail]}…{name[-tail:]}"


def _around_difference(name: str, group: list[str], longest: int) -> str:
    """Shorten a name to its start, followed by the part in which the group's names first differ."""
    head = longest // 3
    start = max(head, len(commonprefix(group)) - head // 2)  # noqa: RUF071
    text = f"{name[:head]}…{name[start:]}"
    return text if len(text) <= longest else f"{text[: longest - 1]}…"


def escape_formula(value: Any) -> Any:
    """Prefix an apostrophe to text that a spreadsheet would run as a formula (CSV injection)."""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def moment_text(microseconds: int) -> str:
    """Format microseconds since 1970 as a date, with the time of day unless that is midnight."""
    moment = datetime(1970, 1, 1) + timedelta(microseconds=int(microseconds))
    return moment.isoformat(" ", "minutes").removesuffix(" 00:00")
