"""What a run inherits from the earlier runs of its study: its reference run, and the open alarms."""

from __future__ import annotations

import json
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from bench._analysis.stored import StoredRun
from bench._monitoring.profile import Profile
from bench._store.history_rows import Alarm
from bench._store.result_rows import Coverage
from bench._study.resampling import Resampling

AlarmKey = tuple[str | None, ...]
# An alarm closes once its difference has shrunk to this share of what it was. Losing significance is not
# enough.
CLOSING_SHARE = 0.5


class ProfilePair(NamedTuple):
    dataset: str
    # The first run since the reference that has the data set.
    reference_run_id: str
    reference: Profile
    current: Profile


class History:
    def __init__(self, stored: StoredRun, earlier_runs: list[str]) -> None:
        """`earlier_runs` are given newest first."""
        self.stored = stored
        self.open_alarms: dict[AlarmKey, Alarm] = {}
        reference = earlier_runs[-1] if earlier_runs else None
        for run in map(stored.earlier, earlier_runs):
            if run.is_accepted:
                reference = run.run_id
                break
            if run.rows(Coverage):
                known_runs = {*earlier_runs, run.run_id}
                self.open_alarms = {
                    alarm.key: alarm for alarm in run.alarms if alarm.reference_run_id in known_runs
                }
                reference = run.coverage.reference_run_id or run.run_id
                break
        #: The reference run and those after it, oldest first. A pipeline or a data set that came later is
        #: compared with the first run that has it.
        self.runs = [run_id for run_id in reversed(earlier_runs) if reference and run_id >= reference]
        self.reference_run_id = next(iter(self.runs), None)

    def profiles(self) -> Iterator[ProfilePair]:
        """Pair each data set's profile with that of its reference run."""
        waiting = {name: row.profile for name, row in self.stored.datasets.items() if row.profile}
        for run_id in self.runs:
            if not waiting:
                return
            for name, row in self.stored.earlier(run_id).datasets.items():
                if row.profile and name in waiting:
                    reference, current = map(Profile.model_validate_json, (row.profile, waiting.pop(name)))
                    yield ProfilePair(name, run_id, reference, current)


def calendar_column(run: StoredRun) -> str | None:
    """Return the column of dates that a run's splits count on the calendar, if they do."""
    text = run.run.resampling or "{}"
    return json.loads(text)["column"] if Resampling.model_validate_json(text).is_on_calendar else None


def as_datetime(microseconds: int) -> datetime:
    return datetime(1970, 1, 1) + timedelta(microseconds=microseconds)
