"""What a run notes of each data set at planning, so that later runs can tell what has changed."""

from __future__ import annotations

import os
import shutil
import time
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from bench._datasets.summary import DatasetSummary
from bench._datasets.table import Table
from bench._home import Home
from bench._study.operations import schedule_interval
from bench._study.resampling import Span
from bench._study.spec import Study
from bench._study.time_splits import outer_time_splits, periods_of, tested_periods, times_of

# A folder in each run's.
SNAPSHOTS = "snapshots"
# Fewer new rows than this are judged together with those before them.
MIN_WINDOW_ROWS = 30
# A scheduled run may start a little sooner after the last one than its interval.
_PATIENCE = 0.9
_MAX_SIZES = 100


class Profile(BaseModel):
    """Format 3 had only the fields that have no default here, and those of the clock."""

    target_name: str
    table_rows: int
    # As the splits count time: in microseconds since 1970, or as a rank.
    newest_time: int
    # How many of the newest rows are judged together: the last period, or the last addition.
    rows: int
    # The hash of the table's snapshot, of which the run keeps a copy.
    snapshot: str | None = None
    source_columns: tuple[str, ...] = ()
    dropped_columns: tuple[str, ...] = ()
    date_columns: tuple[str, ...] = ()
    empty_columns: tuple[str, ...] = ()
    unlabelled_problem: str | None = None
    contradiction: str | None = None
    # The column whose dates are the snapshot's times; None if they are no dates.
    time_column: str | None = None
    period: str | None = None
    # The splits' `gap` in microseconds: a label is taken to be final once its row is that old.
    label_delay: int = 0
    # Rows before this time are neither trained on nor tested.
    used_from: int | None = None
    # The numbers of rows that the table had in earlier runs and now, which tell its additions apart.
    sizes: list[int] = []
    # By the clock, in seconds: when this was taken, when the table last grew, and how long that may take.
    taken_at: float = 0
    grown_at: float = 0
    patience: float | None = None

    @property
    def is_overdue(self) -> bool:
        return self.patience is not None and self.taken_at - self.grown_at > self.patience


def is_monitored(study: Study) -> bool:
    recurs = study.schedule or study.fail_on_regression or study.publish
    return bool(recurs or study.resampling.kind == "time")


def snapshot_path(home: Home, run_id: str, snapshot: str) -> Path:
    return home.runs / run_id / SNAPSHOTS / f"{snapshot}.parquet"


def keep_snapshot(home: Home, run_id: str, snapshot: str) -> None:
    """Link the snapshot into the run's folder, since the home's `data` may be deleted at any time."""
    path = snapshot_path(home, run_id, snapshot)
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            os.link(home.table(snapshot), path)
        except OSError:
            shutil.copyfile(home.table(snapshot), path)


def profile_of(table: Table, summary: DatasetSummary, study: Study, previous: Profile | None) -> Profile:
    resampling, now = study.resampling.applied_to(summary), time.time()
    sizes, all_rows = previous.sizes if previous else [], summary.rows + summary.unlabelled_rows
    profile = Profile(
        target_name=summary.target,
        table_rows=len(table.target),
        newest_time=0,
        rows=len(table.target),
        snapshot=summary.snapshot_hash or summary.content_hash,
        source_columns=summary.table_schema.source_names,
        dropped_columns=summary.dropped_columns,
        date_columns=tuple(
            each.name for each in summary.table_schema.inputs if each.type and not each.type.can_drift
        ),
        empty_columns=summary.empty_columns,
        unlabelled_problem=summary.unlabelled_problem,
        contradiction=summary.contradiction,
        sizes=(sizes if sizes[-1:] == [all_rows] else [*sizes, all_rows])[-_MAX_SIZES:],
    )
    if resampling.kind != "time":
        return profile
    times = np.sort(times_of(table))
    waits = [_longest_interval(study.schedule)] if isinstance(study.schedule, str) else []
    if resampling.period is not None:
        span = Span.of(resampling.period)
        has_just_begun = tested_periods(table, resampling)[1] is not None
        profile.rows = periods_of(times, span)[-2 if has_just_begun else -1].rows
        waits.append(span.microseconds / 1e6 + span.months * 31 * 86400)
    else:
        added = len(times) - previous.table_rows if previous else 0
        usual = previous.rows if previous else len(times) // (resampling.folds + 1)
        profile.rows = min(len(times), max(MIN_WINDOW_ROWS, added if added > 0 else usual))
    if resampling.is_on_calendar and resampling.train_window:
        first_training_rows = outer_time_splits(table, resampling)[0][0]
        profile.used_from = int(times_of(table)[first_training_rows].min())
    has_grown = previous is None or len(times) > previous.table_rows or times[-1] > previous.newest_time
    profile.newest_time, profile.period = int(times[-1]), resampling.period
    profile.label_delay = round((resampling.gap_seconds or 0) * 1e6)
    profile.time_column = resampling.column if summary.newest_time else None
    profile.taken_at, profile.grown_at = now, now if has_grown or previous is None else previous.grown_at
    profile.patience = _PATIENCE * max(waits) if waits else None
    return profile


def _longest_interval(schedule: str) -> float:
    """The longest wait between two of the next runs, in seconds."""
    from croniter import croniter

    if (seconds := schedule_interval(schedule)) is not None:
        return seconds
    starts = croniter(schedule.replace("@quarterly", "0 0 1 */3 *"))
    return float(np.diff([starts.get_next(float) for _ in range(8)]).max())
