"""The score against time, with the Pareto front."""

from __future__ import annotations

from itertools import pairwise

from bench._report.figures.canvas import (
    BLUE,
    GREY,
    INK,
    Canvas,
    label_inches,
    log_time_axis,
    new_canvas,
    short,
)
from bench._store.result_rows import LeaderboardRow
from bench._store.row_parts import Phase
from bench._wording import shortened

_MAX_LABELS = 14
_MAX_STEPS_NAMED = 5


def pareto_plot(scores: list[LeaderboardRow], phase: Phase, axis_label: str, metric: str) -> Canvas:
    """Plot each pipeline's score against its time per row, with the names in a column at the right."""

    def seconds(row: LeaderboardRow) -> float:
        return row.cost_per_row(phase)

    timed = sorted(scores, key=seconds)
    front = [row for row in timed if (row.on_train_front if phase == "train" else row.on_predict_front)]
    named = timed if len(timed) <= _MAX_LABELS else _worth_naming(front)
    names = shortened([row.label for row in named], 26)
    canvas, axes = new_canvas(6.0, 3.3, left=0.7, bottom=0.48, right=label_inches(names), top=0.1)

    def coordinates(rows: list[LeaderboardRow]) -> tuple[list[float], list[float | None]]:
        return [seconds(row) for row in rows], [row.score for row in rows]

    others = [row for row in timed if row not in front]
    axes.plot(*coordinates([row for row in others if not row.failures]), "o", color=GREY, markersize=4)
    axes.plot(*coordinates([row for row in others if row.failures]), "x", color=GREY, markersize=5)
    axes.plot(*coordinates(front), "o-", color=BLUE, drawstyle="steps-post", linewidth=1.2, markersize=6)
    log_time_axis(axes, "x", [seconds(row) for row in timed])
    axes.set(xlabel=axis_label, ylabel=short(metric))
    axes.margins(y=0.08)
    axes.ticklabel_format(axis="y", useOffset=False)
    low, high = axes.get_ylim()
    ordered = sorted(zip(named, names, strict=True), key=lambda entry: entry[0].score or 0.0)
    heights = _spread_apart([(row.score - low) / (high - low) for row, _ in ordered], 0.058)
    for (row, name), height in zip(ordered, heights, strict=True):
        axes.annotate(
            name,
            (seconds(row), row.score),
            (1.03, height),
            textcoords="axes fraction",
            va="center",
            fontsize=8,
            color=BLUE if row in front else INK,
            arrowprops={"arrowstyle": "-", "color": "#c9ced6", "lw": 0.6, "relpos": (0, 0.5), "patchA": None},
            zorder=1,
        )
    return canvas


def _worth_naming(front: list[LeaderboardRow]) -> list[LeaderboardRow]:
    """Return the pipelines to label in a crowded chart: the ends of the front, and its largest steps."""
    steps = sorted(pairwise(front), key=lambda pair: -abs((pair[0].score or 0.0) - (pair[1].score or 0.0)))
    chosen = [*front[:1], *front[-1:], *(slower for _, slower in steps[:_MAX_STEPS_NAMED])]
    return [row for row in front if row in chosen]


def _spread_apart(wanted: list[float], spacing: float) -> list[float]:
    """Return heights within 0 and 1 near the ascending `wanted`, at least `spacing` apart."""
    heights: list[float] = []
    for height in wanted:
        heights.append(max(height, heights[-1] + spacing) if heights else height)
    return [min(height, 0.98 - spacing * (len(heights) - 1 - index)) for index, height in enumerate(heights)]
