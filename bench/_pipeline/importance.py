"""What a job adds for `explain`: the importance of each column, and the scores with fewer training rows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bench._arrays import Floats, Ints
from bench._datasets.table import Table
from bench._datasets.table_rows import TableRows
from bench._methods.cache import Cache, Scope
from bench._methods.metrics.base import Metric
from bench._pipeline.fitted import FittedPipeline
from bench._pipeline.fitter import Fitter
from bench._pipeline.selection import choose
from bench._pipeline.split_context import SplitContext
from bench._stats.estimates import jackknife_deviations
from bench._stats.time_blocks import blocks_in_time
from bench._study.protocol import Pipeline
from bench._study.splits import inner_folds
from bench._study.time_splits import times_of
from bench._task.base import Predictions

# Each column is shuffled among this many test rows. Fewer rows are shuffled more often.
_USUAL_ROWS, _MAX_REPEATS = 2000, 5
# A sample with few rows of a class flatters metrics such as PR AUC, so it grows until it has so many.
_RARE_ROWS, _MAX_ROWS = 100, 100_000
_CELLS_AT_ONCE = 4_000_000
# The parts of the rows that the jackknife leaves out in turn: random ones, or blocks in time.
_RANDOM_PARTS, _BLOCKS_IN_TIME = 12, 6
# Of over twice as many columns, only so many are measured. They are found on a few rows.
_SCREENED_COLUMNS, _SCREENING_ROWS = 100, 200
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
    rows = np.sort(random.permutation(split.test_rows)[: _sample_size(split, metric)])
    repeats = min(max(_USUAL_ROWS // len(rows), 1), _MAX_REPEATS)
    donors = np.concatenate([random.permutation(rows) for _ in range(repeats)])
    parts = np.tile(_jackknife_parts(split, rows, random), repeats)
    shuffler = _Shuffler(split, fitted, np.tile(rows, repeats), donors)

    if len(table.levels) <= 2 * _SCREENED_COLUMNS:
        columns = list(range(len(table.levels)))
        clusters = split.shared.get("related", lambda: related_columns(table, columns))
    else:
        few = random.permutation(len(donors))[:_SCREENING_ROWS]
        columns = _most_used_columns(replace(shuffler, rows=shuffler.rows[few], donors=donors[few]))
        clusters = related_columns(table, columns)
    column_sets = [[column] for column in columns] + clusters

    def losses(predictions: Predictions) -> Floats:
        """Score each repeat, and then all of them without each part."""
        samples = [*np.split(np.arange(len(donors)), repeats), *(parts != part for part in np.unique(parts))]
        return np.array([metric.loss_or_nan(predictions.take(sample)) for sample in samples])

    [unshuffled] = map(losses, shuffler.predictions([[]]))
    results = []
    for shuffled, predictions in zip(column_sets, shuffler.predictions(column_sets), strict=True):
        whole, replicates = np.split(losses(predictions) - unshuffled, [repeats])
        replicates = replicates[~np.isnan(replicates)]
        value = None if np.isnan(whole).any() else float(whole.mean())
        error = float(np.linalg.norm(jackknife_deviations(replicates))) if len(replicates) > 1 else None
        results.append(Importance(shuffled, value, error))
    return results


def _sample_size(split: SplitContext, metric: Metric) -> int:
    if not split.table.classes or metric.id in ("error", "accuracy"):
        return _USUAL_ROWS
    counts = np.bincount(split.table.target[split.test_rows])
    needed = _RARE_ROWS * len(split.test_rows) // counts[counts > 0].min()
    return int(min(max(needed, _USUAL_ROWS), _MAX_ROWS))


def _jackknife_parts(split: SplitContext, rows: Ints, random: np.random.Generator) -> Ints:
    if split.resampling.kind == "time":
        return blocks_in_time(times_of(split.table)[rows], _BLOCKS_IN_TIME)
    return random.permutation(len(rows)) % _RANDOM_PARTS


@dataclass(frozen=True)
class _Shuffler:
    """Predicts test rows, with the values of some columns taken from each row's donor."""

    split: SplitContext
    fitted: FittedPipeline
    rows: Ints
    donors: Ints

    def predictions(self, column_sets: Sequence[list[int]]) -> Iterator[Predictions]:
        """Yield the predictions with each set of columns shuffled. Several share one call of the model."""
        table, size = self.split.table, len(self.rows)
        width = sum(min(len(levels or ()), 1000) or 1 for levels in table.levels) + len(table.classes)
        at_once = max(_CELLS_AT_ONCE // (width * size), 1)
        for start in range(0, len(column_sets), at_once):
            batch = column_sets[start : start + at_once]
            taken = np.tile(self.rows, len(batch))
            values = table.values[taken]
            for block, columns in zip(np.split(values, len(batch)), batch, strict=True):
                block[:, columns] = table.values[self.donors[:, None], columns]
            predictions = self.fitted.predictions(
                TableRows(replace(table, values=values)), *self.split.targets(taken)
            )
            yield from map(predictions.take, np.split(np.arange(len(taken)), len(batch)))


def _most_used_columns(shuffler: _Shuffler) -> list[int]:
    """Find the columns whose shuffling changes the predictions most, by group testing.

    Groups of columns are shuffled as one. The more telling half of them is kept, and each is cut in two. That
    takes a number of predictions that grows with the logarithm of the columns, and not with the columns.
    """
    [unshuffled] = shuffler.predictions([[]])

    def change(shuffled: Predictions) -> float:
        if shuffled.ranking is not None and unshuffled.ranking is not None:
            return float(np.nan_to_num(shuffled.ranking - unshuffled.ranking).var(axis=0).sum())
        if shuffled.task.labels:
            return float(np.mean(shuffled.y_pred != unshuffled.y_pred))
        return float(np.mean((shuffled.y_pred - unshuffled.y_pred) ** 2))

    groups = np.array_split(np.arange(len(shuffler.split.table.levels)), 2 * _SCREENED_COLUMNS)
    while True:
        changes = np.array(list(map(change, shuffler.predictions([group.tolist() for group in groups]))))
        kept = [groups[index] for index in np.argsort(-changes, kind="stable")[:_SCREENED_COLUMNS]]
        if all(len(group) == 1 for group in kept):
            return sorted(int(group[0]) for group in kept)
        groups = [half for group in kept for half in np.array_split(group, 2) if len(half)]


def related_columns(table: Table, columns: list[int]) -> list[list[int]]:
    """Find clusters of correlated columns among these, of which shuffling one alone shows little.

    Numbers go by the correlation of their ranks. A category is related to a column if each
    all but determines the other.
    """
    from scipy.sparse.csgraph import connected_components
    from scipy.stats import rankdata

    sample = table.values[:: max(len(table.values) // _USUAL_ROWS, 1), columns]
    ranks = rankdata(np.nan_to_num(sample, nan=np.finfo(float).max), axis=0)
    scaled = (ranks - ranks.mean(axis=0)) / ranks.std(axis=0).clip(1e-9)
    is_number = np.array([table.levels[column] is None for column in columns])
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
    return [np.array(columns)[groups == each].tolist() for each in np.flatnonzero(np.bincount(groups) > 1)]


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
