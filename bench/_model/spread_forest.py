"""A small random forest that tells from a row's columns how large its error is likely to be."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bench._arrays import Array, Floats
from bench._datasets.table_rows import TableRows
from bench._level_effects import LevelEffects

_TREES, _DEPTH, _MIN_ROWS_OF_A_LEAF = 40, 6, 25
_MAX_LEVELS, _MAX_COLUMNS = 60, 100
# The forest's factors are raised to the best of these powers, if that gains this many standard errors.
_POWERS = (0.5, 0.75, 1.0, 1.25)
_MIN_Z = 2.5
_MIN_FACTOR = 0.05


@dataclass(frozen=True)
class _Inputs:
    """The prediction, the numbers, and each small category as the mean error of its level."""

    numbers: list[int]
    # By position: a value for each level, and last for a missing or an unseen one.
    categories: dict[int, Floats]

    @classmethod
    def learn(cls, rows: TableRows, errors: Floats) -> _Inputs:
        numbers: list[int] = []
        categories: dict[int, Floats] = {}
        table = rows.table
        for position, (column_type, levels) in enumerate(zip(table.schema.types, table.levels, strict=True)):
            if not column_type.can_drift or len(numbers) + len(categories) >= _MAX_COLUMNS:
                continue
            if levels is None:
                numbers.append(position)
            elif len(levels) <= _MAX_LEVELS and column_type.is_feature_itself:
                codes = np.fmin(rows.values[:, position], len(levels)).astype(np.int64)
                effects = LevelEffects.fit(codes, len(levels) + 1, errors[:, None], np.ones(len(codes)))
                categories[position] = effects.shrunken_means[:, 0]
        return cls(numbers, categories)

    def apply(self, rows: TableRows, predicted: Floats) -> Array:
        encoded = [
            means[np.fmin(rows.values[:, position], len(means) - 1).astype(np.int64)]
            for position, means in self.categories.items()
        ]
        columns = np.column_stack([predicted, rows.values[:, self.numbers], *encoded])
        # scikit-learn's trees compare in single precision. A missing value goes below all others.
        return np.asarray(np.nan_to_num(columns, nan=-1e30).clip(-1e30, 1e30), np.float32)


@dataclass(frozen=True)
class SpreadForest:
    """Its trees lie in arrays of all nodes, since scikit-learn takes milliseconds to predict one row."""

    inputs: _Inputs
    roots: Array
    columns: Array
    thresholds: Floats
    # For each node: where rows at most its threshold go, and where the others do. A leaf leads to itself.
    children: Array
    values: Floats
    power: float

    @classmethod
    def learn(cls, rows: TableRows, predicted: Floats, errors: Floats) -> tuple[SpreadForest | None, Floats]:
        """Return the forest, if it tells anything, and its out-of-bag factors for these rows."""
        from sklearn.ensemble import RandomForestRegressor

        if len(errors) < 6 * _MIN_ROWS_OF_A_LEAF or not errors.any():
            return None, np.ones(len(errors))
        errors = (errors / errors.mean()).clip(max=15)
        inputs = _Inputs.learn(rows, errors)
        forest = RandomForestRegressor(
            _TREES,
            max_depth=_DEPTH,
            min_samples_leaf=_MIN_ROWS_OF_A_LEAF,
            max_features=min(1.0, 12 / (1 + len(inputs.numbers) + len(inputs.categories)) + 0.2),
            oob_score=True,
            random_state=0,
        ).fit(inputs.apply(rows, predicted), errors)
        out_of_bag = forest.oob_prediction_.clip(_MIN_FACTOR)
        losses = {power: _laplace_losses(errors, out_of_bag**power) for power in _POWERS}
        power = min(_POWERS, key=lambda each: losses[each].sum())
        gains = _laplace_losses(errors, np.ones(len(errors))) - losses[power]
        if gains.sum() <= _MIN_Z * gains.std() * np.sqrt(len(gains)):
            return None, np.ones(len(errors))

        trees = [each.tree_ for each in forest.estimators_]
        roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
        children = []
        for root, tree in zip(roots, trees, strict=True):
            pairs = np.column_stack([tree.children_left, tree.children_right])
            children.append(root + np.where(pairs < 0, np.arange(tree.node_count)[:, None], pairs))
        columns, thresholds, values = (
            np.concatenate([np.ravel(getattr(tree, name)) for tree in trees])
            for name in ("feature", "threshold", "value")
        )
        return cls(
            inputs, roots, columns.clip(0), thresholds, np.concatenate(children), values, power
        ), out_of_bag**power

    def factors(self, rows: TableRows, predicted: Floats) -> Floats:
        inputs = self.inputs.apply(rows, predicted)
        nodes, each_row = np.tile(self.roots, (len(inputs), 1)), np.arange(len(inputs))[:, None]
        for _ in range(_DEPTH):
            goes_right = inputs[each_row, self.columns[nodes]] > self.thresholds[nodes]
            nodes = self.children[nodes, goes_right.astype(np.int64)]
        return np.asarray(self.values[nodes].mean(axis=1).clip(_MIN_FACTOR) ** self.power)


def _laplace_losses(errors: Floats, factors: Floats) -> Floats:
    """Compute each row's negative log-likelihood, under scales that are in proportion to the factors."""
    scales = factors * np.mean(errors / factors)
    return np.asarray(errors / scales + np.log(scales))
