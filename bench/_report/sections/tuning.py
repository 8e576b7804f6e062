"""Tuning: convergence, and best values that sit on a bound."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from bench._analysis.names import Row
from bench._analysis.stored import StoredRun
from bench._report.figures.curves import convergence
from bench._report.parts import (
    DATASET,
    Figure,
    Gallery,
    Note,
    Part,
    ReportTable,
    TableColumn,
    distinct,
    grouped,
    whole,
)
from bench._report.sections.datasets import MOST_FIGURES_FOR_PRINT
from bench._wording import listed, shortened

_MOST_WARNINGS = 5
_MOST_CHARTS = 24


def tuning(stored: StoredRun) -> Iterator[Part]:
    bounds, points = stored.rows("run_bounds"), stored.rows("run_convergence")
    if bounds:
        yield Note(
            f"The best values often sit on a bound, so a wider range may do better: {_edges(bounds)}.", True
        )
        columns = [
            TableColumn("Learner", "learner"),
            TableColumn("Parameter", "parameter"),
            TableColumn("Side", "side"),
            TableColumn("Bound", "bound", "{:g}".format),
            DATASET,
            TableColumn("Searches", "jobs", whole),
            TableColumn("At the bound", "at_bound", whole),
        ]
        caption = "Where half of the searches or more ended within 2% of the range from one of its ends."
        yield ReportTable("bounds", "Searches that ended on a bound", caption, columns, bounds, folded=True)
    if points:
        pipelines = stored.rows("run_pipelines")
        variants, by_learner = distinct(pipelines, "variant"), grouped(points, "learner")
        leaders = distinct([*stored.rows("run_rankings", family="all"), *points], "learner")
        tuned = [learner for learner in leaders if learner in by_learner][:_MOST_CHARTS]
        titles = dict(zip(tuned, shortened(tuned, 30), strict=True))
        figures = [
            Figure(
                f"convergence-{number}",
                f"Convergence of {learner}",
                "",
                partial(convergence, titles[learner], by_learner[learner], variants),
                is_one_of_many=len(by_learner) > MOST_FIGURES_FOR_PRINT,
            )
            for number, learner in enumerate(distinct(pipelines, "learner"), start=1)
            if learner in tuned
        ]
        caption = (
            "The best cross-validated score so far, averaged over data sets and splits. A curve that still "
            "improves at its end asks for a larger budget. Inner scores flatter; judge by the test scores."
        )
        if len(by_learner) > len(tuned):
            caption += f" These are the first {len(tuned)} of {len(by_learner)} tuned learners."
        yield Gallery("Convergence", caption, figures)


def _edges(bounds: list[Row]) -> str:
    datasets: dict[str, list[str]] = {}
    for row in bounds:
        edge = f"{row['parameter']} of {row['learner']} at {row['bound']:g}"
        datasets.setdefault(edge, []).append(row["dataset"])
    commonest = sorted(datasets.items(), key=lambda entry: -len(entry[1]))
    places = [
        f"{edge} on {names[0] if len(names) == 1 else f'{len(names)} data sets'}" for edge, names in commonest
    ]
    return listed(places, _MOST_WARNINGS)
