"""How the searches converged, and where they ended on a bound."""

from __future__ import annotations

import json
import math
from collections import defaultdict
from collections.abc import Iterator

import duckdb
import numpy as np
from scipy import stats

from bench._analysis.grid import ResultGrid
from bench._analysis.names import PipelineName, Row
from bench._arrays import Floats
from bench._stats.level import LEVEL

# The share of a range, on the scale on which it is searched, that counts as its edge.
_EDGE = 0.02
# No wider range exists beyond these, so there is nothing to warn of.
_NATURAL_LIMITS = {("fil.percentage", 1.0), ("ro.alpha", 0.5), ("ro.alpha", 1.0), ("ro.quantile", 1.0)}


def convergence(database: duckdb.DuckDBPyConnection, run_id: str) -> list[Row]:
    """The rows of run_convergence."""
    traces = database.sql(
        """SELECT h.learner, h.variant, o.trace_error
        FROM history h JOIN record_outputs o ON o.job_key = h.job_key AND o.run_id = h.computed_by
        WHERE h.run_id = ? AND h.status = 'ok' AND len(o.trace_error) > 0""",
        params=[run_id],
    ).to_arrow_table()
    errors = traces["trace_error"].combine_chunks()
    points = np.split(errors.flatten().to_numpy(zero_copy_only=False), np.cumsum(errors.value_lengths()))
    searches: dict[PipelineName, list[Floats]] = defaultdict(list)
    for learner, variant, trace in zip(
        traces["learner"].to_pylist(), traces["variant"].to_pylist(), points, strict=False
    ):
        if not np.isnan(trace).all():
            searches[PipelineName(learner, variant)].append(trace)
    rows = []
    for pipeline, found in sorted(searches.items()):
        curve = _mean_best_so_far(found)
        shared = pipeline.columns() | {"jobs": len(found)}
        rows += [
            shared | {"evaluation": step, "inner_error": error} for step, error in enumerate(curve, start=1)
        ]
    return rows


def _mean_best_so_far(traces: list[Floats]) -> list[float]:
    # A search that ended early keeps its best, and a failed point counts as its search's worst.
    padded = np.full((len(traces), max(map(len, traces))), np.nan)
    for row, trace in zip(padded, traces, strict=True):
        row[: len(trace)] = trace
    filled = np.where(np.isnan(padded), np.nanmax(padded, axis=1, keepdims=True), padded)
    return list(np.minimum.accumulate(filled, axis=1).mean(axis=0).tolist())


def bound_warnings(grid: ResultGrid, spaces: dict[PipelineName, Row]) -> list[Row]:
    """The rows of run_bounds: where half of the searches or more end at one edge, and not by chance."""
    hits: dict[tuple[str, str, str, str, float, float], list[bool]] = defaultdict(list)
    jobs = grid.jobs[(grid.jobs["status"] == "ok") & grid.jobs["params"].notna()]
    for dataset, learner, variant, params in jobs[["dataset", "learner", "variant", "params"]].to_numpy():
        space = spaces[PipelineName(learner, variant)]
        for parameter, value in json.loads(params).items() if space else ():
            for side, bound, chance, hit in _edges(space.get(parameter, {}), value):
                if (parameter, bound) not in _NATURAL_LIMITS:
                    hits[learner, parameter, side, dataset, bound, chance].append(hit)
    names = ("learner", "parameter", "side", "dataset", "bound")
    return [
        dict(zip(names, key, strict=False)) | {"jobs": len(ends), "at_bound": sum(ends)}
        for key, ends in sorted(hits.items())
        if 2 * sum(ends) >= len(ends) and stats.binom.sf(sum(ends) - 1, len(ends), key[-1]) <= LEVEL
    ]


def _edges(search: Row, value: float) -> Iterator[tuple[str, float, float, bool]]:
    """For each end of a numeric range: its name, its value, the chance to land there, and if `value` did."""
    if "low" not in search or search["low"] == search["high"]:
        return
    scale = math.log if search.get("log") else float
    low, high = search["low"], search["high"]
    width = scale(high) - scale(low)
    for side, bound, inwards in (("low", low, 1), ("high", high, -1)):
        step = abs(scale(bound + inwards) - scale(bound)) / (width + 1) if search.get("integer") else 0.0
        yield side, float(bound), max(_EDGE, step), abs(scale(value) - scale(bound)) <= _EDGE * width
