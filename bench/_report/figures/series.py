"""Line charts with a series for each pipeline: over trials, runs, periods and training sizes."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np

from bench._report.figures.canvas import (
    INK,
    Canvas,
    label_inches,
    log_time_axis,
    new_canvas,
    series_style,
    short,
)
from bench._store.prediction_rows import LearningPoint, PeriodScore, ScoreEstimate
from bench._store.time_rows import Convergence
from bench._wording import shortened

_MAX_DATE_TICKS = 5


class TrendPoint(NamedTuple):
    # The run's position among the dates.
    position: int
    value: float
    has_failures: bool


class TuningCurve(NamedTuple):
    # Seconds and test score after each trial.
    points: list[tuple[float, float]]
    default_score: float | None
    # The tuning time and the score of the ensemble of all trials.
    ensembled: tuple[float | None, float | None] | None


def tuning_curves(curves: dict[str, TuningCurve], metric: str) -> Canvas:
    """Plot the test score against tuning time, for each learner with `forms`."""
    labels = shortened(list(curves), 26)
    canvas, axes = new_canvas(6.0, 3.0, left=0.75, bottom=0.5, right=label_inches(labels) + 0.45, top=0.1)
    lines, seconds = [], []
    for number, curve in enumerate(curves.values()):
        style = series_style(number)
        lines += axes.plot(
            *zip(*curve.points, strict=True), drawstyle="steps-post", markevery=[-1], markersize=4, **style
        )
        seconds += [time for time, _ in curve.points]
        if curve.default_score is not None:
            axes.axhline(curve.default_score, color=style["color"], linestyle="--", linewidth=0.8)
        if curve.ensembled:
            axes.plot(*curve.ensembled, "*", color=style["color"], markersize=10)
            seconds.append(curve.ensembled[0] or seconds[-1])
    log_time_axis(axes, "x", seconds)
    axes.set(xlabel="tuning time", ylabel=short(f"test {metric}"))
    _add_grid_and_legend(axes, lines, labels)
    return canvas


def convergence(title: str, rows: list[Convergence], all_variants: list[str]) -> Canvas:
    """Plot one learner's best inner score by trial, for each of its variants.

    A variant's style goes by `all_variants`, so that it is the same from chart to chart.
    """
    variants = [variant for variant in all_variants if any(row.variant == variant for row in rows)]
    labels = shortened(variants, 20)
    canvas, axes = new_canvas(4.0, 2.4, left=0.7, bottom=0.45, right=label_inches(labels) + 0.3, top=0.3)
    lines = []
    for variant in variants:
        trials = [row.evaluation for row in rows if row.variant == variant]
        scores = [row.inner_score for row in rows if row.variant == variant]
        style = series_style(all_variants.index(variant))
        lines += axes.plot(trials, scores, markevery=[-1], markersize=4, linewidth=1, **style)
    axes.set(xlabel="trials", ylabel=short(f"best inner {rows[0].tuned_by}", 30), title=title)
    axes.locator_params(axis="x", nbins=4, integer=True)
    axes.locator_params(axis="y", nbins=5, steps=[1, 2, 5, 10])
    axes.ticklabel_format(axis="y", useOffset=False)
    _add_grid_and_legend(axes, lines, labels)
    return canvas


def trend(
    title: str, dates: list[datetime], series: dict[str, list[TrendPoint]], *, are_times: bool
) -> Canvas:
    """Plot a score or a time over a study's runs. A cross marks failed jobs."""
    labels = shortened(list(series), 26)
    canvas, axes = new_canvas(6.0, 2.7, left=0.65, bottom=0.45, right=label_inches(labels) + 0.45, top=0.3)

    def coordinates(points: list[TrendPoint]) -> tuple[list[int], list[float]]:
        return [point.position for point in points], [point.value for point in points]

    lines = []
    for number, points in enumerate(series.values()):
        lines += axes.plot(*coordinates(points), markersize=4, linewidth=1, **series_style(number))
        if with_failures := [point for point in points if point.has_failures]:
            axes.plot(*coordinates(with_failures), "x", color=INK, markersize=9)
    if are_times:
        seconds = [point.value for points in series.values() for point in points if point.value]
        log_time_axis(axes, "y", seconds)
    ticks = _date_ticks(range(len(dates)))
    axes.set_xticks(ticks, [dates[position].strftime("%b %d\n%H:%M") for position in ticks])
    axes.set(title=short(title), xlim=(-0.3, len(dates) - 0.7))
    _add_grid_and_legend(axes, lines, labels)
    return canvas


def by_period(series: dict[str, list[PeriodScore]], ticks: dict[int, str], metric: str, title: str) -> Canvas:
    """Plot the scores of splits in time. `ticks` has each period's label by its iteration."""
    labels = shortened(list(series), 26)
    canvas, axes = new_canvas(6.6, 2.9, left=0.7, bottom=0.5, right=label_inches(labels) + 0.45, top=0.3)
    lines = []
    for number, rows in enumerate(series.values()):
        # Side by side, so that the intervals do not hide each other.
        offset = 0.3 * ((number + 0.5) / len(series) - 0.5)
        lines += _plot_with_intervals(axes, [row.iteration + offset for row in rows], rows, number)
    shown = _date_ticks(list(ticks))
    axes.set_xticks(shown, [ticks[iteration] for iteration in shown])
    axes.set(title=title, ylabel=short(metric), xlim=(min(ticks) - 0.5, max(ticks) + 0.5))
    _add_grid_and_legend(axes, lines, labels)
    return canvas


def learning_curves(series: dict[str, list[LearningPoint]], metric: str, title: str) -> Canvas:
    """Plot the score against the number of training rows."""
    labels = shortened(list(series), 26)
    canvas, axes = new_canvas(6.0, 2.9, left=0.7, bottom=0.5, right=label_inches(labels) + 0.45, top=0.3)
    lines = []
    for number, rows in enumerate(series.values()):
        # Side by side, so that the intervals do not hide each other.
        offset = rows[-1].train_rows * 0.006 * (number - len(series) // 2)
        lines += _plot_with_intervals(axes, [row.train_rows + offset for row in rows], rows, number)
    axes.set(title=title, xlabel="training rows", ylabel=short(metric), xlim=(0, None))
    axes.locator_params(axis="x", nbins=5)
    _add_grid_and_legend(axes, lines, labels)
    return canvas


def _date_ticks(positions: Sequence[int]) -> Sequence[int]:
    """Pick a few evenly spaced positions, counting back from the newest."""
    stride = (len(positions) - 1) // _MAX_DATE_TICKS + 1
    return positions[::-stride]


def _plot_with_intervals(axes: Any, x: Sequence[float], rows: Sequence[ScoreEstimate], number: int) -> Any:
    style = series_style(number)
    limits = np.array([(row.score_low, row.score_high) for row in rows], dtype=float)
    axes.vlines(x, *limits.T, color=style["color"], linewidth=1, alpha=0.6)
    return axes.plot(x, [row.score for row in rows], markersize=4, linewidth=1, **style)


def _add_grid_and_legend(axes: Any, lines: list[Any], labels: list[str]) -> None:
    axes.grid(axis="y")
    axes.legend(lines, labels, loc="upper left", bbox_to_anchor=(1, 1.04), fontsize=7.5, handlelength=1.2)
