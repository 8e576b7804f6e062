"""The score against time, with the Pareto front."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

from bench._report.figures.canvas import BLUE, GREY, INK, Canvas, framed, label_inches, short
from bench._report.formatting import per_row
from bench._store.result_rows import LeaderboardRow, Phase
from bench._wording import shortened

_MAX_LABELS = 14
_MAX_STEPS_NAMED = 5


def front(scores: list[LeaderboardRow], phase: Phase, axis_label: str, metric: str) -> Canvas:
    def seconds(row: LeaderboardRow) -> float:
        return row.per_row(phase) or 0.0

    timed = sorted(scores, key=seconds)
    best = [row for row in timed if (row.on_train_front if phase == "train" else row.on_predict_front)]
    named = timed if len(timed) <= _MAX_LABELS else _corners(best)
    names = shortened([row.label for row in named], 26)
    canvas, axes = framed(6.0, 3.3, left=0.7, bottom=0.48, right=label_inches(names), top=0.1)

    def points(rows: list[LeaderboardRow]) -> tuple[list[float], list[float | None]]:
        return [seconds(row) for row in rows], [row.score for row in rows]

    others = [row for row in timed if row not in best]
    axes.plot(*points([row for row in others if not row.failures]), "o", color=GREY, markersize=4)
    axes.plot(*points([row for row in others if row.failures]), "x", color=GREY, markersize=5)
    axes.plot(*points(best), "o-", color=BLUE, drawstyle="steps-post", linewidth=1.2, markersize=6)
    log_time_axis(axes, "x", [seconds(row) for row in timed])
    axes.set(xlabel=axis_label, ylabel=short(metric))
    axes.margins(y=0.08)
    axes.ticklabel_format(axis="y", useOffset=False)
    low, high = axes.get_ylim()
    ordered = sorted(zip(named, names, strict=True), key=lambda entry: entry[0].score or 0.0)
    heights = _spread([(row.score - low) / (high - low) for row, _ in ordered], 0.058)
    for (row, name), height in zip(ordered, heights, strict=True):
        axes.annotate(
            name,
            (seconds(row), row.score),
            (1.03, height),
            textcoords="axes fraction",
            va="center",
            fontsize=8,
            color=BLUE if row in best else INK,
            arrowprops={"arrowstyle": "-", "color": "#c9ced6", "lw": 0.6, "relpos": (0, 0.5), "patchA": None},
            zorder=1,
        )
    return canvas


def _corners(best: list[LeaderboardRow]) -> list[LeaderboardRow]:
    """The points of a crowded front that are worth a name: its ends and its largest steps."""
    steps = sorted(pairwise(best), key=lambda pair: -abs((pair[0].score or 0.0) - (pair[1].score or 0.0)))
    chosen = [*best[:1], *best[-1:], *(upper for _, upper in steps[:_MAX_STEPS_NAMED])]
    return [row for row in best if row in chosen]


def log_time_axis(axes: Any, which: str, seconds: list[float]) -> None:
    """A logarithmic axis that is labelled in units of time, however narrow its range."""
    from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

    low, high = min(seconds) / 2.3, max(seconds) * 2.3
    axes.set(**{f"{which}scale": "log", f"{which}lim": (low, high)})
    axis = getattr(axes, f"{which}axis")
    steps = (1, 2, 5) if high / low < 30 else (1, 3) if high / low < 300 else (1,)
    axis.set_major_locator(LogLocator(subs=steps, numticks=6 if len(steps) == 1 else 99))
    axis.set_major_formatter(FuncFormatter(lambda value, _: per_row(value)))
    axis.set_minor_formatter(NullFormatter())
    axes.tick_params(axis=which, which="minor", length=0)


def _spread(wanted: list[float], gap: float) -> list[float]:
    """Heights within 0 and 1 near the ascending `wanted`, at least `gap` apart."""
    heights: list[float] = []
    for height in wanted:
        heights.append(max(height, heights[-1] + gap) if heights else height)
    return [min(height, 0.98 - gap * (len(heights) - 1 - place)) for place, height in enumerate(heights)]
