"""Turns what was measured about a table's columns into roles, notes, warnings and questions.

Where one side of a choice is safe, it is taken, with both scores. What only the user knows is asked.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce

import numpy as np

from bench._arrays import Array, Bools, Ints
from bench._columns.base import ColumnValues
from bench._columns.schema import Role
from bench._datasets.inspection.groups import LARGEST_SHARE, Grouping, find_groups, group_codes
from bench._datasets.inspection.ids import can_identify, is_code, why_an_id
from bench._datasets.inspection.leakage import Leak, find_leaks
from bench._datasets.inspection.marked_splits import is_flag, marked_test_rows, marks_of_test_rows
from bench._datasets.inspection.quick_model import Folds, Sample
from bench._datasets.inspection.time_dependence import find_time, may_be_time
from bench._datasets.table import is_nested, joined
from bench._diagnostics import Diagnostics
from bench._errors import InputError
from bench._questions import Answer, Question
from bench._sources.requirements import SplitRequirements
from bench._wording import counted, quoted


@dataclass(frozen=True)
class Protocol:
    """What the study, the file or an earlier run has settled already."""

    origin: str
    requirements: SplitRequirements
    # The columns that stay features, whatever they look like.
    kept: Collection[str]
    # For each row: its group by the study's `groups`, and its part of a split that is given.
    groups: Ints | None = None
    given_split: Ints | None = None
    # The data set's `splits`.
    splits: str | None = None
    # The roles that earlier runs inferred.
    roles: Mapping[str, str] = field(default_factory=dict)


@dataclass
class Inspection:
    # The columns that are no plain features, each with its role and the reason.
    roles: dict[str, tuple[Role, str]] = field(default_factory=dict)
    # Those among them that learners get all the same.
    inputs: set[str] = field(default_factory=set)
    # The features whose whole numbers name kinds.
    codes: list[str] = field(default_factory=list)
    # For each row: its group, and whether a column marks it as a test row.
    groups: Ints | None = None
    is_test: Bools | None = None
    # The one column whose values are the groups, if a study's `groups` could name it instead.
    group_column: str | None = None
    # The column by which the splits should go forward. The table must then be read again.
    time_column: str | None = None


def inspect_columns(
    features: Sequence[ColumnValues], target: Array | None, protocol: Protocol, diagnostics: Diagnostics
) -> Inspection:
    """Without a `target`, only the questions that need none are asked."""
    if protocol.requirements.protocol_of == "paper":
        return Inspection()
    inspector = _Inspector(features, np.empty(0) if target is None else target, protocol, diagnostics)
    return inspector.inspect()


class _Inspector:
    def __init__(
        self, features: Sequence[ColumnValues], target: Array, protocol: Protocol, diagnostics: Diagnostics
    ) -> None:
        self._all, self._target, self._protocol, self._diagnostics = features, target, protocol, diagnostics
        self._requirements, self._given_split = protocol.requirements, protocol.given_split
        self._result = Inspection()

    def inspect(self) -> Inspection:
        constant = [
            each for each in self._open(self._all) if each.cardinality == 1 and each.raw.codes.min() >= 0
        ]
        if constant:
            self._diagnostics.notes.append(
                f"Constant, so of no use: {quoted([each.name for each in constant], 10)}."
            )
        self._find_marked_split()
        if not len(self._target):
            return self._result
        self._find_ids()
        if (
            len(self._features) == len(constant)
            and (unused := list(self._result.roles))
            and not self._diagnostics.questions
        ):
            raise InputError(
                f"{self._protocol.origin}: no feature is left, since {quoted(unused)} only names or marks "
                f"the rows. If it is a feature, set `keep: [{unused[0]}]`."
            )
        if not self._features:
            return self._result
        # Forward in time, a customer who comes back is what the model will meet.
        if not self._requirements.is_timed:
            self._find_time()
            if self._result.time_column is None and self._protocol.groups is None:
                self._find_groups()
        if self._result.time_column is None:
            self._find_leaks()
            self._find_codes()
        return self._result

    @property
    def _features(self) -> list[ColumnValues]:
        result = self._result
        return [each for each in self._all if each.name not in result.roles or each.name in result.inputs]

    def _open(self, columns: Sequence[ColumnValues]) -> list[ColumnValues]:
        return [each for each in columns if each.name not in self._protocol.kept]

    def _sample(self) -> Sample:
        return Sample.of(self._features, self._target)

    def _drop(self, name: str, reason: str) -> None:
        self._result.roles[name] = ("dropped", reason[0].upper() + reason[1:])
        self._diagnostics.notes.append(
            f"Dropped {name!r}: {reason}. To use it as a feature, set `keep: [{name}]`."
        )

    def _find_marked_split(self) -> None:
        protocol = self._protocol
        takes_split = protocol.splits == "official" or not (
            self._requirements.states_splits or protocol.splits
        )
        for column in self._open(self._all):
            if not (marks := marks_of_test_rows(column)):
                continue
            name, has_split = column.name, self._given_split is not None
            if is_flag(column) and takes_split and not has_split and protocol.splits is None:
                self._diagnostics.questions.append(
                    Question(
                        f"{protocol.origin}: does column {name!r} mark a test set, with {marks[0]!r} for a "
                        f"test row?",
                        (
                            Answer("it does", "splits", "official"),
                            Answer("it is a feature", "keep", [name]),
                            Answer("it should not be used", "drop", [name]),
                        ),
                    )
                )
                self._result.roles[name] = ("dropped", "It may mark a test set")
            elif takes_split and not has_split:
                self._result.roles[name] = ("fold", "It marks training and test rows")
                self._result.is_test = marked_test_rows(column, self._diagnostics)
                self._given_split = self._result.is_test.astype(np.int64)
            elif not is_flag(column) or name.casefold() not in ("test", "testing", "train", "training"):
                # A bare `test` or `training` may be something that a person took.
                self._drop(name, "it marks training and test rows")

    def _find_ids(self) -> None:
        sample = Sample.of(self._all, self._target)
        for column in self._open(self._features):
            settled = self._protocol.roles.get(column.name)
            reason = None if settled == "feature" else why_an_id(column, sample)
            if reason or settled == "dropped":
                self._drop(column.name, reason or "it was an id in earlier runs")

    def _find_time(self) -> None:
        settled = self._protocol.roles
        # A column under `keep` stays a feature, which the splits' time is too.
        candidates = [each for each in self._features if may_be_time(each)]
        found = find_time(candidates, self._sample()) if candidates and self._given_split is None else None
        earlier = next((each.name for each in candidates if settled.get(each.name) == "time"), None)
        if earlier and not (found and found.column.name == earlier):
            self._result.time_column = earlier
            self._diagnostics.notes.append(
                f"The splits go forward in time by {earlier!r}, as in earlier runs. For random splits, set "
                "`resampling: {kind: cv}`."
            )
        if found is None or self._result.time_column:
            return
        name, undated = found.column.name, int((found.column.raw.codes < 0).sum())
        finding = f"The target, or a model's errors, depend on {name!r}"
        scores = f"A quick model has {found.score_forward} on later rows, and {found.score_at_random} "
        scores += "under random splits."
        forward = f"To test on later rows, set `resampling: {{kind: time, column: {name}}}`"
        if self._requirements.states_kind:
            self._diagnostics.notes.append(
                f"{finding}, but the study's splits are random. {scores} {forward}."
            )
        elif self._requirements.states_splits or undated or settled.get(name) == "feature":
            cause = (
                "as in earlier runs"
                if settled.get(name) == "feature"
                else "as the study's `resampling` implies"
            )
            cause = f"as {counted(undated, 'row')} lack a date" if undated else cause
            self._diagnostics.warnings.append(
                f"{finding}, but the splits are random, {cause}. {scores} {forward}; to keep random splits, "
                "state their `kind`."
            )
            self._diagnostics.contradictions += self._diagnostics.warnings[-1:] * (
                settled.get(name) == "feature"
            )
        else:
            self._result.time_column = name
            self._diagnostics.notes.append(
                f"{finding}, so the splits go forward in time. {scores} For those, set `resampling: "
                f"{{kind: cv}}`."
            )

    def _find_groups(self) -> None:
        settled, candidates = self._protocol.roles, self._open(self._all)
        candidates = [each for each in candidates if self._result.roles.get(each.name, ("",))[0] != "fold"]
        found = find_groups(candidates, self._features, self._target)
        for each in [each for each in found if settled.get(each.column.name) in ("feature", "dropped")]:
            found.remove(each)
            self._diagnostics.warnings.append(
                f"Rows with one {each.label} are alike, but the splits part them, as in earlier runs. "
                f"{_both_scores(each)} To keep them together, set `resampling: "
                f"{{groups: {each.column.name}}}`; else `keep: [{each.column.name}]`."
            )
            self._diagnostics.contradictions.append(self._diagnostics.warnings[-1])
        known = {each.column.name for each in found}
        found += [
            Grouping(each, group_codes(each))
            for each in candidates
            if settled.get(each.name) == "group" and each.name not in known
        ]
        if not found:
            return
        groups = reduce(joined, (each.codes for each in found))
        names = [each.column.name for each in found]
        if (
            len(found) > 1
            and np.bincount(groups).max() > LARGEST_SHARE * len(groups)
            and self._given_split is None
        ):
            self._diagnostics.questions.append(
                Question(
                    f"{self._protocol.origin}: the ids {quoted(names)} repeat and cut across each other, so "
                    f"no split can keep the rows of each together. Which will be known when the model is "
                    f"used?",
                    tuple(Answer(f"{name!r} will be known", "keep", [name]) for name in names),
                )
            )
            return
        if self._given_split is not None and not is_nested(groups, self._given_split):
            self._diagnostics.warnings.append(
                f"The given split has rows with one {found[0].label} on both sides, so its scores hold only "
                f"for known ones. {_both_scores(found[0])} If that is intended, set `keep: [{names[0]}]`."
            )
            return
        self._result.groups = groups
        for each in found:
            self._use_as_groups(each, int(groups.max()) + 1)
        [first, *others] = found
        if not (others or first.is_by_stem or self._result.inputs or (first.column.raw.codes < 0).any()):
            self._result.group_column = first.column.name

    def _use_as_groups(self, grouping: Grouping, count: int) -> None:
        name = grouping.column.name
        self._result.roles[name] = ("group", "Its rows are alike, and stay together")
        is_measurement = not can_identify(grouping.column)
        if not grouping.is_by_stem and (
            is_measurement or self._given_split is not None or not self._features
        ):
            self._result.inputs.add(name)
        splits = "random split" if self._given_split is None else "inner fold"
        self._diagnostics.notes.append(
            f"Rows with one {grouping.label} stay on one side of every {splits}, so that each test is on new "
            f"ones ({count:,} groups). {_both_scores(grouping)} For those, set `keep: [{name}]`."
        )

    def _find_codes(self) -> None:
        sample = self._sample()
        self._result.codes = [each.name for each in self._features if is_code(each, sample)]
        if self._result.codes:
            self._diagnostics.notes.append(
                f"Learners get {quoted(self._result.codes, 10)} as categories too: the target differs from "
                f"number to number, in no order. `numeric` keeps a column to its numbers."
            )

    def _find_leaks(self) -> None:
        sample, time = self._sample(), self._requirements.time
        groups = self._protocol.groups if self._result.groups is None else self._result.groups
        folds = sample.random_folds(None if groups is None else groups[sample.rows])
        vouched = {*self._protocol.kept, *self._result.roles}
        leaks = find_leaks(sample, vouched, folds, time) if len(folds) > 1 else []
        for leak in leaks:
            others = [name for each in leaks for name in each.columns[:1]]
            text = _described(leak, sample, others, folds)
            name = leak.columns[0]
            if self._requirements.protocol_of == "publisher":
                self._diagnostics.warnings.append(f"{text} `keep` or `drop` settles it.")
            else:
                self._diagnostics.questions.append(
                    Question(
                        f"{self._protocol.origin}: {text} Is {name!r} known when you predict?",
                        (
                            Answer("it is", "keep", [name]),
                            Answer("it is known only afterwards", "drop", [name]),
                        ),
                    )
                )


def _both_scores(grouping: Grouping) -> str:
    if not grouping.score_on_new:
        return "Earlier runs found them alike. Random splits would part them."
    return (
        f"A quick model has {grouping.score_on_new} on new ones, and {grouping.score_on_known} under "
        "random splits."
    )


def _described(leak: Leak, sample: Sample, suspects: Sequence[str], folds: Folds) -> str:
    with_it = sample.predicted(folds)
    if leak.predicted is not None and sample.unexplained(leak.predicted) < sample.unexplained(with_it):
        with_it = leak.predicted
    without = sample.without(suspects).predicted(folds)
    subject = "column" if len(leak.columns) == 1 else "the columns"
    return (
        f"Suspected leakage: {subject} {quoted(leak.columns)} {leak.finding}. A quick model has "
        f"{sample.score(with_it)} with {leak.columns[0]!r}, and {sample.score(without)} without "
        f"{quoted(suspects)}."
    )
