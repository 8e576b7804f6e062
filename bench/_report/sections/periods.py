"""Each pipeline's score in each period, for splits in time."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from bench._analysis.stored import StoredRun
from bench._report.figures.series import by_period
from bench._report.formatting import dataset_metric_label, integer
from bench._report.parts import Gallery, Part, ReportTable
from bench._report.rows import grouped, in_leaderboard_order
from bench._report.sections.shared import MAX_UNFOLDED_ROWS, add_score, gallery
from bench._store.prediction_rows import PeriodScore
from bench._wording import counted

_MAX_SERIES = 6


def periods(stored: StoredRun) -> Iterator[Part]:
    scores = [row for row in stored.rows(PeriodScore) if row.dataset in stored.baselines]
    if len({row.iteration for row in scores}) < 2:
        return
    scores = in_leaderboard_order(stored, scores)
    yield from _figures(stored, scores)

    scores.sort(key=lambda row: (row.dataset, -row.iteration))
    folded = len(scores) > MAX_UNFOLDED_ROWS
    table = ReportTable("periods", "The periods in numbers", "Newest first.", scores, folded=folded)
    table.column("Data set", lambda row: row.dataset)
    table.column("Period", _period_label)
    table.key_column("Pipeline", lambda row: row.label)
    table.column("Rows", lambda row: row.test_rows, integer)
    add_score(table, dataset_metric_label(stored))
    yield table


def _figures(stored: StoredRun, scores: list[PeriodScore]) -> Iterator[Gallery]:
    plots = {}
    for dataset, rows in grouped(scores, lambda row: row.dataset).items():
        series = dict(list(grouped(rows, lambda row: row.label).items())[:_MAX_SERIES])
        ticks = [(row.iteration, f"{_period_label(row)}\n{counted(row.test_rows, 'row')}") for row in rows]
        plots[dataset] = partial(
            by_period, series, dict(sorted(ticks)), stored.baselines[dataset].metric_label
        )
    caption = (
        f"The first {_MAX_SERIES} pipelines at most. A bar is the 95% confidence interval from that period's "
        "rows."
    )
    if any(row.period_unfinished for row in scores):
        caption += " * The period is unfinished."
    return gallery(stored, "periods", "Scores by period", caption, plots)


def _period_label(row: PeriodScore) -> str:
    if row.period_start is None:
        label = f"split {row.iteration + 1}"
    else:
        label = f"{row.period_start:%Y-%m-%d %H:%M}".removesuffix(" 00:00")
    return f"{label} *" if row.period_unfinished else label
