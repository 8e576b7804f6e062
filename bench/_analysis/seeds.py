"""The spread of a pipeline's score between the seeds of its learner."""

from __future__ import annotations

from collections.abc import Iterator

from bench._analysis.grid import ResultGrid
from bench._store.research_rows import SeedSpread


def seed_spreads(grid: ResultGrid) -> Iterator[SeedSpread]:
    """Yield a row for each pipeline and data set that has two successful seeds on some split."""
    jobs = grid.jobs[(grid.jobs["status"] == "ok") & grid.jobs["score"].notna()]
    if not jobs["seed"].any():
        return
    names = ["dataset", "learner", "variant"]
    by_split = jobs.groupby([*names, "iteration"])["score"].agg(["mean", "var", "count"])
    for (dataset, learner, variant), splits in by_split[by_split["count"] > 1].groupby(names):
        yield SeedSpread(
            dataset=dataset,
            learner=learner,
            variant=variant,
            seeds=int(splits["count"].max()),
            score=splits["mean"].mean(),
            seed_sd=splits["var"].mean() ** 0.5,
            split_sd=splits["mean"].std() if len(splits) > 1 else None,
        )
