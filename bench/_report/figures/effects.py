"""The heat map of what each variant does to each learner on each data set."""

from __future__ import annotations

import numpy as np

from bench._report.figures.canvas import INK, Canvas, footnote, framed, label_inches, short
from bench._store.result_rows import Effect
from bench._wording import shortened

_WIDEST_INCHES = 8.4
# The scale's least reach, so that effects of next to nothing stay pale.
_SMALLEST_SCALE = 0.05


def heat_map(effects: list[Effect], metric: str) -> Canvas:
    datasets, learners, variants = (
        list(dict.fromkeys(names))
        for names in zip(*((row.dataset, *row.pipeline) for row in effects), strict=True)
    )
    found = {(row.learner, row.variant) for row in effects}
    columns = [
        (learner, variant) for learner in learners for variant in variants if (learner, variant) in found
    ]
    across, down = ({name: place for place, name in enumerate(names)} for names in (columns, datasets))
    spots = np.array([(down[row.dataset], across[row.learner, row.variant]) for row in effects])
    values = np.full((len(datasets), len(columns)), np.nan)
    values[spots[:, 0], spots[:, 1]] = [row.gain for row in effects]

    cell = max(min(1.0, _WIDEST_INCHES / len(columns)), 0.13)
    body = (cell * len(columns), min(cell + 0.03, 0.3) * len(datasets))
    names, titles = shortened(datasets, 30), shortened(learners, 24)
    steps = dict(zip(variants, shortened(variants, 24), strict=True))
    titles_fit = label_inches(titles) - 0.2 <= body[0] / len(learners)
    variants_fit = label_inches(steps.values()) - 0.1 <= cell
    left, top = label_inches(names), 0.3 if titles_fit else label_inches(titles)
    below = 0.3 if variants_fit else label_inches(steps.values())
    size = (left + max(body[0], 3.4) + 0.3, top + body[1] + below + 0.83)
    canvas, axes = framed(*size, left=left, right=size[0] - left - body[0], top=top, bottom=below + 0.83)

    # The darkest colours would swallow the dots.
    reach = 1.3 * max(float(np.nanmax(np.abs(values))), _SMALLEST_SCALE)
    mesh = axes.pcolormesh(values, cmap="RdBu", vmin=-reach, vmax=reach)
    axes.invert_yaxis()
    axes.set_xticks(np.arange(len(columns)) + 0.5, [steps[variant] for _, variant in columns])
    axes.tick_params(axis="x", labelrotation=0 if variants_fit else 90, labelsize=7.5)
    axes.set_yticks(np.arange(len(datasets)) + 0.5, names)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(True)
    for learner, title in zip(learners, titles, strict=True):
        own = [place for place, column in enumerate(columns) if column[0] == learner]
        axes.axvline(own[0], color=INK, linewidth=0.6)
        middle, turn = own[0] + len(own) / 2, 0 if titles_fit else 90
        axes.text(middle, -0.25, title, ha="center", va="bottom", rotation=turn)

    has_failures = np.array([row.has_failures for row in effects])
    is_significant = np.array([row.verdict in ("better", "worse") for row in effects])
    for marked, marker in ((is_significant & ~has_failures, "o"), (has_failures, "x")):
        y, x = spots[marked].T + 0.5
        axes.plot(x, y, marker, color=INK, markersize=5)
    if any(row.verdict for row in effects):
        footnote(canvas, "Dots: corrected t-test against the best; on a single split, over its rows")
    legend = canvas.add_axes((left / size[0], 0.6 / size[1], 2.8 / size[0], 0.1 / size[1]))
    canvas.colorbar(mesh, legend, orientation="horizontal", label=f"improvement in {short(metric, 24)}")
    legend.locator_params(nbins=4)
    return canvas
