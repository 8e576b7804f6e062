"""The heat map of what each variant does to each learner on each data set."""

from __future__ import annotations

from typing import Any

import numpy as np

from bench._arrays import Ints
from bench._report.figures.canvas import INK, Canvas, footnote, label_inches, new_canvas, short
from bench._report.rows import distinct
from bench._store.result_rows import Effect
from bench._store.tables import PipelineName
from bench._wording import shortened

# Lengths are in inches.
_MAX_MAP_WIDTH = 8.4
_LEGEND_HEIGHT = 0.83
# The colour scale reaches at least so far, so that effects of next to nothing stay pale.
_MIN_COLOUR_RANGE = 0.05


def heat_map(effects: list[Effect], metric: str) -> Canvas:
    """Plot the gains, with a row for each data set, and a column for each variant of each learner."""
    datasets = distinct(row.dataset for row in effects)
    learners = distinct(row.learner for row in effects)
    variants = distinct(row.variant for row in effects)
    columns = sorted(
        {row.pipeline for row in effects},
        key=lambda pipeline: (learners.index(pipeline.learner), variants.index(pipeline.variant)),
    )
    row_index = {dataset: index for index, dataset in enumerate(datasets)}
    column_index = {pipeline: index for index, pipeline in enumerate(columns)}
    indices = np.array([(row_index[row.dataset], column_index[row.pipeline]) for row in effects])
    gains = np.full((len(datasets), len(columns)), np.nan)
    gains[indices[:, 0], indices[:, 1]] = [row.gain for row in effects]

    canvas, axes = _labelled_canvas(datasets, learners, variants, columns)
    # The darkest colours would swallow the dots.
    limit = 1.3 * max(float(np.nanmax(np.abs(gains))), _MIN_COLOUR_RANGE)
    mesh = axes.pcolormesh(gains, cmap="RdBu", vmin=-limit, vmax=limit)
    axes.set(xlim=(0, len(columns)), ylim=(len(datasets), 0))
    _mark_verdicts(axes, effects, indices)
    if any(row.verdict for row in effects):
        footnote(canvas, "Dots: corrected t-test against the best; on a single split, over its rows")

    width, height = canvas.get_size_inches()
    legend = canvas.add_axes((axes.get_position().x0, 0.6 / height, 2.8 / width, 0.1 / height))
    canvas.colorbar(mesh, legend, orientation="horizontal", label=f"improvement in {short(metric, 24)}")
    legend.locator_params(nbins=4)
    return canvas


def _labelled_canvas(
    datasets: list[str], learners: list[str], variants: list[str], columns: list[PipelineName]
) -> tuple[Canvas, Any]:
    """Lay out the empty map, with learners above it and variants below. Labels that do not fit are turned."""
    dataset_labels = shortened(datasets, 30)
    learner_labels = shortened(learners, 24)
    variant_labels = dict(zip(variants, shortened(variants, 24), strict=True))

    cell_width = max(min(1.0, _MAX_MAP_WIDTH / len(columns)), 0.13)
    map_width = cell_width * len(columns)
    map_height = min(cell_width + 0.03, 0.3) * len(datasets)
    learners_fit = label_inches(learner_labels) - 0.2 <= map_width / len(learners)
    variants_fit = label_inches(variant_labels.values()) - 0.1 <= cell_width
    left = label_inches(dataset_labels)
    top = 0.3 if learners_fit else label_inches(learner_labels)
    bottom = (0.3 if variants_fit else label_inches(variant_labels.values())) + _LEGEND_HEIGHT
    width = left + max(map_width, 3.4) + 0.3
    height = top + map_height + bottom
    canvas, axes = new_canvas(
        width, height, left=left, right=width - left - map_width, top=top, bottom=bottom
    )

    axes.set_xticks(np.arange(len(columns)) + 0.5, [variant_labels[column.variant] for column in columns])
    axes.tick_params(axis="x", labelrotation=0 if variants_fit else 90, labelsize=7.5)
    axes.set_yticks(np.arange(len(datasets)) + 0.5, dataset_labels)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(True)
    for learner, label in zip(learners, learner_labels, strict=True):
        positions = [position for position, column in enumerate(columns) if column.learner == learner]
        axes.axvline(positions[0], color=INK, linewidth=0.6)
        middle = positions[0] + len(positions) / 2
        axes.text(middle, -0.25, label, ha="center", va="bottom", rotation=0 if learners_fit else 90)
    return canvas, axes


def _mark_verdicts(axes: Any, effects: list[Effect], indices: Ints) -> None:
    """Put a dot on each significant effect, and a cross on each with failed jobs."""
    has_failures = np.array([row.has_failures for row in effects])
    is_significant = np.array([row.verdict in ("better", "worse") for row in effects])
    for is_marked, marker in ((is_significant & ~has_failures, "o"), (has_failures, "x")):
        y, x = indices[is_marked].T + 0.5
        axes.plot(x, y, marker, color=INK, markersize=5)
