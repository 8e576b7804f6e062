"""What the searches' trials tell: the test score against tuning time, and which hyperparameters mattered."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import duckdb
import numpy as np

from bench._analysis.grid import ResultGrid
from bench._arrays import Floats
from bench._stats.ranks import rank_rows
from bench._store.research_rows import HyperparameterImportance, TuningPoint
from bench._store.tables import PipelineName

# A numeric hyperparameter's values are cut into so many bins of equal count.
_BINS = 4
# Searches of one learner on one data set that the importances rest on, at most.
_MAX_SEARCHES = 10
# Trials that a data set needs for each coefficient of the additive model.
_TRIALS_PER_COEFFICIENT = 2
_TRACES = """FROM history h JOIN record_outputs o ON o.job_key = h.job_key AND o.run_id = h.computed_by
    WHERE h.run_id = ? AND h.status = 'ok'"""


def tuning_curves(database: duckdb.DuckDBPyConnection, grid: ResultGrid) -> Iterator[TuningPoint]:
    """Yield, for each learner with `forms`, the mean test score of the leading trial after each trial."""
    forms = {name: row.form for name, row in grid.stored.pipelines.items()}
    if not any(forms.values()):
        return
    searches = database.execute(
        f"""SELECT h.learner, h.variant, h.dataset, o.trace_seconds, o.trace_test_score,
            o.trace_is_leader {_TRACES} AND len(o.trace_test_score) > 0""",
        [grid.stored.run_id],
    ).fetchall()
    by_pipeline: dict[PipelineName, dict[int, list[Floats]]] = defaultdict(lambda: defaultdict(list))
    for learner, variant, name, seconds, scores, is_leader in searches:
        pipeline, dataset = PipelineName(learner, variant), grid.datasets.index(name)
        if forms[pipeline] in ("tuned", "ensembled"):
            origin, unit = grid.scale(dataset)
            losses = (grid.metrics[dataset].loss(1.0) * np.array(scores, dtype=float) - origin) / unit
            leaders = np.maximum.accumulate(np.where(is_leader, np.arange(len(losses)), 0))
            by_pipeline[pipeline][dataset].append(np.array([np.cumsum(seconds), losses[leaders]]))
    for pipeline, by_dataset in by_pipeline.items():
        trials = max(curve.shape[1] for curves in by_dataset.values() for curve in curves)
        # A search that ended early keeps its leader.
        means = [
            np.mean(
                [np.pad(curve, ((0, 0), (0, trials - curve.shape[1])), "edge") for curve in curves], axis=0
            )
            for curves in by_dataset.values()
        ]
        for trial, (seconds, loss) in enumerate(np.mean(means, axis=0).T.tolist(), start=1):
            # Until every search has a trial that did not fail, there is no mean.
            if not np.isnan(loss):
                yield TuningPoint(
                    **pipeline._asdict(), evaluation=trial, seconds=seconds, score=grid.metric.loss(loss)
                )


def hyperparameter_importances(
    database: duckdb.DuckDBPyConnection, grid: ResultGrid
) -> Iterator[HyperparameterImportance]:
    """Yield the importances for each learner with two tuned hyperparameters or more, in its first variant."""
    variants: dict[str, str] = {}
    for row in grid.stored.pipelines.values():
        if len(json.loads(row.space or "{}")) > 1:
            variants.setdefault(row.learner, row.variant)
    if not variants:
        return
    searches = database.execute(
        f"""SELECT h.learner, h.dataset, o.trace_params, o.trace_score {_TRACES}
            AND len(o.trace_score) > 1
            AND (h.learner, h.variant) IN (SELECT (unnest(?::VARCHAR[]), unnest(?::VARCHAR[])))
        QUALIFY row_number() OVER (PARTITION BY h.learner, h.dataset ORDER BY h.iteration, h.seed) <= ?""",
        [grid.stored.run_id, list(variants), list(variants.values()), _MAX_SEARCHES],
    ).fetchall()
    trials: dict[str, dict[str, list[tuple[dict[str, Any], float]]]] = defaultdict(lambda: defaultdict(list))
    for learner, dataset, settings, scores in searches:
        scored = [
            (json.loads(text), score)
            for text, score in zip(settings, scores, strict=True)
            if score is not None
        ]
        # Ranks make the splits comparable, and keep one wild trial from deciding.
        ranks = (rank_rows(np.array([score for _, score in scored], float)) - 0.5) / max(len(scored), 1)
        trials[learner][dataset] += zip((setting for setting, _ in scored), ranks.tolist(), strict=True)
    for learner in variants:
        usable = [(shares, len(each)) for each in trials[learner].values() if (shares := _main_effects(each))]
        names = dict.fromkeys(name for shares, _ in usable for name in shares)
        means = {
            name: float(np.mean([shares[name] for shares, _ in usable if name in shares])) for name in names
        }
        for name in sorted(means, key=lambda name: -means[name]):
            yield HyperparameterImportance(
                learner=learner,
                parameter=name,
                share=means[name],
                datasets=len(usable),
                trials=sum(count for _, count in usable),
            )


def _main_effects(trials: list[tuple[dict[str, Any], float]]) -> dict[str, float]:
    """Return by how much the adjusted R² of an additive model falls without each hyperparameter.

    Empty if the trials are too few, or all tie.
    """
    ranks = np.array([rank for _, rank in trials])
    names = dict.fromkeys(name for setting, _ in trials for name in setting)
    blocks = {name: _indicators([setting.get(name) for setting, _ in trials]) for name in names}
    if not blocks or len(trials) < _TRIALS_PER_COEFFICIENT * sum(block.shape[1] for block in blocks.values()):
        return {}
    if not np.ptp(ranks):
        return {}

    def unexplained(without: str | None) -> float:
        design = np.hstack(
            [np.ones((len(ranks), 1)), *(block for name, block in blocks.items() if name != without)]
        )
        coefficients, _, rank, _ = np.linalg.lstsq(design, ranks)
        return float(((ranks - design @ coefficients) ** 2).sum() / (len(ranks) - rank) / ranks.var(ddof=1))

    with_all = unexplained(None)
    return {name: min(max(unexplained(name) - with_all, 0.0), 1.0) for name in blocks}


def _indicators(values: list[Any]) -> Floats:
    """One-hot encode a hyperparameter's listed values, or the bins of its numbers. None is a value too."""
    numbers = [value for value in values if type(value) in (int, float)]
    if len(set(numbers)) > _BINS:
        edges = np.quantile(numbers, np.arange(1, _BINS) / _BINS)
        values = [
            int(np.searchsorted(edges, value)) if type(value) in (int, float) else value for value in values
        ]
    levels, codes = np.unique([repr(value) for value in values], return_inverse=True)
    return np.asarray(np.eye(len(levels))[codes])
