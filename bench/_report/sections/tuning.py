"""The hyperparameter searches: where they ended on a bound, and how they converged."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from bench._analysis.stored import StoredRun
from bench._report.figures.series import convergence
from bench._report.formatting import integer
from bench._report.parts import Figure, Gallery, Paragraph, Part, ReportTable
from bench._report.rows import distinct, grouped, in_leaderboard_order
from bench._report.sections.shared import MAX_FIGURES_FOR_PRINT
from bench._store.result_rows import BoundaryHit, Convergence
from bench._wording import listed, shortened

_MAX_FIGURES = 24


def tuning(stored: StoredRun) -> Iterator[Part]:
    if hits := stored.rows(BoundaryHit):
        yield _boundary_caveat(hits)
        yield _boundary_table(hits)
    if stored.rows(Convergence):
        yield _convergence(stored)


def _boundary_caveat(hits: list[BoundaryHit]) -> Part:
    by_bound = grouped(hits, lambda row: f"{row.parameter} of {row.learner} at {row.bound:g}")
    texts = []
    for bound, rows in sorted(by_bound.items(), key=lambda item: -len(item[1])):
        where = rows[0].dataset if len(rows) == 1 else f"{len(rows)} data sets"
        texts.append(f"{bound} on {where}")
    text = f"The best values often sit on a bound, so a wider range may do better: {listed(texts)}."
    return Paragraph(text, is_caveat=True)


def _boundary_table(hits: list[BoundaryHit]) -> Part:
    caption = "Where half of the searches or more ended within 2% of the range from one of its ends."
    table = ReportTable("bounds", "Searches that ended on a bound", caption, hits, folded=True)
    table.column("Learner", lambda row: row.learner)
    table.column("Hyperparameter", lambda row: row.parameter)
    table.column("Side", lambda row: row.side)
    table.column("Bound", lambda row: row.bound, "{:g}".format)
    table.column("Data set", lambda row: row.dataset)
    table.column("Searches", lambda row: row.jobs, integer)
    table.column("At the bound", lambda row: row.at_bound, integer)
    return table


def _convergence(stored: StoredRun) -> Gallery:
    by_learner = grouped(in_leaderboard_order(stored, stored.rows(Convergence)), lambda row: row.learner)
    learners = distinct(pipeline.learner for pipeline in stored.pipelines)
    variants = distinct(pipeline.variant for pipeline in stored.pipelines)
    shown = list(by_learner)[:_MAX_FIGURES]
    figures = [
        Figure(
            f"convergence-{learners.index(learner) + 1}",
            f"Convergence of {learner}",
            partial(convergence, title, by_learner[learner], variants),
            is_one_of_many=len(by_learner) > MAX_FIGURES_FOR_PRINT,
        )
        for learner, title in zip(shown, shortened(shown, 30), strict=True)
    ]
    caption = (
        "The best cross-validated score after each trial (one setting of the hyperparameters), averaged over "
        "data sets and splits. A curve that still improves at its end asks for a larger budget. These inner "
        "scores are optimistic, so judge by the test scores."
    )
    if len(by_learner) > len(shown):
        caption += f" These are the first {len(shown)} of {len(by_learner)} tuned learners."
    return Gallery("Convergence", caption, figures)
