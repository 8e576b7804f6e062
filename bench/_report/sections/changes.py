"""What changed since the run before, and the trends over runs."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from bench._analysis.names import Row, label
from bench._analysis.stored import StoredRun
from bench._report.figures.curves import trend
from bench._report.parts import (
    DATASET,
    FAILED,
    PIPELINE,
    Figure,
    Gallery,
    Note,
    Part,
    ReportTable,
    TableColumn,
    distinct,
    significant,
)
from bench._report.sentences.alarms import TIME_NAMES
from bench._report.spelling import heading, metric_label, score_text
from bench._wording import listed, p_value

_MOST_TRENDS = 10
_TESTS = "corrected t-test (with under five splits, a test on the test rows), with Holm's adjustment"
_WORST_FIRST = {"worse": 0, "better": 1, "tie": 2, None: 3}


def changes(stored: StoredRun) -> Iterator[Part]:
    previous = stored.coverage()["previous_run_id"]
    if previous is None:
        return
    edits, measured = stored.rows("run_edits"), stored.rows("run_changes")
    unchanged = "" if edits else " Data, code, settings, protocol and library versions are the same."
    yield Note(
        f"The last run that finished before this one is {previous}.{unchanged} Each result is compared with "
        "the last run that has it."
    )
    if edits:
        columns = [
            TableColumn("Kind", "kind"),
            TableColumn("Change", "detail"),
            TableColumn("Data set", lambda row: row["dataset"] or "all"),
            TableColumn("Pipelines", lambda row: listed(row["pipelines"]) or "all"),
        ]
        yield ReportTable("edits", "What changed", "Differences in what defines the study.", columns, edits)
    measured.sort(key=lambda row: _WORST_FIRST[row["verdict"]])
    if decided := [row for row in measured if row["verdict"] in ("worse", "better")]:
        caption = (
            "Failures that came or went, and scores and times that moved by more than chance and drift "
            "explain."
        )
        yield _changes("significant-changes", "Significant changes", caption, decided, folded=False)
    if measured:
        caption = (
            "There is no verdict where the same jobs only ran again, or for times from another processor."
        )
        yield _changes("changes", "All that was computed anew", caption, measured, folded=True)
    yield from _trends(stored, [label(row) for row in decided])


def _changes(name: str, title: str, caption: str, rows: list[Row], *, folded: bool) -> ReportTable:
    columns = [
        PIPELINE,
        DATASET,
        TableColumn("Measure", lambda row: _measure(row["measure"])),
        TableColumn("Before", "before", significant),
        TableColumn("After", "after", significant),
        TableColumn("p (Holm)", "holm_p", p_value),
        TableColumn("Verdict", "verdict"),
        TableColumn("Cause", "cause"),
        TableColumn("Compared with run", "previous_run_id", is_minor=True),
    ]
    return ReportTable(name, title, caption, columns, rows, folded=folded, test=_TESTS, naming_columns=3)


def _measure(measure: str) -> str:
    return f"{TIME_NAMES[measure]} (s)" if measure in TIME_NAMES else measure


def _trends(stored: StoredRun, changed: list[str]) -> Iterator[Part]:
    points = stored.rows("run_trends")
    if len(distinct(points, "past_run_id")) < 2:
        return
    ranked = [label(row) for row in stored.rows("run_rankings", family="all")]
    known = {label(row) for row in points}
    names = [name for name in dict.fromkeys([*changed, *ranked]) if name in known]
    shown = [row for row in points if label(row) in names[:_MOST_TRENDS]]
    measures = {"error": ("score", metric_label(stored))}
    measures |= {measure.removesuffix("_seconds"): (measure, noun) for measure, noun in TIME_NAMES.items()}
    figures = [
        Figure(
            f"trend-{name}",
            f"Trend of the {noun}",
            "",
            partial(trend, shown, names[:_MOST_TRENDS], measure, heading(noun)),
        )
        for name, (measure, noun) in measures.items()
        if _moves(shown, measure)
    ]
    caption = "Means over the same data sets in every run; dates are in UTC. A cross marks failed jobs."
    if len(names) > _MOST_TRENDS:
        caption += f" Shown are {_MOST_TRENDS} pipelines: those that changed significantly, then the leaders."
    if figures:
        yield Gallery("Trends", caption, figures)
    columns = [
        TableColumn("Run", "past_run_id"),
        PIPELINE,
        TableColumn(heading(metric_label(stored)), "score", score_text),
        TableColumn("Training time (s)", "train_seconds", significant),
        TableColumn("Prediction time (s)", "predict_seconds", significant),
        FAILED,
    ]
    yield ReportTable(
        "trends", "The trends in numbers", "Oldest run first.", columns, points, folded=True, naming_columns=2
    )


def _moves(points: list[Row], measure: str) -> bool:
    """Flat lines, as when every run reuses the same results, are not worth a figure."""
    values = {(label(row), row[measure]) for row in points if row[measure] is not None}
    return len(values) > len({name for name, _ in values})
