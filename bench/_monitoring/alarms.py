"""What is worse than it was. An alarm stays until its cause is gone, or someone accepts it."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from datetime import datetime, timedelta

import duckdb
import numpy as np
import pandas as pd

from bench._analysis.grid import ResultGrid, mean_of_known
from bench._analysis.stored import StoredRun
from bench._arrays import Ints
from bench._datasets.table import Table
from bench._monitoring import periods
from bench._monitoring.changes import FAILURES, TIMES, changes
from bench._monitoring.data_alarms import DataAlarm, data_alarms, stalled_growth
from bench._monitoring.earlier import recomputed_cases
from bench._monitoring.profile import Profile, snapshot_path
from bench._monitoring.versions import TableVersion
from bench._store.result_rows import TIME_NAMES, Alarm, Change, Coverage
from bench._store.scores import StoredPredictions
from bench._store.tables import PipelineName
from bench._study.resampling import Resampling
from bench._study.time_splits import times_of
from bench._wording import counted, duration, p_clause, score_text

# Every run is held against the reference again, so each try must be strict.
LEVEL = 0.01
# This is shared among pipelines and stretches of rows, whose tests mostly agree. About half is used up.
NEWEST_ROWS_LEVEL = 0.02
# The share of its first size below which a gap counts as closed. Losing significance is not enough.
_REMAINS = 0.5
# Without a rope, a score on new rows matters once it has lost this share of its lead over guessing.
MIN_LOSS_OF_SKILL = 0.03
_Key = tuple[str | None, ...]


class Watch:
    """A run, and what it inherits from the earlier runs of its study, which are given newest first."""

    def __init__(
        self,
        database: duckdb.DuckDBPyConnection,
        grid: ResultGrid,
        earlier: list[str],
        grid_of: Callable[[str], ResultGrid],
    ) -> None:
        self._database, self._grid, self._grid_of = database, grid, grid_of
        self._open: dict[_Key, Alarm] = {}
        reference = earlier[-1] if earlier else None
        for run in map(grid.stored.earlier, earlier):
            if run.is_accepted or run.rows(Coverage):
                self._open = {
                    _key(alarm): alarm
                    for alarm in run.alarms
                    if alarm.reference_run_id in (*earlier, run.run_id)
                }
                reference = (not run.is_accepted and run.coverage.reference_run_id) or run.run_id
                break
        # Oldest first. A pipeline or a data set that came later is held against the first run that has it.
        self._since = [run_id for run_id in reversed(earlier) if reference and run_id >= reference]
        self.reference = next(iter(self._since), None)
        # The data sets whose scores are judged on their newest rows, and not split by split.
        self._growing: set[str] = set()

    def alarms(self, recent: list[Change]) -> list[Alarm]:
        """`recent` are the changes since the run before. A slow slide shows only against the reference."""
        raised = [*self._about_data(), *self._failing_champions(), *self._about_newest_rows()]
        raised += self._still_open()
        raised += [
            self._of_change(change)
            for change in (*self._changes(self._since, LEVEL), *recent)
            if change.verdict == "worse" and change.previous_run_id in self._since
        ]
        found: dict[_Key, Alarm] = {}
        for alarm in raised:
            known = self._open.get(_key(alarm))
            if known is not None:
                alarm = replace(known, message=alarm.message, began_at=known.began_at or alarm.began_at)
            found.setdefault(_key(alarm), alarm)
        # New failures stand for whatever else they did to their pipeline.
        failing = {key[1:] for key in found if key[0] == FAILURES}
        return [alarm for key, alarm in found.items() if key[0] == FAILURES or key[1:] not in failing]

    def _changes(self, runs: list[str], level: float) -> list[Change]:
        cases = recomputed_cases(self._database, self._grid.stored, runs)
        return changes(self._grid, ((self._grid_of(run), own) for run, own in cases.items()), level)

    def _still_open(self) -> Iterator[Alarm]:
        """Of the alarms that go by splits, and those that this run has no results to judge."""
        grid, pending = self._grid, defaultdict(list)
        for alarm in self._open.values():
            pipeline = PipelineName(alarm.learner or "", alarm.variant or "")
            if alarm.dataset not in grid.datasets or pipeline not in grid.pipelines:
                continue
            if not grid.has_result[grid.datasets.index(alarm.dataset), grid.pipelines.index(pipeline)].any():
                yield alarm
            elif alarm.kind != "score" or alarm.dataset not in self._growing:
                pending[alarm.reference_run_id].append(alarm)
        for reference, alarms in pending.items():
            found = [
                self._of_change(row) for row in self._changes([reference], 1.0) if row.verdict == "worse"
            ]
            gaps = {
                _key(alarm): 0 if alarm.kind == FAILURES else _REMAINS * (alarm.gap or 0) for alarm in alarms
            }
            yield from (alarm for alarm in found if (alarm.gap or 0) > gaps.get(_key(alarm), np.inf))

    def _profiles(self) -> Iterator[tuple[str, str, Profile, Profile]]:
        """Each data set with its reference run, and its profiles then and now."""
        waiting = {name: row.profile for name, row in self._grid.stored.datasets.items() if row.profile}
        for run_id in self._since:
            if not waiting:
                return
            for name, row in self._grid.stored.earlier(run_id).datasets.items():
                if row.profile and name in waiting:
                    yield (
                        name,
                        run_id,
                        Profile.model_validate_json(row.profile),
                        Profile.model_validate_json(waiting.pop(name)),
                    )

    def _about_data(self) -> Iterator[Alarm]:
        stored = self._grid.stored
        for name, reference_id, before, now in self._profiles():
            if before.target_name != now.target_name:
                continue
            reference, checked = stored.earlier(reference_id), self._last_checked(name, reference_id)
            found = list(stalled_growth(before, now))
            versions = [_version(run, name) for run in (reference, checked, stored)]
            if versions[0] and versions[1] and versions[2]:
                accepted = (
                    row for row in reference.rows(Alarm) if reference.is_accepted and row.dataset == name
                )
                usual = max((row.gap or 0 for row in accepted if row.kind == "rows_overwritten"), default=0)
                found += data_alarms(versions[0], versions[1], versions[2], int(usual))
            else:
                # After an import the earlier tables are absent, and nothing shows that a cause is gone.
                yield from (
                    each for each in self._open.values() if each.is_about_data and each.dataset == name
                )
            yield from (self._of_data(name, checked.run_id, each) for each in found)

    def _last_checked(self, name: str, reference_id: str) -> StoredRun:
        """The newest run whose rows raised no alarm.

        Later rows can be repaired without counting as overwritten.
        """
        for run in map(self._grid.stored.earlier, reversed(self._since)):
            if run.run_id == reference_id:
                break
            faults = [
                each
                for each in run.alarms
                if each.dataset == name and each.kind not in ("stopped_growing", *TIMES)
            ]
            if run.rows(Coverage) and name in run.datasets and run.datasets[name].profile and not faults:
                return run
        return self._grid.stored.earlier(reference_id)

    def _of_data(self, name: str, checked_run_id: str, found: DataAlarm) -> Alarm:
        return Alarm(
            kind=found.kind,
            dataset=name,
            feature=found.feature,
            message=f"{name}: {found.message}",
            began_at=None if found.began is None else _as_datetime(found.began),
            gap=found.rows,
            since_run_id=self._grid.stored.run_id,
            reference_run_id=checked_run_id,
        )

    def _failing_champions(self) -> Iterator[Alarm]:
        """A model in production that fails is an alarm at once, even in the first run."""
        stored, jobs = self._grid.stored, self._grid.jobs
        is_failing = jobs["failed"] & jobs["learner"].isin([each.learner for each in stored.champions])
        for (dataset, learner, variant), failed in jobs[is_failing].groupby(
            ["dataset", "learner", "variant"]
        ):
            if self._is_accepted_failure(dataset, learner):
                continue
            start, cause = failed["period_start"].min(), str(failed["message"].iloc[0]).partition("\n")[0]
            began_at = None if pd.isna(start) else start.to_pydatetime()
            when = f" in the period from {began_at:%Y-%m-%d}" if began_at else ""
            yield Alarm(
                kind=FAILURES,
                dataset=dataset,
                learner=learner,
                variant=variant,
                began_at=began_at,
                since_run_id=stored.run_id,
                reference_run_id=self.reference or stored.run_id,
                message=f"{learner} failed on {dataset}{when}, so nothing could be compared with it: "
                f"{cause.rstrip('.')}.",
            )

    def _is_accepted_failure(self, dataset: str, learner: str) -> bool:
        reference = self._grid.stored.earlier(self.reference) if self.reference else None
        closed = reference.rows(Alarm) if reference and reference.is_accepted else []
        return any((row.kind, row.dataset, row.learner) == (FAILURES, dataset, learner) for row in closed)

    def _about_newest_rows(self) -> Iterator[Alarm]:
        grid = self._grid
        for name, _, _, now in self._profiles():
            if not periods.goes_by_time(grid, name) or (table := grid.stored.prepared(name)) is None:
                continue
            times, waiting = times_of(table), set(grid.pipelines)
            order = np.argsort(times, kind="stable")
            for before in map(self._grid_of, self._since):
                then = before.stored.datasets.get(name)
                if then is None or then.profile is None:
                    continue
                had = _tested(before, name, waiting)
                if then.content_hash != grid.stored.datasets[name].content_hash:
                    self._growing.add(name)
                    # A table that drops its oldest rows may not show which are new. The last ones stand in.
                    is_new = times[order] > Profile.model_validate_json(then.profile).newest_time
                    new_rows = order[is_new] if is_new.any() else order[-now.rows :]
                    moments = times if _is_on_calendar(grid.stored) else None
                    for pipeline, splits in _tested(grid, name, had).items():
                        yield from self._slip(
                            name, pipeline, before, had[pipeline], splits, new_rows, now.rows, moments
                        )
                if not (waiting := waiting - had.keys()):
                    break

    def _slip(
        self,
        name: str,
        pipeline: PipelineName,
        before: ResultGrid,
        had: list[StoredPredictions],
        splits: list[StoredPredictions],
        new_rows: Ints,
        stretch: int,
        moments: Ints | None,
    ) -> Iterator[Alarm]:
        grid, run_id = self._grid, before.stored.run_id
        metric, known = (
            grid.metrics[dataset := grid.datasets.index(name)],
            self._open.get(("score", name, *pipeline, None)),
        )
        reference = periods.reference_loss(metric, had, is_accepted=before.stored.is_accepted)
        found = list(periods.slips(metric, reference, splits, new_rows, stretch)) if reference else []
        if not found:
            yield from filter(None, [known])
            return
        skill = float(np.nan_to_num(mean_of_known(grid.no_skill[dataset]) - found[0].before))
        least_gap = (
            grid.stored.rope * grid.scale(dataset)[1] if grid.stored.rope else MIN_LOSS_OF_SKILL * abs(skill)
        )
        slip = periods.alarming(
            found, NEWEST_ROWS_LEVEL / (len(grid.pipelines) * len(grid.datasets)), least_gap
        )
        if slip is None and known and found[0].gap > _REMAINS * (known.gap or 0):
            slip = found[0]
        if slip:
            then, now = (score_text(metric.loss(each)) for each in (slip.before, slip.after))
            began = None if moments is None else int(moments[new_rows[-slip.rows]])
            began_at = (known and known.began_at) or (None if began is None else _as_datetime(began))
            since = f" It began with the rows of {began_at:%Y-%m-%d}." if began_at else ""
            message = (
                f"{pipeline} got worse on {name}: on the newest {slip.rows:,} rows its {metric.label} is "
                f"{now}, against {then} in run {run_id}.{since}"
            )
            yield Alarm(
                **pipeline._asdict(),
                kind="score",
                dataset=name,
                since_run_id=grid.stored.run_id,
                reference_run_id=run_id,
                gap=slip.gap,
                began_at=began_at,
                message=message,
            )

    def _of_change(self, change: Change) -> Alarm:
        grid, before, after, kind, worse = self._grid, change.before, change.after, change.measure, "worse"
        if kind == FAILURES:
            what = f"{after:.0f} of its {counted(change.iterations, 'job')} failed, against {before:.0f}"
        elif kind in TIMES:
            what, worse = (
                f"its {TIME_NAMES[kind]} rose to {duration(after)}, from {duration(before)}",
                "slower",
            )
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


def _version(run: StoredRun, name: str) -> TableVersion | None:
    """Read a run's snapshot of a data set. None if the home lacks it."""
    row = run.datasets[name]
    profile = Profile.model_validate_json(str(row.profile))
    if profile.snapshot is None and _is_on_calendar(run):
        # Format 3 kept no snapshots, and its tables have dates only on the calendar.
        profile.time_column = json.loads(run.run.resampling or "{}")["column"]
    snapshot = profile.snapshot or str(row.content_hash)
    for path in (snapshot_path(run.home, run.run_id, snapshot), run.home.table(snapshot)):
        if path.exists():
            return TableVersion.of(Table.read(path), profile, row.features)
    return None


def _is_on_calendar(run: StoredRun) -> bool:
    return Resampling.model_validate_json(run.run.resampling or "{}").is_on_calendar


def _as_datetime(microseconds: int) -> datetime:
    return datetime(1970, 1, 1) + timedelta(microseconds=microseconds)


def _tested(
    grid: ResultGrid, name: str, pipelines: Iterable[PipelineName]
) -> dict[PipelineName, list[StoredPredictions]]:
    """The stored predictions of these pipelines, in the order of their splits."""
    dataset, wanted = grid.datasets.index(name), set(pipelines)
    places = [
        (dataset, p, i)
        for p, i in np.argwhere(grid.succeeded[dataset]).tolist()
        if grid.pipelines[p] in wanted
    ]
    found = defaultdict(list)
    for place, tested in sorted(grid.predictions(places), key=lambda pair: pair[0]):
        found[grid.pipelines[place[1]]].append(tested)
    return dict(found)


def _key(alarm: Alarm) -> _Key:
    return alarm.kind, alarm.dataset, alarm.learner, alarm.variant, alarm.feature
