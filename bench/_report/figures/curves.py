"""Line charts: the convergence of tuning, and trends over runs."""

from __future__ import annotations

from typing import Any

from bench._analysis.names import Row, label
from bench._report.figures.canvas import INK, Canvas, framed, label_inches, series_look, short
from bench._report.figures.pareto import log_time_axis
from bench._report.parts import distinct
from bench._wording import shortened

_MOST_DATES = 5


def convergence(title: str, points: list[Row], variants: list[str]) -> Canvas:
    """`variants` are all that the report shows, so that each keeps its look from chart to chart."""
    own = [variant for variant in variants if variant in distinct(points, "variant")]
    labels = shortened(own, 20)
    canvas, axes = framed(4.0, 2.4, left=0.7, bottom=0.45, right=label_inches(labels) + 0.3, top=0.3)
    lines = []
    for variant in own:
        curve = [row for row in points if row["variant"] == variant]
        x, y = [row["evaluation"] for row in curve], [row["inner_score"] for row in curve]
        lines += axes.plot(
            x, y, markevery=[-1], markersize=4, linewidth=1, **series_look(variants.index(variant))
        )
    axes.set(xlabel="points tried", ylabel=short(f"best inner {points[0]['tuned_by']}", 30), title=title)
    axes.locator_params(axis="x", nbins=4, integer=True)
    axes.locator_params(axis="y", nbins=5, steps=[1, 2, 5, 10])
    axes.ticklabel_format(axis="y", useOffset=False)
    axes.grid(axis="y")
    _legend(axes, lines, labels)
    return canvas


def trend(points: list[Row], names: list[str], measure: str, title: str) -> Canvas:
    runs = sorted({(row["past_run_id"], row["started_at"]) for row in points})
    place = {run_id: number for number, (run_id, _) in enumerate(runs)}
    labels = shortened(names, 26)
    canvas, axes = framed(6.0, 2.7, left=0.65, bottom=0.45, right=label_inches(labels) + 0.45, top=0.3)
    lines = []
    for number, name in enumerate(names):
        own = [row for row in points if label(row) == name and row[measure] is not None]
        x, y = [place[row["past_run_id"]] for row in own], [row[measure] for row in own]
        lines += axes.plot(x, y, markersize=4, linewidth=1, **series_look(number))
        if failing := [
            spot for spot, row in zip(zip(x, y, strict=True), own, strict=True) if row["failures"]
        ]:
            axes.plot(*zip(*failing, strict=True), "x", color=INK, markersize=9)
    if measure != "score":
        log_time_axis(axes, "y", [row[measure] for row in points if row[measure]])
    shown = range(len(runs) - 1, -1, -((len(runs) - 1) // _MOST_DATES + 1))
    axes.set_xticks(shown, [runs[number][1].strftime("%b %d\n%H:%M") for number in shown])
    axes.set(title=short(title), xlim=(-0.3, len(runs) - 0.7))
    axes.grid(axis="y")
    _legend(axes, lines, labels)
    return canvas


def _legend(axes: Any, lines: list[Any], labels: list[str]) -> None:
    axes.legend(lines, labels, loc="upper left", bbox_to_anchor=(1, 1.04), fontsize=7.5, handlelength=1.2)
