"""What changed since an earlier run: in the study, and in its scores, times and failures."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from bench._analysis.grid import ResultGrid, SplitGroup
from bench._analysis.row_noise import is_share_of_rows
from bench._analysis.stored import StoredRun
from bench._arrays import Array
from bench._monitoring.earlier import Case
from bench._monitoring.periods import goes_by_time
from bench._stats.paired import holm, loss_shift_p, ratio_beyond_p
from bench._stats.ranks import difference
from bench._store.result_rows import Change, Edit
from bench._wording import listed

FAILURES = "failures"
# A smaller change in seconds does not matter, however sure it is.
TIMES = {"train_seconds": 0.1, "predict_seconds": 0.05}
_SIZES = ("rows", "numeric", "categorical", "classes", "missing_cells")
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
    after: ResultGrid, earlier: Iterable[tuple[ResultGrid, list[Case]]], level: float
) -> list[Change]:
    """Of these cases since these runs. Holm's adjustment covers the scores, and apart from them the times."""
    rows = [row for before, cases in earlier for row in _measured(before, after, cases)]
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


def _measured(before: ResultGrid, after: ResultGrid, cases: list[Case]) -> Iterator[Change]:
    """A verdict here only says which way the change went."""
    edits = edits_between(before.stored, after.stored)
    columns = [
        {name: grid.jobs[name].to_numpy(na_value=None, dtype=object) for name in _COMPARED}
        for grid in (before, after)
    ]
    for dataset, pipeline in cases:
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
        causes = [(edit.kind, edit.detail) for edit in edits if edit.kind not in ("library", "renamed")]
        causes = causes or [("protocol", "the definition of its jobs")]
    # The records know which libraries computed them; a run that reuses any version does not.
    versions = sorted(set(zip(old["environment"], new["environment"], strict=True)), key=str)
    if library := next(filter(None, (_json_difference(*pair) for pair in versions)), ""):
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
    are_shares = is_share_of_rows(metric) and not new.grid.stored.datasets[new.name].weights
    p = None if has_moved_on else loss_shift_p(before, after, are_shares=are_shares)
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
    return shift._replace(p=ratio_beyond_p(slower[wall][0, used] / faster[wall][0, used], margin))


def edits_between(before: StoredRun, after: StoredRun) -> list[Edit]:
    """An edit that many pipelines share is given once."""
    old, new = before.run, after.run
    shared: dict[tuple[str, str], list[str]] = {}
    for kind, detail, pipeline in _pipeline_edits(before, after):
        shared.setdefault((kind, detail), []).append(pipeline)
    protocol = {
        "seed ": f"{old.seed} to {new.seed}" if old.seed != new.seed else "",
        "resampling: ": _json_difference(old.resampling, new.resampling),
        "metric: ": _json_difference(old.metric, new.metric),
    }
    return [
        *(
            Edit(kind=kind, detail=detail, dataset=name, pipelines=[])
            for kind, detail, name in _dataset_edits(before, after)
        ),
        *(Edit(kind=kind, detail=detail, pipelines=names) for (kind, detail), names in shared.items()),
        *(
            Edit(kind="protocol", detail=what + detail, pipelines=[])
            for what, detail in protocol.items()
            if detail
        ),
    ]


def _json_difference(before: str | None, after: str | None) -> str:
    """Such as "cp 0.01 to 0.5" for two JSON objects; empty if they say the same."""
    old, new = json.loads(before or "{}") or {}, json.loads(after or "{}") or {}
    keys = [key for key in sorted({*old, *new}) if (key in old, old.get(key)) != (key in new, new.get(key))]
    return listed([f"{key} {_spelled(old, key)} to {_spelled(new, key)}" for key in keys])


def _spelled(values: dict[str, Any], key: str) -> str:
    if key not in values:
        return "unset"
    return str(values[key]) if isinstance(values[key], str) else json.dumps(values[key], ensure_ascii=False)


def _dataset_edits(before: StoredRun, after: StoredRun) -> Iterator[tuple[str, str, str]]:
    yield from (("renamed", f"data set {old}", new) for old, new in before.new_names.items())
    yield from (("removed", "data set", name) for name in before.datasets if name not in after.datasets)
    for name, now in after.datasets.items():
        then = before.datasets.get(name)
        if then is None:
            yield "added", "data set", name
        elif then.content_hash and now.content_hash and then.content_hash != now.content_hash:
            sizes = ((size.replace("_", " "), getattr(then, size), getattr(now, size)) for size in _SIZES)
            changed = [f"{size} {old} to {new}" for size, old, new in sizes if old != new]
            yield "data", listed(changed) or "other values in a table of the same shape", name


def _pipeline_edits(before: StoredRun, after: StoredRun) -> Iterator[tuple[str, str, str]]:
    yield from (
        ("removed", "pipeline", str(name)) for name in before.pipelines if name not in after.pipelines
    )
    for name, now in after.pipelines.items():
        then = before.pipelines.get(name)
        if then is None:
            yield "added", "pipeline", str(name)
            continue
        space = _json_difference(then.space, now.space)
        tuning = _json_difference(then.tuning or before.run.tuning, now.tuning or after.run.tuning)
        code = "the source of the learner or a step" if then.code != now.code else ""
        details = [
            ("code", f"uses {then.uses} to {now.uses}" if then.uses != now.uses else code),
            ("settings", _json_difference(then.fixed, now.fixed)),
            ("settings", space and f"search space: {space}"),
            ("settings", _json_difference(then.options, now.options) if then.options else ""),
            (
                "protocol",
                f"tuning: {tuning}" if tuning and (now.tuning or json.loads(now.space or "{}")) else "",
            ),
            ("library", _json_difference(then.environment, now.environment)),
        ]
        yield from ((kind, detail, str(name)) for kind, detail in details if detail)
