"""Charts of lines and points: tuning, trends over runs and periods, and what the leaders predicted."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import numpy as np

from bench._report.figures.canvas import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    Canvas,
    framed,
    label_inches,
    series_look,
    short,
)
from bench._report.figures.pareto import log_time_axis
from bench._store.result_rows import (
    Convergence,
    Curve,
    DecisionRule,
    LearningPoint,
    PeriodScore,
    Residuals,
    ScoreEstimate,
)
from bench._wording import shortened

_MAX_DATES = 5
_PANELS = {
    "roc": ("ROC", "false positive rate", "true positive rate"),
    "precision_recall": ("Precision and recall", "recall", "precision"),
    "calibration": ("Calibration", "stated probability", "observed share"),
}
_WIDTH, _HEIGHT, _SIDE = 9.6, 2.85, 1.85


def convergence(title: str, points: list[Convergence], variants: list[str]) -> Canvas:
    """`variants` are all that the report shows, so that each keeps its look from chart to chart."""
    own = [variant for variant in variants if any(row.variant == variant for row in points)]
    labels = shortened(own, 20)
    canvas, axes = framed(4.0, 2.4, left=0.7, bottom=0.45, right=label_inches(labels) + 0.3, top=0.3)
    lines = []
    for variant in own:
        x, y = zip(
            *((row.evaluation, row.inner_score) for row in points if row.variant == variant), strict=True
        )
        lines += axes.plot(
            x, y, markevery=[-1], markersize=4, linewidth=1, **series_look(variants.index(variant))
        )
    axes.set(xlabel="points tried", ylabel=short(f"best inner {points[0].tuned_by}", 30), title=title)
    axes.locator_params(axis="x", nbins=4, integer=True)
    axes.locator_params(axis="y", nbins=5, steps=[1, 2, 5, 10])
    axes.ticklabel_format(axis="y", useOffset=False)
    _legend(axes, lines, labels)
    return canvas


def trend(
    title: str, dates: list[datetime], series: dict[str, list[tuple[int, float, bool]]], *, are_times: bool
) -> Canvas:
    """A point has its place among the dates, its value, and whether jobs failed."""
    labels = shortened(list(series), 26)
    canvas, axes = framed(6.0, 2.7, left=0.65, bottom=0.45, right=label_inches(labels) + 0.45, top=0.3)
    lines = []
    for number, points in enumerate(series.values()):
        lines += axes.plot(
            [p[0] for p in points], [p[1] for p in points], markersize=4, linewidth=1, **series_look(number)
        )
        if failing := [point[:2] for point in points if point[2]]:
            axes.plot(*zip(*failing, strict=True), "x", color=INK, markersize=9)
    if are_times:
        log_time_axis(axes, "y", [value for points in series.values() for _, value, _ in points if value])
    shown = range(len(dates) - 1, -1, -((len(dates) - 1) // _MAX_DATES + 1))
    axes.set_xticks(shown, [dates[number].strftime("%b %d\n%H:%M") for number in shown])
    axes.set(title=short(title), xlim=(-0.3, len(dates) - 0.7))
    _legend(axes, lines, labels)
    return canvas


def _legend(axes: Any, lines: list[Any], labels: list[str]) -> None:
    axes.grid(axis="y")
    axes.legend(lines, labels, loc="upper left", bbox_to_anchor=(1, 1.04), fontsize=7.5, handlelength=1.2)


def curves(rows: list[Curve], title: str) -> Canvas:
    canvas, first = framed(_WIDTH, _HEIGHT, left=0.55, bottom=0.45, right=_WIDTH - 0.55 - _SIDE, top=0.55)
    box = first.get_position()
    panels = [first, *(canvas.add_axes(box.translated(place * 2.5 / _WIDTH, 0)) for place in (1, 2))]
    names, share, positive = (
        list(dict.fromkeys(row.label for row in rows)),
        rows[0].positive_share,
        rows[0].positive,
    )
    for axes, (curve, (heading, across, up)) in zip(panels, _PANELS.items(), strict=True):
        axes.plot(
            [0, 1], [share, share] if curve == "precision_recall" else [0, 1], "--", color=GREY, linewidth=0.8
        )
        for row in (row for row in rows if row.curve == curve):
            look: dict[str, Any] = series_look(names.index(row.label)) | {
                "markersize": 3 if curve == "calibration" else 0
            }
            axes.plot(
                row.x,
                row.y,
                linewidth=1.2,
                drawstyle="steps-pre" if curve == "precision_recall" else "default",
                **look,
            )
        axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xlabel=across, ylabel=up)
        axes.set_xticks([0, 0.5, 1], ["0", "0.5", "1"])
        axes.set_yticks([0, 0.5, 1], ["0", "0.5", "1"])
        axes.text(0, 1.04, heading, transform=axes.transAxes)
    panels[-1].legend(
        panels[-1].lines[1:], shortened(names, 24), loc="upper left", bbox_to_anchor=(1.03, 1.04)
    )
    about = "each class against the rest, pooled" if positive is None else f"class {short(positive)}"
    canvas.text(0.01, 1 - 0.2 / _HEIGHT, f"{title}: {about}", fontsize=10.5)
    return canvas


def by_period(series: dict[str, list[PeriodScore]], ticks: dict[int, str], metric: str, title: str) -> Canvas:
    labels = shortened(list(series), 26)
    canvas, axes = framed(6.6, 2.9, left=0.7, bottom=0.5, right=label_inches(labels) + 0.45, top=0.3)
    lines = []
    for number, rows in enumerate(series.values()):
        # Side by side, so that the intervals do not hide each other.
        x = [row.iteration + 0.3 * ((number + 0.5) / len(series) - 0.5) for row in rows]
        lines += _with_intervals(axes, x, rows, number)
    shown = list(ticks)[:: -((len(ticks) - 1) // _MAX_DATES + 1)]
    axes.set_xticks(shown, [ticks[place] for place in shown])
    axes.set(title=title, ylabel=short(metric), xlim=(min(ticks) - 0.5, max(ticks) + 0.5))
    _legend(axes, lines, labels)
    return canvas


def learning_curves(series: dict[str, list[LearningPoint]], metric: str, title: str) -> Canvas:
    labels = shortened(list(series), 26)
    canvas, axes = framed(6.0, 2.9, left=0.7, bottom=0.5, right=label_inches(labels) + 0.45, top=0.3)
    lines = []
    for number, rows in enumerate(series.values()):
        x = [row.train_rows + rows[-1].train_rows * 0.006 * (number - len(series) // 2) for row in rows]
        lines += _with_intervals(axes, x, rows, number)
    axes.set(title=title, xlabel="training rows", ylabel=short(metric), xlim=(0, None))
    axes.locator_params(axis="x", nbins=5)
    _legend(axes, lines, labels)
    return canvas


def by_threshold(row: DecisionRule, metric: str, title: str) -> Canvas:
    canvas, axes = framed(5.0, 2.9, left=0.7, bottom=0.5, right=0.25, top=0.3)
    axes.plot(row.thresholds, row.scores, color=BLUE, linewidth=1.4)
    axes.axvspan(row.threshold_low, row.threshold_high, color=ORANGE, alpha=0.15, linewidth=0)
    axes.axvline(row.threshold, color=ORANGE, linewidth=1)
    axes.set(
        title=f"{title}: {short(row.label, 24)}",
        xlabel=f"threshold on the probability of {short(str(row.positive), 24)}",
        ylabel=short(metric),
        xlim=(0, 1),
    )
    axes.grid(axis="y")
    return canvas


def _with_intervals(axes: Any, x: Sequence[float], rows: Sequence[ScoreEstimate], number: int) -> Any:
    look = series_look(number)
    limits = np.array([(row.score_low, row.score_high) for row in rows], dtype=float)
    axes.vlines(x, *limits.T, color=look["color"], linewidth=1, alpha=0.6)
    return axes.plot(x, [row.score for row in rows], markersize=4, linewidth=1, **look)


def residuals(row: Residuals, target: str, title: str) -> Canvas:
    canvas, left = framed(7.4, 3.3, left=0.8, bottom=0.5, right=4.0, top=0.55)
    right = canvas.add_axes(left.get_position().translated(3.7 / 7.4, 0))
    truth, predicted = np.array(row.truth), np.array(row.predicted)
    left.plot(truth, predicted, ".", color=BLUE, alpha=0.45, markersize=4)
    left.axline((truth[0], truth[0]), slope=1, color=GREY, linestyle="--", linewidth=0.8)
    left.set(xlabel=f"true {short(target, 24)}", ylabel="predicted")
    right.plot(predicted, truth - predicted, ".", color=BLUE, alpha=0.45, markersize=4)
    right.axhline(0, color=GREY, linestyle="--", linewidth=0.8)
    right.set(xlabel=f"predicted {short(target, 24)}", ylabel="residual: true - predicted")
    for axes in (left, right):
        axes.locator_params(nbins=4)
    canvas.text(0.01, 1 - 0.2 / 3.3, f"{title}: {short(row.label)}", fontsize=10.5)
    return canvas
