"""The hyperparameter searches: what they gained, what mattered, where they ended, and how they converged."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from bench._analysis.stored import StoredRun
from bench._report.figures.series import TuningCurve, convergence, tuning_curves
from bench._report.formatting import capitalised, integer
from bench._report.parts import Figure, Gallery, Paragraph, Part, ReportTable
from bench._report.rows import distinct, grouped, in_leaderboard_order
from bench._report.sections.shared import MAX_FIGURES_FOR_PRINT, MAX_UNFOLDED_ROWS
from bench._store.research_rows import HyperparameterImportance, TuningPoint
from bench._store.time_rows import BoundaryHit, Convergence
from bench._study.entries import form_name
from bench._wording import listed, percent, shortened

_MAX_FIGURES = 24
_MAX_CURVES = 8


def tuning(stored: StoredRun) -> Iterator[Part]:
    if hits := stored.rows(BoundaryHit):
        yield _boundary_caveat(hits)
        yield _boundary_table(hits)
    if stored.rows(TuningPoint):
        yield _score_against_time(stored)
    if importances := stored.rows(HyperparameterImportance):
        yield _importance_table(stored, importances)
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


def _score_against_time(stored: StoredRun) -> Part:
    curves = {}
    for pipeline, points in grouped(
        in_leaderboard_order(stored, stored.rows(TuningPoint)), lambda row: row.pipeline
    ).items():
        stem = pipeline.learner.removesuffix(f"[{stored.pipelines[pipeline].form}]")
        default, ensembled = (
            stored.ranked.get(pipeline._replace(learner=form_name(stem, form)))
            for form in ("default", "ensembled")
        )
        curves[str(pipeline._replace(learner=stem))] = TuningCurve(
            [(point.seconds, point.score) for point in points],
            default.score if default else None,
            (ensembled.tuning_seconds, ensembled.score) if ensembled else None,
        )
    caption = (
        "The test score if each search had ended after that time, averaged over data sets, splits and seeds. "
        "The inner folds choose the trial, so a curve can turn back. A dashed line is the form default, and "
        "a star the ensemble of all trials."
    )
    metric = stored.coverage.metric_label
    plot = partial(tuning_curves, dict(list(curves.items())[:_MAX_CURVES]), metric)
    return Figure("tuning-time", f"{capitalised(metric)} against tuning time", plot, caption)


def _importance_table(stored: StoredRun, importances: list[HyperparameterImportance]) -> Part:
    caption = (
        "The share of the variance in the trials' inner ranks that each hyperparameter alone explains, "
        "within the range that was searched. Interactions are left out. Random search measures it best, as "
        "other tuners stay near their leader."
    )
    order = distinct(row.learner for row in stored.leaderboard)
    rows = sorted(importances, key=lambda row: order.index(row.learner))
    table = ReportTable(
        "hyperparameters",
        "Which hyperparameters mattered",
        caption,
        rows,
        folded=len(rows) > MAX_UNFOLDED_ROWS,
    )
    table.column("Learner", lambda row: row.learner)
    table.key_column("Hyperparameter", lambda row: row.parameter)
    table.column("Share", lambda row: row.share, percent)
    table.column("Data sets", lambda row: row.datasets, integer)
    table.column("Trials", lambda row: row.trials, integer)
    return table


def _convergence(stored: StoredRun) -> Gallery:
    # A learner may be tuned by one metric for each task.
    by_search = grouped(
        in_leaderboard_order(stored, stored.rows(Convergence)), lambda row: (row.learner, row.tuned_by)
    )
    learners = distinct(pipeline.learner for pipeline in stored.pipelines)
    variants = distinct(pipeline.variant for pipeline in stored.pipelines)
    shown = list(by_search)[:_MAX_FIGURES]
    titles = dict(zip(learners, shortened(learners, 30), strict=True))
    figures = []
    for learner, metric in shown:
        number = sorted(by for name, by in by_search if name == learner).index(metric)
        figures.append(
            Figure(
                f"convergence-{learners.index(learner) + 1}" + f"-{number + 1}" * bool(number),
                f"Convergence of {learner}, by {metric}",
                partial(convergence, titles[learner], by_search[learner, metric], variants),
                is_one_of_many=len(by_search) > MAX_FIGURES_FOR_PRINT,
            )
        )
    caption = (
        "The best cross-validated score after each trial (one setting of the hyperparameters), averaged over "
        "data sets and splits. A curve that still improves at its end asks for a larger budget. These inner "
        "scores are optimistic, so judge by the test scores."
    )
    if len(by_search) > len(shown):
        caption += f" These are the first {len(shown)} of {len(by_search)}."
    return Gallery("Convergence", caption, figures)
