"""A first study for a table, as `benchgrid init` writes it: commented YAML, with a reason for each choice.

It states what `run` would decide of the same table, so that the decisions stay as the table grows.
"""

from __future__ import annotations

import os
import textwrap
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from bench._datasets.prepare import fetch_in_detail
from bench._datasets.summary import DatasetSummary
from bench._errors import InputError
from bench._home import Home
from bench._questions import Answer, Question, QuestionError, with_answer
from bench._settings import validate
from bench._sources.spec import DatasetSpec
from bench._task import TASKS
from bench._task.classification import IMBALANCED_METRIC
from bench._wording import counted, quoted
from bench._yaml import as_flow

_WIDTH = 100
_FOLDS = 5
# By the most rows that it suits: repeats of the cross-validation, and trials of each search.
# None leaves those to the presets, which have 12 to 15.
_BUDGETS = ((1_000, 3, None), (3_000, 2, None), (100_000, 1, 8))
_LARGEST_BUDGET = (1, 4)
# Beyond this, shuffling each column would take most of the time.
_MAX_EXPLAINED_COLUMNS = 100


class _Choice(NamedTuple):
    value: Any
    reason: str


@dataclass(frozen=True)
class Starter:
    path: Path
    text: str
    summary: DatasetSummary


def write_starter(
    home: Home,
    table_file: Path,
    settings: Mapping[str, Any],
    output: Path | None,
    ask: Callable[[Question], Answer] | None = None,
) -> Starter:
    """`settings` are the user's keys for the data set. Without `ask`, any question raises QuestionError."""
    spec = validate(DatasetSpec, {**settings, "path": table_file}, table_file)
    path = output or table_file.with_name(f"{spec.name}.yaml")
    if os.path.lexists(path):
        raise InputError(f"{path} exists, and init overwrites nothing. Remove it, or give another --output.")
    summary, answered = _read(home, table_file, settings, ask)
    location = os.path.relpath(table_file.parent.resolve() / table_file.name, path.parent.resolve())
    # A bare ~ would be the user's home folder.
    entry = [f"  - path: {as_flow(f'./{location}' if location.startswith('~') else location)}"]
    for key, choice in _dataset_settings(summary, answered).items():
        entry += [*_comment(choice.reason, "    "), f"    {key}: {as_flow(choice.value)}"]
    for remark in (*summary.notes, *(f"Check: {warning}" for warning in summary.warnings)):
        entry += _comment(remark, "    ")
    text = "\n".join(_lines(summary, entry)) + "\n"
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("x", encoding="utf-8") as file:
        file.write(text)
    return Starter(path, text, summary)


def _read(
    home: Home, table_file: Path, settings: Mapping[str, Any], ask: Callable[[Question], Answer] | None
) -> tuple[DatasetSummary, Mapping[str, Any]]:
    """Read the table until no question is left. An answer can bring another, as naming the target does."""
    while True:
        try:
            [prepared] = fetch_in_detail(
                validate(DatasetSpec, {**settings, "path": table_file}, table_file), home
            )
        except QuestionError as error:
            if ask is None:
                raise
            for question in error.questions:
                settings = with_answer(settings, ask(question))
        else:
            return prepared.summary, settings


def _dataset_settings(summary: DatasetSummary, stated: Mapping[str, Any]) -> dict[str, _Choice]:
    choices = {"target": _Choice(summary.target, "")} | {
        key: _Choice(value, "") for key, value in stated.items()
    }
    choices.setdefault("task", _Choice(summary.task, ""))
    if summary.positive is not None:
        reason = "The class to find, which precision and recall are about."
        choices.setdefault("positive", _Choice(summary.positive, reason))
    names = summary.table_schema.source_names
    # Columns that share a name have had their positions added to it, and only those find them.
    dropped = [
        str(names.index(name) + 1) if name.endswith(f" ({names.index(name) + 1})") else name
        for name, role in summary.inferred_roles.items()
        if role == "dropped"
    ]
    if dropped:
        choices["drop"] = _Choice(with_answer(stated, Answer("", "drop", dropped))["drop"], "")
    if summary.duplicates == "group":
        choices.setdefault("duplicates", _Choice("group", ""))
    return choices


def _lines(summary: DatasetSummary, entry: list[str]) -> list[str]:
    shape = f"{counted(summary.rows, 'row')}, {counted(len(summary.features), 'feature')}"
    aim = f"{summary.classes} classes" if summary.classes else "a number to predict"
    lines = [*_comment(f"A first study of {shape} and {aim}. Edit it as you like."), "datasets:", *entry, ""]
    lines += _setting("metric", _metric(summary))
    if summary.is_imbalanced:
        reason = "Fit a threshold by F1, so that the predicted classes find the rare one too."
        lines += _setting("threshold", _Choice(True, reason))
    lines.append("")
    if summary.official_splits:
        lines += _comment("The file marks its test rows. For an answer that rests on more than one split:")
        lines.append(f"# resampling: {as_flow(_resampling(summary).value)}")
    else:
        lines += _setting("resampling", _resampling(summary))
    lines += [
        "",
        "learners:",
        *(f"  - {as_flow(each.value):<36}# {each.reason}" for each in _learners(summary)),
    ]
    slower = {"xgboost": "other boosted trees", "catboost": "slower, and good with many categories"}
    lines += [f"  # - {name:<34}# {reason}" for name, reason in slower.items() if find_spec(name)]
    reason = "`fit` takes this learner, unless another is significantly better."
    lines += ["", *_setting("compare", _Choice({"control": "portfolio"}, reason))]
    is_narrow = len(summary.features) <= _MAX_EXPLAINED_COLUMNS
    lines += ["", f"# Which columns the scores rest on{'.' if is_narrow else ', which is slow for so many:'}"]
    lines.append(f"{'' if is_narrow else '# '}explain: {{importance: true}}")
    rows, trials = f"{summary.rows:,} rows", _budget(summary)[1]
    if trials is None:
        reason = f"Each learner brings a small tuning budget, which suits {rows}. For more:"
        return [*lines, "", *_comment(reason), "# tuning: {evaluations: 50}"]
    reason = f"Hyperparameter trials of each learner in each split: few, as fits on {rows} are slow."
    return [*lines, "", *_setting("tuning", _Choice({"evaluations": trials}, reason))]


def _metric(summary: DatasetSummary) -> _Choice:
    usual = TASKS[summary.task].default_metric
    if not summary.classes:
        reason = f"The typical error, in the unit of {summary.target!r}; large errors count most."
        return _Choice(usual, f"{reason} With mae, all count by their size.")
    if not summary.is_imbalanced:
        reason = "The share of wrong predictions, as no class is over three times another."
        return _Choice(usual, f"{reason} If you need probabilities, use auc or log_loss.")
    smallest, share = summary.rarest
    return _Choice(
        IMBALANCED_METRIC,
        f"The class {quoted([smallest])} is only {share}, so error would reward a model that never predicts "
        "it. AUC measures how well the classes are told apart, at any threshold.",
    )


def _resampling(summary: DatasetSummary) -> _Choice:
    if summary.inferred_time is not None:
        value: dict[str, Any] = {"kind": "time", "column": summary.inferred_time, "folds": _FOLDS}
        return _Choice(value, "Each split trains on earlier rows and tests on later ones, as in use.")
    # With two classes, a test fold that lacks one has no AUC.
    folds = max(2, min(_FOLDS, *summary.class_counts.values())) if summary.classes == 2 else _FOLDS
    repeats = _budget(summary)[0]
    value = {"kind": "cv", "folds": min(folds, summary.rows), "repeats": repeats}
    reason = "Every row is tested."
    if summary.classes:
        value["stratify"], reason = True, "Every row is tested, and each fold keeps the class shares."
    if repeats > 1:
        reason += f" With only {summary.rows:,} rows, repeats even out lucky splits."
    if summary.inferred_groups is not None:
        value["groups"] = summary.inferred_groups
        reason += f" Rows with one {summary.inferred_groups!r} stay together."
    return _Choice(value, reason)


def _learners(summary: DatasetSummary) -> list[_Choice]:
    learners = [_Choice("baseline", "no skill: the score to beat")]
    if summary.is_codable:
        kind = "logistic" if summary.classes else "linear"
        learners.append(_Choice("elastic_net", f"{kind} regression: simple, and often enough"))
    learners.append(_Choice("lightgbm", "boosted trees: strong, and quick to predict"))
    learners.append(_Choice("portfolio", "a mix of boosted trees, networks and more: usually the best"))
    return learners


def _budget(summary: DatasetSummary) -> tuple[int, int | None]:
    fitting = ((repeats, trials) for rows, repeats, trials in _BUDGETS if summary.rows <= rows)
    return next(fitting, _LARGEST_BUDGET)


def _setting(key: str, choice: _Choice) -> list[str]:
    return [*_comment(choice.reason), f"{key}: {as_flow(choice.value)}"]


def _comment(text: str, indent: str = "") -> list[str]:
    # A table's text may hold characters that end a line in YAML, and with it the comment.
    text = "".join(character if character.isprintable() else " " for character in text)
    return textwrap.wrap(text, _WIDTH, initial_indent=f"{indent}# ", subsequent_indent=f"{indent}# ")
