"""What each data set's leaders predicted: their curves and confusion matrices, or their residuals."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from bench._analysis.grid import ResultGrid
from bench._analysis.standing import Standing
from bench._stats import curves
from bench._store.result_rows import Confusion, Curve, Pooled, Residuals
from bench._store.scores import Tested
from bench._task.base import Predictions
from bench._task.regression import quantile

_LEADERS = 3
_MOST_POINTS = 400
# Further splits are not read once a pipeline has so many probabilities: they would not move a curve.
_ENOUGH_PROBABILITIES = 300_000
_CURVES = {"roc": curves.roc, "precision_recall": curves.precision_recall, "calibration": curves.calibration}


def leaders_predictions(grid: ResultGrid, standings: dict[str, Standing]) -> Iterator[Pooled]:
    """From the test rows of several splits together."""
    wanted = []
    for standing in standings.values():
        [group] = standing.block
        per_split = group.typical("test_rows") * (grid.stored.datasets[group.name].classes or 2)
        for member in leaders(standing):
            succeeded = group.iterations[grid.earned[group.dataset, member, group.iterations]].tolist()
            wanted += [
                (group.dataset, member, split)
                for split in succeeded[: int(np.ceil(_ENOUGH_PROBABILITIES / per_split))]
            ]
    found, splits = dict(grid.predictions(wanted)), dict[tuple[int, int], list[Tested]]()
    for place in filter(found.__contains__, wanted):
        splits.setdefault(place[:2], []).append(found[place])
    for (dataset, member), parts in splits.items():
        whose = Pooled(
            dataset=grid.datasets[dataset], iterations=len(parts), **grid.pipelines[member]._asdict()
        )
        whole = Tested.joined(parts).predictions
        yield from _curves(whose, whole)
        yield from _confusions(whose, whole) if whole.task.labels else [_residuals(whose, whole)]


def leaders(standing: Standing) -> list[int]:
    """The best variant of each of the first learners, since one learner's variants often look the same."""
    best: dict[str, int] = {}
    for pipeline, member in zip(standing.pipelines, standing.block[0].members, strict=True):
        best.setdefault(pipeline.learner, member)
    return list(best.values())[:_LEADERS]


def _curves(whose: Pooled, whole: Predictions) -> Iterator[Curve]:
    if whole.probabilities is None:
        return
    labels, positive = whole.task.labels, whole.task.positive
    if positive is None and len(labels) == 2:
        positive = int(np.argmin(whole.true_rows))
    # Without a positive class, each class of each row is one case.
    columns = list(range(len(labels))) if positive is None else [positive]
    is_positive, probability = (
        (whole.truth[:, None] == columns).ravel(),
        whole.probabilities[:, columns].ravel(),
    )
    weights = np.repeat(np.ones(len(whole.truth)) if whole.weights is None else whole.weights, len(columns))
    share = float(np.average(is_positive, weights=weights))
    if 0 < share < 1 and np.isfinite(probability).all():
        for name, curve in _CURVES.items():
            x, y = curve(is_positive[weights > 0], probability[weights > 0], weights[weights > 0])
            label = None if positive is None else labels[positive]
            yield Curve(
                **vars(whose), curve=name, positive=label, positive_share=share, x=x.tolist(), y=y.tolist()
            )


def _confusions(whose: Pooled, whole: Predictions) -> Iterator[Confusion]:
    labels = whole.task.labels
    cells, counts = np.unique(
        whole.truth.astype(np.int64) * len(labels) + whole.predicted, return_counts=True
    )
    for cell, rows in zip(cells.tolist(), counts.tolist(), strict=True):
        truth, predicted = divmod(cell, len(labels))
        yield Confusion(**vars(whose), truth=labels[truth], predicted=labels[predicted], rows=rows)


def _residuals(whose: Pooled, whole: Predictions) -> Residuals:
    errors, median = whole.predicted - whole.truth, quantile(whole.truth, 0.5, whole.weights)
    shown = np.random.default_rng(0).permutation(len(errors))[:_MOST_POINTS]
    return Residuals(
        **vars(whose),
        mean_miss=whole.mean(np.abs(errors)),
        guessing_miss=whole.mean(np.abs(whole.truth - median)),
        usual_miss=quantile(np.abs(errors), 0.9, whole.weights),
        bias=whole.mean(errors),
        truth=whole.truth[shown].tolist(),
        predicted=whole.predicted[shown].tolist(),
    )
