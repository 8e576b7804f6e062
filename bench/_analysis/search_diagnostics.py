"""How the hyperparameter searches converged, and where they ended on a boundary of the search space."""

from __future__ import annotations

import json
import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import duckdb
import numpy as np
from scipy import special

from bench._analysis.grid import ResultGrid
from bench._arrays import Floats
from bench._methods.registry import natural_limits
from bench._stats import ALPHA
from bench._store.tables import PipelineName
from bench._store.time_rows import BoundaryHit, Convergence

# The fraction of a range, on the scale on which it is searched, that counts as its boundary.
_BOUNDARY_WIDTH = 0.02


class _Search(NamedTuple):
    learner: str
    variant: str
    tuned_by: str
    # The inner score of each trial; NaN for one that failed.
    trace: Floats
    # Whether the chosen trial has a higher score than some other.
    chose_higher: bool | None


class _Boundary(NamedTuple):
    """One end of a hyperparameter's numeric range."""

    side: str
    value: float
    # The probability that a trial drawn at random lands on it.
    probability: float


def convergence(database: duckdb.DuckDBPyConnection, grid: ResultGrid) -> Iterator[Convergence]:
    """Yield each pipeline's best inner score so far after each trial, averaged over its searches."""
    if not any(_search_spaces(grid).values()):
        return
    traces: dict[tuple[str, str, str], list[Floats]] = defaultdict(list)
    # A search may go by a function that the run does not store. Its choices show which way is better.
    maximised = set()
    for search in _searches(database, grid.stored.run_id):
        if search.chose_higher and search.tuned_by != "error":
            maximised.add((search.learner, search.tuned_by))
        if not np.isnan(search.trace).all():
            traces[search.learner, search.variant, search.tuned_by].append(search.trace)
    for (learner, variant, tuned_by), of_pipeline in sorted(traces.items()):
        sign = -1 if (learner, tuned_by) in maximised else 1
        best_losses = _mean_best_so_far([sign * trace for trace in of_pipeline])
        for trial, loss in enumerate(best_losses, start=1):
            yield Convergence(
                learner=learner,
                variant=variant,
                evaluation=trial,
                jobs=len(of_pipeline),
                tuned_by=tuned_by,
                inner_score=sign * loss,
            )


def _searches(database: duckdb.DuckDBPyConnection, run_id: str) -> list[_Search]:
    """Read the searches of the run's successful jobs that stored a trace."""
    table = database.sql(
        """SELECT h.learner, h.variant, h.tuned_by, o.trace_score,
            h.inner_score > list_min(o.trace_score) AS chose_higher
        FROM history h JOIN record_outputs o ON o.job_key = h.job_key AND o.run_id = h.computed_by
        WHERE h.run_id = ? AND h.status = 'ok' AND len(o.trace_score) > 0
        ORDER BY h.dataset, h.iteration""",
        params=[run_id],
    ).to_arrow_table()
    # One array that is split is much quicker than a list for each job.
    scores = table["trace_score"].combine_chunks()
    traces = np.split(scores.flatten().to_numpy(zero_copy_only=False), np.cumsum(scores.value_lengths()))
    rows = table.drop_columns("trace_score").to_pylist()
    return [_Search(**row, trace=trace) for row, trace in zip(rows, traces[:-1], strict=True)]


def _search_spaces(grid: ResultGrid) -> dict[PipelineName, dict[str, Any]]:
    return {name: json.loads(row.space or "{}") for name, row in grid.stored.pipelines.items()}


def _mean_best_so_far(traces: list[Floats]) -> list[float]:
    """Average the running minimum of these losses.

    A search that ended early keeps its best, and a failed trial counts as its search's worst.
    """
    padded = np.full((len(traces), max(map(len, traces))), np.nan)
    for row, trace in zip(padded, traces, strict=True):
        row[: len(trace)] = trace
    filled = np.where(np.isnan(padded), np.nanmax(padded, axis=1, keepdims=True), padded)
    return list(np.minimum.accumulate(filled, axis=1).mean(axis=0).tolist())


def boundary_hits(grid: ResultGrid) -> Iterator[BoundaryHit]:
    """Yield the boundaries at which half of the searches or more ended, by a significant binomial test."""
    uses = {row.learner: row.uses for row in grid.stored.pipelines.values()}
    for (learner, parameter, side, dataset, value, probability), hits in sorted(_endings(grid).items()):
        if 2 * sum(hits) < len(hits) or special.bdtrc(sum(hits) - 1, len(hits), probability) > ALPHA:
            continue
        # No wider range exists beyond a natural limit. This is asked last, since it imports the learner.
        if value not in natural_limits(parameter, uses[learner]):
            yield BoundaryHit(
                learner=learner,
                parameter=parameter,
                side=side,
                dataset=dataset,
                bound=value,
                jobs=len(hits),
                at_bound=sum(hits),
            )


def _endings(grid: ResultGrid) -> dict[tuple[str, str, str, str, float, float], list[bool]]:
    """Return, for each boundary of a learner on a data set, whether each of its searches ended there."""
    spaces = _search_spaces(grid)
    jobs = grid.jobs[(grid.jobs["status"] == "ok") & grid.jobs["params"].notna()]
    endings = defaultdict(list)
    for dataset, learner, variant, params in jobs[["dataset", "learner", "variant", "params"]].to_numpy():
        space = spaces[PipelineName(learner, variant)]
        if not space:
            continue
        for parameter, chosen in json.loads(params).items():
            for (side, value, probability), is_hit in _boundaries(space.get(parameter, {}), chosen):
                endings[learner, parameter, side, dataset, value, probability].append(is_hit)
    return endings


def _boundaries(search: dict[str, Any], chosen: float) -> Iterator[tuple[_Boundary, bool]]:
    """Yield both ends of a numeric range, each with whether the chosen value lies on it."""
    if "low" not in search or search["low"] == search["high"]:
        return
    scale = math.log if search.get("log") else float
    low, high = search["low"], search["high"]
    width = scale(high) - scale(low)
    for side, value, inwards in (("low", low, 1), ("high", high, -1)):
        probability = _BOUNDARY_WIDTH
        if search.get("integer"):
            # Of few whole numbers, each takes more of the range than that.
            probability = max(probability, abs(scale(value + inwards) - scale(value)) / (width + 1))
        is_hit = abs(scale(chosen) - scale(value)) <= _BOUNDARY_WIDTH * width
        yield _Boundary(side, float(value), probability), is_hit
