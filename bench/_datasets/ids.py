"""Ids: columns that name a row, or the patient or customer that several rows belong to.

An id says nothing about a new row, yet it can give the target away through the order of rows. Where it
repeats, a learner can also recognise a test row's owner by the other columns, so its rows must stay together.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

from bench._arrays import Array, Floats, Ints
from bench._columns.base import ColumnValues

_ID_WORDS = {"id", "uuid", "guid", "rownames", "rowid", "pk"}
# These end the name of an id, as in `order_no`, but also of other things, as in `house_number`.
_NUMBER_WORDS = {"no", "nr", "nbr", "num", "number", "key", "serial", "ref", "idx"}
_WHOLE_NAMES = re.compile(r"row names|serial|mrn|ssn")
# These may also be a price index, or a row of seats.
_COUNTER_NAMES = re.compile(r"index|row|unnamed 0|column 1")
_OWNERS = re.compile(
    r"patient|subject|participant|respondent|person|individual|customer|cust|client|user|member|employee|"
    r"student|pupil|applicant|borrower|donor|driver|player|speaker|author|writer|account|household|family|"
    r"session|device|animal|mrn|ssn"
)
# New rows will be of the same kinds, so these are features even if they are called an id.
_KINDS = re.compile(
    r"(sub)?(cat(egory)?|type|class|kind)|status|level|grade|tier|plan|segment|genre|brand|model|product|item|"
    r"sku|region|country|state|city|county|district|area|zone|zip(code)?|post(al|code)|location|store|shop|"
    r"branch|department|dept|channel|source|campaign|currency|language|gender|colou?r|job|occupation|industry|"
    r"sector|diagnosis|reason|method"
)
_AMOUNTS = re.compile(r"age|years?|months?|weeks?|days?|hours?|count|amount|price|score|size|total|of")
# What follows the stem of an id such as S01_3 or scan-17-b.png.
_LAST_PART = re.compile(r"[-_./:#][^\W_]{1,8}(\.[A-Za-z]{3,4})?$")

# In fewer rows, values all differ by chance.
_ENOUGH_VALUES = 20
_MIN_OWNERS = 5
_MIN_STEMS = 10
# With more rows for each value than this, most new rows will have a value that is known.
_FEW_ROWS_EACH = 10
_MAX_ROWS_EACH_UNNAMED = 50
LARGEST_GROUP_SHARE = 0.25
_SAMPLED_PAIRS = 1000
_SAMPLED_COLUMNS = 30


def words_of(name: str) -> list[str]:
    """Such as "patient" and "id" for PatientID, patient_id and patientid."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()
    return re.findall(r"[^\W_]+", re.sub(rf"\b({_OWNERS.pattern})(id|no)\b", r"\1 \2", spaced)) or [""]


def is_id(feature: ColumnValues, features: Sequence[ColumnValues], target: Array) -> bool:
    numbers, words = feature.meanings, words_of(feature.name)
    is_text = feature.levels is not None
    if feature.share(lambda level: " " in level) > 0.5 and not _ID_WORDS & set(words):
        return False
    if not is_text and (numbers != np.round(numbers)).any():
        return False
    count, variety = feature.cardinality, feature.variety
    is_coded = not is_text or feature.share(re.compile(r"\d").search) > 0.5
    is_called_id = bool(_ID_WORDS & set(words) or _WHOLE_NAMES.fullmatch(" ".join(words)))
    is_numbered = words[-1] in _NUMBER_WORDS
    subject = [word for word in words if word not in _ID_WORDS | _NUMBER_WORDS]
    # Files that were joined end to end count from the start more than once.
    is_counter = not is_text and _COUNTER_NAMES.fullmatch(" ".join(words)) and count >= _ENOUGH_VALUES
    if is_counter and (np.diff(feature.values()) == 1).mean() > 0.9:
        return True
    if variety > 0.9 and (is_called_id or (is_numbered and count >= _ENOUGH_VALUES)):
        return True
    if any(map(_KINDS.fullmatch, subject[-1:])) and variety < 1:
        return False
    is_dense = is_text or numbers.max() < numbers.min() + 2 * count
    if not subject or _OWNERS.fullmatch(subject[-1]):
        # A bare `subject` may be taught at school, and `num_user` is a count.
        is_bare = len(words) == 1 and is_coded and (is_dense or numbers.min() >= 1000)
        if is_called_id or (subject and (is_numbered or is_bare)):
            return count >= _MIN_OWNERS
    if count < _ENOUGH_VALUES:
        return False
    if is_called_id:
        return variety >= 1 / _FEW_ROWS_EACH or _rows_are_alike(feature, features, target)
    if any(map(_AMOUNTS.fullmatch, words)) and not is_text:
        return False
    if is_text and variety > 0.9:
        return is_coded
    if variety == 1:
        # Amounts can all differ and be sorted, but they neither fill a range nor rise in even steps.
        return bool(is_dense or len(np.unique(np.diff(numbers))) == 1)
    return is_dense and variety >= 1 / _MAX_ROWS_EACH_UNNAMED and _rows_are_alike(feature, features, None)


def groups_of(feature: ColumnValues) -> tuple[Ints, str] | None:
    """Per row of an id that repeats, or whose stem does, its group; and how to call the groups."""
    name, codes = feature.name, feature.raw.codes
    if feature.levels is not None and feature.variety > 0.5:
        stems = np.unique([_LAST_PART.sub("", level) for level in feature.levels], return_inverse=True)[1]
        groups = _with_gaps_apart(stems[feature.meanings], codes)
        is_shared = _MIN_STEMS <= stems.max() + 1 <= 0.9 * len(stems)
        if is_shared and np.bincount(groups).max() <= LARGEST_GROUP_SHARE * len(groups):
            example = _LAST_PART.sub("", feature.levels[0])
            return groups, f"stem of {name!r}, such as {example[:60]!r},"
    if feature.variety == 1:
        return None
    # Not by their meanings: long ids that differ in their last digits are one float.
    return _with_gaps_apart(feature.raw.levels()[1], codes), repr(name)


def _with_gaps_apart(per_distinct: Array, codes: Array) -> Ints:
    """A row without an id is a group of its own."""
    groups = np.where(codes < 0, len(per_distinct) + np.arange(len(codes)), per_distinct[codes])
    return np.asarray(np.unique(groups, return_inverse=True)[1], dtype=np.int64)


def _rows_are_alike(feature: ColumnValues, features: Sequence[ColumnValues], target: Array | None) -> bool:
    """Whether rows of one value resemble each other far more than they do the rows of the next value.

    The next value, and not any other, so that an amount which other columns follow is no id.
    """
    if feature.raw.counts.max() > LARGEST_GROUP_SHARE * len(feature.raw.codes):
        return False
    values = feature.values()
    order = np.argsort(values, kind="stable")[: int(feature.raw.counts.sum())]
    is_same = values[order[1:]] == values[order[:-1]]
    within, between = (
        np.stack([order[places], order[places + 1]])[:, :: 1 + len(places) // _SAMPLED_PAIRS]
        for places in (np.flatnonzero(is_same), np.flatnonzero(~is_same))
    )
    if within.shape[1] < _ENOUGH_VALUES:
        return False
    if target is not None:
        near, far = (np.mean(target[pairs[0]] != target[pairs[1]]) for pairs in (within, between))
        if near < far / 10:
            return True
    others = [each for each in features[:: 1 + len(features) // _SAMPLED_COLUMNS] if each is not feature]
    if len(others) < 2:
        return False
    near, far = (np.array([_distances(each, pairs) for each in others]) for pairs in (within, between))
    # Copied rows are alike in every column, and are dealt with as copies.
    near = near[:, near.any(axis=0)]
    if near.shape[1] < _ENOUGH_VALUES:
        return False
    return bool((near.mean(axis=1) < far.mean(axis=1) / 3).sum() >= max(2, len(others) / 2))


def _distances(feature: ColumnValues, pairs: Ints) -> Floats:
    first, second = feature.values(pairs)
    distances = np.nan_to_num(np.abs(first - second))
    return np.asarray(distances if feature.levels is None else np.sign(distances))
