"""A run as a mailed page may show it. The page and its files are built from this view alone."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

from bench._analysis.stored import StoredRun
from bench._sources.source import is_public_address
from bench._store.history_rows import Alarm, Edit, Trend
from bench._store.result_rows import Cause
from bench._store.schema import Row
from bench._store.tables import ColumnRow, DatasetRow, PipelineRow
from bench._study.safe_settings import is_safe
from bench._wording import message_summary

_Row = TypeVar("_Row", bound=Row)


class MailableRun(StoredRun):
    """A run without its error texts, the addresses of its own data, and the texts in its grids.

    Settings stay as they are, and are shown through `safe_settings` with `shown_names`.
    """

    def __init__(self, stored: StoredRun) -> None:
        super().__init__(
            stored.home, stored.run_id, stored.unsaved, is_by_another_metric=stored.is_by_another_metric
        )
        self._stored = stored
        self.control_name = self._with_aliases(self.control_name)

    def rows(self, kind: type[_Row]) -> list[_Row]:
        if kind not in self._rows:
            self._rows[kind] = [self._mailable(row) for row in self._stored.rows(kind)]
        return self._rows[kind]

    def _mailable(self, row: _Row) -> _Row:
        if self._aliases:
            row = replace(row, **{name: self._with_aliases(value) for name, value in vars(row).items()})
        if isinstance(row, Cause):
            return replace(row, message=message_summary(row.message))
        if isinstance(row, DatasetRow):
            return replace(
                row,
                source=row.source if is_public_address(row.source or "") else None,
                skipped=row.skipped and "it could not be read, or does not suit the study",
            )
        return row

    def _with_aliases(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._with_aliases(item) for item in value]
        if isinstance(value, str) and "[" in value:
            for name, alias in self._aliases.items():
                value = value.replace(name, alias)
        return value

    @cached_property
    def _aliases(self) -> dict[str, str]:
        """Other names for the learners of a grid over texts: `mine[path=#2]` has the second of the paths."""
        stored = self._stored
        known = shown_names(stored)
        aliases = {}
        numbers: dict[tuple[str, str], dict[str, int]] = {}
        for row in stored.pipelines.values():
            keys = json.loads(row.options or "{}").get("varied")
            if not keys:
                continue
            name = row.learner.removesuffix(f"[{row.form}]")
            base, *pieces = re.split(rf"([\[ ](?:{'|'.join(map(re.escape, keys))})=)", name[:-1])
            alias = base
            for key, label in zip(pieces[::2], pieces[1::2], strict=True):
                seen = numbers.setdefault((base, key), {})
                number = seen.setdefault(label, len(seen) + 1)
                is_shown = all(is_safe(word, known) for word in re.findall(r"[^\[\]{}: ]+", label))
                alias += key + (label if is_shown else f"#{number}")
            aliases[name] = f"{alias}]"
        # Of a learner that the study has lost, only the name is left, and not which parts of it are values.
        current = {str(name) for pipeline in stored.pipelines for name in (pipeline, pipeline.learner)}
        for number, name in enumerate(sorted(set(_learners_of_earlier_runs(stored)) - current), 1):
            if "[" in name and "=" in name:
                aliases[name] = f"{name.partition('[')[0]}[removed #{number}]"
        longest_first = sorted(aliases, key=len, reverse=True)
        return {name: aliases[name] for name in longest_first if aliases[name] != name}


def _learners_of_earlier_runs(stored: StoredRun) -> Iterator[str]:
    yield from (name for edit in stored.rows(Edit) for name in edit.pipelines)
    yield from (alarm.learner for alarm in stored.rows(Alarm) if alarm.learner)
    yield from (point.learner for point in stored.rows(Trend))


def shown_names(stored: StoredRun) -> set[str]:
    """Return the names that a report is about: of data sets, columns, classes, learners and their code."""
    names = {row.name for row in stored.rows(ColumnRow)} | {stored.coverage.metric}
    for dataset in stored.datasets.values():
        names.update([dataset.name, dataset.target or "", *(dataset.class_labels or [])])
    for row in stored.rows(PipelineRow):
        names.update([row.learner, row.label, row.variant, row.uses, *row.variant.split("+")])
        # A grid over estimators names its learners by their classes.
        for value in json.loads(row.fixed or "{}").values():
            if isinstance(value, dict) and isinstance(value.get("use"), str):
                names.add(value["use"].rpartition(".")[2])
    return names
