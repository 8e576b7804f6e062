"""Score alarms for a table that grows: each pipeline on the rows that came after the reference run."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from bench._analysis.grid import ResultGrid, nanmean
from bench._arrays import Ints
from bench._monitoring import degradation
from bench._monitoring.history import CLOSING_SHARE, History, as_datetime, calendar_column
from bench._monitoring.profile import Profile
from bench._store.history_rows import Alarm
from bench._store.scores import StoredPredictions
from bench._store.tables import PipelineName
from bench._study.time_splits import times_of
from bench._wording import score_text

# The significance level, shared among data sets and pipelines (Bonferroni). Their tests mostly agree, so
# false alarms come at about half this rate.
LEVEL = 0.02
# Without a rope, a score on new rows matters once it has lost this share of its lead over the baseline.
MIN_LOSS_OF_SKILL = 0.03


class _NewRows(NamedTuple):
    dataset: str
    # In the order of time.
    rows: Ints
    window_rows: int
    # Of all the table's rows; None unless they are dates.
    times: Ints | None


class ScoreAlarms:
    def __init__(self, history: History, grid: ResultGrid, grid_of: Callable[[str], ResultGrid]) -> None:
        self._history, self._grid, self._grid_of = history, grid, grid_of
        #: The data sets whose scores are tested here, and not split by split.
        self.growing_datasets: set[str] = set()
        self.alarms = [
            alarm for pair in history.profiles() for alarm in self._of_dataset(pair.dataset, pair.current)
        ]

    def _of_dataset(self, name: str, profile: Profile) -> Iterator[Alarm]:
        """Compare each pipeline with the first run since the reference that has it."""
        stored = self._grid.stored
        table = stored.prepared(name) if stored.goes_by_time(name) else None
        if table is None:
            return
        times, waiting = times_of(table), set(self._grid.pipelines)
        order = np.argsort(times, kind="stable")
        for earlier in map(self._grid_of, self._history.runs):
            row = earlier.stored.datasets.get(name)
            if row is None or row.profile is None:
                continue
            old_splits = _predictions(earlier, name, waiting)
            if row.content_hash != stored.datasets[name].content_hash:
                self.growing_datasets.add(name)
                is_new = times[order] > Profile.model_validate_json(row.profile).newest_time
                # A table that drops its oldest rows may not show which are new. The last ones stand in.
                rows = order[is_new] if is_new.any() else order[-profile.rows :]
                new_rows = _NewRows(name, rows, profile.rows, times if calendar_column(stored) else None)
                for pipeline, splits in _predictions(self._grid, name, old_splits).items():
                    if alarm := self._of_pipeline(pipeline, earlier, old_splits[pipeline], splits, new_rows):
                        yield alarm
            waiting -= old_splits.keys()
            if not waiting:
                return

    def _of_pipeline(
        self,
        pipeline: PipelineName,
        earlier: ResultGrid,
        old_splits: list[StoredPredictions],
        splits: list[StoredPredictions],
        new_rows: _NewRows,
    ) -> Alarm | None:
        grid, dataset = self._grid, self._grid.datasets.index(new_rows.dataset)
        metric = grid.metrics[dataset]
        open_alarm = self._history.open_alarms.get(("score", new_rows.dataset, *pipeline, None))
        reference = degradation.reference_loss(metric, old_splits, is_accepted=earlier.stored.is_accepted)
        if reference is None:
            return open_alarm
        tested = list(
            degradation.degradations(metric, reference, splits, new_rows.rows, new_rows.window_rows)
        )
        if not tested:
            return open_alarm
        newest = tested[0]
        if grid.stored.rope:
            min_increase = grid.stored.rope * grid.scale(dataset)[1]
        else:
            skill = float(np.nan_to_num(nanmean(grid.baseline_losses[dataset]) - newest.before))
            min_increase = MIN_LOSS_OF_SKILL * abs(skill)
        level = LEVEL / (len(grid.pipelines) * len(grid.datasets))
        worse = degradation.most_significant(tested, level, min_increase)
        if worse is None and open_alarm and newest.increase > CLOSING_SHARE * (open_alarm.gap or 0):
            worse = newest
        if worse is None:
            return None

        began_at = open_alarm.began_at if open_alarm else None
        if began_at is None and new_rows.times is not None:
            began_at = as_datetime(int(new_rows.times[new_rows.rows[-worse.rows]]))
        before, after = score_text(metric.loss(worse.before)), score_text(metric.loss(worse.after))
        since = f" It began with the rows of {began_at:%Y-%m-%d}." if began_at else ""
        return Alarm(
            **pipeline._asdict(),
            kind="score",
            dataset=new_rows.dataset,
            since_run_id=grid.stored.run_id,
            reference_run_id=earlier.stored.run_id,
            gap=worse.increase,
            began_at=began_at,
            message=f"{pipeline} got worse on {new_rows.dataset}: on the newest {worse.rows:,} rows its "
            f"{metric.label} is {after}, against {before} in run {earlier.stored.run_id}.{since}",
        )


def _predictions(
    grid: ResultGrid, name: str, pipelines: Iterable[PipelineName]
) -> dict[PipelineName, list[StoredPredictions]]:
    """Read the stored predictions of these pipelines, in the order of their splits."""
    dataset, wanted = grid.datasets.index(name), set(pipelines)
    jobs = [
        (dataset, pipeline, iteration)
        for pipeline, iteration in np.argwhere(grid.succeeded[dataset]).tolist()
        if grid.pipelines[pipeline] in wanted
    ]
    by_pipeline = defaultdict(list)
    for (_, pipeline, _), predictions in sorted(grid.predictions(jobs), key=lambda pair: pair[0]):
        by_pipeline[grid.pipelines[pipeline]].append(predictions)
    return dict(by_pipeline)
