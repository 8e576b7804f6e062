"""Every pipeline against the study's control: the verdict, and the chances of better, equal and worse."""

from __future__ import annotations

import numpy as np

from bench._analysis.names import PipelineName, Row
from bench._analysis.standing import Standing
from bench._stats import bayes


def find_control(name: str | None, pipelines: list[PipelineName]) -> PipelineName | None:
    """The pipeline with that label, or else the first variant of the learner with that name."""
    exact = [pipeline for pipeline in pipelines if str(pipeline) == name]
    return next(iter(exact + [pipeline for pipeline in pipelines if pipeline.learner == name]), None)


def against_control(standing: Standing, control: PipelineName, rope: float) -> list[Row]:
    """The rows of run_control_tests for one standing, but for its `dataset`."""
    if control not in standing.place_of:
        return []
    place, datasets = standing.place_of[control], [group.splits for group in standing.block]
    gains = [dataset.gains_over(dataset.losses[place]) for dataset in datasets]
    if len(datasets) > 1:
        test, chances = (
            "signed_rank",
            bayes.signed_rank(np.column_stack([g.mean(axis=1) for g in gains]), rope),
        )
    elif datasets[0].splits > 1:
        test, chances = "correlated_t", bayes.correlated_t(datasets[0].mean_of(gains[0]), rope)
    else:
        test, chances = None, np.full((len(standing.pipelines), 3), np.nan)
    shared = {"control": str(control), "rope": rope, "verdict_by": standing.test, "chances_by": test}
    return [
        shared
        | pipeline.columns()
        | standing.verdict(pipeline, control)
        | {"chance_better": better, "chance_equal": equal, "chance_worse": worse}
        for pipeline, (better, equal, worse) in zip(standing.pipelines, chances.tolist(), strict=True)
        if pipeline != control
    ]
