"""The errors of one data set's splits, as box plots."""

from __future__ import annotations

from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import MaxNLocator

from bench._analysis.names import Row, label
from bench._report.figures.canvas import BLUE, GREY, INK, framed, label_inches, short


def distribution(dataset: str, scores: list[Row], *, is_wide: bool) -> Canvas:
    names = [short(label(row), 36 if is_wide else 26) + (" †" if row["failures"] else "") for row in scores]
    size = (6.0 if is_wide else 4.0, 0.72 + (0.24 if is_wide else 0.17) * len(scores))
    canvas, axes = framed(*size, left=label_inches(names), bottom=0.42, right=0.2, top=0.3)
    places = range(len(scores))
    colours = [BLUE if row["among_best"] else GREY for row in scores]

    def column(name: str) -> list[float]:
        return [row[name] for row in scores]

    axes.hlines(places, column("error_min"), column("error_max"), colors=colours, linewidth=0.9)
    axes.hlines(places, column("error_q1"), column("error_q3"), colors=colours, linewidth=7)
    axes.plot(column("error_median"), places, "|", color="white", markersize=7)
    axes.plot(
        column("error"), places, "D", color=INK, markeredgecolor="white", markeredgewidth=0.5, markersize=4
    )
    axes.set(ylim=(len(scores) - 0.4, -0.6), xlabel="test error")
    axes.set_xlim(left=max(axes.get_xlim()[0], -0.02 * axes.get_xlim()[1]))
    axes.set_yticks(places, names)
    axes.tick_params(axis="y", length=0, labelsize=8)
    axes.xaxis.set_major_locator(MaxNLocator(7 if is_wide else 4, steps=[1, 2, 5, 10]))
    axes.grid(axis="x")
    canvas.text(0.02, 1 - 0.2 / size[1], short(dataset, 40), fontsize=10.5)
    return canvas
