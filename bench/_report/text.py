"""The answer and the leaderboard as text for a terminal."""

from __future__ import annotations

import shutil
import textwrap
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import Any, TextIO

from bench._analysis.stored import StoredRun
from bench._report.answer import Finding
from bench._report.formatting import per_row, yes_no
from bench._store.result_rows import LeaderboardRow
from bench._wording import score_text, shortened

WIDTH = 100
_MAX_ROWS = 20
_LONGEST_METRIC = 17


def answer_lines(found: list[Finding], screen: TextIO) -> Iterator[str]:
    """Where `screen` is no terminal, each sentence keeps to one line, for logs and for grep."""
    width = min(WIDTH, shutil.get_terminal_size().columns) if screen.isatty() else None
    topics = [
        (f"! {finding.topic}" if finding.is_warning else finding.topic, finding.text) for finding in found
    ]
    margin = max(len(topic) for topic, _ in topics) + 2
    for topic, group in groupby(topics, key=lambda pair: pair[0]):
        lines = []
        for _, text in group:
            plain = "".join(character if character.isprintable() else " " for character in text)
            lines += (
                textwrap.wrap(plain, max(20, width - margin), break_on_hyphens=False) if width else [plain]
            )
        for place, line in enumerate(lines):
            yield (topic if place == 0 else "").ljust(margin) + line


def leaderboard_lines(stored: StoredRun) -> Iterator[str]:
    board, shown = stored.leaderboard, stored.leaderboard[:_MAX_ROWS]
    if not stored.ranked:
        return

    def column(
        title: str, value: Callable[[LeaderboardRow], object], number_as_text: Callable[[Any], str] = str
    ) -> list[str]:
        return [title, *("-" if value(row) is None else number_as_text(value(row)) for row in shown)]

    def interval(row: LeaderboardRow) -> str | None:
        return (
            None if row.score_low is None else f"{score_text(row.score_low)} to {score_text(row.score_high)}"
        )

    columns = [
        column("rank", lambda row: row.rank),
        column(
            shortened([stored.coverage.metric_label], _LONGEST_METRIC)[0], lambda row: row.score, score_text
        ),
        column("95% interval", interval),
        column("among best", lambda row: row.among_best, yes_no),
        column("train/row", lambda row: row.train_seconds_per_row, per_row),
        column("predict/row", lambda row: row.predict_seconds_per_row, per_row),
    ]
    if any(row.failures for row in shown):
        columns.append(column("failed", lambda row: row.failures))
    columns = [[cell.replace("µ", "u").rjust(max(map(len, cells))) for cell in cells] for cells in columns]
    room = WIDTH - sum(len(cells[0]) + 2 for cells in columns)
    names = ["pipeline", *shortened([row.label for row in shown], max(room, 8))]
    columns.insert(1, [name.ljust(max(map(len, names))) for name in names])
    yield "Leaderboard"
    yield from ("  ".join(cells) for cells in zip(*columns, strict=True))
    if len(board) > len(shown):
        yield f"... and {len(board) - len(shown)} more in the report"
