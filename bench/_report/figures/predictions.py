"""Charts of what a pipeline predicted: ROC and other curves, the score by threshold, and residuals."""

from __future__ import annotations

from typing import Any

import numpy as np

from bench._report.figures.canvas import BLUE, GREY, ORANGE, Canvas, new_canvas, series_style, short
from bench._report.rows import distinct
from bench._store.prediction_rows import Curve, DecisionRule, Residuals
from bench._wording import shortened

# Each curve's heading and the labels of its two axes.
_PANELS = {
    "roc": ("ROC", "false positive rate", "true positive rate"),
    "precision_recall": ("Precision and recall", "recall", "precision"),
    "calibration": ("Calibration", "predicted probability", "observed frequency"),
}


def curves(rows: list[Curve], title: str) -> Canvas:
    """Plot the ROC, precision-recall and calibration curves of one data set, side by side."""
    width, height = 9.6, 2.85
    left, panel_width, panel_spacing = 0.55, 1.85, 2.5
    canvas, first = new_canvas(
        width, height, left=left, bottom=0.45, right=width - left - panel_width, top=0.55
    )
    box = first.get_position()
    panels = [first, *(canvas.add_axes(box.translated(index * panel_spacing / width, 0)) for index in (1, 2))]
    names = distinct(row.label for row in rows)
    for axes, curve in zip(panels, _PANELS, strict=True):
        _draw_panel(axes, curve, rows, names)
    # The first line is the dashed one.
    lines = panels[-1].lines[1:]
    panels[-1].legend(lines, shortened(names, 24), loc="upper left", bbox_to_anchor=(1.03, 1.04))
    positive = rows[0].positive
    about = "each class against the rest, pooled" if positive is None else f"class {short(positive)}"
    canvas.text(0.01, 1 - 0.2 / height, f"{title}: {about}", fontsize=10.5)
    return canvas


def _draw_panel(axes: Any, curve: str, rows: list[Curve], names: list[str]) -> None:
    heading, x_label, y_label = _PANELS[curve]
    is_precision = curve == "precision_recall"
    prevalence = rows[0].positive_share
    axes.plot([0, 1], [prevalence, prevalence] if is_precision else [0, 1], "--", color=GREY, linewidth=0.8)
    for row in rows:
        if row.curve == curve:
            axes.plot(
                row.x,
                row.y,
                linewidth=1.2,
                drawstyle="steps-pre" if is_precision else "default",
                markersize=3 if curve == "calibration" else 0,
                **series_style(names.index(row.label)),
            )
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xlabel=x_label, ylabel=y_label)
    axes.set_xticks([0, 0.5, 1], ["0", "0.5", "1"])
    axes.set_yticks([0, 0.5, 1], ["0", "0.5", "1"])
    axes.text(0, 1.04, heading, transform=axes.transAxes)


def by_threshold(row: DecisionRule, metric: str, title: str) -> Canvas:
    """Plot the test score against the threshold, with the range of the thresholds that were used."""
    canvas, axes = new_canvas(5.0, 2.9, left=0.7, bottom=0.5, right=0.25, top=0.3)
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


def residuals(row: Residuals, target: str, title: str) -> Canvas:
    """Plot predicted against true values, and beside that the residuals against the predicted ones."""
    width, height = 7.4, 3.3
    canvas, left = new_canvas(width, height, left=0.8, bottom=0.5, right=4.0, top=0.55)
    right = canvas.add_axes(left.get_position().translated(0.5, 0))
    y_true = np.array(row.truth)
    y_pred = np.array(row.predicted)
    left.plot(y_true, y_pred, ".", color=BLUE, alpha=0.45, markersize=4)
    left.axline((y_true[0], y_true[0]), slope=1, color=GREY, linestyle="--", linewidth=0.8)
    left.set(xlabel=f"true {short(target, 24)}", ylabel="predicted")
    right.plot(y_pred, y_true - y_pred, ".", color=BLUE, alpha=0.45, markersize=4)
    right.axhline(0, color=GREY, linestyle="--", linewidth=0.8)
    right.set(xlabel=f"predicted {short(target, 24)}", ylabel="residual: true - predicted")
    for axes in (left, right):
        axes.locator_params(nbins=4)
    canvas.text(0.01, 1 - 0.2 / height, f"{title}: {short(row.label)}", fontsize=10.5)
    return canvas
