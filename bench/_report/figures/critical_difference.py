"""The critical-difference diagram. `bars` lists the positions of the pipelines that each bar joins."""

from __future__ import annotations

import math
from typing import Any

from bench._report.figures.canvas import BLUE, FAINT, GREY, INK, Canvas, footnote, label_inches, new_canvas
from bench._wording import shortened

# Beyond these, the lines of the classic form run into each other.
_MAX_CLASSIC_PIPELINES = 12
_MAX_CLASSIC_BARS = 10


def diagram(
    names: list[str], ranks: list[float], bars: list[list[int]], critical: float, test: str
) -> Canvas:
    """Plot the pipelines by mean rank: in Demsar's classic form if that can show the bars, else as a list."""
    fits = len(names) <= _MAX_CLASSIC_PIPELINES and len(bars) <= _MAX_CLASSIC_BARS
    # In the classic form a bar joins all that it crosses, so none may skip a pipeline or a tie in rank.
    is_contiguous = all(
        sum(ranks[bar[0]] <= rank <= ranks[bar[-1]] for rank in ranks) == len(bar) for bar in bars
    )
    draw = _classic if fits and is_contiguous else _as_list
    canvas = draw(shortened(names, 36), ranks, bars, critical)
    footnote(canvas, f"Bars: no difference by {test}")
    return canvas


def _classic(names: list[str], ranks: list[float], bars: list[list[int]], critical: float) -> Canvas:
    """Draw an axis of ranks, with the better half of the names at its left and the rest at its right."""
    k = len(names)
    half = math.ceil(k / 2)
    first_label = 0.28 + 0.11 * len(bars)
    depth = first_label + 0.22 * half
    side = label_inches(names) + 0.65
    canvas, axes = new_canvas(4.4 + 2 * side, depth + 0.9, left=side, right=side, bottom=0.15, top=0.75)
    axes.set(xlim=(1, k), ylim=(depth, 0), xticks=range(1, k + 1), yticks=[])
    axes.xaxis.tick_top()
    axes.spines[["left", "bottom"]].set_visible(False)
    axes.spines["top"].set_visible(True)
    overhang = 0.03 * (k - 1)
    for position, (name, rank) in enumerate(zip(names, ranks, strict=True)):
        if position < half:
            y = first_label + 0.22 * position
            edge = 1 - overhang
            axes.text(edge - 0.4 * overhang, y, f"{name} · {rank:.2f}", ha="right", va="center")
        else:
            y = first_label + 0.22 * (k - 1 - position)
            edge = k + overhang
            axes.text(edge + 0.4 * overhang, y, f"{rank:.2f} · {name}", ha="left", va="center")
        axes.plot([rank, rank, edge], [0, y, y], color=INK, linewidth=0.7, clip_on=False)
    for number, bar in enumerate(bars):
        ends = [ranks[bar[0]] - overhang / 3, ranks[bar[-1]] + overhang / 3]
        axes.plot(ends, [0.15 + 0.11 * number] * 2, color=BLUE, linewidth=3, clip_on=False, zorder=3)
    _ruler(axes, critical, k, -0.42)
    return canvas


def _as_list(names: list[str], ranks: list[float], bars: list[list[int]], critical: float) -> Canvas:
    """Draw a row for each pipeline, and at the right a column of joined dots for each bar."""
    k = len(names)
    left = label_inches(names)
    bars_width = min(0.14 * len(bars), 5.0)
    width = left + 4.3 + bars_width
    height = 0.17 * k + 1.38
    canvas, axes = new_canvas(width, height, left=left, right=bars_width + 0.3, bottom=0.63, top=0.75)
    axes.set(xlim=(1 - 0.02 * k, 1.02 * k), ylim=(k - 0.5, -0.5), xlabel="mean rank")
    axes.set_yticks(range(k), names)
    axes.locator_params(axis="x", integer=True)
    axes.tick_params(labeltop=True, top=True)
    axes.grid()
    axes.plot(ranks, range(k), "o", color=INK, markersize=4)
    _ruler(axes, critical, k, -3.0)
    if bars:
        box = axes.get_position()
        side = canvas.add_axes((box.x1, box.y0, (bars_width + 0.2) / width, box.height))
        side.set(xlim=(-1.5, len(bars)), ylim=axes.get_ylim())
        side.set_axis_off()
        side.hlines(range(k), -1.5, len(bars), color=FAINT, linewidth=0.8)
        side.vlines(
            range(len(bars)), [bar[0] for bar in bars], [bar[-1] for bar in bars], BLUE, linewidth=0.8
        )
        dots = [(number, position) for number, bar in enumerate(bars) for position in bar]
        side.plot(*zip(*dots, strict=True), "o", color=BLUE, markersize=min(4.5, 55 * bars_width / len(bars)))
    return canvas


def _ruler(axes: Any, critical: float, k: int, y: float) -> None:
    """Show the length of the critical difference above the axis."""
    fits = critical <= k - 1
    if fits:
        axes.plot([1, 1 + critical], [y, y], "|-", color=GREY, clip_on=False)
    text = f"Nemenyi's critical difference: {critical:.2f}{'' if fits else ', wider than the scale'}"
    axes.annotate(text, (1, y), (0, 6), textcoords="offset points", annotation_clip=False)
