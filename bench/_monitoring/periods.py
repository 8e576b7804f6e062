"""Each pipeline's score by period, where the splits go forward in time."""

from __future__ import annotations

import numpy as np

from bench._analysis.grid import ResultGrid
from bench._analysis.jackknife import estimate_loss, scores_with_intervals
from bench._stats.estimates import Estimate
from bench._store.prediction_rows import PeriodScore


def period_scores(grid: ResultGrid) -> list[PeriodScore]:
    """Score each job, with a confidence interval from the sampling noise of its test rows."""
    jobs = [
        (d, p, i)
        for d, p, i in np.argwhere(grid.succeeded).tolist()
        if grid.stored.goes_by_time(grid.datasets[d])
    ]
    estimates = {job: estimate_loss(grid.metrics[job[0]], tested) for job, tested in grid.predictions(jobs)}
    columns = ["period_start", "period_end", "period_unfinished"]
    periods = grid.jobs[columns].astype(object).where(grid.jobs[columns].notna(), None).to_dict("records")
    rows = []
    for job in jobs:
        metric, row_index = grid.metrics[job[0]], int(grid["row"][job])
        row = PeriodScore(
            **grid.pipelines[job[1]]._asdict() | periods[row_index],
            dataset=grid.datasets[job[0]],
            iteration=job[2],
            test_rows=int(grid["test_rows"][job]),
            metric=metric.name,
            score=grid["score"][job],
        )
        if estimate := estimates.get(job):
            _, row.score_low, row.score_high = scores_with_intervals(
                metric, Estimate(grid.losses[job][None], estimate.variance, estimate.degrees_of_freedom)
            )[:, 0]
        rows.append(row)
    return rows
