"""Which scores, times and failures changed since an earlier run, and whether significantly."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from bench._analysis.earlier import Cell
from bench._analysis.edits import edits_between, json_difference
from bench._analysis.grid import ResultGrid, SplitGroup
from bench._analysis.periods import goes_by_time
from bench._analysis.row_noise import is_share_of_rows
from bench._arrays import Array
from bench._stats import shifts
from bench._stats.paired import holm
from bench._stats.ranks import difference
from bench._store.result_rows import Change, Edit

FAILURES = "failures"
# A smaller change in seconds does not matter, however sure it is.
TIMES = {"train_seconds": 0.1, "predict_seconds": 0.05}
_COMPARED = ("job_key", "status", "processor", "environment", "timeout_seconds")
# A machine's speed drifts from day to day for all splits at once, so times are tested against a margin.
_TIME_MARGIN = 1.5
# Wall time that grows while CPU time does not is mostly a busy machine, and needs a wider margin.
_WAITING_MARGIN = 4.0

_Jobs = dict[str, Array]


class _Shift(NamedTuple):
    measure: str
    splits: int
    before: float
    after: float
    p: float | None = None
    is_worse: bool = False


def changes(
    after: ResultGrid, earlier: Iterable[tuple[ResultGrid, list[Cell]]], level: float
) -> list[Change]:
    """Of these cells since these runs. Holm's adjustment covers the scores, and apart from them the times."""
    rows = [row for before, cells in earlier for row in _measured(before, after, cells)]
    for are_times in (True, False):
        family = [row for row in rows if (row.measure in TIMES) == are_times and row.p is not None]
        for row, p in zip(family, holm(np.array([row.p for row in family])).tolist(), strict=True):
            row.holm_p = p
            if p > level:
                row.verdict = "tie"
            elif row.verdict == "better" and row.failures_after > row.failures_before:
                # A gain that comes with new failures may be nothing but the guess that replaces them.
                row.verdict = None
    return rows


def _measured(before: ResultGrid, after: ResultGrid, cells: list[Cell]) -> Iterator[Change]:
    """A verdict here only says which way the change went."""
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
        old, new = (SplitGroup(grid, d, [p], np.intersect1d(had, has)) for grid, d, p in places)
        old_jobs, new_jobs = (
            {name: values[group["row"][0].astype(int)] for name, values in side.items()}
            for group, side in zip((old, new), columns, strict=True)
        )
        own = [
            e
            for e in edits
            if e.dataset in (None, dataset) and (not e.pipelines or str(pipeline) in e.pipelines)
        ]
        cause, failed, fails = (
            _cause(own, old_jobs, new_jobs),
            int(old["failed"].sum()),
            int(new["failed"].sum()),
        )
        found = [
            _Shift(FAILURES, len(new.iterations), failed, fails, None, fails > failed)
            if failed != fails
            else None,
            _score_shift(old, new),
            *(_time_shift(wall, old, new, old_jobs["processor"] == new_jobs["processor"]) for wall in TIMES),
        ]
        for shift in filter(None, found):
            # The same job on the same libraries can only differ by noise, whatever a test would say.
            p = shift.p if cause else None
            yield Change(
                **pipeline._asdict(),
                dataset=dataset,
                measure=shift.measure,
                iterations=shift.splits,
                before=shift.before + 0.0,
                after=shift.after + 0.0,
                failures_before=failed,
                failures_after=fails,
                cause=cause,
                p=p,
                verdict=None
                if p is None and shift.measure != FAILURES
                else "worse"
                if shift.is_worse
                else "better",
                previous_run_id=before.stored.run_id,
            )


def _cause(edits: list[Edit], old: _Jobs, new: _Jobs) -> str | None:
    causes = []
    if (old["job_key"] != new["job_key"]).any():
        causes = [(edit.kind, edit.detail) for edit in edits if edit.kind != "library"]
        causes = causes or [("protocol", "the definition of its jobs")]
    # The records know which libraries computed them; a run that reuses any version does not.
    versions = sorted(set(zip(old["environment"], new["environment"], strict=True)), key=str)
    if library := next(filter(None, (json_difference(*pair) for pair in versions)), ""):
        causes.append(("library version", library))
    timed_out = (old["status"] == "timeout") != (new["status"] == "timeout")
    if (old["timeout_seconds"] != new["timeout_seconds"])[timed_out].any():
        causes.append(("protocol", "job_timeout"))
    return "; ".join(f"changed {kind} ({detail})" for kind, detail in causes) or None


def _score_shift(old: SplitGroup, new: SplitGroup) -> _Shift | None:
    scored = old.iterations[old.of(old.grid.present)[0] & new.of(new.grid.present)[0]]
    if not len(scored):
        return None
    before, after = (SplitGroup(each.grid, each.dataset, each.members, scored).splits for each in (old, new))
    if not difference(after.losses, before.losses)[0].any():
        return None
    then, now, metric = before.losses.mean(), after.losses.mean(), new.metric
    # With other rows, a split in time tests another period. The alarms judge the newest rows instead.
    has_moved_on = (
        goes_by_time(new.grid, new.name)
        and len({each.grid.stored.datasets[new.name].content_hash for each in (old, new)}) > 1
    )
    p = None if has_moved_on else shifts.loss_shift_p(before, after, are_shares=is_share_of_rows(metric))
    return _Shift(metric.name, len(scored), metric.loss(then), metric.loss(now), p, now > then)


def _time_shift(wall: str, old: SplitGroup, new: SplitGroup, same_processor: Array) -> _Shift | None:
    timed = (old[wall][0] > 0) & (new[wall][0] > 0)
    if not timed.any():
        return None
    is_comparable = (timed & same_processor).any()
    used = timed & same_processor if is_comparable else timed
    then, now = old[wall][0, used].mean(), new[wall][0, used].mean()
    shift = _Shift(wall, int(used.sum()), then, now, 1.0 if is_comparable else None, now > then)
    if not is_comparable or abs(now - then) < TIMES[wall]:
        return shift
    faster, slower = (old, new) if shift.is_worse else (new, old)
    # More rows may take longer.
    rows = "train_rows" if wall == "train_seconds" else "test_rows"
    allowance, cpu = (
        max(1.0, slower.typical(rows) / faster.typical(rows)),
        wall.replace("_seconds", "_cpu_seconds"),
    )
    cpu_agrees = slower[cpu][0, used].sum() > allowance * _TIME_MARGIN * faster[cpu][0, used].sum()
    margin = allowance * (_TIME_MARGIN if cpu_agrees else _WAITING_MARGIN)
    return shift._replace(p=shifts.ratio_beyond_p(slower[wall][0, used] / faster[wall][0, used], margin))
