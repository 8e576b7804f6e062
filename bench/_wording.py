"""How counts, lists and times are spelled in sentences, tables and figures."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from typing import Any

# Tells the user one line.
Say = Callable[[str], None]

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r\n]")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Sequence[str], most: int = 5) -> str:
    """Such as "a, b and c", or "a, b and 7 more"."""
    shown = list(names) if len(names) <= most + 1 else [*names[:most], f"{len(names) - most:,} more"]
    return " and ".join([", ".join(shown[:-1]), shown[-1]] if len(shown) > 1 else shown)


def quoted(items: Sequence[object], most: int = 5) -> str:
    """A user's values, such as "'a', 'b' and 7 more"."""
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(repr(item[:60] if isinstance(item, str) else item) for item in items[:most]) + more


def duration(seconds: float) -> str:
    if seconds >= 100:
        return f"{seconds:,.0f} s"
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1000:.3g} ms"


def wait_text(seconds: float) -> str:
    """Rougher than `duration`, and in the unit that suits it."""
    if seconds < 90:
        return f"{seconds:.0f} s"
    if seconds > 2 * 86400:
        return f"{seconds / 86400:.0f} days"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def score_text(value: float | None) -> str:
    """A user's metric can be of any size."""
    if value is None:
        return "unknown"
    # Four digits, since 95.485 beside 18,590 reads as thousands.
    if abs(value) >= 10:
        return f"{value:,.0f}" if 999.95 <= abs(value) < 1e15 else f"{value:#.4g}"
    # Less is left over from rounding.
    return f"{value:#.2g}" if 1e-15 < abs(value) < 0.00995 else f"{value:z.3f}"


def number_text(value: float, digits: int = 6) -> str:
    """A value of a user's column, as their file would have it: 1200000, not 1.2e+06."""
    return f"{float(f'{value:.{digits}g}'):.15g}"


def p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def p_clause(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def percent(share: float) -> str:
    """Never rounded to a certainty that is not there."""
    if 0 < share < 0.005:
        return "<1%"
    return ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def posterior_percent(probability: float) -> str:
    """A posterior chance is never 0 or 1, though a finite sample of it can be."""
    return percent(min(max(probability, 0.001), 0.999))


def shortened(names: Sequence[str], longest: int) -> list[str]:
    """Labels that fit, and that differ wherever the names do."""
    plain = ["".join(letter if letter.isprintable() else " " for letter in name) for name in names]
    alike: dict[str, list[int]] = {}
    for place, name in enumerate(plain):
        alike.setdefault(_both_ends(name, longest), []).append(place)
    labels = [""] * len(plain)
    for text, places in alike.items():
        group = [plain[place] for place in places]
        for place, name in zip(places, group, strict=True):
            labels[place] = text if len(group) == 1 else _where_it_differs(name, group, longest)
    counts = Counter(labels)
    return [
        text if counts[text] == 1 else _both_ends(f"{text} #{place + 1}", longest)
        for place, text in enumerate(labels)
    ]


def _both_ends(name: str, longest: int) -> str:
    tail = (longest - 1) // 2
    return name if len(name) <= longest else f"{name[: longest - 1 - tail]}…{name[-tail:]}"


def _where_it_differs(name: str, group: list[str], longest: int) -> str:
    """The name's start, and then the stretch in which the group's names part."""
    head = longest // 3
    shared = next(
        (place for place, letters in enumerate(zip(*group, strict=False)) if len(set(letters)) > 1),
        min(map(len, group)),
    )
    start = max(head, shared - head // 2)
    text = f"{name[:head]}…{name[start:]}"
    return text if len(text) <= longest else f"{text[: longest - 1]}…"


def escape_formula(value: Any) -> Any:
    """So that a spreadsheet does not take the text for a formula."""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def moment_text(microseconds: int) -> str:
    """Format a moment since 1970 as a date, with its time of day unless that is midnight."""
    moment = datetime(1970, 1, 1) + timedelta(microseconds=int(microseconds))
    return moment.isoformat(" ", "minutes").removesuffix(" 00:00")
