"""The answer and the leaderboard as text for a terminal."""

from __future__ import annotations

import shutil
import textwrap
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import Any, TextIO

from bench._analysis.names import label
from bench._analysis.stored import StoredRun
from bench._report.sentences.findings import Finding
from bench._report.spelling import metric_label, per_row, score_text
from bench._wording import shortened

WIDTH = 100
_MOST_ROWS = 20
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
    board, comparison = stored.rows("run_rankings", family="all"), stored.comparison("all")
    if comparison is None:
        return
    shown = board[:_MOST_ROWS]

    def column(key: str, spell: Callable[[Any], str]) -> list[str]:
        return ["-" if row[key] is None else spell(row[key]) for row in shown]

    metric = shortened([metric_label(stored)], _LONGEST_METRIC)[0]
    limits = zip(column("score_low", score_text), column("score_high", score_text), strict=True)
    columns = [
        ["rank", *column("rank", str)],
        [metric, *column("score", score_text)],
        ["95% interval", *("-" if low == "-" else f"{low} to {high}" for low, high in limits)],
        ["among best", *column("among_best", lambda is_in: "yes" if is_in else "no")],
        ["train/row", *column("train_seconds_per_row", per_row)],
        ["predict/row", *column("predict_seconds_per_row", per_row)],
    ]
    if any(row["failures"] for row in shown):
        columns.append(["failed", *column("failures", str)])
    columns = [[cell.replace("µ", "u").rjust(max(map(len, cells))) for cell in cells] for cells in columns]
    room = WIDTH - sum(len(cells[0]) + 2 for cells in columns)
    names = ["pipeline", *shortened([label(row) for row in shown], max(room, 8))]
    columns.insert(1, [name.ljust(max(map(len, names))) for name in names])
    yield "Leaderboard"
    yield from ("  ".join(cells) for cells in zip(*columns, strict=True))
    if len(board) > len(shown):
        yield f"... and {len(board) - len(shown)} more in the report"
