"""Time: the fronts of score against time, the times on each data set, and what tuning achieved."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from bench._analysis.stored import StoredRun
from bench._report.figures.lines import convergence
from bench._report.figures.pareto import front
from bench._report.formatting import heading, in_order, per_row, whole
from bench._report.parts import Figure, Gallery, Note, Part, ReportTable, grouped
from bench._report.sections.columns import MAX_FIGURES_FOR_PRINT, add_names
from bench._store.result_rows import BoundaryHit, Convergence, Costs, DatasetTime, EnsembleWeight, Phase
from bench._wording import counted, duration, listed, shortened

PHASES: dict[Phase, str] = {"predict": "prediction", "train": "training"}
_MAX_CHARTS = 24


def times(stored: StoredRun) -> Iterator[Part]:
    by_dataset = grouped(stored.rows(DatasetTime), lambda row: row.dataset)
    cells = [row for own in by_dataset.values() for row in in_order(stored, own)]
    if not any(row.predict_seconds and row.train_seconds for row in cells):
        return
    if small := [name for name, own in by_dataset.items() if own[0].too_small]:
        yield Note(
            f"Too small to time well: {listed(small, 10)}. There, a short time is mostly the "
            "overhead of a call.",
            True,
        )
    for costs in stored.rows(Costs):
        if len(costs.processors) > 1:
            mixed = counted(sum(len(own[0].processors) > 1 for own in by_dataset.values()), "data set")
            yield Note(
                f"The times come from different processors: {listed(costs.processors)}. They are mixed "
                f"within {mixed}.",
                True,
            )
    if parallel := [f"{row.label} ({row.cores})" for row in stored.leaderboard if row.cores > 1]:
        yield Note(f"These had several cores, so their times flatter them: {listed(parallel)}.", True)
    timed = [row for row in stored.leaderboard if row.train_seconds_per_row and row.predict_seconds_per_row]
    if len(timed) > 1:
        metric = stored.coverage.metric_label
        figures = [
            Figure(
                f"pareto-{phase}",
                f"{heading(metric)} against {noun} time",
                partial(front, timed, phase, f"{noun} time per row", metric),
            )
            for phase, noun in PHASES.items()
        ]
        caption = (
            "Means over the leaderboard's data sets. Nobody is both faster and better than one on the blue "
            "front. A cross marks one with failed jobs, which stays off it."
        )
        yield Gallery(f"{heading(metric)} against time", caption, figures)
    caption = (
        "Means over the successful jobs. Training is one fit of the steps and the learner, without the "
        "search. All test rows are predicted in one call, so a single row on its own takes longer."
    )
    if stored.rows(EnsembleWeight):
        caption += " An ensemble's times include those of the members that it uses, and all their searches."
    table = ReportTable("times", "Times on each data set", caption, cells, folded=len(cells) > 16)
    add_names(table)
    table.column("Training rows", lambda row: row.train_rows, whole)
    table.column("Train", lambda row: row.train_seconds, duration, unit="s")
    table.column("Train per row", lambda row: row.train_seconds_per_row, per_row, unit="s")
    table.column("Test rows", lambda row: row.test_rows, whole)
    table.column("Predict", lambda row: row.predict_seconds, duration, unit="s")
    table.column("Predict per row", lambda row: row.predict_seconds_per_row, per_row, unit="s")
    if any(row.space not in (None, "{}") for row in stored.pipelines.values()):
        table.column("Tuning", lambda row: row.tuning_seconds, duration, unit="s")
    table.column_if_any("Failed", lambda row: row.failures, whole)
    yield table


def tuning(stored: StoredRun) -> Iterator[Part]:
    if bounds := stored.rows(BoundaryHit):
        edges = grouped(bounds, lambda row: f"{row.parameter} of {row.learner} at {row.bound:g}")
        places = [
            f"{edge} on {own[0].dataset if len(own) == 1 else f'{len(own)} data sets'}"
            for edge, own in sorted(edges.items(), key=lambda entry: -len(entry[1]))
        ]
        yield Note(
            f"The best values often sit on a bound, so a wider range may do better: {listed(places)}.", True
        )
        caption = "Where half of the searches or more ended within 2% of the range from one of its ends."
        table = ReportTable("bounds", "Searches that ended on a bound", caption, bounds, folded=True)
        table.column("Learner", lambda row: row.learner)
        table.column("Parameter", lambda row: row.parameter)
        table.column("Side", lambda row: row.side)
        table.column("Bound", lambda row: row.bound, "{:g}".format)
        table.column("Data set", lambda row: row.dataset)
        table.column("Searches", lambda row: row.jobs, whole)
        table.column("At the bound", lambda row: row.at_bound, whole)
        yield table
    if points := grouped(in_order(stored, stored.rows(Convergence)), lambda row: row.learner):
        learners, variants = (list(dict.fromkeys(names)) for names in zip(*stored.pipelines, strict=True))
        tuned = list(points)[:_MAX_CHARTS]
        figures = [
            Figure(
                f"convergence-{learners.index(learner) + 1}",
                f"Convergence of {learner}",
                partial(convergence, title, points[learner], variants),
                is_one_of_many=len(points) > MAX_FIGURES_FOR_PRINT,
            )
            for learner, title in zip(tuned, shortened(tuned, 30), strict=True)
        ]
        caption = (
            "The best cross-validated score so far, averaged over data sets and splits. A curve that still "
            "improves at its end asks for a larger budget. Inner scores flatter; judge by the test scores."
        )
        if len(points) > len(tuned):
            caption += f" These are the first {len(tuned)} of {len(points)} tuned learners."
        yield Gallery("Convergence", caption, figures)
