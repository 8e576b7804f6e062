"""Two runs side by side: their data, settings, scores and choice."""

from __future__ import annotations

import difflib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from bench._analysis.stored import StoredRun
from bench._home import Home
from bench._monitoring.edits import edits_between
from bench._store.history_rows import Change, Edit
from bench._store.result_rows import LeaderboardRow
from bench._store.tables import ColumnRow, DatasetRow, PipelineName
from bench._wording import listed, number_text


class Difference(NamedTuple):
    """One fact about a data set that is not the same in both runs."""

    dataset: str
    what: str
    first: str
    second: str


class ScorePair(NamedTuple):
    """A pipeline's row in each leaderboard, if it has one there."""

    pipeline: PipelineName
    first: LeaderboardRow | None
    second: LeaderboardRow | None

    @property
    def difference(self) -> float | None:
        """The second score less the first, if both are by one metric."""
        first, second = self.first, self.second
        if first and second and first.metric == second.metric and first.score is not None:
            return None if second.score is None else second.score - first.score
        return None


@dataclass(frozen=True)
class RunComparison:
    data: list[Difference]
    edits: list[Edit]
    # The lines of a unified diff of the two study files.
    definition_diff: list[str]
    scores: list[ScorePair]
    # The changes in score that the second run has tested against the first.
    tests: list[Change]


def compare_runs(home: Home, first_id: str, second_id: str) -> RunComparison:
    second = StoredRun(home, second_id)
    first = second.earlier(first_id)
    old_lines, new_lines = (run.run.definition.splitlines() for run in (first, second))
    old, new = ({row.pipeline: row for row in run.leaderboard} for run in (first, second))
    return RunComparison(
        data=list(_data_differences(first, second)),
        edits=[
            edit for edit in edits_between(first, second) if edit.dataset is None or edit.kind == "renamed"
        ],
        definition_diff=list(difflib.unified_diff(old_lines, new_lines, lineterm="", n=2))[2:],
        scores=[ScorePair(name, old.get(name), new.get(name)) for name in dict.fromkeys([*new, *old])],
        tests=[
            change
            for change in second.rows(Change)
            if change.previous_run_id == first_id
            and change.holm_p is not None
            and not change.measure.endswith("_seconds")
        ],
    )


def _data_differences(first: StoredRun, second: StoredRun) -> Iterator[Difference]:
    for name in dict.fromkeys([*second.datasets, *first.datasets]):
        old, new = first.datasets.get(name), second.datasets.get(name)
        if old is None or new is None:
            yield Difference(name, "In the study", "yes" if old else "no", "yes" if new else "no")
            continue
        old_facts, new_facts = _facts(old), _facts(new)
        old_columns, new_columns = _columns(first, name), _columns(second, name)
        # Runs of older formats have no list of columns.
        if old_columns and new_columns:
            old_facts, new_facts = old_facts | old_columns, new_facts | new_columns
        for what in dict.fromkeys([*new_facts, *old_facts]):
            if old_facts.get(what) != new_facts.get(what):
                yield Difference(name, what, old_facts.get(what, "none"), new_facts.get(what, "none"))


def _facts(row: DatasetRow) -> dict[str, str]:
    classes = zip(row.class_labels or [], row.class_rows or [], strict=False)
    facts = {
        "Rows": row.rows,
        "Target": row.target,
        "Task": row.task,
        "Mean of the target": row.target_mean,
        "Standard deviation of the target": row.target_sd,
        "Rows by class": listed([f"{label}: {rows:,}" for label, rows in classes]) or None,
        "Numeric features": row.numeric,
        "Categorical features": row.categorical,
        "Missing values": row.missing_cells,
        "Duplicate rows": row.copied_rows,
        "Hash of all values": row.content_hash and row.content_hash[:12],
    }
    return {what: _text(value) for what, value in facts.items() if value is not None}


def _text(value: object) -> str:
    if isinstance(value, float):
        return number_text(value, 4)
    return f"{value:,}" if isinstance(value, int) else str(value)


def _columns(run: StoredRun, dataset: str) -> dict[str, str]:
    return {
        f"Column {row.name}": ", ".join(filter(None, [row.kind, row.role]))
        for row in run.rows(ColumnRow)
        if row.dataset == dataset
    }
