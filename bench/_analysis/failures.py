"""Failed jobs and the warnings of successful ones, gathered by learner and cause."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable

from bench._analysis.grid import ResultGrid
from bench._analysis.names import Row

# Messages of one cause differ in counts and in quoted names.
_DETAIL = re.compile(r"'[^']*'|\"[^\"]*\"|\d+(?:\.\d+)?")
_NAMES = ["job_key", "dataset", "learner", "variant"]


def failures_by_cause(grid: ResultGrid) -> list[Row]:
    """The rows of run_failures, the commonest cause first."""
    failed = grid.jobs.loc[grid.jobs["failed"], [*_NAMES, "status", "message"]]
    return _gathered(failed.to_dict("records"), "status")


def warnings_by_cause(grid: ResultGrid) -> list[Row]:
    """The rows of run_warnings, the commonest cause first."""
    jobs = grid.jobs[~grid.jobs["failed"]]
    warned = jobs.loc[jobs["warnings"].notna(), [*_NAMES, "warnings"]].to_dict("records")
    notices = [job | {"kind": "warning", "message": message} for job in warned for message in job["warnings"]]
    stopped = jobs.loc[jobs["cut_short"].fillna(False).astype(bool), _NAMES].to_dict("records")
    notices += [job | {"kind": "cut_short", "message": "time_limit ended the search"} for job in stopped]
    return _gathered(notices, "kind")


def _gathered(jobs: Iterable[Row], kind: str) -> list[Row]:
    causes: dict[tuple[str, str, str], dict[tuple[str, ...], Row]] = defaultdict(dict)
    for job in jobs:
        if not isinstance(job["message"], str) or not job["message"].strip():
            job["message"] = "no message"
        cause = _DETAIL.sub("", job["message"].strip().splitlines()[0])
        causes[job["learner"], job[kind], cause].setdefault(tuple(job[name] for name in _NAMES), job)
    return [
        alike[0]
        | {
            "jobs": len(alike),
            "datasets": sorted({job["dataset"] for job in alike}),
            "variants": sorted({job["variant"] for job in alike}),
        }
        for alike in sorted((list(found.values()) for found in causes.values()), key=len, reverse=True)
    ]
