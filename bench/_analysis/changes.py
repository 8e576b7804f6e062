"""Which scores, times and failures changed since an earlier run, and whether significantly."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from bench._analysis.causes import Edit, edits_between, json_difference
from bench._analysis.earlier import Cell
from bench._analysis.grid import ResultGrid, SplitGroup
from bench._analysis.names import Row
from bench._analysis.scoring import is_share_of_rows
from bench._arrays import Array
from bench._stats import shifts
from bench._stats.level import LEVEL
from bench._stats.paired import holm
from bench._stats.ranks import difference

FAILURES = "failures"
TIMES = ("train_seconds", "predict_seconds")
_COMPARED = ("job_key", "status", "processor", "environment", "timeout_seconds")
# A machine's speed drifts from day to day for all splits at once, so times are tested against a margin.
_TIME_MARGIN = 1.5
# Wall time that grows while CPU time does not is mostly a busy machine, and needs a wider margin.
_WAITING_MARGIN = 4.0
_SMALLEST_TIME_CHANGE_SECONDS = 0.002

_Jobs = dict[str, Array]


def measured_changes(before: ResultGrid, after: ResultGrid, cells: list[Cell]) -> Iterator[Row]:
    """The rows of run_changes for these data sets and pipelines, still without verdicts."""
    edits = edits_between(before.stored, after.stored)
    columns = [
        {name: grid.jobs[name].to_numpy(na_value=None, dtype=object) for name in _COMPARED}
        for grid in (before, after)
    ]
    for dataset, pipeline in cells:
        places = [
            (grid, grid.datasets.index(dataset), grid.pipelines.index(pipeline)) for grid in (before, after)
        ]
        had, has = (np.flatnonzero(grid.has_result[d, p]) for grid, d, p in places)
        splits = np.intersect1d(had, has)
        old, new = (SplitGroup(grid, d, [p], splits) for grid, d, p in places)
        old_jobs, new_jobs = (
            {name: values[group["row"][0].astype(int)] for name, values in side.items()}
            for group, side in zip((old, new), columns, strict=True)
        )
        failures = [int(group["failed"].sum()) for group in (old, new)]
        shared = {
            "dataset": dataset,
            **pipeline.columns(),
            "previous_run_id": before.stored.run_id,
            "cause": _cause([edit for edit in edits if edit.explains(dataset, pipeline)], old_jobs, new_jobs),
            "failures_before": failures[0],
            "failures_after": failures[1],
        }
        same_processor = old_jobs["processor"] == new_jobs["processor"]
        measured = [
            _score_change(old, new),
            *(_time_change(wall, old, new, same_processor) for wall in TIMES),
        ]
        if failures[0] != failures[1]:
            counts = {"iterations": len(splits), "before": float(failures[0]), "after": float(failures[1])}
            measured.insert(0, counts | {"measure": FAILURES, "is_worse": failures[1] > failures[0]})
        yield from (shared | row for row in measured if row)


def add_verdicts(rows: list[Row]) -> None:
    """Holm's adjustment covers the run's scores, and apart from them its times."""
    for row in rows:
        # The same job on the same libraries can only differ by noise, whatever a test would say.
        if row["cause"] is None or "p" not in row:
            row["p"] = None
        if row["measure"] == FAILURES:
            row["verdict"] = "worse" if row["is_worse"] else "better"
    for are_times in (True, False):
        family = [row for row in rows if (row["measure"] in TIMES) == are_times and row["p"] is not None]
        for row, p in zip(family, holm(np.array([row["p"] for row in family])).tolist(), strict=True):
            row["holm_p"], row["verdict"] = p, "tie"
            if p <= LEVEL and row["is_worse"]:
                row["verdict"] = "worse"
            elif p <= LEVEL:
                # A gain that comes with new failures may be nothing but the guess that replaces them.
                row["verdict"] = None if row["failures_after"] > row["failures_before"] else "better"


def _cause(edits: list[Edit], old: _Jobs, new: _Jobs) -> str | None:
    # The records know which libraries computed them; a run that reuses any version does not.
    versions = sorted(set(zip(old["environment"], new["environment"], strict=True)), key=str)
    library = next(filter(None, (json_difference(*pair) for pair in versions)), "")
    causes = []
    if (old["job_key"] != new["job_key"]).any():
        causes = [edit for edit in edits if edit.kind != "library"]
        causes = causes or [Edit("protocol", "the definition of its jobs")]
    if library:
        causes.append(Edit("library", library))
    timed_out = (old["status"] == "timeout") != (new["status"] == "timeout")
    if (old["timeout_seconds"] != new["timeout_seconds"])[timed_out].any():
        causes.append(Edit("protocol", "job_timeout"))
    return "; ".join(map(str, causes)) or None


def _score_change(old: SplitGroup, new: SplitGroup) -> Row | None:
    scored = old.iterations[old.of(old.grid.present)[0] & new.of(new.grid.present)[0]]
    if not len(scored):
        return None
    before, after = (SplitGroup(each.grid, each.dataset, each.members, scored).splits for each in (old, new))
    if not difference(after.losses, before.losses)[0].any():
        return None
    metric = new.grid.metric
    row = _means(metric.name, new.grid.sign * before.losses[0], new.grid.sign * after.losses[0])
    p = shifts.loss_shift_p(before, after, are_shares=is_share_of_rows(metric))
    return row | {"p": p, "is_worse": after.losses.mean() > before.losses.mean()}


def _time_change(wall: str, old: SplitGroup, new: SplitGroup, same_processor: Array) -> Row | None:
    timed = (old[wall][0] > 0) & (new[wall][0] > 0)
    comparable = timed & same_processor
    if not timed.any():
        return None
    if not comparable.any():
        return _means(wall, old[wall][0, timed], new[wall][0, timed])
    row = _means(wall, old[wall][0, comparable], new[wall][0, comparable])
    row["is_worse"] = row["after"] > row["before"]
    if abs(row["after"] - row["before"]) < _SMALLEST_TIME_CHANGE_SECONDS:
        return row | {"p": 1.0}
    faster, slower = (old, new) if row["is_worse"] else (new, old)
    cpu = wall.replace("_seconds", "_cpu_seconds")
    cpu_agrees = slower[cpu][0, comparable].sum() > _TIME_MARGIN * faster[cpu][0, comparable].sum()
    ratios = slower[wall][0, comparable] / faster[wall][0, comparable]
    return row | {"p": shifts.ratio_beyond_p(ratios, _TIME_MARGIN if cpu_agrees else _WAITING_MARGIN)}


def _means(measure: str, old: Array, new: Array) -> Row:
    return {"measure": measure, "iterations": len(old), "before": old.mean() + 0.0, "after": new.mean() + 0.0}
