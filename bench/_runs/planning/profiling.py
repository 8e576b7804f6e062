"""Which of a data set's rows are the newest, and their profile for data alarms."""

from __future__ import annotations

import time
from collections.abc import Sequence

import numpy as np

from bench._datasets.drift import Profile, profile_of
from bench._datasets.summary import DatasetSummary
from bench._datasets.table import Table
from bench._home import Home
from bench._runs.planning.fetching import StudyDataset
from bench._store.run_tables import read_rows, runs_by_study
from bench._store.tables import DatasetRow
from bench._study.operations import schedule_interval
from bench._study.resampling import Span
from bench._study.spec import Study
from bench._study.time_splits import in_time_order, periods_of, tested_periods, times_of

_STRETCHES = 10
# Fewer new rows than this are judged together with those before them.
_LEAST_ROWS = 30
# A scheduled run may start a little sooner after the last one than its interval.
_PATIENCE = 0.9


def profiles(home: Home, study: Study, datasets: Sequence[StudyDataset]) -> list[str | None]:
    """As JSON. A study that neither recurs nor goes by time has none, and a set that is left out its last."""
    if not (study.resampling.kind == "time" or study.schedule or study.fail_on_regression):
        return [None] * len(datasets)
    earlier = runs_by_study(home).get(study.name, [])
    rows = read_rows(home, earlier[-1], DatasetRow) if earlier else []
    last = {row.dataset: row.profile for row in rows}
    found = []
    for each in datasets:
        text = last.get(each.summary.name)
        if each.selected:
            table = Table.read(home.table(str(each.summary.content_hash)))
            previous = Profile.model_validate_json(text) if text else None
            text = newest_profile(table, each.summary, study, previous).model_dump_json(exclude_defaults=True)
        found.append(text)
    return found


def newest_profile(table: Table, summary: DatasetSummary, study: Study, previous: Profile | None) -> Profile:
    resampling = study.resampling
    rows = in_time_order(table, np.arange(len(table.target)))
    if resampling.kind != "time":
        # Nothing tells which rows are new.
        return profile_of(table, summary, [rows], 0)
    times = times_of(table)[rows]
    has_grown = previous is None or len(rows) > previous.table_rows or times[-1] > previous.newest_time
    waits = [_interval(study.schedule)] if isinstance(study.schedule, str) else []
    arrived: int | None
    if resampling.period is not None:
        span = Span.of(resampling.period)
        periods = periods_of(times, span)[: -1 if tested_periods(table, resampling)[1] else None]
        stretches = [rows[slice(*np.searchsorted(times, each[:2]))] for each in periods[-_STRETCHES:]]
        # An unfinished period has few rows for a good reason.
        arrived = periods[-2 if periods[-1].is_unfinished and len(periods) > 1 else -1].rows
        waits.append(span.microseconds / 1e6 + span.months * 31 * 86400)
    else:
        added = len(rows) - previous.table_rows if previous else 0
        arrived = added if added > 0 else previous.arrived if previous else None
        size = max(_LEAST_ROWS, arrived or len(rows) // (resampling.folds + 1))
        ends = range(len(rows), min(size, len(rows)) - 1, -size)[:_STRETCHES]
        stretches = [rows[max(0, end - size) : end] for end in reversed(ends)]
    now = time.time()
    return profile_of(table, summary, stretches, int(times[-1])).model_copy(
        update={
            "arrived": arrived,
            "usually_arrive": (previous and previous.usually_arrive) or arrived,
            "taken_at": now,
            "grown_at": now if has_grown or previous is None else previous.grown_at,
            "patience": _PATIENCE * max(waits) if waits else None,
        }
    )


def _interval(schedule: str) -> float:
    """The longest wait between two of the next runs."""
    from croniter import croniter

    if (seconds := schedule_interval(schedule)) is not None:
        return seconds
    starts = croniter(schedule.replace("@quarterly", "0 0 1 */3 *"))
    return float(np.diff([starts.get_next(float) for _ in range(8)]).max())
