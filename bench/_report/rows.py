"""Selecting, grouping and ordering a run's stored rows, for sentences and sections alike."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeVar

from bench._analysis.stored import StoredRun
from bench._store.prediction_rows import DecisionRule, Importance, LearningPoint, Residuals, SubgroupScore
from bench._store.result_rows import ControlTest
from bench._store.tables import OfPipeline

_Row = TypeVar("_Row")
_Key = TypeVar("_Key")
_OfPipeline = TypeVar("_OfPipeline", bound=OfPipeline)
_Detail = TypeVar("_Detail", DecisionRule, Importance, LearningPoint, Residuals, SubgroupScore)
_MAX_DATASETS_IN_SENTENCES = 3


class Subject(NamedTuple):
    """What a sentence is about."""

    # The pipeline, with its data set if the study has several.
    name: str
    metric: str


def grouped(rows: Iterable[_Row], key: Callable[[_Row], _Key]) -> dict[_Key, list[_Row]]:
    """Group rows by a key, keeping their order."""
    groups: dict[_Key, list[_Row]] = {}
    for row in rows:
        groups.setdefault(key(row), []).append(row)
    return groups


def distinct(values: Iterable[_Key]) -> list[_Key]:
    """Return each value once, in the order of first appearance."""
    return list(dict.fromkeys(values))


def in_leaderboard_order(stored: StoredRun, rows: Iterable[_OfPipeline]) -> list[_OfPipeline]:
    """Sort rows as the leaderboard has their pipelines. Every list of names follows that order."""
    positions = {row.pipeline: position for position, row in enumerate(stored.leaderboard)}
    return sorted(rows, key=lambda row: positions.get(row.pipeline, len(positions)))


def overall_control_tests(stored: StoredRun) -> list[ControlTest]:
    """Return the tests against the control over all data sets, the best pipeline first."""
    return [row for row in stored.rows(ControlTest) if row.dataset is None]


def of_the_choice(stored: StoredRun, kind: type[_Detail]) -> dict[str, list[_Detail]]:
    """Return, by data set, the rows of the chosen pipeline, or else of the best-ranked one that has any."""
    preferred = list(stored.ranked)
    if stored.choice and stored.choice.pipeline:
        preferred.insert(0, stored.choice.pipeline)
    by_dataset = {}
    for dataset, rows in grouped(stored.rows(kind), lambda row: row.dataset).items():
        by_pipeline = grouped(rows, lambda row: row.pipeline)
        for pipeline in preferred:
            if pipeline in by_pipeline:
                by_dataset[dataset] = by_pipeline[pipeline]
                break
    return by_dataset


def subjects(stored: StoredRun, kind: type[_Detail]) -> Iterator[tuple[Subject, list[_Detail]]]:
    """Yield the rows `of_the_choice` on the first few data sets, with how a sentence names them."""
    for dataset, rows in list(of_the_choice(stored, kind).items())[:_MAX_DATASETS_IN_SENTENCES]:
        name = f"{rows[0].label} on {dataset}" if len(stored.datasets) > 1 else rows[0].label
        yield Subject(name, stored.baselines[dataset].metric_label), rows
