"""Which runs under one name are really one study.

A name is often just a file's stem, so unrelated studies can share it. A *lineage* is a chain of runs in
which each continues an earlier one. Runs are compared, and pruned, only within their lineage.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import duckdb

_DATASET_COLUMNS = (
    "dataset",
    "content_hash",
    "source",
    "numeric",
    "categorical",
    "classes",
    "is_time_a_feature",
)


@dataclass(frozen=True)
class StudySignature:
    """What a study is recognised by."""

    # The study's file. None for a run of format 1.
    origin: str | None
    # Each learner's name, and what it uses.
    learners: frozenset[str]
    # Each data set's content, and its name with its source.
    datasets: frozenset[object]
    # Each data set's name and columns, which stay when its rows are renewed.
    shapes: frozenset[object]

    @classmethod
    def of(
        cls, origin: str | None, learners: Iterable[str], datasets: Sequence[Mapping[str, Any]]
    ) -> StudySignature:
        """Build a signature. `datasets` are rows of run_datasets."""
        contents = {row["content_hash"] for row in datasets if row["content_hash"]}
        sources = {(row["dataset"], row["source"]) for row in datasets}
        shapes = {(row["dataset"], _width(row), row["classes"]) for row in datasets}
        return cls(origin, frozenset(learners), frozenset(contents | sources), frozenset(shapes))

    def surely_continues(self, earlier: StudySignature) -> bool:
        """Return whether it is the same file, or a moved or cloned one that kept a data set and a learner."""
        if self.origin is not None and self.origin == earlier.origin:
            return True
        return bool(self.learners & earlier.learners and self.datasets & earlier.datasets)

    def continues(self, earlier: StudySignature) -> bool:
        """Return whether it surely continues the earlier study, or is a clone with renewed data.

        Format 1 never checked a name, so a run of that format is only ever continued surely.
        """
        if self.surely_continues(earlier):
            return True
        return bool(earlier.origin and self.learners & earlier.learners and self.shapes & earlier.shapes)


def _width(row: Mapping[str, Any]) -> int:
    """Count a data set's features in a way that `encode` does not change."""
    return int((row["numeric"] or 0) + (row["categorical"] or 0) - bool(row["is_time_a_feature"]))


def signatures_of_runs(database: duckdb.DuckDBPyConnection, study: str) -> dict[str, StudySignature]:
    """Return the signature of each run under this name, oldest first."""

    def fetch(columns: str, table: str) -> list[tuple[Any, ...]]:
        query = f"SELECT DISTINCT run_id, {columns} FROM {table} WHERE study = ? ORDER BY run_id"
        return database.execute(query, [study]).fetchall()

    learners: dict[str, list[str]] = defaultdict(list)
    datasets: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for run_id, *name_and_class in fetch("learner, uses", "run_pipelines"):
        learners[run_id] += filter(None, name_and_class)
    for run_id, *values in fetch(", ".join(f'"{name}"' for name in _DATASET_COLUMNS), "run_datasets"):
        datasets[run_id].append(dict(zip(_DATASET_COLUMNS, values, strict=True)))
    return {
        run_id: StudySignature.of(origin, learners[run_id], datasets[run_id])
        for run_id, origin in fetch("origin", "runs")
    }


def lineages(runs: Mapping[str, StudySignature]) -> list[list[str]]:
    """Divide runs, given oldest first, into lineages in the same order."""
    all_lineages: list[list[str]] = []
    by_run: dict[str, list[str]] = {}
    for run_id, signature in runs.items():
        predecessor = _predecessor(signature, list(by_run), runs)
        if predecessor is None:
            lineage: list[str] = []
            all_lineages.append(lineage)
        else:
            lineage = by_run[predecessor]
        lineage.append(run_id)
        by_run[run_id] = lineage
    return all_lineages


def _predecessor(
    signature: StudySignature, earlier: list[str], runs: Mapping[str, StudySignature]
) -> str | None:
    """Return the newest earlier run that is surely continued, or else the newest that is continued at all."""
    for is_continued in (signature.surely_continues, signature.continues):
        for run_id in reversed(earlier):
            if is_continued(runs[run_id]):
                return run_id
    return None


def lineage_of(database: duckdb.DuckDBPyConnection, study: str, run_id: str) -> list[str]:
    """Return the runs of this run's lineage, oldest first."""
    return next(lineage for lineage in lineages(signatures_of_runs(database, study)) if run_id in lineage)
