"""What a job adds for `explain`: the importance of each column, and the scores with fewer training rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bench._arrays import Floats, Ints
from bench._datasets.table import Table
from bench._datasets.table_rows import TableRows
from bench._methods.cache import Cache, Scope
from bench._methods.metrics.base import Metric
from bench._pipeline.fitted import FittedPipeline, Fitter
from bench._pipeline.selection import choose
from bench._pipeline.split_context import SplitContext
from bench._study.protocol import Pipeline
from bench._study.splits import inner_folds
from bench._task.base import Predictions

# Each column is shuffled among at most this many test rows. Fewer rows are shuffled more often.
_MAX_ROWS, _MAX_REPEATS = 2000, 5
_CELLS_AT_ONCE = 4_000_000
_BOOTSTRAPS = 12
_CLOSELY_RELATED = 0.9
# The training rows are dealt into this many pieces, of which a point of a curve takes its share.
_PIECES = 40


class Importance(NamedTuple):
    #: The positions of one column, or of closely related ones that were shuffled together.
    columns: list[int]
    #: By how much the score gets worse, and its standard error over the test rows.
    value: float | None
    error: float | None


def importances(split: SplitContext, fitted: FittedPipeline, metric: Metric) -> list[Importance]:
    """Measure permutation importances on the test rows. All pipelines of a split get the same shuffles."""
    table, random = split.table, np.random.default_rng(split.seed(None, "importance"))
    rows = np.sort(random.permutation(split.test_rows)[:_MAX_ROWS])
    repeats = min(_MAX_ROWS // len(rows), _MAX_REPEATS)
    donors = np.concatenate([random.permutation(rows) for _ in range(repeats)])
    bootstraps = random.integers(len(rows), size=(_BOOTSTRAPS, len(rows)))
    width = sum(min(len(levels or ()), 1000) or 1 for levels in table.levels) + len(table.classes)

    def shuffled(parts: Sequence[list[int]]) -> Predictions:
        taken = np.tile(rows, repeats * len(parts))
        values = table.values[taken]
        for block, columns in zip(np.split(values, len(parts)), parts, strict=True):
            block[:, columns] = table.values[donors[:, None], columns]
        raw = TableRows(replace(table, values=values))
        return fitted.predictions(raw, *split.targets(taken))

    def losses(predictions: Predictions, first: int) -> Floats:
        """Score each repeat, and then each bootstrap sample, for which the repeats take turns."""
        starts = first + len(rows) * np.arange(repeats)
        samples = [
            *(start + np.arange(len(rows)) for start in starts),
            *(np.resize(starts, len(bootstraps))[:, None] + bootstraps),
        ]
        return np.array([metric.loss_of(predictions.take(each)) for each in samples], np.float64)

    parts = [[position] for position in range(len(table.levels))] + split.shared.get(
        "related", lambda: related_columns(table)
    )
    unshuffled, results = losses(shuffled([[]]), 0), []
    at_once = max(_CELLS_AT_ONCE // (width * len(donors)), 1)
    for start in range(0, len(parts), at_once):
        predictions = shuffled(parts[start : start + at_once])
        for position, columns in enumerate(parts[start : start + at_once]):
            whole, resampled = np.split(losses(predictions, position * len(donors)) - unshuffled, [repeats])
            resampled = resampled[~np.isnan(resampled)]
            value = None if np.isnan(whole).any() else float(whole.mean())
            results.append(
                Importance(columns, value, float(resampled.std(ddof=1)) if len(resampled) > 2 else None)
            )
    return results


def related_columns(table: Table) -> list[list[int]]:
    """Find groups of correlated columns, of which shuffling one alone shows little.

    Numbers go by the correlation of their ranks. A category is related to a column if each
    all but determines the other.
    """
    from scipy.sparse.csgraph import connected_components
    from scipy.stats import rankdata

    sample = table.values[:: max(len(table.values) // _MAX_ROWS, 1)]
    ranks = rankdata(np.nan_to_num(sample, nan=np.finfo(float).max), axis=0)
    scaled = (ranks - ranks.mean(axis=0)) / ranks.std(axis=0).clip(1e-9)
    is_number = np.array([levels is None for levels in table.levels])
    is_related = (np.abs(scaled.T @ scaled) > _CLOSELY_RELATED * len(sample)) & np.outer(is_number, is_number)
    codes = [np.unique(column, return_inverse=True)[1] for column in ranks.T]
    # With a level for nearly every row, a column would determine any other.
    few = [position for position, each in enumerate(codes) if 0 < each.max() < len(sample) / 10]
    entropies = {position: _entropy(codes[position]) for position in few}
    for first in (position for position in few if not is_number[position]):
        for second in few:
            larger, smaller = sorted([entropies[first], entropies[second]], reverse=True)
            if smaller > _CLOSELY_RELATED * larger:
                both = _entropy(codes[first] * (codes[second].max() + 1) + codes[second])
                is_related[first, second] |= larger + smaller - both > _CLOSELY_RELATED * larger
    groups = connected_components(is_related, directed=False)[1]
    return [np.flatnonzero(groups == each).tolist() for each in np.flatnonzero(np.bincount(groups) > 1)]


def _entropy(codes: Ints) -> float:
    shares = np.bincount(codes) / len(codes)
    return -float(shares @ np.log(shares + 1e-300))


def score_with_share(
    split: SplitContext, pipeline: Pipeline, share: float, metric: Metric
) -> tuple[int, float | None]:
    """Compute a point of the learning curve: a number of training rows, and the test score with those.

    Smaller shares lie within larger ones. Groups stay whole, and a split by time keeps its newest rows.
    """
    rows = split.train_rows
    if split.resampling.kind == "time":
        rows = rows[-max(round(share * len(rows)), 2) :]
    else:
        evenly = split.resampling.model_copy(update={"stratify": True})
        pieces = inner_folds(split.table, evenly, rows, _PIECES, split.seed(None, "curve"), split.iteration)
        rows = np.sort(
            np.concatenate([piece for _, piece in pieces[: max(round(share * len(pieces)), 1)]] or [rows])
        )
    smaller = replace(split, shared=Scope(Cache()), rows=(rows, split.test_rows))
    try:
        fitted = Fitter(smaller, pipeline, choose(smaller, pipeline)).fit().finish()
        return len(rows), metric.score(
            fitted.predictions(split.raw.take(split.test_rows), *split.targets(split.test_rows))
        )
    except Exception:
        # Too few rows for this learner. The curve does without the point.
        return len(rows), None
