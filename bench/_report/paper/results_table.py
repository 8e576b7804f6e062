"""The paper's table: a row for each data set, a column for each method, and the mean ranks."""

from __future__ import annotations

import math
import statistics
import textwrap
from dataclasses import dataclass
from functools import partial

from bench._analysis.stored import StoredRun
from bench._report.formatting import capitalised
from bench._report.latex import escaped, tabular
from bench._report.parts import TableColumn
from bench._report.rows import grouped
from bench._report.sentences.external import shared_splits
from bench._store.research_rows import ExternalDatasetScore
from bench._store.result_rows import LeaderboardRow
from bench._store.tables import PipelineName
from bench._wording import counted

# Of more methods the table has the best, and all the study's own before any published one.
_MAX_OWN, _MIN_EXTERNAL = 12, 3
# As many as fit a page's width in type that can be read.
_USUAL_METHODS = 9
_MAX_ROWS = 45
_HEADING_WIDTH = 9
_SIGNIFICANT_DIGITS = 4


@dataclass(frozen=True)
class _Row:
    name: str
    metric: str
    values: dict[PipelineName, float]
    higher_is_better: bool
    decimals: int

    def text(self, method: PipelineName) -> str:
        return f"{self.values[method]:z,.{self.decimals}f}" if method in self.values else "\N{EN DASH}"

    def is_best(self, method: PipelineName) -> bool:
        """Whether no method of the table is better, as far as the printed digits tell."""
        printed = {name: round(value, self.decimals) for name, value in self.values.items()}
        return method in printed and printed[method] == (max if self.higher_is_better else min)(
            printed.values()
        )


def results_table(stored: StoredRun) -> str:
    """Return the table as a float with its caption, or as several if the data sets fill more than a page."""
    leaderboard = [row for row in stored.with_external or stored.leaderboard if row.rank]
    methods = _shown(leaderboard)
    rows = _dataset_rows(stored, [row.pipeline for row in methods])
    mean_ranks = {row.pipeline: row.mean_rank for row in methods if row.mean_rank is not None}
    summary = [_Row("Mean rank", "", mean_ranks, higher_is_better=False, decimals=2)] if len(rows) > 1 else []
    columns: list[TableColumn[_Row]] = [
        TableColumn("Data set", lambda row: row.name),
        TableColumn("Metric", lambda row: row.metric),
    ]
    for method in methods:
        heading = (
            "\n".join(textwrap.wrap(method.label.replace("[", " ["), _HEADING_WIDTH, break_long_words=False))
            + "\N{DAGGER}" * method.is_external
        )
        text, is_best = (
            partial(_Row.text, method=method.pipeline),
            partial(_Row.is_best, method=method.pipeline),
        )
        columns.append(TableColumn(heading, text, str, is_bold=is_best))
    caption = escaped(_caption(stored, leaderboard, methods))
    floats = []
    for first in range(0, len(rows), _MAX_ROWS):
        last = summary if first + _MAX_ROWS >= len(rows) else []
        floats += [
            r"\begin{table}[tp]\centering",
            r"\caption{Continued.}" if first else rf"\caption{{{caption}}}\label{{tab:results}}",
            r"\smallskip\small\setlength{\tabcolsep}{4pt}",
            tabular(columns, rows[first : first + _MAX_ROWS] + last, summary_rows=len(last)),
            r"\end{table}",
        ]
    return "\n".join([r"% Needs \usepackage{booktabs,graphicx}.", *floats, ""])


def _shown(leaderboard: list[LeaderboardRow]) -> list[LeaderboardRow]:
    own = [row for row in leaderboard if not row.is_external][:_MAX_OWN]
    external = [row for row in leaderboard if row.is_external]
    return own + external[: max(_USUAL_METHODS - len(own), _MIN_EXTERNAL)]


def _dataset_rows(stored: StoredRun, methods: list[PipelineName]) -> list[_Row]:
    """Return a row for each data set behind the ranks."""
    comparison = stored.comparison()
    assert comparison is not None
    scores = {
        name: {row.pipeline: row.score for row in stored.dataset_scores.get(name, [])}
        for name in comparison.datasets
    }
    if stored.with_external:
        by_dataset = grouped(stored.rows(ExternalDatasetScore), lambda row: row.dataset)
        scores = {
            name: {row.pipeline: row.score for row in by_dataset[name]} for name in stored.external_datasets
        }
    rows = []
    for name, by_method in scores.items():
        values = {method: score for method in methods if (score := by_method.get(method)) is not None}
        baseline = stored.baselines.get(name)
        if baseline is not None:
            arrow = "\N{UPWARDS ARROW}" if baseline.higher_is_better else "\N{DOWNWARDS ARROW}"
            metric = f"{capitalised(baseline.metric_label)} {arrow}"
            rows.append(
                _Row(name, metric, values, baseline.higher_is_better, _decimals(list(values.values())))
            )
    return rows


def _decimals(values: list[float]) -> int:
    """Return a row's decimals: three for the usual scores, and else four significant digits."""
    # Not the largest, or one method that has diverged would take the digits of all others.
    typical = statistics.median_low(map(abs, values or [0.0])) or 1.0
    exponent = math.floor(math.log10(typical))
    return 3 if -2 < exponent < 1 else max(_SIGNIFICANT_DIGITS - 1 - exponent - (exponent < 0), 0)


def _caption(stored: StoredRun, leaderboard: list[LeaderboardRow], methods: list[LeaderboardRow]) -> str:
    splits = shared_splits(stored) if stored.with_external else "the outer splits"
    seeds = f", averaged over {stored.run.seeds} seeds" if (stored.run.seeds or 1) > 1 else ""
    sentences = [f"Test scores on {splits}{seeds}. Bold marks the best of each row, and is no test."]
    if any(row.is_external for row in methods):
        sentences.append("\N{DAGGER} Published scores, which were not run again here.")
    if len(methods) < len(leaderboard):
        sentences.append(
            f"Ranks are among {len(leaderboard)} methods, of which the table has {len(methods)}."
        )
    if failures := sum(row.failures for row in methods):
        sentences.append(f"{counted(failures, 'failed fit')} got the score of a constant prediction.")
    return " ".join(sentences)
