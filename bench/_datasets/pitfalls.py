"""Warnings about tables that can be read, but whose results would mislead."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np

from bench._datasets.cells import counted, listed
from bench._datasets.features import Feature
from bench._datasets.target import Target

# In fewer rows, columns are unique or follow the target by chance.
_ENOUGH_ROWS = 20
# Below this, a test set of a fifth expects fewer than two rows of the class.
_TINY_CLASS_ROWS = 10
# A leak leaves at most this share of the errors that guessing the largest class makes.
_LEAK_ERRORS = 0.02
_SAMPLE_LEVELS = 200

_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid|key|index|idx|no|nr|number|rownames)([\W_]|$))|[a-z](Id|ID)$"
)
_DAY = r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d|\d{4})|\d{4}-(0\d|1[0-2])"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"(?i)({_DAY}|\d\d?[-. ]+{_MONTH}[-, ]+\d{{2,4}}|{_MONTH} (\d\d?,? )?\d{{4}})([T ,]+\d\d?:\d\d.*)?"
    r"|\d\d?:\d\d(:[\d.]+)?( ?[ap]m)?"
)
_AMOUNT = re.compile(r"[-+(]?[\d.,]+\)? ?[^\d\s]{1,5}|[^\d\s]{1,3} [-+]?[\d.,]+")
_TRAINING_PART = re.compile(r"(?i)train(ing)?([ _-]?(set|data))?")
_TEST_PART = re.compile(r"(?i)(test(ing)?|hold[ _-]?out|val(id(ation)?)?|dev|eval)([ _-]?(set|data))?")

Pitfall = Literal["constant", "dates", "text", "amounts", "parts", "id", "leak", "spellings"]
# These make the scores doubtful. The others only waste a column.
DOUBTFUL: tuple[Pitfall, ...] = ("id", "leak")
_MESSAGES: dict[Pitfall, str] = {
    "constant": "Constant, so of no use: {}.",
    "dates": "Dates or times, which learners without `input: frame` see as unrelated categories or plain "
    "numbers: {}. To predict later rows from earlier ones, set `resampling: {{kind: time, column: NAME}}`. "
    "Otherwise derive an age or a month from them, or `drop` them.",
    "text": "Free text, which learners without `input: frame` see as one category per distinct text: {}. "
    "`drop` it.",
    "amounts": "Numbers with a unit or sign attached, which are read as categories: {}. "
    "Write them as plain numbers.",
    "parts": "Looks like a division into training and test rows, but is used as a feature: {}. To keep that "
    "division, set `resampling: {{kind: predefined, column: NAME, test: [VALUE]}}`. Otherwise `drop` it.",
    "id": "Looks like an id, which can give the class away through the order of rows: {}. `drop` it.",
    "leak": "Possible leak, as one column alone gives the target away: {}. "
    "`drop` what is not known when the prediction is made.",
    "spellings": "Levels that differ only in letter case, character width or a final point count as "
    "different: {}. If they are one, correct the file.",
}


def find_pitfalls(features: Sequence[Feature], target: Target) -> dict[Pitfall, list[str]]:
    """The names of the columns that each pitfall concerns. A column counts for the first that applies."""
    checks: dict[Pitfall, Callable[[Feature], bool]] = {
        "constant": _is_constant,
        "dates": _holds_dates,
        "text": holds_free_text,
        "amounts": _holds_amounts,
        "parts": lambda feature: bool(held_out_parts(feature.levels or ())),
        "id": _is_id,
        "leak": lambda feature: _leaks(feature, target),
        "spellings": _has_levels_alike,
    }
    found: dict[Pitfall, list[str]] = {pitfall: [] for pitfall in checks}
    for feature in features:
        pitfall = next((pitfall for pitfall, applies in checks.items() if applies(feature)), None)
        if pitfall is not None:
            found[pitfall].append(feature.column.name)
    return {pitfall: names for pitfall, names in found.items() if names}


def warning_of(pitfall: Pitfall, columns: Sequence[str]) -> str:
    return _MESSAGES[pitfall].format(listed(columns, 10))


def held_out_parts(levels: Sequence[str]) -> list[str]:
    """If the levels are words such as train and test, those that are not for training."""
    if not any(map(_TRAINING_PART.fullmatch, levels[:10])):
        return []
    others = [level for level in levels if not _TRAINING_PART.fullmatch(level)]
    return others if all(map(_TEST_PART.fullmatch, others)) else []


def class_warnings(target: Target) -> list[str]:
    warnings = []
    sizes = dict(zip(target.classes, np.bincount(target.codes).tolist(), strict=True))
    tiny = sorted((size, label) for label, size in sizes.items() if size < _TINY_CLASS_ROWS)
    if tiny:
        named = ", ".join(f"{label!r} has {counted(size, 'row')}" for size, label in tiny[:10])
        more = f", and {len(tiny) - 10} more" if len(tiny) > 10 else ""
        warnings.append(f"Tiny classes, which some splits will lack: {named}{more}. `classes` merges labels.")
    spellings: dict[str, list[str]] = {}
    for label in target.classes:
        spellings.setdefault(re.sub(r"^0+(?=\d)|[.,]0*$", "", label.casefold()), []).append(label)
    warnings += [
        f"The labels {listed(alike)} count as different classes. If they are one, merge them with `classes`."
        for alike in spellings.values()
        if len(alike) > 1
    ][:3]
    return warnings


def _share(feature: Feature, test: Callable[[str], object]) -> float:
    levels = feature.levels or ("",)
    return float(np.mean([bool(test(level)) for level in levels[:: 1 + len(levels) // _SAMPLE_LEVELS]]))


def _variety(feature: Feature) -> float:
    """Distinct values per filled cell."""
    return len(feature.meanings) / int(feature.column.counts.sum())


def _is_constant(feature: Feature) -> bool:
    return bool(feature.meanings.min() == feature.meanings.max() and feature.column.codes.min() >= 0)


def _has_levels_alike(feature: Feature) -> bool:
    # Single letters are often codes whose case matters.
    words = [level for level in feature.levels or () if len(level) > 1]
    return len({unicodedata.normalize("NFKC", word).casefold().rstrip(".") for word in words}) < len(words)


def _holds_dates(feature: Feature) -> bool:
    if feature.levels is not None:
        return _share(feature, _DATE.fullmatch) > 0.8
    numbers = feature.meanings
    if numbers.min() < 1900_01_01 or numbers.max() > 2100_12_31:
        return False
    return bool((np.isin(numbers % 100, range(1, 32)) & np.isin(numbers // 100 % 100, range(1, 13))).all())


def holds_free_text(feature: Feature) -> bool:
    varied = len(feature.meanings) >= _ENOUGH_ROWS / 2 and _variety(feature) > 0.2
    return varied and _share(feature, lambda level: level.count(" ") >= 3) > 0.5


def _holds_amounts(feature: Feature) -> bool:
    return len(feature.meanings) >= _ENOUGH_ROWS / 2 and _share(feature, _AMOUNT.fullmatch) > 0.9


def _is_id(feature: Feature) -> bool:
    numbers, variety = feature.meanings, _variety(feature)
    if variety <= 0.5 or (feature.levels is None and (numbers != np.round(numbers)).any()):
        return False
    if _ID_NAME.search(feature.column.name):
        return True
    if len(numbers) < _ENOUGH_ROWS:
        return False
    if feature.levels is not None:
        return True
    # Amounts can all differ too, but they neither rise row by row nor fill a range.
    rising = (numbers[1:] > numbers[:-1]).all()
    return variety == 1 and bool(rising or numbers.max() < numbers.min() + 2 * len(numbers))


def _leaks(feature: Feature, target: Target) -> bool:
    rows, classes, values = len(target.codes), len(target.classes), len(feature.meanings) + 1
    if rows < _ENOUGH_ROWS:
        return False
    # A value that few rows share predicts their class trivially. Missing counts as a value: it leaks too.
    if values <= rows / 4 and values * classes <= 10 * rows:
        pairs = (feature.column.codes + np.int64(1)) * classes + target.codes
        counts = np.bincount(pairs, minlength=values * classes).reshape(values, classes)
        if rows - counts.max(axis=1).sum() <= _LEAK_ERRORS * (rows - counts.sum(axis=0).max()):
            return True
    if feature.levels is not None or feature.column.codes.min() < 0:
        return False
    # The amount that the classes were cut from: their ranges do not overlap.
    numbers = feature.meanings[feature.column.codes]
    lowest, highest = np.full(classes, np.inf), np.full(classes, -np.inf)
    np.minimum.at(lowest, target.codes, numbers)
    np.maximum.at(highest, target.codes, numbers)
    order = np.argsort(lowest)
    return bool((highest[order][:-1] < lowest[order][1:]).all())
