"""The open alarms, what changed since the run before, and the trends over runs."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

from bench._analysis.stored import StoredRun
from bench._report.figures.series import TrendPoint, trend
from bench._report.formatting import capitalised, integer, three_digits
from bench._report.parts import Figure, Gallery, Paragraph, Part, ReportTable
from bench._report.rows import distinct, grouped, in_leaderboard_order
from bench._report.sentences.warnings import how_alarms_end
from bench._store.history_rows import Change, Edit, Trend
from bench._store.row_parts import TIME_NAMES
from bench._wording import listed, p_value, score_text

_MAX_TRENDS = 10
_TESTS = "corrected t-test (with under five splits, a test on the test rows), with Holm's adjustment"
_VERDICT_ORDER = ("worse", "better", "tie", None)


def changes(stored: StoredRun) -> Iterator[Part]:
    if stored.alarms:
        yield _alarms_table(stored)
    previous = stored.coverage.previous_run_id
    if previous is None:
        return
    edits = stored.rows(Edit)
    unchanged = "" if edits else " Data, code, settings, protocol and library versions are the same."
    yield Paragraph(
        f"The last run that finished before this one is {previous}.{unchanged} Each result is compared with "
        "the last run that has it, and for alarms also with the reference, run "
        f"{stored.coverage.reference_run_id}."
    )
    if edits:
        yield _edits_table(edits)

    rows = in_leaderboard_order(stored, stored.rows(Change))
    rows.sort(key=lambda row: _VERDICT_ORDER.index(row.verdict))
    significant = [row for row in rows if row.verdict in ("worse", "better")]
    if significant:
        caption = (
            "Failures that came or went, and scores and times that moved by more than chance and the "
            "machine's changing speed explain."
        )
        yield _changes_table("significant-changes", "Significant changes", caption, significant, folded=False)
    if rows:
        caption = (
            "There is no verdict where the same jobs only ran again, for times from another processor, or "
            "for splits in time that have moved on."
        )
        yield _changes_table("changes", "All that was computed anew", caption, rows, folded=True)
    if len({row.past_run_id for row in stored.rows(Trend)}) > 1:
        yield from _trend_figures(stored, [row.label for row in significant])
        yield _trend_table(stored)


def _alarms_table(stored: StoredRun) -> Part:
    table = ReportTable("alarms", "Open alarms", how_alarms_end(stored), stored.alarms)
    table.column("Kind", lambda row: row.kind.replace("_", " "))
    table.column("What happened", lambda row: row.message)
    table.column("Since run", lambda row: row.since_run_id)
    return table


def _edits_table(edits: list[Edit]) -> Part:
    table = ReportTable("edits", "What changed", "Differences in what defines the study.", edits)
    table.column("Kind", lambda row: row.kind)
    table.column("Change", lambda row: row.detail)
    table.column("Data set", lambda row: row.dataset or "all")
    table.column("Pipelines", lambda row: listed(row.pipelines) or "all")
    return table


def _changes_table(name: str, title: str, caption: str, rows: list[Change], *, folded: bool) -> Part:
    table = ReportTable(name, title, caption, rows, folded=folded, test=_TESTS)
    table.key_column("Pipeline", lambda row: row.label)
    table.column("Data set", lambda row: row.dataset)
    table.column(
        "Measure", lambda row: f"{TIME_NAMES[row.measure]} (s)" if row.measure in TIME_NAMES else row.measure
    )
    table.column("Before", lambda row: row.before, three_digits)
    table.column("After", lambda row: row.after, three_digits)
    table.column("p (Holm)", lambda row: row.holm_p, p_value)
    table.column("Verdict", lambda row: row.verdict)
    table.column("Cause", lambda row: row.cause)
    table.column("Compared with run", lambda row: row.previous_run_id, is_minor=True)
    return table


def _trend_figures(stored: StoredRun, changed: list[str]) -> Iterator[Gallery]:
    """Plot the score and the times over the runs, for the pipelines that changed and then the leaders."""
    rows = stored.rows(Trend)
    started_at = dict(sorted((row.past_run_id, row.started_at) for row in rows))
    positions = {run_id: position for position, run_id in enumerate(started_at)}
    by_pipeline = grouped(in_leaderboard_order(stored, rows), lambda row: row.label)
    shown = distinct(label for label in (*changed, *by_pipeline) if label in by_pipeline)[:_MAX_TRENDS]

    def points(label: str, measure: Callable[[Trend], float | None]) -> Iterator[TrendPoint]:
        for row in by_pipeline[label]:
            value = measure(row)
            if value is not None:
                yield TrendPoint(positions[row.past_run_id], value, row.failures > 0)

    measures: list[tuple[str, str, Callable[[Trend], float | None]]] = [
        ("error", stored.coverage.metric_label, lambda row: row.score),
        ("train", "training time", lambda row: row.train_seconds),
        ("predict", "prediction time", lambda row: row.predict_seconds),
    ]
    figures = []
    for name, noun, measure in measures:
        series = {label: list(points(label, measure)) for label in by_pipeline if label in shown}
        # Flat lines, as when every run reuses the same results, are not worth a figure.
        if any(len({point.value for point in line}) > 1 for line in series.values()):
            plot = partial(
                trend, capitalised(noun), list(started_at.values()), series, are_times=name != "error"
            )
            figures.append(Figure(f"trend-{name}", f"Trend of the {noun}", plot))
    caption = "Means over the same data sets in every run; dates are in UTC. A cross marks failed jobs."
    if len(by_pipeline) > _MAX_TRENDS:
        caption += f" Shown are {_MAX_TRENDS} pipelines: those that changed significantly, then the leaders."
    if figures:
        yield Gallery("Trends", caption, figures)


def _trend_table(stored: StoredRun) -> Part:
    rows = stored.rows(Trend)
    table = ReportTable("trends", "The trends in numbers", "Oldest run first.", rows, folded=True)
    table.column("Run", lambda row: row.past_run_id)
    table.key_column("Pipeline", lambda row: row.label)
    table.column(capitalised(stored.coverage.metric_label), lambda row: row.score, score_text)
    table.column("Training time (s)", lambda row: row.train_seconds, three_digits)
    table.column("Prediction time (s)", lambda row: row.predict_seconds, three_digits)
    table.column("Failed", lambda row: row.failures, integer)
    return table
