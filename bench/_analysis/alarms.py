"""What is worse than it was. An alarm stays until its cause is gone, or someone accepts it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

import duckdb

from bench._analysis.changes import FAILURES, TIMES, changes
from bench._analysis.earlier import recomputed_cells
from bench._analysis.grid import ResultGrid
from bench._analysis.stored import StoredRun
from bench._store.result_rows import TIME_NAMES, Alarm, Change, Coverage
from bench._store.tables import PipelineName
from bench._wording import counted, duration, p_clause, score_text

# Every run is held against the reference again, so each try must be strict.
_LEVEL = 0.01
# The share of its first size below which a gap counts as closed. Losing significance is not enough.
_REMAINS = 0.5


class Watch:
    """What a run inherits from the earlier runs of its study, which are given newest first."""

    def __init__(self, stored: StoredRun, earlier: list[str]) -> None:
        self.open: list[Alarm] = []
        reference = earlier[-1] if earlier else None
        for run in (StoredRun(stored.home, run_id) for run_id in earlier):
            if run.is_accepted or run.rows(Coverage):
                self.open = [alarm for alarm in run.alarms if alarm.reference_run_id in earlier]
                reference = (not run.is_accepted and run.coverage.reference_run_id) or run.run_id
                break
        self.reference = reference
        # Oldest first. A pipeline that came later is held against the first run that has it.
        self.since = [run_id for run_id in reversed(earlier) if reference and run_id >= reference]


def alarms(
    database: duckdb.DuckDBPyConnection,
    grid: ResultGrid,
    watch: Watch,
    recent: list[Change],
    grid_of: Callable[[str], ResultGrid],
) -> list[Alarm]:
    """`recent` are the changes since the run before. A slow slide shows only against the reference."""
    found = {_key(alarm): alarm for alarm in _still_open(database, grid, watch, grid_of)}
    cells = recomputed_cells(database, grid.stored.run_id, watch.since)
    slides = changes(grid, ((grid_of(run), own) for run, own in cells.items()), _LEVEL)
    for change in (*slides, *recent):
        if change.verdict == "worse" and change.previous_run_id in watch.since:
            alarm = _alarm(grid, change)
            found.setdefault(_key(alarm), alarm)
    # New failures come first, and stand for whatever else they did to their pipeline.
    failing = {key[1:]: alarm for key, alarm in found.items() if alarm.kind == FAILURES}
    return [*failing.values(), *(alarm for key, alarm in found.items() if key[1:] not in failing)]


def _still_open(
    database: duckdb.DuckDBPyConnection, grid: ResultGrid, watch: Watch, grid_of: Callable[[str], ResultGrid]
) -> Iterator[Alarm]:
    for reference in dict.fromkeys(alarm.reference_run_id for alarm in watch.open):
        cells = recomputed_cells(database, grid.stored.run_id, [reference]).get(reference, [])
        measured = [(_alarm(grid, row), row) for row in changes(grid, [(grid_of(reference), cells)], 1.0)]
        worse = {_key(alarm): alarm for alarm, row in measured if row.verdict == "worse"}
        for alarm in (each for each in watch.open if each.reference_run_id == reference):
            pipeline, now = PipelineName(alarm.learner or "", alarm.variant or ""), worse.get(_key(alarm))
            if alarm.dataset not in grid.datasets or pipeline not in grid.pipelines:
                continue
            if not grid.has_result[grid.datasets.index(alarm.dataset), grid.pipelines.index(pipeline)].any():
                yield alarm
            elif now and (alarm.kind == FAILURES or (now.gap or 0) > _REMAINS * (alarm.gap or 0)):
                yield replace(alarm, message=now.message)


def _key(alarm: Alarm) -> tuple[str | None, ...]:
    return alarm.kind, alarm.dataset, alarm.learner, alarm.variant, alarm.feature


def _alarm(grid: ResultGrid, change: Change) -> Alarm:
    before, after, kind, worse = change.before, change.after, change.measure, "worse"
    if kind == FAILURES:
        what = f"{after:.0f} of its {counted(change.iterations, 'job')} failed, against {before:.0f}"
    elif kind in TIMES:
        what, worse = f"its {TIME_NAMES[kind]} rose to {duration(after)}, from {duration(before)}", "slower"
    else:
        label, kind = grid.metrics[grid.datasets.index(change.dataset)].label, "score"
        what = (
            f"its {label} {'rose' if after > before else 'fell'} to {score_text(after)}, from "
            f"{score_text(before)}"
        )
    sureness = "" if change.holm_p is None else f" ({p_clause(change.holm_p)})"
    cause = change.cause or "unknown, as the same jobs only ran again"
    return Alarm(
        **change.pipeline._asdict(),
        kind=kind,
        dataset=change.dataset,
        since_run_id=grid.stored.run_id,
        reference_run_id=change.previous_run_id,
        gap=abs(after - before),
        message=f"{change.label} got {worse} on {change.dataset}: {what} in run "
        f"{change.previous_run_id}{sureness}; cause: {cause}.",
    )
