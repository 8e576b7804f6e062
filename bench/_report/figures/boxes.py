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
    framed,
    label_inches,
    short,
)
from bench._store.result_rows import Baseline, DatasetScore
from bench._wording import shortened


def distribution(scores: list[DatasetScore], baseline: Baseline, *, title: str, is_wide: bool) -> Canvas:
    names = shortened([row.label for row in scores], 36 if is_wide else 26)
    names = [f"{name} †" if row.failures else name for name, row in zip(names, scores, strict=True)]
    size = (6.0 if is_wide else 4.0, 0.9 + (0.24 if is_wide else 0.17) * len(scores))
    canvas, axes = framed(*size, left=label_inches(names), bottom=0.6, right=0.25, top=0.3)
    places, colours = range(len(scores)), [BLUE if row.among_best else GREY for row in scores]
    axes.hlines(
        places, [row.score_min for row in scores], [row.score_max for row in scores], colours, linewidth=0.9
    )
    axes.hlines(
        places, [row.score_q1 for row in scores], [row.score_q3 for row in scores], colours, linewidth=7
    )
    axes.plot([row.score_median for row in scores], places, "|", color="white", markersize=7)
    axes.plot([row.score for row in scores], places, "D", color=INK, mec="white", mew=0.5, markersize=4)
    low, high = axes.get_xlim()
    # Far from the pipelines, the line would squeeze them into a corner.
    if (
        baseline.no_skill is not None
        and low - (high - low) / 2 <= baseline.no_skill <= high + (high - low) / 2
    ):
        axes.axvline(baseline.no_skill, color=ORANGE, linewidth=1, linestyle="--")
    axes.set(ylim=(len(scores) - 0.4, -0.6), xlabel=short(baseline.metric_label))
    axes.set_yticks(places, names)
    axes.tick_params(axis="y", length=0, labelsize=8)
    axes.locator_params(axis="x", nbins=6 if is_wide else 3, steps=[1, 2, 5, 10])
    axes.ticklabel_format(axis="x", useOffset=False)
    axes.grid(axis="x")
    canvas.text(0.02, 1 - 0.2 / size[1], title, fontsize=10.5)
    if baseline.verdict_by == "corrected_t":
        footnote(canvas, "Blue: not ruled out by the corrected t-test against the best")
    return canvas


class Interval(NamedTuple):
    name: str
    low: float | None
    value: float | None
    high: float | None
    stands_out: bool = False


def intervals(bars: Sequence[Interval], axis: str, mark: float | None, who: str, title: str) -> Canvas:
    names = shortened([bar.name for bar in bars], 36)
    size = (6.0, 0.85 + 0.2 * len(bars))
    canvas, axes = framed(*size, left=label_inches(names), bottom=0.5, right=0.25, top=0.35)
    for place, (_, low, value, high, stands_out) in enumerate(bars):
        colour = ORANGE if stands_out else BLUE
        if low is None:
            axes.text(
                0.02,
                place,
                "too small to judge",
                transform=axes.get_yaxis_transform(),
                va="center",
                color=GREY_TEXT,
            )
        else:
            axes.plot([low, high], [place, place], color=colour, linewidth=1.4)
            axes.plot(value, place, "o", color=colour, markersize=4.5)
    if mark is not None:
        axes.axvline(mark, color=GREY, linewidth=1, linestyle="--")
    axes.set(ylim=(len(bars) - 0.4, -0.6), xlabel=short(axis, 50))
    axes.set_yticks(range(len(bars)), names)
    axes.tick_params(axis="y", length=0, labelsize=8)
    axes.locator_params(axis="x", nbins=5, steps=[1, 2, 5, 10])
    axes.grid(axis="x")
    canvas.text(0.02, 1 - 0.2 / size[1], f"{title}: {short(who)}", fontsize=10.5)
    return canvas
