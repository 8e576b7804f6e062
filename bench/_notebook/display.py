"""A run's result as a notebook shows it."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from html import escape
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from bench._report.answer import Finding
from bench._report.text import answer_lines

if TYPE_CHECKING:
    import pandas as pd

_MOST_ROWS = 20
_WARNING_STYLE = "border-left: 3px solid #d97706; padding-left: 0.5em"
_COLUMNS = (
    "rank",
    "learner",
    "variant",
    "score",
    "score_low",
    "score_high",
    "among_best",
    "train_seconds",
    "failures",
)


def as_html(findings: Sequence[Finding], leaderboard: pd.DataFrame, report: Path) -> str:
    paragraphs = [
        f'<p style="{_WARNING_STYLE if is_warning else ""}"><b>{escape(topic)}.</b> '
        f"{escape(' '.join(finding.text for finding in group))}</p>"
        for (topic, is_warning), group in groupby(findings, key=lambda each: (each.topic, each.is_warning))
    ]
    table = _shown(leaderboard).to_html(index=False, border=0, na_rep="", float_format="{:.4g}".format)
    # The classes keep MathJax from typesetting what lies between two dollar signs in a user's names.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore">{"".join(paragraphs)}{table}'
        f"<p>{_more(leaderboard)}Report: <code>{escape(str(report))}</code></p></div>"
    )


def as_text(findings: Sequence[Finding], leaderboard: pd.DataFrame, report: Path) -> str:
    table = _shown(leaderboard).to_string(index=False, na_rep="", float_format="{:.4g}".format)
    answer = answer_lines(list(findings), sys.stdout) if findings else ()
    return "\n".join([*answer, "", table, "", f"{_more(leaderboard)}Report: {report}"])


def _shown(leaderboard: pd.DataFrame) -> pd.DataFrame:
    shown = leaderboard.reindex(columns=_COLUMNS).head(_MOST_ROWS)
    if "metric" not in leaderboard:
        return shown
    return shown.rename(
        columns={"score": leaderboard["metric"].iloc[0], "score_low": "low", "score_high": "high"}
    )


def _more(leaderboard: pd.DataFrame) -> str:
    hidden = len(leaderboard) - _MOST_ROWS
    return f"{hidden:,} more rows are in `leaderboard`. " if hidden > 0 else ""
