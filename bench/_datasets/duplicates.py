"""Duplicate rows. A learner that is tested on a copy of a training row is rewarded for its memory.

Rows are compared by 64-bit hashes: among ten million rows, two differing ones share a hash once in
some 400,000 tables.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from bench._arrays import Array, Bools, Ints
from bench._datasets.table import DUPLICATES, TIME, Table, is_nested
from bench._diagnostics import Diagnostics
from bench._formats.cell_hashes import cell_hashes
from bench._formats.options import Duplicates

# Fewer copies than both of these, in every class, hardly move a score.
_MIN_SHARE = 0.01
_MIN_ROWS = 5
# Copies are no chance where they are this many times as common as near-copies would suggest. Correlated
# columns alone make them over 20 times as common in the catalog's blood-transfusion.
_EXCESS = 50
_SAMPLED_ROWS = 50_000
_SAMPLED_COLUMNS = 100


def with_duplicates_handled(
    table: Table, asked: Duplicates, diagnostics: Diagnostics, given_split: Ints | None = None
) -> tuple[Table, int, Duplicates]:
    """Group or drop duplicate rows. Return the table, their number, and what was done with them."""
    duplicates = _Duplicates(table)
    count = int(duplicates.repeats.sum())
    finding = f"{count:,} of {len(table.target):,} rows are duplicates of other rows"
    if asked == "auto" and given_split is not None:
        # Splits that come with the data lose no row to a default.
        groups = duplicates.groups()
        if groups is not None and duplicates.inflate_scores() and not is_nested(groups, given_split):
            diagnostics.warnings.append(
                f"{finding}, and the given splits part some of them, which favours learners that overfit. "
                "`duplicates: group` takes a test row's duplicates out of training."
            )
        return table, count, "keep"
    done = ("group" if duplicates.inflate_scores() else "keep") if asked == "auto" else asked
    if done == "drop" and count:
        table = table.only(~duplicates.repeats)
        diagnostics.format.append(f"{finding}, and were left out.")
    elif done == "group" and (groups := duplicates.groups()) is not None:
        table = replace(table, set_aside=table.set_aside | {DUPLICATES: groups})
        kept = "Rows with the same features stay on one side of every split"
        if asked == "auto":
            diagnostics.notes.append(
                f"{finding}, more than chance gives. {kept}; `duplicates: keep` parts them."
            )
        else:
            diagnostics.format.append(f"{finding}. {kept}.")
    elif asked == "keep" and given_split is None and duplicates.inflate_scores():
        diagnostics.warnings.append(
            f"{finding}. Under `duplicates: keep`, learners are tested on rows that they were trained on, "
            "which favours those that overfit."
        )
    return table, count, done


class _Duplicates:
    def __init__(self, table: Table) -> None:
        self._table = table
        self._features = np.zeros(len(table.target), np.uint64)
        for position, column in enumerate(table.values.T):
            self._features += cell_hashes(column, position)
        # The same values at another time are another event.
        if TIME in table.set_aside:
            self._features += cell_hashes(table.set_aside[TIME], -2)
        self.repeats: Bools = pd.Index(self._features + cell_hashes(table.target, -3)).duplicated()

    def groups(self) -> Ints | None:
        """Per row, a number that it shares with rows of the same features. None if all rows differ."""
        groups, distinct = pd.factorize(self._features)
        return None if len(distinct) == len(groups) else np.asarray(groups, dtype=np.int64)

    def inflate_scores(self) -> bool:
        """Whether there are many, splits can part them, and they are no natural feature of the table."""
        strata = self._table.strata
        copied = np.bincount(strata, weights=self.repeats)
        are_many = ((copied >= _MIN_ROWS) & (copied >= _MIN_SHARE * np.bincount(strata))).any()
        return bool(are_many and not self._stay_together() and not self._are_natural())

    def _stay_together(self) -> bool:
        distinct = len(np.unique(self._features))
        return any(
            len(np.unique(self._features + cell_hashes(codes, -4))) == distinct
            for codes in self._table.set_aside.values()
        )

    def _are_natural(self) -> bool:
        """Test whether rows are equal by chance, in which case near-duplicates are common too.

        Take the pairs of rows that agree in all columns but perhaps one. By chance they agree in that one
        about as often as any two rows do. Copying makes them agree far more often.
        """
        values, random = self._table.values, np.random.default_rng(0)
        rows = random.permutation(len(values))[:_SAMPLED_ROWS]
        whole, pairs = self._features[rows], len(rows) * (len(rows) - 1) / 2
        equal_pairs = _equal_pairs(whole)
        observed = expected = 0.0
        for position in random.permutation(values.shape[1])[:_SAMPLED_COLUMNS].tolist():
            column = cell_hashes(values[rows, position], position)
            chance = _equal_pairs(column) / pairs
            near_pairs = _equal_pairs(whole - column) - equal_pairs
            # The two sides of a Mantel-Haenszel odds ratio, pooled over the columns.
            observed += equal_pairs * (1 - chance)
            expected += near_pairs * chance
        return observed <= _EXCESS * expected


def _equal_pairs(hashes: Array) -> float:
    counts = np.unique(hashes, return_counts=True)[1].astype(np.float64)
    return float((counts * (counts - 1)).sum() / 2)
