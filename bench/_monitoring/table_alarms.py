"""A run's data alarms: finds the snapshots that `data_alarms` compares, and makes rows of its findings."""

from __future__ import annotations

from collections.abc import Iterator

from bench._analysis.stored import StoredRun
from bench._datasets.table import Table
from bench._monitoring.changes import MIN_SECONDS
from bench._monitoring.data_alarms import data_alarms, stalled_growth
from bench._monitoring.history import History, as_datetime, calendar_column
from bench._monitoring.profile import Profile, snapshot_path
from bench._monitoring.versions import TableVersion
from bench._store.history_rows import Alarm
from bench._store.result_rows import Coverage

# These alarms cast no doubt on the rows of their run.
_HARMLESS_TO_ROWS = ("stopped_growing", *MIN_SECONDS)


def table_alarms(history: History) -> Iterator[Alarm]:
    stored = history.stored
    for name, reference_id, reference_profile, current_profile in history.profiles():
        if reference_profile.target_name != current_profile.target_name:
            continue
        reference_run, checked_run = stored.earlier(reference_id), _last_checked(history, name, reference_id)
        findings = list(stalled_growth(reference_profile, current_profile))
        reference, checked, current = (_snapshot(run, name) for run in (reference_run, checked_run, stored))
        if reference and checked and current:
            findings += data_alarms(reference, checked, current, _accepted_overwrites(reference_run, name))
        else:
            # After an import the earlier tables are absent, and nothing shows that a cause is gone.
            for alarm in history.open_alarms.values():
                if alarm.is_about_data and alarm.dataset == name:
                    yield alarm
        for finding in findings:
            yield Alarm(
                kind=finding.kind,
                dataset=name,
                feature=finding.feature,
                message=f"{name}: {finding.message}",
                began_at=None if finding.began is None else as_datetime(finding.began),
                gap=finding.rows,
                since_run_id=stored.run_id,
                reference_run_id=checked_run.run_id,
            )


def _last_checked(history: History, dataset: str, reference_id: str) -> StoredRun:
    """Find the newest run whose rows raised no alarm.

    Later rows can be repaired without counting as overwritten.
    """
    for run in map(history.stored.earlier, reversed(history.runs)):
        if run.run_id == reference_id:
            break
        has_alarm = any(each.dataset == dataset and each.kind not in _HARMLESS_TO_ROWS for each in run.alarms)
        has_profile = dataset in run.datasets and run.datasets[dataset].profile
        if run.rows(Coverage) and has_profile and not has_alarm:
            return run
    return history.stored.earlier(reference_id)


def _accepted_overwrites(reference: StoredRun, dataset: str) -> int:
    """Count the overwritten rows that were accepted with the reference run."""
    accepted = reference.rows(Alarm) if reference.is_accepted else []
    counts = [row.gap or 0 for row in accepted if (row.dataset, row.kind) == (dataset, "rows_overwritten")]
    return int(max(counts, default=0))


def _snapshot(run: StoredRun, dataset: str) -> TableVersion | None:
    """Read a run's snapshot of a data set. None if the home lacks it."""
    row = run.datasets[dataset]
    profile = Profile.model_validate_json(str(row.profile))
    if profile.snapshot is None:
        # Format 3 kept no snapshots, and its tables have dates only on the calendar.
        profile.time_column = calendar_column(run)
    snapshot = profile.snapshot or str(row.content_hash)
    for path in (snapshot_path(run.home, run.run_id, snapshot), run.home.table(snapshot)):
        if path.exists():
            return TableVersion.of(Table.read(path), profile, row.features)
    return None
