"""The weights that each ensemble gives its members, averaged over the splits."""

from __future__ import annotations

import json
from collections.abc import Iterator

import pandas as pd

from bench._analysis.grid import ResultGrid
from bench._store.prediction_rows import EnsembleWeight


def ensemble_weights(grid: ResultGrid) -> Iterator[EnsembleWeight]:
    """Yield each member's mean weight on each data set, the largest first."""
    jobs = grid.jobs[grid.jobs["ensemble_weights"].notna()]
    by_ensemble = jobs.groupby(["dataset", "learner", "variant"], sort=False)["ensemble_weights"]
    for (dataset, learner, variant), json_texts in by_ensemble:
        # Splits by members.
        weights = pd.DataFrame(map(json.loads, json_texts)).fillna(0.0)
        for member, weight in weights.mean().sort_values(ascending=False, kind="stable").items():
            yield EnsembleWeight(
                dataset=dataset,
                learner=learner,
                variant=variant,
                member=member,
                weight=weight,
                splits_used=int((weights[member] > 0).sum()),
            )
