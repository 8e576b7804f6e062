"""The open alarms, what changed since the run before, and the trends over runs."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

from bench._analysis.stored import StoredRun
from bench._report.figures.lines import trend
from bench._report.formatting import heading, in_order, redacted, significant, whole
from bench._report.parts import Figure, Gallery, Note, Part, ReportTable, grouped
from bench._report.sentences.warnings import how_alarms_end
from bench._store.result_rows import TIME_NAMES, Change, Edit, Trend
from bench._wording import listed, p_value, score_text

_MAX_TRENDS = 10
_TESTS = "corrected t-test (with under five splits, a test on the test rows), with Holm's adjustment"


def changes(stored: StoredRun) -> Iterator[Part]:
    previous, edits = stored.coverage.previous_run_id, stored.rows(Edit)
    if stored.alarms:
        alarms = ReportTable("alarms", "Open alarms", how_alarms_end(stored), stored.alarms)
        alarms.column("Kind", lambda row: row.kind.replace("_", " "))
        alarms.column("What happened", lambda row: redacted(row.message))
        alarms.column("Since run", lambda row: row.since_run_id)
        yield alarms
    if previous is None:
        return
    unchanged = "" if edits else " Data, code, settings, protocol and library versions are the same."
    yield Note(
        f"The last run that finished before this one is {previous}.{unchanged} Each result is compared with "
        "the last run that has it, and for alarms also with the reference, run "
        f"{stored.coverage.reference_run_id}."
    )
    if edits:
        table = ReportTable("edits", "What changed", "Differences in what defines the study.", edits)
        table.column("Kind", lambda row: row.kind)
        table.column("Change", lambda row: redacted(row.detail))
        table.column("Data set", lambda row: row.dataset or "all")
        table.column("Pipelines", lambda row: listed(row.pipelines) or "all")
        yield table
    measured = sorted(
        in_order(stored, stored.rows(Change)),
        key=lambda row: ("worse", "better", "tie", None).index(row.verdict),
    )
    if decided := [row for row in measured if row.verdict in ("worse", "better")]:
        caption = (
            "Failures that came or went, and scores and times that moved by more than chance and "
            "drift explain."
        )
        yield _changes("significant-changes", "Significant changes", caption, decided, folded=False)
    if measured:
        caption = (
            "There is no verdict where the same jobs only ran again, for times from another processor, or "
            "for splits in time that have moved on."
        )
        yield _changes("changes", "All that was computed anew", caption, measured, folded=True)
    yield from _trends(stored, [row.label for row in decided])


def _changes(name: str, title: str, caption: str, rows: list[Change], *, folded: bool) -> Part:
    table = ReportTable(name, title, caption, rows, folded=folded, test=_TESTS)
    table.name_by("Pipeline", lambda row: row.label)
    table.column("Data set", lambda row: row.dataset)
    table.column(
        "Measure", lambda row: f"{TIME_NAMES[row.measure]} (s)" if row.measure in TIME_NAMES else row.measure
    )
    table.column("Before", lambda row: row.before, significant)
    table.column("After", lambda row: row.after, significant)
    table.column("p (Holm)", lambda row: row.holm_p, p_value)
    table.column("Verdict", lambda row: row.verdict)
    table.column("Cause", lambda row: redacted(row.cause))
    table.column("Compared with run", lambda row: row.previous_run_id, is_minor=True)
    return table


def _trends(stored: StoredRun, changed: list[str]) -> Iterator[Part]:
    points, metric = stored.rows(Trend), stored.coverage.metric_label
    runs = sorted({(row.past_run_id, row.started_at) for row in points})
    if len(runs) < 2:
        return
    series = grouped(in_order(stored, points), lambda row: row.label)
    shown = list(dict.fromkeys(name for name in (*changed, *series) if name in series))[:_MAX_TRENDS]
    places = {run_id: place for place, (run_id, _) in enumerate(runs)}
    measures: dict[tuple[str, str], Callable[[Trend], float | None]] = {
        ("error", metric): lambda row: row.score,
        ("train", "training time"): lambda row: row.train_seconds,
        ("predict", "prediction time"): lambda row: row.predict_seconds,
    }
    figures = []
    for (name, noun), measure in measures.items():
        lines = {
            label: [
                (places[row.past_run_id], value, row.failures > 0)
                for row in own
                if (value := measure(row)) is not None
            ]
            for label, own in series.items()
            if label in shown
        }
        # Flat lines, as when every run reuses the same results, are not worth a figure.
        if any(len({value for _, value, _ in line}) > 1 for line in lines.values()):
            paint = partial(trend, heading(noun), [at for _, at in runs], lines, are_times=name != "error")
            figures.append(Figure(f"trend-{name}", f"Trend of the {noun}", paint))
    caption = "Means over the same data sets in every run; dates are in UTC. A cross marks failed jobs."
    if len(series) > _MAX_TRENDS:
        caption += f" Shown are {_MAX_TRENDS} pipelines: those that changed significantly, then the leaders."
    if figures:
        yield Gallery("Trends", caption, figures)
    table = ReportTable("trends", "The trends in numbers", "Oldest run first.", points, folded=True)
    table.column("Run", lambda row: row.past_run_id)
    table.name_by("Pipeline", lambda row: row.label)
    table.column(heading(metric), lambda row: row.score, score_text)
    table.column("Training time (s)", lambda row: row.train_seconds, significant)
    table.column("Prediction time (s)", lambda row: row.predict_seconds, significant)
    table.column("Failed", lambda row: row.failures, whole)
    yield table
