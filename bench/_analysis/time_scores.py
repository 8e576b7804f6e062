"""Sethia's equation 3 and Tables 2 to 4, and the Pareto fronts of accuracy against time."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from bench._analysis.blocks import complete_block
from bench._analysis.grid import ResultGrid, SplitGroup, nanmean
from bench._arrays import Array, Floats
from bench._stats.ranks import float_noise, pareto_front
from bench._store.result_rows import Costs, DatasetTime, TimeScore
from bench._store.schema import Row

_PHASES = ("train", "predict")
_GAINS = ("accuracy", "f1", "auc")
_AVERAGED = (
    "accuracy",
    *(f"{phase}_seconds" for phase in _PHASES),
    *(f"{phase}_seconds_per_row" for phase in _PHASES),
    "tuning_seconds",
    *(f"t_{phase}" for phase in _PHASES),
    *(f"{metric}_by_{phase}" for metric in (*_GAINS, "cross_entropy") for phase in _PHASES),
)
# With fewer test cells, a millisecond of call overhead takes a tenth or more off every score.
_MIN_CELLS_TO_TIME = 10_000


def entropy_score(cross_entropy: Floats) -> Floats:
    """Equation 3: 1 for the lowest cross entropy, 0 for the highest, 1 where all tie. NaN stays NaN."""
    known = cross_entropy[~np.isnan(cross_entropy)]
    if not len(known) or np.ptp(known) <= float_noise(known).max():
        return np.where(np.isnan(cross_entropy), np.nan, 1.0)
    return np.asarray(1 - (cross_entropy - known.min()) / np.ptp(known))


def time_scores(grid: ResultGrid) -> Iterator[Row]:
    """On each data set, which is Table 4; their means, which are Tables 2 and 3; and what the run cost."""
    timed = grid.jobs[grid.jobs["status"] == "ok"]
    processors = timed.groupby("dataset")["processor"].unique()
    for dataset, name in enumerate(grid.datasets):
        if group := grid.group(dataset, grid.all_pipelines):
            train_rows, test_rows, width = map(group.mean_of, ("train_rows", "test_rows", "attributes"))
            models = sorted(model for model in processors.get(name, []) if isinstance(model, str))
            for means in _means(DatasetTime, [group]):
                is_small = width * test_rows < _MIN_CELLS_TO_TIME
                yield DatasetTime(
                    **means,
                    dataset=name,
                    train_rows=round(train_rows),
                    test_rows=round(test_rows),
                    too_small=is_small,
                    processors=models,
                )
    if block := complete_block(grid, grid.all_pipelines, prefer_selected=True):
        yield from (TimeScore(**means) for means in _means(TimeScore, block))
    yield Costs(
        cpu_seconds=float(grid.jobs.drop_duplicates("job_key")["job_cpu_seconds"].sum()),
        processors=sorted(timed["processor"].dropna().unique()),
        environments=sorted(grid.jobs["environment"].dropna().unique()),
    )


def _scores(group: SplitGroup) -> dict[str, Floats]:
    scores = {name: nanmean(group[name]) for name in _AVERAGED}
    failed = group["failed"] == 1
    # The majority guess of a failed job must not stretch the scale on which the others are measured.
    entropy = entropy_score(nanmean(np.where(failed, np.nan, group["cross_entropy"])))
    for phase in _PHASES:
        by_job = np.where(failed, 0.0, entropy[:, None] * np.exp(-group[f"t_{phase}"]))
        scores[f"entropy_score_by_{phase}"] = nanmean(by_job)
        parts = [by_job, *(group[f"{metric}_by_{phase}"] for metric in _GAINS)]
        scores[f"score_by_{phase}"] = nanmean(nanmean(np.array(parts), axis=0))
    return scores


def _means(kind: type[Row], block: list[SplitGroup]) -> Iterator[dict[str, Any]]:
    """For each pipeline, the arguments of `kind` that are about it."""
    scores = [_scores(group) for group in block]
    names = [name for name in scores[0] if name in kind.schema.columns]
    means: dict[str, Array] = {
        name: nanmean(np.array([each[name] for each in scores]), axis=0) for name in names
    }
    means["failures"] = np.sum([group["failed"].sum(axis=1) for group in block], axis=0).astype(int)
    is_eligible = (means["failures"] == 0) & ~np.isnan(means["accuracy"])
    for phase in _PHASES:
        means[f"pareto_{phase}"] = pareto_front(
            -np.nan_to_num(means["accuracy"]), means[f"{phase}_seconds"], is_eligible
        )
    for place, pipeline in enumerate(block[0].pipelines):
        yield pipeline._asdict() | {name: values[place].item() for name, values in means.items()}
