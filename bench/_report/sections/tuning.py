"""Tuning: convergence, and best values that sit on a bound."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from bench._analysis.names import Row
from bench._analysis.stored import StoredRun
from bench._report.figures.canvas import draw
from bench._report.figures.curves import convergence
from bench._report.parts import DATASET, Gallery, Note, Part, ReportTable, TableColumn, distinct, whole
from bench._wording import listed

_MOST_WARNINGS = 5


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
        variants, tuned = distinct(pipelines, "variant"), distinct(points, "learner")
        figures = [
            draw(
                f"convergence-{number}",
                f"Convergence of {learner}",
                "",
                partial(convergence, learner, [row for row in points if row["learner"] == learner], variants),
            )
            for number, learner in enumerate(distinct(pipelines, "learner"), start=1)
            if learner in tuned
        ]
        caption = (
            "The best cross-validated error so far, averaged over data sets and splits. A curve that still "
            "falls at its end asks for a larger budget. Inner errors flatter; judge by the test errors."
        )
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
