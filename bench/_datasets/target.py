"""The target column: which it is, whether it holds classes or numbers, and the rows that have one."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import PurePath

import numpy as np

from bench._arrays import Bools, Ints
from bench._columns.labels import find_label, usual_spellings
from bench._datasets.task_inference import infer_task
from bench._diagnostics import Diagnostics
from bench._errors import InputError, unknown_name
from bench._formats.options import ReadOptions
from bench._formats.raw_column import RawColumn
from bench._formats.raw_table import RawTable, normalise_name
from bench._questions import Answer, Question
from bench._settings import TaskName
from bench._wording import counted, quoted

_USUAL_NAMES = ("class", "target", "label")
# Below this, a test set of a fifth expects fewer than two rows of the class.
_TINY_CLASS_ROWS = 10


@dataclass(frozen=True)
class Target:
    # Per row of the file, whether it has a target.
    kept: Bools
    is_unlabelled: Bools
    # Empty for numbers, which are read with the features because they share their decimal mark.
    classes: tuple[str, ...] = ()
    # Per kept row, the index of its class.
    codes: Ints | None = None


def find_target(
    raw: RawTable, options: ReadOptions, taken: set[int], diagnostics: Diagnostics, *, guesses: bool
) -> int | None:
    """Find the target's position. None if that is a question. The columns in `taken` have other roles."""
    if options.target is not None:
        return raw.find_one(options.target, "target")
    if declared := sorted(raw.targets - taken):
        if len(declared) > 1:
            names = quoted([raw.names[index] for index in declared])
            raise InputError(
                f"{raw.origin} declares the targets {names}. Set `target`, and `drop` the others."
            )
        return declared[0]
    free = [index for index in range(len(raw.names)) if index not in taken | raw.ignored]
    if not free:
        raise InputError(f"{raw.origin}: no column is left for the target. Shorten `drop`.")
    if not guesses:
        listed = quoted([raw.names[each] for each in free], 30)
        text = f"{raw.origin}: which column is the target? It has {listed}."
        diagnostics.questions.insert(
            0, Question(text, (Answer("COLUMN is to be predicted", "target", None),))
        )
        return None
    usual = [index for index in free if normalise_name(raw.names[index]) in _USUAL_NAMES]
    if len(usual) == 1:
        return usual[0]
    diagnostics.notes.append(
        f"The last column, {raw.names[free[-1]]!r}, is shown as the target. A study must state its `target`."
    )
    return free[-1]


def read_target(
    raw: RawTable, position: int, options: ReadOptions, leaning: TaskName | None, diagnostics: Diagnostics
) -> Target:
    """`leaning` is the task that the study's metric and learners are for, if they tell."""
    column = RawColumn.of(raw.names[position], raw.columns[position], options.missing)
    # NA is no label, unless `classes` says that it is one.
    column = column.as_labels if options.classes else column.among_numbers
    is_nominal = options.classes or position in raw.nominal | raw.find_all(options.categorical, "categorical")
    task = options.task or ("classification" if is_nominal else None)
    if task is None:
        task = infer_task(raw, position, column, leaning, diagnostics)
    unlabelled = column.codes < 0
    if unlabelled.any():
        lines = f"{raw.unit} {quoted(raw.lines[unlabelled].tolist())}"
        if raw.parts:
            # Notes go into the report, which names no folder.
            lines = f"first {PurePath(raw.location(int(unlabelled.argmax()))).name}"
        diagnostics.notes.append(
            f"Left out {counted(int(unlabelled.sum()), 'row')} without a label in {column.name!r}: {lines}."
        )
    if task == "regression":
        if len(column.distinct) < 2:
            raise InputError(f"{raw.origin}: the target {column.name!r} never varies. Check `target`.")
        return Target(~unlabelled, unlabelled)
    labels = _gather(column, raw, options, diagnostics) if options.classes else _merge(column, diagnostics)
    ranks = {label: rank for rank, label in enumerate(sorted({each for each in labels if each is not None}))}
    if len(ranks) < 2:
        found = f"only the class {quoted(list(ranks))}" if ranks else "no labels"
        raise InputError(
            f"{raw.origin}: the target {column.name!r} has {found}, and classifying takes two or more. "
            "Check `target`."
        )
    codes = np.array([*(-1 if label is None else ranks[label] for label in labels), -1])[column.codes]
    kept = codes >= 0
    _warn_of_classes(dict(zip(ranks, np.bincount(codes[kept]).tolist(), strict=True)), diagnostics)
    return Target(kept, unlabelled, tuple(ranks), codes[kept].astype(np.int64))


def _merge(column: RawColumn, diagnostics: Diagnostics) -> list[str | None]:
    texts = column.texts
    if usual := usual_spellings(texts, column.counts.tolist()):
        merged = ", ".join(f"{text!r} as {usual[text]!r}" for text in list(usual)[:5])
        diagnostics.notes.append(
            f"Labels that are spelt in several ways are one class: {merged}. `classes` can keep them apart."
        )
    return [usual.get(text, text) for text in texts]


def _gather(
    column: RawColumn, raw: RawTable, options: ReadOptions, diagnostics: Diagnostics
) -> list[str | None]:
    labels = column.texts
    class_of: dict[str, str] = {}
    for name, gathered in options.classes.items():
        for typed in gathered:
            # +1 may find the label 1, and true the label TRUE, but 2.10 is never 2.1.
            label = typed
            if re.fullmatch(r"(?i)\+\d+|true|false", typed):
                label = find_label(typed, labels) or typed
            if label not in labels:
                raise InputError(f"{raw.origin}: classes: {name}: {unknown_name('label', typed, labels)}")
            if class_of.setdefault(label, name) != name:
                raise InputError(f"{raw.origin}: classes: the label {label!r} is in two classes.")
    # A spelling that is not listed goes with the one that is.
    usual = usual_spellings(labels, [label in class_of for label in labels])
    class_of = {label: class_of[usual[label]] for label in usual if usual[label] in class_of} | class_of
    if others := [index for index, label in enumerate(labels) if label not in class_of]:
        diagnostics.format.append(
            f"Left out {counted(int(column.counts[others].sum()), 'row')} whose label is in none of "
            f"`classes`: {quoted([labels[index] for index in others])}."
        )
    return [class_of.get(label) for label in labels]


def _warn_of_classes(sizes: dict[str, int], diagnostics: Diagnostics) -> None:
    tiny = sorted((size, label) for label, size in sizes.items() if size < _TINY_CLASS_ROWS)
    if tiny:
        named = ", ".join(f"{label!r} has {counted(size, 'row')}" for size, label in tiny[:10])
        more = f", and {len(tiny) - 10} more" if len(tiny) > 10 else ""
        diagnostics.notes.append(
            f"Tiny classes, which some splits will lack: {named}{more}. `classes` merges labels."
        )
    spellings: dict[str, list[str]] = {}
    for label in sizes:
        spellings.setdefault(re.sub(r"^0+(?=\d)|\.$", "", label.casefold()), []).append(label)
    diagnostics.notes += [
        f"The labels {quoted(alike)} count as different classes. If they are one, merge them with `classes`."
        for alike in spellings.values()
        if len(alike) > 1
    ][:3]
