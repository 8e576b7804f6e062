"""What was done for each pipeline beyond fitting it, and what its jobs took of memory."""

from __future__ import annotations

from collections.abc import Iterator

from bench._analysis.grid import ResultGrid
from bench._store.research_rows import Effort


def efforts(grid: ResultGrid) -> Iterator[Effort]:
    """Yield a row for each pipeline with a result, in the study's order."""
    by_pipeline = dict(list(grid.jobs.groupby(["learner", "variant"])))
    for pipeline in grid.pipelines:
        if pipeline not in by_pipeline:
            continue
        succeeded = by_pipeline[pipeline][by_pipeline[pipeline]["status"] == "ok"]
        trials = succeeded["evaluations"].dropna().tolist() or [0]
        yield Effort(
            **pipeline._asdict(),
            jobs=len(succeeded),
            jobs_failed=len(by_pipeline[pipeline]) - len(succeeded),
            fewest_trials=int(min(trials)),
            most_trials=int(max(trials)),
            cut_short=int(succeeded["cut_short"].eq(True).sum()),
            calibrated=int(succeeded["calibrated"].eq(True).sum()),
            thresholded=int(succeeded["decision_rule"].notna().sum()),
            peak_memory_bytes=succeeded["peak_memory_bytes"].astype(float).max(),
            model_bytes=succeeded["model_bytes"].astype(float).mean(),
        )
