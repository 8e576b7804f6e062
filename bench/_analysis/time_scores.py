"""Sethia's equation 3 and Tables 2 to 4, and the Pareto fronts of accuracy against time."""

from __future__ import annotations

import numpy as np

from bench._analysis.blocks import complete_block
from bench._analysis.grid import ResultGrid, SplitGroup, mean_of_known
from bench._analysis.names import PipelineName, Row, pipeline_rows
from bench._arrays import Floats
from bench._stats.pareto import pareto_front
from bench._stats.ranks import float_noise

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
_FEWEST_CELLS_TO_TIME = 10_000


def entropy_score(cross_entropy: Floats) -> Floats:
    """Equation 3: 1 for the lowest cross entropy, 0 for the highest, 1 where all tie. NaN stays NaN."""
    known = cross_entropy[~np.isnan(cross_entropy)]
    if not len(known) or np.ptp(known) <= float_noise(known).max():
        return np.where(np.isnan(cross_entropy), np.nan, 1.0)
    return np.asarray(1 - (cross_entropy - known.min()) / np.ptp(known))


def dataset_time_scores(grid: ResultGrid) -> list[Row]:
    """The rows of run_dataset_times: Table 4, with all that it is made of."""
    rows = []
    processors = grid.jobs[grid.jobs["status"] == "ok"].groupby("dataset")["processor"].unique()
    for dataset, name in enumerate(grid.datasets):
        if group := grid.group(dataset, grid.everything):
            shared = {
                "dataset": name,
                "train_rows": round(group.typical("train_rows")),
                "test_rows": round(group.typical("test_rows")),
                "too_small": group.typical("attributes") * group.typical("test_rows") < _FEWEST_CELLS_TO_TIME,
                "processors": sorted(model for model in processors.get(name, []) if isinstance(model, str)),
            }
            rows += [
                shared | row for row in _rows(group.pipelines, _scores(group), group["failed"].sum(axis=1))
            ]
    return rows


def time_scores(grid: ResultGrid) -> list[Row]:
    """The rows of run_time_scores: Tables 2 and 3."""
    block = complete_block(grid, grid.everything, prefer_selected=True)
    if not block:
        return []
    scores = [_scores(group) for group in block]
    means = {name: mean_of_known(np.array([score[name] for score in scores]), axis=0) for name in scores[0]}
    return _rows(block[0].pipelines, means, np.sum([group["failed"].sum(axis=1) for group in block], axis=0))


def _scores(group: SplitGroup) -> dict[str, Floats]:
    scores = {name: mean_of_known(group[name]) for name in _AVERAGED}
    failed = group["failed"] == 1
    # The majority guess of a failed job must not stretch the scale on which the others are measured.
    entropy = entropy_score(mean_of_known(np.where(failed, np.nan, group["cross_entropy"])))
    for phase in _PHASES:
        by_job = np.where(failed, 0.0, entropy[:, None] * np.exp(-group[f"t_{phase}"]))
        scores[f"entropy_score_by_{phase}"] = mean_of_known(by_job)
        parts = [by_job, *(group[f"{metric}_by_{phase}"] for metric in _GAINS)]
        scores[f"score_by_{phase}"] = mean_of_known(mean_of_known(np.array(parts), axis=0))
    return scores


def _rows(pipelines: list[PipelineName], scores: dict[str, Floats], failures: Floats) -> list[Row]:
    fronts = {
        f"pareto_{phase}": pareto_front(-scores["accuracy"], scores[f"{phase}_seconds"], failures == 0)
        for phase in _PHASES
    }
    return pipeline_rows(pipelines, {**scores, **fronts, "failures": failures.astype(int)})


def costs(grid: ResultGrid) -> Row:
    """The row of run_costs."""
    timed = grid.jobs[grid.jobs["status"] == "ok"]
    return {
        "cpu_seconds": float(grid.jobs.drop_duplicates("job_key")["job_cpu_seconds"].sum()),
        "processors": sorted(timed["processor"].dropna().unique()),
        "environments": sorted(grid.jobs["environment"].dropna().unique()),
    }
