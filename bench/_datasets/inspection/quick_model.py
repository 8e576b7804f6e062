"""A quick model on a bounded sample of rows, which tells whether a choice about a table matters.

It is a small forest of extremely randomised trees (Geurts et al. 2006). It needs no tuning and no coding of
categories, and memorises near-duplicates as readily as the strongest learners do.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bench._arrays import Array, Floats, Ints
from bench._columns.base import ColumnValues
from bench._wording import score_text

MAX_ROWS = 4000
# In fewer rows, any pattern can be chance.
MIN_ROWS = 20
FOLDS = 3
_MAX_COLUMNS = 150
_MAX_CLASSES = 30
_TREES = 24
# With fewer columns, equal rows come about by chance.
_MIN_COLUMNS_FOR_DUPLICATES = 4

Folds = Sequence[tuple[Ints, Ints]]


@dataclass(frozen=True)
class Sample:
    """Some distinct rows of a table."""

    columns: Sequence[ColumnValues]
    # Their positions in the table.
    rows: Ints
    # Rows by columns. A date is its days, and a category its level's index.
    values: Floats
    # Class indices, or floats.
    target: Array

    @classmethod
    def of(cls, columns: Sequence[ColumnValues], target: Array, rows: Ints | None = None) -> Sample:
        """Take these rows, or random ones, without their exact duplicates."""
        is_random = rows is None
        if rows is None:
            rows = np.sort(
                np.random.default_rng(0).choice(len(target), min(len(target), MAX_ROWS), replace=False)
            )
        values = np.array([numbers_of(each, rows) for each in columns]).T
        # Random weights give equal rows, and hardly any others, the same sum.
        sums = np.nan_to_num(values, nan=np.pi) @ np.random.default_rng(0).random(len(columns)) + target[rows]
        distinct = np.sort(np.unique(sums, return_index=True)[1])
        is_natural = is_random and len(columns) < _MIN_COLUMNS_FOR_DUPLICATES
        kept = np.arange(len(rows)) if is_natural or len(distinct) < len(rows) / 10 else distinct
        return cls(columns, rows[kept], values[kept], target[rows[kept]])

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def has_classes(self) -> bool:
        return self.target.dtype.kind != "f"

    @cached_property
    def classes(self) -> Ints:
        """The largest classes, sorted."""
        classes, counts = np.unique(self.target, return_counts=True)
        return np.sort(classes[np.argsort(-counts, kind="stable")[:_MAX_CLASSES]])

    @cached_property
    def outcomes(self) -> Floats:
        """Rows by columns: the continuous target, or an indicator for each class."""
        return (
            (self.target[:, None] == self.classes).astype(float) if self.has_classes else self.target[:, None]
        )

    def position(self, name: str) -> int:
        return [each.name for each in self.columns].index(name)

    def only(self, names: Collection[str]) -> Sample:
        kept = [position for position, each in enumerate(self.columns) if each.name in names]
        return replace(self, columns=[self.columns[each] for each in kept], values=self.values[:, kept])

    def without(self, names: Collection[str]) -> Sample:
        return self.only({each.name for each in self.columns} - set(names))

    def random_folds(self, groups: Ints | None = None) -> Folds:
        """`groups` has each sampled row's group, if groups stay together."""
        units = np.arange(len(self)) if groups is None else np.unique(groups, return_inverse=True)[1]
        folds = (np.random.default_rng(0).permutation(units.max() + 1) % FOLDS)[units]
        return [(np.flatnonzero(folds != each), np.flatnonzero(folds == each)) for each in np.unique(folds)]

    def predicted(self, folds: Folds) -> Floats:
        """Predict each fold's outcomes from its training rows. NaN for a row that no fold tests."""
        predicted = np.full(self.outcomes.shape, np.nan)
        for train, test in folds:
            if self.columns:
                predicted[test] = self._forest(train).predict(self._inputs[test]).reshape(len(test), -1)
            else:
                predicted[test] = self.outcomes[train].mean(axis=0)
        return predicted

    def importances(self) -> Floats:
        """Rate the columns by how much the forest's splits on them lower its loss."""
        importances = np.zeros(len(self.columns))
        importances[self._used] = self._forest(np.arange(len(self))).feature_importances_
        return importances

    def unexplained(self, predicted: Floats) -> float:
        """Compute the errors, or the squared error, as a share of those of the best constant."""
        is_tested = ~np.isnan(predicted[:, 0])
        target, predicted = self.target[is_tested], predicted[is_tested]
        if self.has_classes:
            baseline = len(target) - np.bincount(target).max()
            return float((self.classes[predicted.argmax(axis=1)] != target).sum() / max(baseline, 1))
        return float(np.mean((predicted[:, 0] - target) ** 2) / (target.var() or 1))

    def score(self, predicted: Floats) -> str:
        """Describe predictions by a usual metric, such as "AUC 0.85"."""
        from sklearn.metrics import roc_auc_score

        is_tested = ~np.isnan(predicted[:, 0])
        target, predicted = self.target[is_tested], predicted[is_tested]
        if not self.has_classes:
            return f"RMSE {score_text(float(np.sqrt(np.mean((predicted[:, 0] - target) ** 2))))}"
        if len(self.classes) == len(np.unique(target)) == 2:
            return f"AUC {roc_auc_score(target, predicted[:, 1]):.2f}"
        return f"accuracy {np.mean(self.classes[predicted.argmax(axis=1)] == target):.2f}"

    @cached_property
    def _used(self) -> Ints:
        """Of very many columns, the forest gets those that correlate most with the outcomes."""
        if len(self.columns) <= _MAX_COLUMNS:
            return np.arange(len(self.columns))
        strength = np.abs(standardised(self.values).T @ standardised(self.outcomes)).max(axis=1)
        return np.sort(np.argsort(-strength, kind="stable")[:_MAX_COLUMNS])

    @cached_property
    def _inputs(self) -> Array:
        """Ranks suit the random cut points of such trees. A missing value ranks last."""
        return np.column_stack([ranks(self.values[:, each]) for each in self._used]).astype(np.float32)

    def _forest(self, rows: Ints):  # type: ignore[no-untyped-def]
        from sklearn.ensemble import ExtraTreesRegressor

        width = len(self._used)
        forest = ExtraTreesRegressor(
            _TREES, min_samples_leaf=2, max_features=min(width, 8 + width // 4), random_state=0
        )
        return forest.fit(self._inputs[rows], self.outcomes[rows].squeeze())


def numbers_of(column: ColumnValues, rows: Ints | slice = slice(None)) -> Floats:
    """Return a column's numbers, days, or indices of levels."""
    values = column.values(rows)
    return values if column.type.can_drift else column.type.days(values, column.levels)


def ranks(values: Floats) -> Floats:
    """Rank from 0 to 1. Ties share their mean rank, and missing values come last."""
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((np.cumsum(counts) - counts / 2)[inverse] / len(values))


def standardised(values: Floats) -> Floats:
    """Give each column the mean 0 and the variance 1, with 0 for a missing value."""
    is_known = ~np.isnan(values)
    centred = np.where(is_known, values - np.nansum(values, axis=0) / is_known.sum(axis=0).clip(1), 0)
    spread = centred.std(axis=0)
    return np.asarray(centred / np.where(spread > 0, spread, 1))


def analysis_of_variance(outcomes: Floats, groups: Ints) -> tuple[float, float]:
    """Test whether groups differ in the outcomes. Returns the intraclass correlation and the p-value."""
    from scipy.special import fdtrc

    sizes = np.bincount(groups)
    rows, count = len(groups), np.count_nonzero(sizes)
    centred = outcomes - outcomes.mean(axis=0)
    total = np.square(centred).sum()
    if count < 2 or rows <= count or not total:
        return 0.0, 1.0
    between = sum((np.square(np.bincount(groups, each)) / sizes.clip(1)).sum() for each in centred.T)
    within = max(total - between, total * 1e-12) / (rows - count)
    ratio = between / (count - 1) / within
    typical_size = (rows - sizes @ sizes / rows) / (count - 1)
    return float((ratio - 1) / (ratio - 1 + typical_size)), float(fdtrc(count - 1, rows - count, ratio))
