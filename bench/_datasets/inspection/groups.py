"""Groups: rows that belong together, such as a patient's, and that a split must not part.

A learner that has seen some of a group's rows can recognise the others. Its score then holds only for known
groups. The test measures how much of a quick model's skill rests on that.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bench._arrays import Array, Floats, Ints
from bench._columns.base import ColumnValues
from bench._datasets.inspection import names
from bench._datasets.inspection.ids import can_identify
from bench._datasets.inspection.quick_model import MAX_ROWS, Sample, analysis_of_variance
from bench._datasets.table import is_nested

# What follows the stem of an id such as S01_3 or scan-17-b.png.
_LAST_PART = re.compile(r"[-_./:#][^\W_]{1,8}(\.[A-Za-z]{3,4})?$")
_CODE = re.compile(r"(?=.*\d)[\w#:/.-]+")
_MIN_GROUPS, _MIN_PERSONS = 10, 5
LARGEST_SHARE = 0.25
_MIN_GROUPED_SHARE = 0.6
# In larger groups, most new rows will belong to a known one. Sizes are as the typical row has them.
_MAX_SIZE, _MAX_SIZE_IF_CONSTANT = 25, 200
# The intraclass correlations of the target: that an id needs, at which it hardly varies, and is constant.
_OF_AN_ID, _HARDLY_VARIES, _CONSTANT = 0.25, 0.75, 0.98
# The share of the quick model's skill that new groups must lose, if the column is an id and if not.
_LOSS_OF_AN_ID, _LOSS = 0.1, 0.25
_LEVEL = 1e-4
_MAX_TESTED = 3
_SCREENED_ROWS = 50_000


@dataclass(frozen=True)
class Grouping:
    column: ColumnValues
    # For each row of the table, its group.
    codes: Ints
    # The quick model's scores, such as "AUC 0.51".
    score_on_new: str = ""
    score_on_known: str = ""

    @property
    def is_by_stem(self) -> bool:
        return _has_own_values(self.column)

    @property
    def label(self) -> str:
        """What rows of a group share."""
        if not self.is_by_stem:
            return repr(self.column.name)
        return (
            f"stem of {self.column.name!r}, such as {_LAST_PART.sub('', (self.column.levels or ('',))[0])!r},"
        )


def group_codes(column: ColumnValues) -> Ints:
    """Number each row's group, by its value or else its stem. A row without a value is a group of its own."""
    by_level = np.arange(column.cardinality)
    if column.levels is None:
        by_value = np.unique(column.meanings, return_inverse=True)[1]
    else:
        if _has_own_values(column):
            by_level = np.unique([_LAST_PART.sub("", each) for each in column.levels], return_inverse=True)[1]
        by_value = by_level[column.meanings]
    codes = np.append(by_value, -1)[column.raw.codes].astype(np.int64)
    codes[codes < 0] = codes.max() + 1 + np.arange(np.count_nonzero(codes < 0))
    return codes


def find_groups(
    candidates: Sequence[ColumnValues], features: Sequence[ColumnValues], target: Array
) -> list[Grouping]:
    """Find the columns whose groups matter. None of them lies within another's groups."""
    screened = [grouping for each in candidates if (grouping := _screened(each, target))]
    # Ids first, and then the coarsest groups, which hold the others.
    screened.sort(key=lambda each: (not _is_id(each.column), each.column.levels is None, each.codes.max()))
    found: list[Grouping] = []
    tested = 0
    for grouping in screened:
        if tested == _MAX_TESTED or any(is_nested(grouping.codes, each.codes) for each in found):
            continue
        # A column that is constant within an id's groups, such as an age, describes the group.
        if any(is_nested(each.codes, grouping.codes) for each in found) and not _is_id(grouping.column):
            continue
        tested += 1
        if confirmed := _confirmed(grouping, features, target):
            found = [each for each in found if not is_nested(each.codes, confirmed.codes)] + [confirmed]
    return found


def _has_own_values(column: ColumnValues) -> bool:
    return column.levels is not None and column.variety > 0.9


def _is_id(column: ColumnValues) -> bool:
    if not can_identify(column):
        return False
    return (
        names.names_an_id(column.name)
        or names.names_a_person(column.name)
        or column.share(_CODE.fullmatch) > 0.9
    )


def _screened(column: ColumnValues, target: Array) -> Grouping | None:
    """Look, without a model, for small groups whose rows are alike in the target."""
    is_person = names.names_a_person(column.name) and can_identify(column)
    if column.cardinality < (_MIN_PERSONS if is_person else _MIN_GROUPS) or not column.type.can_drift:
        return None
    if column.variety > 0.9 and column.share(_LAST_PART.search) < 0.9:
        return None
    codes = group_codes(column)
    sizes = np.bincount(codes)
    typical_size = sizes @ sizes / len(codes)
    if sizes.max() > LARGEST_SHARE * len(codes) or typical_size < 1.2:
        return None
    if typical_size > _MAX_SIZE_IF_CONSTANT and not is_person:
        return None
    # Where most rows stand alone, a value that repeats is a common phrase or a round number.
    if not _is_id(column) and (sizes[codes] > 1).mean() < _MIN_GROUPED_SHARE:
        return None
    rows = _whole_groups(codes, _SCREENED_ROWS)
    correlation, p = analysis_of_variance(Sample((), rows, np.empty(0), target[rows]).outcomes, codes[rows])
    if is_person:
        needed = 0.0
    elif typical_size > _MAX_SIZE:
        needed = _CONSTANT
    else:
        needed = _OF_AN_ID if _is_id(column) else _HARDLY_VARIES
    return Grouping(column, codes) if correlation >= needed and p < _LEVEL else None


def _whole_groups(codes: Ints, most: int) -> Ints:
    """Sample about so many rows, in whole groups as far as that leaves enough of them."""
    if len(codes) <= most:
        return np.arange(len(codes))
    random, count = np.random.default_rng(0), int(codes.max()) + 1
    share = min(1, max(most / len(codes), 60 / count))
    rows = np.flatnonzero((random.random(count) < share)[codes])
    return rows if len(rows) <= 2 * most else np.sort(random.choice(rows, most, replace=False))


def _confirmed(grouping: Grouping, features: Sequence[ColumnValues], target: Array) -> Grouping | None:
    column = grouping.column
    sample = Sample.of(
        [*(each for each in features if each is not column), column],
        target,
        _whole_groups(grouping.codes, MAX_ROWS),
    )
    groups = np.unique(grouping.codes[sample.rows], return_inverse=True)[1]
    # Duplicate rows, which the sample lacks, may have made the groups look alike.
    if analysis_of_variance(sample.outcomes, groups)[1] >= _LEVEL:
        return None
    # A number may well tell something of a new group, as a size does.
    is_usable = column.levels is None and not names.names_a_person(column.name)
    usable = sample if is_usable else sample.without([column.name])
    on_new = usable.predicted(sample.random_folds(groups))
    on_known = on_new + _others_residuals(sample.outcomes - on_new, groups)
    baseline, new, known = (
        np.square(sample.outcomes - each).mean() for each in (sample.outcomes.mean(axis=0), on_new, on_known)
    )
    needed = _LOSS_OF_AN_ID if _is_id(column) else _LOSS
    if known >= baseline or min(new, baseline) - known < needed * (baseline - known):
        return None
    return Grouping(column, grouping.codes, sample.score(on_new), sample.score(on_known))


def _others_residuals(residuals: Floats, groups: Ints) -> Floats:
    """Predict each row's residual by the shrunken mean of the others in its group (a random intercept)."""
    correlation = np.clip(analysis_of_variance(residuals, groups)[0], 1e-6, 1 - 1e-6)
    sums = np.column_stack([np.bincount(groups, each) for each in residuals.T])
    others = np.bincount(groups)[groups, None] - 1
    return np.asarray((sums[groups] - residuals) / (others + (1 - correlation) / correlation))
