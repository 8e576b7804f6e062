"""How the searches converged, and where they ended on a bound."""

from __future__ import annotations

import json
import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import duckdb
import numpy as np
from scipy import special

from bench._analysis.grid import ResultGrid
from bench._arrays import Floats
from bench._methods.registry import natural_limits
from bench._stats import ALPHA
from bench._store.result_rows import BoundaryHit, Convergence
from bench._store.tables import PipelineName

# The share of a range, on the scale on which it is searched, that counts as its edge.
_EDGE = 0.02


def convergence(database: duckdb.DuckDBPyConnection, grid: ResultGrid) -> Iterator[Convergence]:
    if not any(_spaces(grid).values()):
        return
    traces = database.sql(
        """SELECT h.learner, h.variant, h.tuned_by, o.trace_score,
            h.inner_score > list_min(o.trace_score) AS chose_high
        FROM history h JOIN record_outputs o ON o.job_key = h.job_key AND o.run_id = h.computed_by
        WHERE h.run_id = ? AND h.status = 'ok' AND len(o.trace_score) > 0
        ORDER BY h.dataset, h.iteration""",
        params=[grid.stored.run_id],
    ).to_arrow_table()
    scores = traces["trace_score"].combine_chunks()
    points = np.split(scores.flatten().to_numpy(zero_copy_only=False), np.cumsum(scores.value_lengths()))
    searches: dict[tuple[str, str, str], list[Floats]] = defaultdict(list)
    # A search may go by a function that the run does not store. Its choices show which way is better.
    maximised = set()
    names = (traces[name].to_pylist() for name in ("learner", "variant", "tuned_by", "chose_high"))
    for learner, variant, tuned_by, chose_high, trace in zip(*names, points, strict=False):
        if chose_high and tuned_by != "error":
            maximised.add((learner, tuned_by))
        if not np.isnan(trace).all():
            searches[learner, variant, tuned_by].append(trace)
    for (learner, variant, tuned_by), found in sorted(searches.items()):
        sign = -1 if (learner, tuned_by) in maximised else 1
        for step, loss in enumerate(_mean_best_so_far([sign * trace for trace in found]), start=1):
            yield Convergence(
                learner=learner,
                variant=variant,
                evaluation=step,
                jobs=len(found),
                tuned_by=tuned_by,
                inner_score=sign * loss,
            )


def _spaces(grid: ResultGrid) -> dict[PipelineName, dict[str, Any]]:
    return {name: json.loads(row.space or "{}") for name, row in grid.stored.pipelines.items()}


def _mean_best_so_far(traces: list[Floats]) -> list[float]:
    # A search that ended early keeps its best, and a failed point counts as its search's worst.
    padded = np.full((len(traces), max(map(len, traces))), np.nan)
    for row, trace in zip(padded, traces, strict=True):
        row[: len(trace)] = trace
    filled = np.where(np.isnan(padded), np.nanmax(padded, axis=1, keepdims=True), padded)
    return list(np.minimum.accumulate(filled, axis=1).mean(axis=0).tolist())


def bounds(grid: ResultGrid) -> list[BoundaryHit]:
    """Where half of the searches or more end at one edge, and not by chance."""
    hits: dict[tuple[str, str, str, str, float, float], list[bool]] = defaultdict(list)
    spaces = _spaces(grid)
    uses = {row.learner: row.uses for row in grid.stored.pipelines.values()}
    jobs = grid.jobs[(grid.jobs["status"] == "ok") & grid.jobs["params"].notna()]
    for dataset, learner, variant, params in jobs[["dataset", "learner", "variant", "params"]].to_numpy():
        space = spaces[PipelineName(learner, variant)]
        for parameter, value in json.loads(params).items() if space else ():
            for side, bound, chance, hit in _edges(space.get(parameter, {}), value):
                hits[learner, parameter, side, dataset, bound, chance].append(hit)
    return [
        BoundaryHit(
            learner=learner,
            parameter=parameter,
            side=side,
            dataset=dataset,
            bound=bound,
            jobs=len(ends),
            at_bound=sum(ends),
        )
        for (learner, parameter, side, dataset, bound, chance), ends in sorted(hits.items())
        if 2 * sum(ends) >= len(ends) and special.bdtrc(sum(ends) - 1, len(ends), chance) <= ALPHA
        # No wider range exists beyond a natural limit. Asked last, since it imports the learner.
        if bound not in natural_limits(parameter, uses[learner])
    ]


def _edges(search: dict[str, Any], value: float) -> Iterator[tuple[str, float, float, bool]]:
    """For each end of a numeric range: its name, its value, the chance to land there, and if `value` did."""
    if "low" not in search or search["low"] == search["high"]:
        return
    scale = math.log if search.get("log") else float
    low, high = search["low"], search["high"]
    width = scale(high) - scale(low)
    for side, bound, inwards in (("low", low, 1), ("high", high, -1)):
        step = abs(scale(bound + inwards) - scale(bound)) / (width + 1) if search.get("integer") else 0.0
        yield side, float(bound), max(_EDGE, step), abs(scale(value) - scale(bound)) <= _EDGE * width
