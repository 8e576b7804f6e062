"""Failed jobs, gathered by learner and cause."""

from __future__ import annotations

import re
from collections import defaultdict

from bench._analysis.grid import ResultGrid
from bench._analysis.names import Row

# Messages of one cause differ in counts and in quoted names.
_DETAIL = re.compile(r"'[^']*'|\"[^\"]*\"|\d+(?:\.\d+)?")


def failures_by_cause(grid: ResultGrid) -> list[Row]:
    """The rows of run_failures, the commonest cause first."""
    columns = ["job_key", "dataset", "learner", "variant", "status", "message"]
    causes: dict[tuple[str, str, str], list[Row]] = defaultdict(list)
    for job in grid.jobs.loc[grid.jobs["status"] != "ok", columns].to_dict("records"):
        if not isinstance(job["message"], str) or not job["message"].strip():
            job["message"] = "no message"
        causes[job["learner"], job["status"], _DETAIL.sub("", job["message"].strip().splitlines()[0])].append(
            job
        )
    return [
        jobs[0]
        | {
            "jobs": len(jobs),
            "datasets": sorted({job["dataset"] for job in jobs}),
            "variants": sorted({job["variant"] for job in jobs}),
        }
        for jobs in sorted(causes.values(), key=len, reverse=True)
    ]
