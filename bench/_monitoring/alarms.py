"""Collects a run's alarms. An alarm stays open until its cause is gone, or someone accepts it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace

import duckdb
import pandas as pd

from bench._analysis.grid import ResultGrid
from bench._monitoring.changes import FAILURES, MIN_SECONDS, changes
from bench._monitoring.earlier import recomputed_cases
from bench._monitoring.history import CLOSING_SHARE, AlarmKey, History
from bench._monitoring.score_alarms import ScoreAlarms
from bench._monitoring.table_alarms import table_alarms
from bench._store.history_rows import Alarm, Change
from bench._store.row_parts import TIME_NAMES
from bench._store.tables import PipelineName
from bench._wording import counted, duration, message_summary, p_clause, score_text

# The significance level of changes split by split. It is strict, as every run meets the reference again.
LEVEL = 0.01


class AlarmEvaluator:
    def __init__(
        self,
        database: duckdb.DuckDBPyConnection,
        grid: ResultGrid,
        history: History,
        grid_of: Callable[[str], ResultGrid],
    ) -> None:
        self._database, self._grid, self._history, self._grid_of = database, grid, history, grid_of

    def alarms(self, recent: list[Change]) -> list[Alarm]:
        """`recent` are the changes since the run before. A slow decline shows only against the reference."""
        history = self._history
        scores = ScoreAlarms(history, self._grid, self._grid_of)
        raised = [*table_alarms(history), *self._failing_champions(), *scores.alarms]
        raised += self._still_open(scores.growing_datasets)
        for change in (*self._changes(history.runs, LEVEL), *recent):
            if change.verdict == "worse" and change.previous_run_id in history.runs:
                raised.append(self._of_change(change))

        by_key: dict[AlarmKey, Alarm] = {}
        for alarm in raised:
            if (known := history.open_alarms.get(alarm.key)) is not None:
                alarm = replace(known, message=alarm.message, began_at=known.began_at or alarm.began_at)
            by_key.setdefault(alarm.key, alarm)
        # New failures stand for whatever else they did to their pipeline.
        failing = {key[1:] for key in by_key if key[0] == FAILURES}
        return [alarm for key, alarm in by_key.items() if key[0] == FAILURES or key[1:] not in failing]

    def _changes(self, runs: list[str], level: float) -> list[Change]:
        cases = recomputed_cases(self._database, self._grid.stored, runs)
        return changes(self._grid, ((self._grid_of(run), each) for run, each in cases.items()), level)

    def _still_open(self, growing_datasets: set[str]) -> Iterator[Alarm]:
        """Carry over the pipelines' alarms whose cause this run does not show to be gone."""
        grid = self._grid
        to_test: dict[str, dict[AlarmKey, Alarm]] = defaultdict(dict)
        for key, alarm in self._history.open_alarms.items():
            if alarm.is_about_data or alarm.dataset not in grid.datasets:
                continue
            pipeline = PipelineName(str(alarm.learner), str(alarm.variant))
            if pipeline not in grid.pipelines:
                if self._has_no_witness(alarm):
                    yield alarm
            elif not grid.has_result[
                grid.datasets.index(alarm.dataset), grid.pipelines.index(pipeline)
            ].any():
                yield alarm
            elif alarm.kind != "score" or alarm.dataset not in growing_datasets:
                to_test[alarm.reference_run_id][key] = alarm
        for reference, alarms in to_test.items():
            # At the level 1, any change for the worse is reported.
            for change in self._changes([reference], 1.0):
                now = self._of_change(change)
                known = alarms.get(now.key)
                if known is None or change.verdict != "worse":
                    continue
                if (now.gap or 0) > (0 if known.kind == FAILURES else CLOSING_SHARE * (known.gap or 0)):
                    yield now

    def _has_no_witness(self, alarm: Alarm) -> bool:
        """Whether scores fell on new rows, and every pipeline that could show their recovery is gone.

        Renaming a learner must not close such an alarm.
        """
        if alarm.kind != "score" or not self._grid.stored.goes_by_time(alarm.dataset):
            return False
        stored = self._grid.stored
        reference = stored.earlier(alarm.reference_run_id)
        then = reference.datasets.get(alarm.dataset)
        has_new_rows = then is not None and then.content_hash != stored.datasets[alarm.dataset].content_hash
        return has_new_rows and not reference.pipelines.keys() & stored.pipelines.keys()

    def _failing_champions(self) -> Iterator[Alarm]:
        """A model in production that fails is an alarm at once, even in the first run."""
        stored, jobs = self._grid.stored, self._grid.jobs
        failed = jobs[jobs["failed"] & jobs["learner"].isin([each.learner for each in stored.champions])]
        for (dataset, learner, variant), its_jobs in failed.groupby(["dataset", "learner", "variant"]):
            if self._is_accepted_failure(dataset, learner):
                continue
            start = its_jobs["period_start"].min()
            began_at = None if pd.isna(start) else start.to_pydatetime()
            when = f" in the period from {began_at:%Y-%m-%d}" if began_at else ""
            cause = message_summary(str(its_jobs["message"].iloc[0])).rstrip(".")
            yield Alarm(
                kind=FAILURES,
                dataset=dataset,
                learner=learner,
                variant=variant,
                began_at=began_at,
                since_run_id=stored.run_id,
                reference_run_id=self._history.reference_run_id or stored.run_id,
                message=f"{learner} failed on {dataset}{when}, so nothing could be compared with it: "
                f"{cause} (job {its_jobs['job_key'].iloc[0]}).",
            )

    def _is_accepted_failure(self, dataset: str, learner: str) -> bool:
        if self._history.reference_run_id is None:
            return False
        reference = self._grid.stored.earlier(self._history.reference_run_id)
        accepted = reference.rows(Alarm) if reference.is_accepted else []
        return any((row.kind, row.dataset, row.learner) == (FAILURES, dataset, learner) for row in accepted)

    def _of_change(self, change: Change) -> Alarm:
        before, after, kind = change.before, change.after, change.measure
        if kind == FAILURES:
            what = f"{after:.0f} of its {counted(change.iterations, 'job')} failed, against {before:.0f}"
        elif kind in MIN_SECONDS:
            what = f"its {TIME_NAMES[kind]} rose to {duration(after)}, from {duration(before)}"
        else:
            kind = "score"
            label = self._grid.metrics[self._grid.datasets.index(change.dataset)].label
            verb = "rose" if after > before else "fell"
            what = f"its {label} {verb} to {score_text(after)}, from {score_text(before)}"
        worse = "slower" if kind in MIN_SECONDS else "worse"
        significance = "" if change.holm_p is None else f" ({p_clause(change.holm_p)})"
        cause = change.cause or "unknown, as the same jobs only ran again"
        return Alarm(
            **change.pipeline._asdict(),
            kind=kind,
            dataset=change.dataset,
            since_run_id=self._grid.stored.run_id,
            reference_run_id=change.previous_run_id,
            gap=abs(after - before),
            message=f"{change.label} got {worse} on {change.dataset}: {what} in run "
            f"{change.previous_run_id}{significance}; cause: {cause}.",
        )
