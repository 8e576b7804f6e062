"""Tests of how scores, times and failures have changed since an earlier run, split by split."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

import numpy as np

from bench._analysis.grid import ResultGrid, SplitGroup
from bench._analysis.jackknife import is_proportion
from bench._arrays import Array
from bench._monitoring.earlier import Case
from bench._monitoring.edits import edits_between, json_difference
from bench._stats.between_runs import loss_shift_p, ratio_beyond_p
from bench._stats.paired import holm
from bench._stats.ranks import difference
from bench._store.history_rows import Change, Edit

FAILURES = "failures"
# A smaller change in seconds does not matter, however sure it is.
MIN_SECONDS = {"train_seconds": 0.1, "predict_seconds": 0.05}
_COMPARED = ("job_key", "status", "processor", "environment", "timeout_seconds")
# A machine's speed drifts from day to day for all splits at once, so times are tested against a margin.
_TIME_MARGIN = 1.5
# Wall time that grows while CPU time does not is mostly a busy machine, and needs a wider margin.
_WAITING_MARGIN = 4.0

_Jobs = dict[str, Array]


class _Difference(NamedTuple):
    measure: str
    splits: int
    before: float
    after: float
    p: float | None = None
    is_worse: bool = False


def changes(
    after: ResultGrid, earlier: Iterable[tuple[ResultGrid, list[Case]]], level: float
) -> list[Change]:
    """Test these cases against these runs. Holm's correction covers the scores, and separately the times."""
    rows = [row for before, cases in earlier for row in _unadjusted_changes(before, after, cases)]
    for are_times in (True, False):
        family = [row for row in rows if (row.measure in MIN_SECONDS) == are_times and row.p is not None]
        for row, p in zip(family, holm(np.array([row.p for row in family])).tolist(), strict=True):
            row.holm_p = p
            if p > level:
                row.verdict = "tie"
            elif row.verdict == "better" and row.failures_after > row.failures_before:
                # A gain that comes with new failures may be nothing but the baseline that replaces them.
                row.verdict = None
    return rows


def _unadjusted_changes(before: ResultGrid, after: ResultGrid, cases: list[Case]) -> Iterator[Change]:
    """Measure each case's changes. A verdict here only says which way the change went."""
    edits = edits_between(before.stored, after.stored)
    columns = [
        {name: grid.jobs[name].to_numpy(na_value=None, dtype=object) for name in _COMPARED}
        for grid in (before, after)
    ]
    for dataset, pipeline in cases:
        positions = [
            (grid, grid.datasets.index(dataset), grid.pipelines.index(pipeline)) for grid in (before, after)
        ]
        had, has = (np.flatnonzero(grid.has_result[d, p]) for grid, d, p in positions)
        old, new = (SplitGroup(grid, d, [p], np.intersect1d(had, has)) for grid, d, p in positions)
        old_jobs, new_jobs = (
            {name: values[group["row"][0].astype(int)] for name, values in side.items()}
            for group, side in zip((old, new), columns, strict=True)
        )
        its_edits = [
            edit
            for edit in edits
            if edit.dataset in (None, dataset) and (not edit.pipelines or str(pipeline) in edit.pipelines)
        ]
        cause = _cause(its_edits, old_jobs, new_jobs)
        old_failures, new_failures = int(old["failed"].sum()), int(new["failed"].sum())
        same_processor = old_jobs["processor"] == new_jobs["processor"]
        differences = [_score_difference(old, new)]
        differences += [_time_difference(measure, old, new, same_processor) for measure in MIN_SECONDS]
        if old_failures != new_failures:
            is_worse = new_failures > old_failures
            differences.insert(
                0, _Difference(FAILURES, len(new.iterations), old_failures, new_failures, None, is_worse)
            )
        for change in filter(None, differences):
            # The same job on the same libraries can only differ by noise, whatever a test would say.
            p = change.p if cause else None
            has_verdict = p is not None or change.measure == FAILURES
            direction: Literal["worse", "better"] = "worse" if change.is_worse else "better"
            yield Change(
                **pipeline._asdict(),
                dataset=dataset,
                measure=change.measure,
                iterations=change.splits,
                before=change.before + 0.0,
                after=change.after + 0.0,
                failures_before=old_failures,
                failures_after=new_failures,
                cause=cause,
                p=p,
                verdict=direction if has_verdict else None,
                previous_run_id=before.stored.run_id,
            )


def _cause(edits: list[Edit], old: _Jobs, new: _Jobs) -> str | None:
    """Name what differs between two runs' jobs. None if the same jobs only ran again."""
    causes = []
    if (old["job_key"] != new["job_key"]).any():
        causes = [(edit.kind, edit.detail) for edit in edits if edit.kind not in ("library", "renamed")]
        causes = causes or [("protocol", "the definition of its jobs")]
    # The records know which libraries computed them; a run that reuses any version does not.
    versions = sorted(set(zip(old["environment"], new["environment"], strict=True)), key=str)
    if library := next(filter(None, (json_difference(*pair, are_versions=True) for pair in versions)), ""):
        causes.append(("library version", library))
    timed_out = (old["status"] == "timeout") != (new["status"] == "timeout")
    if (old["timeout_seconds"] != new["timeout_seconds"])[timed_out].any():
        causes.append(("protocol", "job_timeout"))
    return "; ".join(f"changed {kind} ({detail})" for kind, detail in causes) or None


def _score_difference(old: SplitGroup, new: SplitGroup) -> _Difference | None:
    scored = old.iterations[old.select(old.grid.is_comparable)[0] & new.select(new.grid.is_comparable)[0]]
    if not len(scored):
        return None
    before, after = (
        SplitGroup(each.grid, each.dataset, each.members, scored).for_other_runs for each in (old, new)
    )
    if not difference(after.losses, before.losses)[0].any():
        return None
    then, now, metric = before.losses.mean(), after.losses.mean(), new.metric
    # With other rows, a split in time tests another period. The alarms judge the newest rows instead.
    has_moved_on = (
        new.grid.stored.goes_by_time(new.name)
        and len({each.grid.stored.datasets[new.name].content_hash for each in (old, new)}) > 1
    )
    are_proportions = is_proportion(metric) and not new.grid.stored.datasets[new.name].weights
    p = None if has_moved_on else loss_shift_p(before, after, are_proportions=are_proportions)
    return _Difference(metric.name, len(scored), metric.loss(then), metric.loss(now), p, now > then)


def _time_difference(
    wall: str, old: SplitGroup, new: SplitGroup, same_processor: Array
) -> _Difference | None:
    timed = (old[wall][0] > 0) & (new[wall][0] > 0)
    if not timed.any():
        return None
    is_comparable = (timed & same_processor).any()
    used = timed & same_processor if is_comparable else timed
    then, now = old[wall][0, used].mean(), new[wall][0, used].mean()
    change = _Difference(wall, int(used.sum()), then, now, 1.0 if is_comparable else None, now > then)
    if not is_comparable or abs(now - then) < MIN_SECONDS[wall]:
        return change
    faster, slower = (old, new) if change.is_worse else (new, old)
    # More rows may take longer.
    rows = "train_rows" if wall == "train_seconds" else "test_rows"
    allowance = max(1.0, slower.mean_of(rows) / faster.mean_of(rows))
    cpu = wall.replace("_seconds", "_cpu_seconds")
    cpu_agrees = slower[cpu][0, used].sum() > allowance * _TIME_MARGIN * faster[cpu][0, used].sum()
    margin = allowance * (_TIME_MARGIN if cpu_agrees else _WAITING_MARGIN)
    return change._replace(p=ratio_beyond_p(slower[wall][0, used] / faster[wall][0, used], margin))
