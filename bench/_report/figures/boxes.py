"""Charts with a row for each name: the scores of one data set's splits, and values with intervals."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from bench._report.figures.canvas import (
    BLUE,
    GREY,
    GREY_TEXT,
    INK,
    ORANGE,
    Canvas,
    footnote,
    label_inches,
    new_canvas,
    short,
)
from bench._report.formatting import TEST_NAMES
from bench._store.result_rows import Baseline, DatasetScore
from bench._wording import shortened


def box_plot(scores: list[DatasetScore], baseline: Baseline, *, title: str, is_wide: bool) -> Canvas:
    """Plot the distribution of each pipeline's scores over the splits of one data set."""
    names = shortened([row.label for row in scores], 36 if is_wide else 26)
    names = [f"{name} †" if row.failures else name for name, row in zip(names, scores, strict=True)]
    width, row_height = (6.0, 0.24) if is_wide else (4.0, 0.17)
    height = 0.9 + row_height * len(scores)
    canvas, axes = new_canvas(width, height, left=label_inches(names), bottom=0.6, right=0.25, top=0.3)
    positions = range(len(scores))
    colours = [BLUE if row.among_best else GREY for row in scores]
    axes.hlines(
        positions,
        [row.score_min for row in scores],
        [row.score_max for row in scores],
        colours,
        linewidth=0.9,
    )
    axes.hlines(
        positions, [row.score_q1 for row in scores], [row.score_q3 for row in scores], colours, linewidth=7
    )
    axes.plot([row.score_median for row in scores], positions, "|", color="white", markersize=7)
    axes.plot([row.score for row in scores], positions, "D", color=INK, mec="white", mew=0.5, markersize=4)
    low, high = axes.get_xlim()
    # Far from the pipelines, the line would squeeze them into a corner.
    margin = (high - low) / 2
    if baseline.no_skill is not None and low - margin <= baseline.no_skill <= high + margin:
        axes.axvline(baseline.no_skill, color=ORANGE, linewidth=1, linestyle="--")
    axes.set(ylim=(len(scores) - 0.4, -0.6), xlabel=short(baseline.metric_label))
    axes.set_yticks(positions, names)
    axes.tick_params(axis="y", length=0, labelsize=8)
    axes.locator_params(axis="x", nbins=6 if is_wide else 3, steps=[1, 2, 5, 10])
    axes.ticklabel_format(axis="x", useOffset=False)
    axes.grid(axis="x")
    canvas.text(0.02, 1 - 0.2 / height, title, fontsize=10.5)
    if baseline.verdict_by:
        footnote(canvas, f"Blue: not ruled out by the {TEST_NAMES[baseline.verdict_by]}")
    return canvas


class Interval(NamedTuple):
    """A value with its confidence interval, whose limits are None if there is none."""

    name: str
    low: float | None
    value: float | None
    high: float | None
    stands_out: bool = False


def interval_plot(
    intervals: Sequence[Interval], axis_label: str, reference: float | None, pipeline: str, title: str
) -> Canvas:
    """Plot values with their confidence intervals, and a dashed line at the reference."""
    names = shortened([interval.name for interval in intervals], 36)
    width = 6.0
    height = 0.85 + 0.2 * len(intervals)
    canvas, axes = new_canvas(width, height, left=label_inches(names), bottom=0.5, right=0.25, top=0.35)
    for y, (_, low, value, high, stands_out) in enumerate(intervals):
        colour = ORANGE if stands_out else BLUE
        if low is None:
            axes.text(
                0.02,
                y,
                "too small to judge",
                transform=axes.get_yaxis_transform(),
                va="center",
                color=GREY_TEXT,
            )
        else:
            axes.plot([low, high], [y, y], color=colour, linewidth=1.4)
            axes.plot(value, y, "o", color=colour, markersize=4.5)
    if reference is not None:
        axes.axvline(reference, color=GREY, linewidth=1, linestyle="--")
    axes.set(ylim=(len(intervals) - 0.4, -0.6), xlabel=short(axis_label, 50))
    axes.set_yticks(range(len(intervals)), names)
    axes.tick_params(axis="y", length=0, labelsize=8)
    axes.locator_params(axis="x", nbins=5, steps=[1, 2, 5, 10])
    axes.grid(axis="x")
    canvas.text(0.02, 1 - 0.2 / height, f"{title}: {short(pipeline)}", fontsize=10.5)
    return canvas
