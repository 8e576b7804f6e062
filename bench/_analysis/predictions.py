"""What each data set's leaders predicted: their curves and confusion matrices."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from bench._analysis.grid import ResultGrid
from bench._analysis.names import Row
from bench._analysis.scoring import stored_predictions
from bench._analysis.standing import Standing
from bench._stats import curves
from bench._task.base import Predictions

_LEADERS = 3
# Further splits are not read once a pipeline has so many probabilities: they would not move a curve.
_ENOUGH_PROBABILITIES = 300_000
_CURVES = {"roc": curves.roc, "precision_recall": curves.precision_recall, "calibration": curves.calibration}


def leaders_predictions(grid: ResultGrid, standings: dict[str, Standing]) -> tuple[list[Row], list[Row]]:
    """The rows of run_curves and of run_confusions, from the test rows of several splits together."""
    wanted: dict[tuple[str, str], list[tuple[int, int, int]]] = defaultdict(list)
    found: dict[tuple[int, int], dict[int, Predictions]] = {}
    for standing in standings.values():
        [group] = standing.block
        per_split = group.typical("test_rows") * (grid.dataset_rows[group.dataset]["classes"] or 2)
        for member in _leaders(standing):
            found[group.dataset, member] = {}
            succeeded = [
                split for split in group.iterations.tolist() if grid.earned[group.dataset, member, split]
            ]
            for split in succeeded[: int(np.ceil(_ENOUGH_PROBABILITIES / per_split))]:
                wanted[grid.identities[group.dataset, member, split]].append((group.dataset, member, split))
    for (dataset, member, split), predictions in stored_predictions(grid.stored.home, wanted):
        found[dataset, member][split] = predictions
    curve_rows, confusion_rows = [], []
    for (dataset, member), splits in found.items():
        if parts := [splits[split] for split in sorted(splits)]:
            shared = {
                "dataset": grid.datasets[dataset],
                "iterations": len(parts),
                **grid.pipelines[member].columns(),
            }
            curve_rows += [shared | row for row in _curves(parts, grid.positive(dataset))]
            confusion_rows += [shared | row for row in _confusions(parts)]
    return curve_rows, confusion_rows


def _leaders(standing: Standing) -> list[int]:
    """The best variant of each of the first learners, since one learner's variants often look the same."""
    best: dict[str, int] = {}
    for pipeline, member in zip(standing.pipelines, standing.block[0].members, strict=True):
        best.setdefault(pipeline.learner, member)
    return list(best.values())[:_LEADERS]


def _curves(parts: list[Predictions], positive: str | None) -> Iterator[Row]:
    given = [part.probabilities for part in parts if part.probabilities is not None]
    if len(given) < len(parts):
        return
    labels, truth = parts[0].task.labels, np.concatenate([part.truth for part in parts])
    if positive is None and len(labels) == 2:
        positive = labels[int(np.argmin(np.bincount(truth, minlength=2)))]
    # Without a positive class, each class of each row is one case.
    columns = list(range(len(labels))) if positive is None else [labels.index(positive)]
    is_positive, probability = (truth[:, None] == columns).ravel(), np.concatenate(given)[:, columns].ravel()
    if is_positive.any() and not is_positive.all() and np.isfinite(probability).all():
        shared = {"positive": positive, "positive_share": float(is_positive.mean())}
        for name, curve in _CURVES.items():
            x, y = curve(is_positive, probability)
            yield shared | {"curve": name, "x": x.tolist(), "y": y.tolist()}


def _confusions(parts: list[Predictions]) -> Iterator[Row]:
    labels = parts[0].task.labels
    cells = np.concatenate([part.truth.astype(np.int64) * len(labels) + part.predicted for part in parts])
    for cell, rows in zip(*(found.tolist() for found in np.unique(cells, return_counts=True)), strict=True):
        truth, predicted = divmod(cell, len(labels))
        yield {"truth": labels[truth], "predicted": labels[predicted], "rows": rows}
