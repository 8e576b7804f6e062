"""The answer and the leaderboard as text for a terminal."""

from __future__ import annotations

import shutil
import textwrap
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import Any, TextIO

from bench._analysis.stored import StoredRun
from bench._report.answer import Finding
from bench._report.formatting import short_duration, yes_no
from bench._store.result_rows import LeaderboardRow
from bench._wording import score_text, shortened

WIDTH = 100
_MAX_ROWS = 20
_MAX_METRIC_LENGTH = 17
_MIN_NAME_WIDTH = 8
_MIN_TEXT_WIDTH = 20
_SEPARATOR = "  "


def answer_lines(findings: list[Finding], screen: TextIO) -> Iterator[str]:
    """Lay out the answer, with the topics in the margin.

    Where `screen` is no terminal, each sentence keeps to one line, for logs and for grep.
    """
    width = min(WIDTH, shutil.get_terminal_size().columns) if screen.isatty() else None
    margin = max(len(_heading(finding)) for finding in findings) + len(_SEPARATOR)
    for heading, group in groupby(findings, key=_heading):
        lines = []
        for finding in group:
            text = "".join(character if character.isprintable() else " " for character in finding.text)
            if width:
                lines += textwrap.wrap(text, max(_MIN_TEXT_WIDTH, width - margin), break_on_hyphens=False)
            else:
                lines.append(text)
        for number, line in enumerate(lines):
            yield (heading if number == 0 else "").ljust(margin) + line


def _heading(finding: Finding) -> str:
    return f"! {finding.topic}" if finding.is_warning else finding.topic


def leaderboard_lines(stored: StoredRun) -> Iterator[str]:
    """Lay out the first rows of the leaderboard within `WIDTH` columns, shortening the names to fit."""
    if not stored.ranked:
        return
    shown = stored.leaderboard[:_MAX_ROWS]

    def column(
        title: str, value: Callable[[LeaderboardRow], object], as_text: Callable[[Any], str] = str
    ) -> list[str]:
        texts = [title, *("-" if value(row) is None else as_text(value(row)) for row in shown)]
        width = max(map(len, texts))
        return [text.replace("µ", "u").rjust(width) for text in texts]

    [metric] = shortened([stored.coverage.metric_label], _MAX_METRIC_LENGTH)
    columns = [
        column("rank", lambda row: row.rank),
        column(metric, lambda row: row.score, score_text),
        column("95% interval", _interval_text),
        column("among best", lambda row: row.among_best, yes_no),
        column("train/row", lambda row: row.train_seconds_per_row, short_duration),
        column("predict/row", lambda row: row.predict_seconds_per_row, short_duration),
    ]
    if any(row.failures for row in shown):
        columns.append(column("failed", lambda row: row.failures))
    room = WIDTH - sum(len(texts[0]) + len(_SEPARATOR) for texts in columns)
    names = ["pipeline", *shortened([row.label for row in shown], max(room, _MIN_NAME_WIDTH))]
    columns.insert(1, [name.ljust(max(map(len, names))) for name in names])

    yield "Leaderboard"
    for texts in zip(*columns, strict=True):
        yield _SEPARATOR.join(texts)
    if hidden := len(stored.leaderboard) - len(shown):
        yield f"... and {hidden} more in the report"


def _interval_text(row: LeaderboardRow) -> str | None:
    return None if row.score_low is None else f"{score_text(row.score_low)} to {score_text(row.score_high)}"
