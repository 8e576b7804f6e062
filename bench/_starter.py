"""A first study for a table, as `benchgrid init` writes it: commented YAML, with a reason for each choice."""

from __future__ import annotations

import os
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from bench._columns.number import Number
from bench._datasets.build import Prepared
from bench._datasets.ids import words_of
from bench._datasets.inspection import ColumnIssue
from bench._datasets.prepare import fetch_in_detail
from bench._datasets.summary import DatasetSummary
from bench._datasets.table import GROUPS, Table
from bench._errors import InputError
from bench._home import Home
from bench._settings import validate
from bench._sources.requirements import SplitRequirements
from bench._sources.spec import DatasetSpec
from bench._wording import counted, quoted
from bench._yaml import as_flow

_WIDTH = 100
# Below this share, the rarer of two classes is what a model is wanted for.
_RARE_SHARE = 0.2
# Among more classes, the ratio of the largest to the smallest at which accuracy hides the small ones.
_UNEVEN_RATIO = 2
_FOLDS = 5
# By the most rows that it suits: repeats of the cross-validation, and points that each search tries.
# None leaves those to the presets, which try 12 to 15.
_BUDGETS = ((2_000, 3, None), (10_000, 2, None), (100_000, 1, 8))
_LARGEST_BUDGET = (1, 4)
# Beyond these, the forest and the network, or shuffling each column, would take most of the time.
_MAX_ROWS_FOR_ALL = 100_000
_MAX_EXPLAINED_COLUMNS = 100
# A run leaves these out by itself. Written down, they stay out as the table grows.
_LEFT_OUT: dict[ColumnIssue, str] = {
    "id": "an id, which says nothing about a new row",
    "leak": "gives the target away. If it is known when you predict, move it to `keep`",
}
_UNREADABLE: dict[ColumnIssue, str] = {
    "text": "free text, which these learners cannot read",
    "dates": "a date, and new rows will have other ones",
    "births": "a date of birth. Give the age instead",
    "clocks": "a time of day. Give the hour as a number instead",
}


class _Choice(NamedTuple):
    value: Any
    reason: str


@dataclass(frozen=True)
class Starter:
    path: Path
    text: str
    # What the table still warns of, read as the study reads it.
    warnings: tuple[str, ...]


def write_starter(home: Home, table_file: Path, settings: dict[str, Any], output: Path | None) -> Starter:
    """`settings` are the user's keys for the data set, such as `target`."""
    spec = validate(DatasetSpec, {**settings, "path": table_file}, table_file)
    path = output or table_file.with_name(f"{spec.name}.yaml")
    if os.path.lexists(path):
        raise InputError(f"{path} exists, and init overwrites nothing. Remove it, or give another --output.")
    [first] = fetch_in_detail(spec, home)
    entry: dict[str, Any] = {"target": spec.target or first.summary.target} | settings
    reasons: dict[str, list[str]] = {}
    if first.could_be_either and _are_amounts(first.summary):
        entry["task"] = "regression"
        reasons["task"] = [
            "The target's numbers look like amounts. If they name classes, say classification."
        ]
        [first] = fetch_in_detail(spec.model_copy(update={"task": "regression"}), home)
    if first.summary.positive is not None and "positive" not in settings:
        entry["positive"] = first.summary.positive
        reasons["positive"] = ["The class to find, which precision and recall are about."]
    if dropped := _dropped(first):
        entry["drop"] = [
            *spec.drop,
            *(_as_setting(name, first) for names in dropped.values() for name in names),
        ]
        reasons["drop"] = [f"{quoted(names, 10)}: {reason}." for reason, names in dropped.items()]
    if codes := _codes(first, entry.get("drop", ())):
        entry["categorical"] = [*spec.categorical, *codes]
        reasons["categorical"] = [f"{quoted(codes, 10)}: numbers that name a kind, and have no order."]

    # What was dropped may have hidden copies.
    spec = validate(DatasetSpec, {**entry, "path": table_file}, table_file)
    [prepared] = fetch_in_detail(spec, home, SplitRequirements(groups=first.named_groups))
    summary = prepared.summary
    if summary.duplicates == "group" and "duplicates" not in settings:
        entry["duplicates"] = "group"
        reasons["duplicates"] = [
            f"{summary.copied_rows:,} rows are copies. Testing a row on its own copy flatters the scores."
        ]
        spec = spec.model_copy(update={"duplicates": "group"})
        [prepared] = fetch_in_detail(spec, home, SplitRequirements(groups=first.named_groups))

    location = os.path.relpath(table_file.parent.resolve() / table_file.name, path.parent.resolve())
    # A bare ~ would be the user's home folder.
    lines = [f"  - path: {as_flow(f'./{location}' if location.startswith('~') else location)}"]
    for key, value in entry.items():
        lines += [line for reason in reasons.get(key, ()) for line in _comment(reason, "    ")]
        lines.append(f"    {key}: {as_flow(value)}")
    for remark in (*prepared.summary.notes, *(f"Check: {warning}" for warning in summary.warnings)):
        lines += _comment(remark, "    ")
    groups = Table.read(home.table(str(first.summary.content_hash))).set_aside.get(GROUPS)
    units = summary.rows if groups is None else int(groups.max()) + 1
    text = "\n".join(_lines(first, summary, lines, units)) + "\n"
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("x", encoding="utf-8") as file:
        file.write(text)
    return Starter(path, text, prepared.summary.warnings)


def _are_amounts(summary: DatasetSummary) -> bool:
    """Many numbered classes are of similar size, where amounts thin out towards their ends."""
    counts = summary.class_counts
    if not all(label.lstrip("+-").replace(".0", "").isdecimal() for label in counts):
        return len(counts) > 5
    return len(counts) > 10 and max(counts.values()) > 4 * min(counts.values())


def _dropped(prepared: Prepared) -> dict[str, list[str]]:
    """The columns to drop, by the reason."""
    found = prepared.found
    # A table of nothing but unreadable columns still needs a feature.
    has_others = sum(len(found.get(each, ())) for each in _UNREADABLE) < len(prepared.summary.features)
    return {
        reason: names
        for issue, reason in (_LEFT_OUT | _UNREADABLE if has_others else _LEFT_OUT).items()
        if (
            names := [
                name
                for name in found.get(issue, ())
                if name not in prepared.summary.table_schema.with_role("group")
            ]
        )
    }


def _codes(prepared: Prepared, dropped: Sequence[str]) -> list[str]:
    """Features such as category_id."""
    whole = (
        each.name
        for each in prepared.summary.table_schema.inputs
        if isinstance(each.type, Number) and each.type.is_integer
    )
    kept = (
        name for name in whole if name not in (*dropped, *prepared.summary.table_schema.with_role("group"))
    )
    return [name for name in kept if len(words := words_of(name)) > 1 and words[-1] == "id"]


def _as_setting(column: str, prepared: Prepared) -> str:
    """Columns that share a name have had their positions added to it, and only those find them."""
    position = prepared.summary.table_schema.source_names.index(column) + 1
    return str(position) if column.endswith(f" ({position})") else column


def _lines(first: Prepared, summary: DatasetSummary, dataset_lines: list[str], units: int) -> list[str]:
    shape = f"{counted(summary.rows, 'row')}, {counted(len(summary.features), 'feature')}"
    aim = f"{summary.classes} classes" if summary.classes else "an amount to predict"
    lines = [*_comment(f"A first study of {shape} and {aim}. Edit it as you like."), "datasets:"]
    lines += [*dataset_lines, "", *_setting("metric", _metric(summary)), ""]
    folds = _resampling(summary, first.named_groups, units)
    if summary.official_splits:
        lines += _comment("The file marks its test rows. For an answer that rests on more than one split:")
        lines.append(f"# resampling: {as_flow(folds.value)}")
    else:
        lines += _setting("resampling", folds)
    for name in first.found.get("dates", [])[:1]:
        lines += _comment(f"{name!r} holds dates. To predict later rows from earlier ones, use this instead:")
        lines.append(f"# resampling: {as_flow({'kind': 'time', 'column': name, 'folds': _FOLDS})}")
    lines += [
        "",
        "learners:",
        *(f"  - {as_flow(each.value):<36}# {each.reason}" for each in _learners(summary)),
    ]
    slower = {"xgboost": "other boosted trees", "catboost": "slower, and good with many categories"}
    lines += [f"  # - {name:<34}# {reason}" for name, reason in slower.items() if find_spec(name)]
    is_narrow = len(summary.features) <= _MAX_EXPLAINED_COLUMNS
    lines += ["", f"# Which columns the scores rest on{'.' if is_narrow else ', which is slow for so many:'}"]
    lines.append(f"{'' if is_narrow else '# '}explain: {{importance: true}}")
    rows, points = f"{summary.rows:,} rows", _budget(summary)[1]
    if points is None:
        reason = f"Each learner brings a small tuning budget, which suits {rows}. For more:"
        return [*lines, "", *_comment(reason), "# tuning: {evaluations: 50}"]
    reason = f"Settings that each learner tries in each split: few, as fits on {rows} are slow."
    return [*lines, "", *_setting("tuning", _Choice({"evaluations": points}, reason))]


def _metric(summary: DatasetSummary) -> _Choice:
    sizes = summary.class_sizes
    if not sizes:
        return _Choice(
            "rmse",
            f"The typical error, in the unit of {summary.target!r}; large errors count most. With mae, all "
            "count by their size.",
        )
    smallest, part = summary.rarest
    share = f"{quoted([smallest])} is {part}"
    if (
        len(sizes) == 2
        and sizes[smallest] < _RARE_SHARE * sum(sizes.values())
        and summary.positive == smallest
    ):
        return _Choice(
            "pr_auc",
            f"The class {share}, so accuracy would reward a model that never predicts it. The area under the "
            "precision-recall curve measures how well those rows are found.",
        )
    if len(sizes) == 2:
        reason = f"The class {share}. AUC measures how well the classes are told apart, at any threshold."
        return _Choice("auc", reason)
    if max(sizes.values()) > _UNEVEN_RATIO * sizes[smallest]:
        return _Choice(
            "balanced_accuracy",
            f"The {len(sizes)} classes are uneven: {share}. Balanced accuracy gives each the same weight.",
        )
    return _Choice("accuracy", f"The {len(sizes)} classes are of similar size, so accuracy is fair to each.")


def _resampling(summary: DatasetSummary, groups: str | None, units: int) -> _Choice:
    # With two classes, a test fold that lacks one has no AUC.
    folds = max(2, min(_FOLDS, *summary.class_counts.values())) if summary.classes == 2 else _FOLDS
    repeats = _budget(summary)[0]
    value: dict[str, Any] = {"kind": "cv", "folds": min(folds, units), "repeats": repeats}
    reason = "Every row is tested."
    if summary.classes:
        value["stratify"], reason = True, "Every row is tested, and each fold keeps the class shares."
    if repeats > 1:
        reason += f" With only {summary.rows:,} rows, repeats even out lucky splits."
    if groups is not None:
        value["groups"] = groups
        reason += f" Rows with one {quoted([groups])} stay together, so that each test is on new ones."
    return _Choice(value, reason)


def _learners(summary: DatasetSummary) -> list[_Choice]:
    learners = [_Choice("baseline", "no skill: the score to beat")]
    if summary.is_codable:
        kind = "logistic" if summary.classes else "linear"
        learners.append(_Choice("elastic_net", f"{kind} regression: simple, and often enough"))
        if summary.rows <= _MAX_ROWS_FOR_ALL:
            learners.append(_Choice({"use": "randomForest", "tune": False}, "strong without tuning"))
            learners.append(_Choice("mlp", "a small neural network, which errs in other ways than trees"))
    booster = "lightgbm" if find_spec("lightgbm") else "hist_gradient_boosting"
    learners.append(_Choice(booster, "boosted trees, which win on most tables"))
    if summary.is_codable:
        learners.append(_Choice("ensemble", "the best mix of the others, from their own fits"))
    return learners


def _budget(summary: DatasetSummary) -> tuple[int, int | None]:
    fitting = ((repeats, points) for rows, repeats, points in _BUDGETS if summary.rows <= rows)
    return next(fitting, _LARGEST_BUDGET)


def _setting(key: str, choice: _Choice) -> list[str]:
    return [*_comment(choice.reason), f"{key}: {as_flow(choice.value)}"]


def _comment(text: str, indent: str = "") -> list[str]:
    return textwrap.wrap(text, _WIDTH, initial_indent=f"{indent}# ", subsequent_indent=f"{indent}# ")
