"""One look at every column, for `run` and `init` alike: what is no feature, and what splits must heed."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Literal

import numpy as np

from bench._arrays import Array, Bools, Ints
from bench._columns.base import ColumnValues
from bench._columns.schema import Role
from bench._datasets import ids
from bench._datasets.leakage import Leak, leak_of
from bench._datasets.table import is_nested, joined
from bench._diagnostics import Diagnostics
from bench._errors import InputError
from bench._formats.dates import looks_like_date
from bench._sources.requirements import SplitRequirements
from bench._wording import quoted

_CLOCK = re.compile(r"(?i)\d\d?:\d\d(:[\d.]+)?( ?[ap]m)?")
_BIRTH = re.compile(r"(?i)birth|born|geburt|naissance|nacimiento|(^|[\W_])(dob|bday)($|[\W_])")
_AMOUNT = re.compile(r"[-+(]?[\d.,]+\)? ?[^\d\s]{1,5}|[^\d\s]{1,3} [-+]?[\d.,]+")
_PART = r"(?i)(is[ _-]?)?({})([ _-]?(set|data|row))?"
_TRAINING_PART = re.compile(_PART.format("train(ing)?"))
_TEST_PART = re.compile(_PART.format("test(ing)?|hold[ _-]?out"))
_VALIDATION_PART = re.compile(_PART.format("val(id(ation)?)?|dev|eval"))

ColumnIssue = Literal["constant", "dates", "births", "clocks", "text", "amounts", "parts", "id", "leak"]
# These columns stay features, of which a learner can make little.
_WARNINGS: dict[ColumnIssue, str] = {
    "constant": "Constant, so of no use: {}.",
    "dates": "Dates, which learners without `input: frame` see as unrelated categories or plain numbers: {}. "
    "To predict later rows from earlier ones, set `resampling: {{kind: time, column: NAME}}`.",
    "births": "Dates of birth, of which learners without `input: frame` make little: {}. Give the age.",
    "clocks": "Times of day, which learners see as unrelated categories: {}. Give the hour as a number.",
    "text": "Free text, which learners without `input: frame` see as one category per distinct text: {}.",
    "amounts": "Numbers with a unit or sign attached, which are read as categories: {}. "
    "Write them as plain numbers.",
}
_LEAKS: dict[Leak, str] = {
    "values": "its values give the target away",
    "gaps": "its gaps give the target away",
    "ranges": "it gives the target away, as if one were cut from the other",
    "apart": "it gives the target away, with a range of its own for each class",
}


@dataclass
class Inspection:
    # The columns that each oddity concerns. A column counts for the first that applies.
    found: dict[ColumnIssue, list[str]] = field(default_factory=dict)
    # The columns that are no features, each with its role and the reason.
    left_out: dict[str, tuple[Role, str]] = field(default_factory=dict)
    # Per row, its group by the ids that repeat; and those ids.
    groups: Ints | None = None
    group_columns: tuple[str, ...] = ()
    # The one id behind them, if it has no gaps and its whole values count.
    named_groups: str | None = None
    # Per row, whether a column marks it as a test row.
    is_test: Bools | None = None


def inspect_columns(
    features: Sequence[ColumnValues],
    target: Array,
    keep: Collection[str],
    requirements: SplitRequirements,
    named_groups: Ints | None,
    diagnostics: Diagnostics,
) -> Inspection:
    """`named_groups` are the study's own, if it has any."""
    leaks: dict[str, Leak] = {}

    def leaks_target(feature: ColumnValues) -> bool:
        if leak := leak_of(feature, target):
            leaks[feature.name] = leak
        return leak is not None

    def is_id(feature: ColumnValues) -> bool:
        is_measured = _holds_dates(feature) or _holds_clock_times(feature) or _holds_amounts(feature)
        if is_measured or not ids.is_id(feature, features, target):
            return False
        # One that cuts across the study's own groups, as films do across viewers, is known for new rows.
        if named_groups is None or feature.variety > 0.5 or not (groups := ids.groups_of(feature)):
            return True
        return is_nested(groups[0], named_groups)

    checks: dict[ColumnIssue, Callable[[ColumnValues], bool]] = {
        "constant": lambda feature: feature.cardinality == 1 and feature.raw.codes.min() >= 0,
        "parts": lambda feature: bool(test_levels(feature)),
        "id": is_id,
        "leak": leaks_target,
        "births": lambda feature: bool(_BIRTH.search(feature.name)) and _holds_dates(feature),
        "dates": _holds_dates,
        "clocks": _holds_clock_times,
        "text": lambda feature: feature.type.kind == "text" or _holds_names(feature),
        "amounts": _holds_amounts,
    }
    found: dict[ColumnIssue, list[ColumnValues]] = {issue: [] for issue in checks}
    for feature in features:
        if feature.name not in keep:
            for issue, applies in checks.items():
                if applies(feature):
                    found[issue].append(feature)
                    break
    useful = len(features) - sum(len(found[each]) for each in ("constant", "parts", "id"))
    if not useful and (unused := [each.name for each in found["id"] + found["parts"]]):
        raise InputError(
            f"no feature is left, since {quoted(unused)} only names or marks the rows. If it is a feature, "
            f"set `keep: [{unused[0]}]`."
        )
    found["leak"] = _without_strong_columns(found["leak"], leaks, useful, diagnostics)

    inspection = Inspection({issue: [each.name for each in same] for issue, same in found.items() if same})
    diagnostics.notes += [
        text.format(quoted(inspection.found[issue], 10)) for issue, text in _WARNINGS.items() if found[issue]
    ]
    reasons = {each.name: "it is an id" for each in found["id"]}
    reasons |= {each.name: _LEAKS[leaks[each.name]] for each in found["leak"]}
    reasons |= {each.name: "it marks training and test rows" for each in found["parts"]}
    inspection.left_out = {name: ("dropped", reason.capitalize()) for name, reason in reasons.items()}
    if found["parts"] and not requirements.states_splits:
        inspection.left_out[found["parts"][0].name] = ("fold", "It marks training and test rows")
        inspection.is_test = marked_test_rows(found["parts"][0], diagnostics)
        del reasons[found["parts"][0].name]
    for reason in dict.fromkeys(reasons.values()):
        names = [name for name in reasons if reasons[name] == reason]
        diagnostics.notes.append(
            f"{quoted(names, 10)} {'is' if len(names) == 1 else 'are each'} left out, as {reason}. To use "
            f"it as a feature, set `keep: [{names[0]}]`."
        )
    # Forward in time, a customer who comes back is what the model will meet.
    if named_groups is None and not requirements.is_timed:
        _find_groups(found["id"], inspection, diagnostics)
    return inspection


def _without_strong_columns(
    suspects: list[ColumnValues], leaks: dict[str, Leak], useful: int, diagnostics: Diagnostics
) -> list[ColumnValues]:
    """Classes that several columns tell apart are just far apart, and a table needs some feature."""
    apart = [each for each in suspects if leaks[each.name] == "apart"]
    staying = suspects if len(suspects) == useful else apart if len(apart) > 1 else []
    if staying:
        diagnostics.warnings.append(
            "Possible leak, as one column alone tells the target: "
            f"{quoted([each.name for each in staying])}. `drop` what is not known when the prediction is "
            "made, and `keep` what is."
        )
    return [each for each in suspects if all(each is not other for other in staying)]


def _find_groups(
    id_columns: Sequence[ColumnValues], inspection: Inspection, diagnostics: Diagnostics
) -> None:
    repeated = {each.name: found for each in id_columns if (found := ids.groups_of(each))}
    if not repeated:
        return
    groups = reduce(joined, (codes for codes, _ in repeated.values()))
    largest = max(np.bincount(codes).max() for codes, _ in repeated.values())
    if np.bincount(groups).max() > max(largest, ids.LARGEST_GROUP_SHARE * len(groups)):
        raise InputError(
            f"the ids {quoted(list(repeated))} repeat and cut across each other, so no split can keep the "
            "rows of each together. Name the one that will be new when the model is used, as in "
            f"`resampling: {{groups: {next(iter(repeated))}}}`, or list those that will be known under "
            "`keep`."
        )
    inspection.groups, inspection.group_columns = groups, tuple(repeated)
    inspection.left_out |= dict.fromkeys(repeated, ("group", "It is an id that repeats"))
    called = " or one ".join(name for _, name in repeated.values())
    for each in id_columns:
        if called == repr(each.name) and each.raw.codes.min() >= 0:
            inspection.named_groups = each.name
    diagnostics.notes.append(
        f"Rows with one {called} stay on one side of every random split, so that each test is on new ones "
        f"({groups.max() + 1:,} groups)."
    )


def test_levels(feature: ColumnValues) -> list[str]:
    """If the column divides the rows into training and test rows, the values that mark a test row."""
    if not 2 <= feature.cardinality <= 6:
        return []
    levels = feature.raw.levels()[0]
    if sorted(map(str.casefold, levels)) in (["0", "1"], ["false", "true"], ["no", "yes"]):
        # A bare `test` or `training` may be something that a person took.
        is_flag = re.match(r"(?i)is|.*(set|data|row)$|hold", feature.name)
        lower, higher = sorted(levels, key=str.casefold)
        if is_flag and _TEST_PART.fullmatch(feature.name):
            return [higher]
        return [lower] if is_flag and _TRAINING_PART.fullmatch(feature.name) else []
    training, validation, test = (
        list(filter(part.fullmatch, levels)) for part in (_TRAINING_PART, _VALIDATION_PART, _TEST_PART)
    )
    return (test or validation) if training and len(training + validation + test) == len(levels) else []


def marked_test_rows(feature: ColumnValues, diagnostics: Diagnostics) -> Bools:
    levels, meanings = feature.raw.levels()
    tested = test_levels(feature)
    is_test = feature.raw.per_row(np.isin(meanings, list(map(levels.index, tested)))) == 1
    diagnostics.notes.append(
        f"The {is_test.sum():,} rows whose {feature.name!r} is {quoted(tested)} are the test set, and all "
        "others train. For other splits, set `resampling`."
    )
    return np.asarray(is_test)


def _holds_dates(feature: ColumnValues) -> bool:
    if feature.levels is not None:
        return feature.share(looks_like_date) > 0.8
    numbers = feature.meanings
    if numbers.min() < 1900_01_01 or numbers.max() > 2100_12_31:
        return False
    return bool((np.isin(numbers % 100, range(1, 32)) & np.isin(numbers // 100 % 100, range(1, 13))).all())


def _holds_clock_times(feature: ColumnValues) -> bool:
    return feature.share(_CLOCK.fullmatch) > 0.8


def _holds_names(feature: ColumnValues) -> bool:
    return feature.levels is not None and feature.cardinality >= 20 and feature.variety > 0.9


def _holds_amounts(feature: ColumnValues) -> bool:
    return feature.cardinality >= 10 and feature.share(_AMOUNT.fullmatch) > 0.9
