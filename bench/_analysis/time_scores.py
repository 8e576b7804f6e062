"""Sethia's time-standardised scores (equation 3, Tables 2 to 4), and the Pareto fronts of accuracy."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from bench._analysis.blocks import complete_block
from bench._analysis.grid import ResultGrid, SplitGroup, nanmean
from bench._arrays import Array, Floats
from bench._stats.pareto import pareto_front
from bench._stats.ranks import float_tolerance
from bench._store.schema import Row
from bench._store.time_rows import Costs, DatasetTime, TimeScore

_PHASES = ("train", "predict")
# With the entropy score, these make up Sethia's overall score.
_SCORE_METRICS = ("accuracy", "f1", "auc")
# The columns of the grid that are simply averaged.
_AVERAGED = (
    "accuracy",
    *(f"{phase}_seconds" for phase in _PHASES),
    *(f"{phase}_seconds_per_row" for phase in _PHASES),
    "tuning_seconds",
    *(f"t_{phase}" for phase in _PHASES),
    *(f"{metric}_by_{phase}" for metric in (*_SCORE_METRICS, "cross_entropy") for phase in _PHASES),
)
# With fewer test rows times attributes, a millisecond of call overhead takes a tenth or more off every score.
_MIN_VALUES_TO_TIME = 10_000


def entropy_score(cross_entropy: Floats) -> Floats:
    """Apply equation 3, a min-max scaling: 1 for the lowest cross entropy, and 0 for the highest.

    Where all tie, all get 1. NaN stays NaN.
    """
    known = cross_entropy[~np.isnan(cross_entropy)]
    if not len(known) or np.ptp(known) <= float_tolerance(known).max():
        return np.where(np.isnan(cross_entropy), np.nan, 1.0)
    return np.asarray(1 - (cross_entropy - known.min()) / np.ptp(known))


def time_scores(grid: ResultGrid) -> Iterator[Row]:
    """Yield the scores on each data set (Table 4), their means (Tables 2 and 3), and what the run cost."""
    timed_jobs = grid.jobs[grid.jobs["status"] == "ok"]
    processors = timed_jobs.groupby("dataset")["processor"].unique()
    for dataset, name in enumerate(grid.datasets):
        if group := grid.group(dataset, grid.all_pipelines):
            known = sorted(model for model in processors.get(name, []) if isinstance(model, str))
            yield from _dataset_times(group, known)
    if groups := complete_block(grid, grid.all_pipelines, prefer_selected=True):
        for fields in _pipeline_means(TimeScore, groups):
            yield TimeScore(**fields)
    yield Costs(
        cpu_seconds=float(grid.jobs.drop_duplicates("job_key")["job_cpu_seconds"].sum()),
        processors=sorted(timed_jobs["processor"].dropna().unique()),
        environments=sorted(grid.jobs["environment"].dropna().unique()),
    )


def _dataset_times(group: SplitGroup, processors: list[str]) -> Iterator[DatasetTime]:
    train_rows = group.mean_of("train_rows")
    test_rows = group.mean_of("test_rows")
    too_small = group.mean_of("attributes") * test_rows < _MIN_VALUES_TO_TIME
    for fields in _pipeline_means(DatasetTime, [group]):
        yield DatasetTime(
            **fields,
            dataset=group.name,
            train_rows=round(train_rows),
            test_rows=round(test_rows),
            too_small=too_small,
            processors=processors,
        )


def _split_means(group: SplitGroup) -> dict[str, Floats]:
    """Return each pipeline's times and time-standardised scores on one data set, by column name."""
    means = {name: nanmean(group[name]) for name in _AVERAGED}
    failed = group["failed"] == 1
    # The imputed cross entropy of a failed job must not stretch the scale on which the others are measured.
    entropy = entropy_score(nanmean(np.where(failed, np.nan, group["cross_entropy"])))
    for phase in _PHASES:
        entropy_by_job = np.where(failed, 0.0, entropy[:, None] * np.exp(-group[f"t_{phase}"]))
        means[f"entropy_score_by_{phase}"] = nanmean(entropy_by_job)
        components = [entropy_by_job, *(group[f"{metric}_by_{phase}"] for metric in _SCORE_METRICS)]
        means[f"score_by_{phase}"] = nanmean(nanmean(np.array(components), axis=0))
    return means


def _pipeline_means(kind: type[Row], groups: list[SplitGroup]) -> Iterator[dict[str, Any]]:
    """Yield, for each pipeline, those fields of `kind` that are its means over these data sets."""
    by_dataset = [_split_means(group) for group in groups]
    columns: dict[str, Array] = {}
    for name in by_dataset[0]:
        if name in kind.schema.columns:
            columns[name] = nanmean(np.array([means[name] for means in by_dataset]), axis=0)
    columns["failures"] = np.sum([group["failed"].sum(axis=1) for group in groups], axis=0).astype(int)
    is_eligible = (columns["failures"] == 0) & ~np.isnan(columns["accuracy"])
    losses = -np.nan_to_num(columns["accuracy"])
    for phase in _PHASES:
        columns[f"pareto_{phase}"] = pareto_front(losses, columns[f"{phase}_seconds"], is_eligible)
    for index, pipeline in enumerate(groups[0].pipelines):
        yield pipeline._asdict() | {name: values[index].item() for name, values in columns.items()}
