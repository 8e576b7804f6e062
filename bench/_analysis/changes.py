"""Which scores and times changed since the run before, and whether significantly."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import stats

from bench._analysis.causes import Edit, json_difference
from bench._analysis.grid import ResultGrid
from bench._analysis.names import PipelineName, Row
from bench._arrays import Array, Floats
from bench._stats.estimates import SplitLosses
from bench._stats.level import LEVEL
from bench._stats.paired import holm
from bench._stats.ranks import pair_differences

_JOB = ["dataset", "learner", "variant", "iteration"]
_TIMES = ("train", "predict")
_COMPARED = [
    *("job_key", "computed_by", "status", "error", "test_rows", "train_rows", "processor", "environment"),
    *("timeout_seconds", *(f"{phase}{clock}_seconds" for phase in _TIMES for clock in ("", "_cpu"))),
]
# Fewer splits say too little about their own spread for a t-test to notice even a broken learner.
_FEWEST_SPLITS_FOR_T = 5
# A machine's speed drifts from day to day for all splits at once, so times are tested against a margin.
_TIME_MARGIN = 1.5
# Wall time that grows while CPU time does not is mostly a busy machine, and needs a wider margin.
_WAITING_MARGIN = 4.0
_SMALLEST_TIME_CHANGE_SECONDS = 0.002
# The least standard deviation of a log time ratio that is assumed for few splits.
_ASSUMED_TIME_SPREAD = 0.25

_Jobs = dict[str, Array]


def changes(before: ResultGrid, after: ResultGrid, edits: list[Edit]) -> list[Row]:
    """The rows of run_changes, for each data set and pipeline whose results are not the very same."""
    rows = []
    for dataset, pipeline, old, new in _recomputed(before.jobs, after.jobs):
        shared = {
            "dataset": dataset,
            **pipeline.columns(),
            "cause": _cause([edit for edit in edits if edit.explains(dataset, pipeline)], old, new),
            "failures_before": int((old["status"] != "ok").sum()),
            "failures_after": int((new["status"] != "ok").sum()),
        }
        measured = [_error_change(old, new), *(_time_change(phase, old, new) for phase in _TIMES)]
        rows += [shared | row for row in measured if row]
    for row in rows:
        # The same job on the same libraries can only differ by noise, whatever a test would say.
        if row["cause"] is None:
            row["p"] = None
        row["verdict"] = "tie" if row["p"] is not None else None
    for is_error in (True, False):
        family = [row for row in rows if (row["measure"] == "error") == is_error and row["p"] is not None]
        for row, p in zip(family, holm(np.array([row["p"] for row in family])).tolist(), strict=True):
            row["holm_p"] = p
            if p <= LEVEL:
                row["verdict"] = "worse" if row["after"] > row["before"] else "better"
    return rows


def _recomputed(
    before: pd.DataFrame, after: pd.DataFrame
) -> Iterator[tuple[str, PipelineName, _Jobs, _Jobs]]:
    if before.empty or after.empty:
        return
    both = before[_JOB + _COMPARED].merge(after[_JOB + _COMPARED], on=_JOB, suffixes=("_old", "_new"))
    old, new = ({name: _plain(both[f"{name}_{age}"]) for name in _COMPARED} for age in ("old", "new"))
    differs = (old["job_key"] != new["job_key"]) | (old["computed_by"] != new["computed_by"])
    for (dataset, learner, variant), jobs in both.groupby(_JOB[:3]).indices.items():
        if differs[jobs].any():
            cell = [{name: values[jobs] for name, values in side.items()} for side in (old, new)]
            yield dataset, PipelineName(learner, variant), cell[0], cell[1]


def _plain(column: pd.Series) -> Array:
    if pd.api.types.is_numeric_dtype(column):
        return np.asarray(column.to_numpy(dtype=float, na_value=np.nan))
    return np.asarray(column.fillna("").to_numpy(dtype=object))


def _cause(edits: list[Edit], old: _Jobs, new: _Jobs) -> str | None:
    # The records know which libraries computed them; a run that reuses any version does not.
    versions = sorted(set(zip(old["environment"], new["environment"], strict=True)))
    library = next(filter(None, (json_difference(*pair) for pair in versions)), "")
    causes = []
    if (old["job_key"] != new["job_key"]).any():
        causes = [edit for edit in edits if edit.kind != "library"]
        causes = causes or [Edit("protocol", "the definition of its jobs")]
    if library:
        causes.append(Edit("library", library))
    timed_out = (old["status"] == "timeout") != (new["status"] == "timeout")
    if not np.array_equal(
        old["timeout_seconds"][timed_out], new["timeout_seconds"][timed_out], equal_nan=True
    ):
        causes.append(Edit("protocol", "job_timeout"))
    return "; ".join(map(str, causes)) or None


def _error_change(old: _Jobs, new: _Jobs) -> Row | None:
    differences, _ = pair_differences(np.column_stack([new["error"], old["error"]]))
    if not differences.any():
        return None
    row = _means("error", old["error"], new["error"])
    rows = [(side["test_rows"].mean(), side["train_rows"].mean()) for side in (old, new)]
    if differences.size >= _FEWEST_SPLITS_FOR_T:
        return row | {
            "p": max(
                float(SplitLosses(differences, *sizes, 1 / sizes[0]).mean_of(differences).two_sided_p()[0])
                for sizes in rows
            )
        }
    if differences.min() < 0 < differences.max():
        return row | {"p": 1.0}
    # The splits overlap, so together they count as no more than the test rows of one.
    counts = [
        [round(error * tested), round((1 - error) * tested)]
        for error, (tested, _) in zip((row["before"], row["after"]), rows, strict=True)
    ]
    return row | {"p": float(stats.fisher_exact(counts).pvalue)}


def _time_change(phase: str, old: _Jobs, new: _Jobs) -> Row | None:
    wall, cpu = f"{phase}_seconds", f"{phase}_cpu_seconds"
    timed = (old[wall] > 0) & (new[wall] > 0)
    comparable = timed & (old["processor"] == new["processor"])
    if not timed.any():
        return None
    if not comparable.any():
        return _means(wall, old[wall][timed], new[wall][timed]) | {"p": None}
    row = _means(wall, old[wall][comparable], new[wall][comparable])
    if abs(row["after"] - row["before"]) < _SMALLEST_TIME_CHANGE_SECONDS:
        return row | {"p": 1.0}
    faster, slower = (old, new) if row["after"] > row["before"] else (new, old)
    cpu_agrees = slower[cpu][comparable].sum() > _TIME_MARGIN * faster[cpu][comparable].sum()
    log_ratios = np.log(slower[wall][comparable] / faster[wall][comparable])
    return row | {"p": _beyond_zero_p(log_ratios - math.log(_TIME_MARGIN if cpu_agrees else _WAITING_MARGIN))}


def _beyond_zero_p(values: Floats) -> float:
    n = len(values)
    if values.mean() <= 0:
        return 1.0
    spread = float(values.std(ddof=1)) if n > 1 else 0.0
    if n >= _FEWEST_SPLITS_FOR_T and spread > 0:
        return float(2 * stats.t.sf(values.mean() / spread * math.sqrt(n), n - 1))
    return float(2 * stats.norm.sf(values.mean() / max(spread, _ASSUMED_TIME_SPREAD) * math.sqrt(n)))


def _means(measure: str, old: Floats, new: Floats) -> Row:
    return {
        "measure": measure,
        "iterations": len(old),
        "before": float(old.mean()),
        "after": float(new.mean()),
    }
