"""The Pareto fronts of score against time, and the times on each data set."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from bench._analysis.stored import StoredRun
from bench._report.figures.pareto import pareto_plot
from bench._report.formatting import capitalised, integer, short_duration, three_digits
from bench._report.parts import Figure, Gallery, Paragraph, Part, ReportTable
from bench._report.rows import grouped, in_leaderboard_order
from bench._report.sections.shared import MAX_UNFOLDED_ROWS, PHASE_NOUNS, add_dataset_and_pipeline
from bench._store.prediction_rows import EnsembleWeight
from bench._store.research_rows import Effort
from bench._store.time_rows import Costs, DatasetTime
from bench._wording import counted, duration, listed


def times(stored: StoredRun) -> Iterator[Part]:
    by_dataset = grouped(stored.rows(DatasetTime), lambda row: row.dataset)
    rows = [row for of_dataset in by_dataset.values() for row in in_leaderboard_order(stored, of_dataset)]
    if not any(row.predict_seconds and row.train_seconds for row in rows):
        return
    for text in _caveats(stored, [of_dataset[0] for of_dataset in by_dataset.values()]):
        yield Paragraph(text, is_caveat=True)
    yield from _pareto_fronts(stored)
    yield _times_table(stored, rows)
    if efforts := [row for row in stored.rows(Effort) if row.peak_memory_bytes or row.model_bytes]:
        yield _memory_table(in_leaderboard_order(stored, efforts))


def _caveats(stored: StoredRun, datasets: list[DatasetTime]) -> Iterator[str]:
    """Say what makes the times hard to compare. `datasets` has one row of each data set."""
    if small := [row.dataset for row in datasets if row.too_small]:
        yield (
            f"Too small to time well: {listed(small, 10)}. There, a short time is mostly the overhead of a "
            "call."
        )
    for costs in stored.rows(Costs):
        if len(costs.processors) > 1:
            mixed = sum(len(row.processors) > 1 for row in datasets)
            yield (
                f"The times come from different processors: {listed(costs.processors)}. They are mixed "
                f"within {counted(mixed, 'data set')}."
            )
    if parallel := [f"{row.label} ({row.cores})" for row in stored.leaderboard if row.cores > 1]:
        yield f"These had several cores, so their times flatter them: {listed(parallel)}."


def _pareto_fronts(stored: StoredRun) -> Iterator[Gallery]:
    timed = [row for row in stored.leaderboard if row.train_seconds_per_row and row.predict_seconds_per_row]
    if len(timed) < 2:
        return
    metric = stored.coverage.metric_label
    nouns = PHASE_NOUNS
    if any(row.tuning_seconds for row in timed):
        nouns = nouns | {"train": "tuning and training"}
    figures = [
        Figure(
            f"pareto-{phase}",
            f"{capitalised(metric)} against {noun} time",
            partial(pareto_plot, timed, phase, f"{noun} time per row", metric),
        )
        for phase, noun in nouns.items()
    ]
    caption = (
        "Means over the leaderboard's data sets. Blue is the Pareto front: no pipeline is both faster and "
        "better than one on it. A cross marks one with failed jobs, which stays off it."
    )
    yield Gallery(f"{capitalised(metric)} against time", caption, figures)


def _times_table(stored: StoredRun, rows: list[DatasetTime]) -> Part:
    caption = (
        "Means over the successful jobs. Training is one fit of the steps and the learner, without the "
        "search. All test rows are predicted in one call, so a single row on its own takes longer."
    )
    if stored.rows(EnsembleWeight):
        caption += " An ensemble's times include those of the members that it uses, and all their searches."
    folded = len(rows) > MAX_UNFOLDED_ROWS
    table = ReportTable("times", "Times on each data set", caption, rows, folded=folded)
    add_dataset_and_pipeline(table)
    table.column("Training rows", lambda row: row.train_rows, integer)
    table.column("Train", lambda row: row.train_seconds, duration, unit="s")
    table.column("Train per row", lambda row: row.train_seconds_per_row, short_duration, unit="s")
    table.column("Test rows", lambda row: row.test_rows, integer)
    table.column("Predict", lambda row: row.predict_seconds, duration, unit="s")
    table.column("Predict per row", lambda row: row.predict_seconds_per_row, short_duration, unit="s")
    if any(row.space not in (None, "{}") for row in stored.pipelines.values()):
        table.column("Tuning", lambda row: row.tuning_seconds, duration, unit="s")
    table.column_if_any("Failed", lambda row: row.failures, integer)
    return table


def _memory_table(rows: list[Effort]) -> Part:
    caption = (
        "The peak is the worker's resident memory in its most demanding job, with Python, the libraries and "
        "the table. A model's size is that of its pickle, as a mean over the jobs."
    )
    table = ReportTable("memory", "Memory", caption, rows, folded=True)
    table.key_column("Pipeline", lambda row: row.label)
    table.column("Peak memory", lambda row: row.peak_memory_bytes, _size, unit="bytes")
    table.column("Model", lambda row: row.model_bytes, _size, unit="bytes")
    return table


def _size(size: float) -> str:
    return f"{three_digits(size / 1e6)} MB" if size >= 1e6 else f"{three_digits(size / 1e3)} kB"
