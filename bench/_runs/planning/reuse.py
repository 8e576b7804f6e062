"""Which stored record stands for a job, of the several that its key may have."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping, Sequence
from functools import cache, partial
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from bench._home import Home
from bench._runs.request import Request
from bench._store.run_tables import read_run_table, runs_by_study
from bench._store.tables import RECORDS
from bench._store.upgrades import is_stale
from bench._study.protocol import Pipeline, learner_part
from bench._study.spec import Study
from bench._worker.environment import ABSENT, environment_text, is_file_entry


class _Candidate(NamedTuple):
    """The columns of a stored record that decide whether it can be reused."""

    run_id: str
    environment: str
    status: str
    timeout_seconds: float | None
    stored_outputs: list[str]
    # None in format 1.
    cores: int | None
    notes: str | None
    # None unless it is an ensemble's successful job of format 4 or later.
    member_runs: str | None
    # Joined into one text, which takes far less memory than a list for each record.
    score_ids: str


class RecordRequirements(NamedTuple):
    """What a job asks of its record."""

    pipeline: Pipeline
    environment: str
    score_id: str
    # What `explain` and `forms` ask for, as a record lists it.
    explanations: list[str]


class Reuse:
    """Chooses among the stored records of each job key."""

    COLUMNS = (
        "job_key",
        "finished_at",
        *(name for name in _Candidate._fields if name in RECORDS.columns),
    )

    def __init__(
        self, home: Home, request: Request, study: Study, index: pa.Table, versions: Mapping[str, str]
    ) -> None:
        """`index` has the `COLUMNS` of every stored record."""
        self._request, self._study = request, study
        self._libraries_in = cache(partial(_libraries_if_files_unchanged, versions))
        index = index.sort_by([("finished_at", "ascending"), ("run_id", "ascending")])
        score_ids = pc.binary_join(index["score_ids"], "\n").fill_null("")
        index = index.drop_columns("score_ids").append_column("score_ids", score_ids)
        # Each key's records, the newest last.
        self._candidates: dict[str, list[_Candidate]] = {}
        columns = (index[name].to_pylist() for name in ("job_key", *_Candidate._fields))
        for key, *fields in zip(*columns, strict=True):
            self._candidates.setdefault(key, []).append(_Candidate(*fields))
        study_runs = runs_by_study(home).get(study.name, [])
        self._study_runs = set(study_runs)
        # The run whose record stood for each job in the study's last run.
        self._last_used: dict[str, str | None] = {}
        if study_runs:
            jobs = read_run_table(home, study_runs[-1], "run_jobs")
            self._last_used = dict(
                zip(jobs["job_key"].to_pylist(), jobs["computed_by"].to_pylist(), strict=True)
            )

    def for_wanted_job(
        self, key: str, required: RecordRequirements, members: Mapping[str, str]
    ) -> str | None:
        """Return the run whose record makes computing the job unnecessary.

        For an ensemble, `members` maps its members' job keys to the runs whose records stand for them now.
        """
        if self._request.fresh:
            return None
        candidates = self._candidates.get(key, [])
        # A failure that a later try has overcome is void, unless a file's content tells the two apart.
        last_success = max((record.run_id for record in candidates if record.status == "ok"), default="")
        usable = [
            record
            for record in candidates
            if (record.status == "ok" or record.run_id > last_success or _names_a_file(record.environment))
            and self._is_built_from(record, members)
            and self._is_sufficient(record, required)
        ]
        return self._best(key, usable)

    def _is_built_from(self, ensemble: _Candidate, members: Mapping[str, str]) -> bool:
        """Whether an ensemble's record was built from these records of its members.

        One that does not name them is taken to be built from the newest that existed when it was computed.
        """
        if ensemble.member_runs is not None:
            return ensemble.member_runs.split() == list(members.values())
        for key, run_id in members.items():
            existing = [record.run_id for record in self._candidates[key] if record.run_id <= ensemble.run_id]
            if run_id != max(existing, default=""):
                return False
        return True

    def for_left_out_job(self, key: str) -> str | None:
        """Return the run for a job that a narrowed run leaves out. It keeps the result that it had."""
        candidates = self._candidates.get(key, ())
        if any(record.run_id == self._last_used.get(key) for record in candidates):
            return self._last_used[key]
        return self._best(key, candidates)

    def _best(self, key: str, candidates: Sequence[_Candidate]) -> str | None:
        """Return the run of the newest preferred candidate.

        A study keeps its finished result, and takes another study's failure only for want of any other.
        """
        for record in candidates:
            if record.status == "ok" and record.run_id == self._last_used.get(key):
                return record.run_id
        preferred = [
            record for record in candidates if record.status == "ok" or record.run_id in self._study_runs
        ]
        return (preferred or candidates)[-1].run_id if candidates else None

    def _is_sufficient(self, record: _Candidate, required: RecordRequirements) -> bool:
        """Whether a record has the right environment and all the outputs, and is no failure to retry."""
        study = self._study
        libraries = self._libraries_in(record.environment)
        if libraries is None or (study.reuse == "exact" and libraries != required.environment):
            return False
        if record.status != "ok" and self._request.retry_failed:
            return False
        if record.status == "timeout" and (study.job_timeout or math.inf) > (record.timeout_seconds or 0):
            return False
        if record.cores is None and _is_stale(record, required.pipeline):
            return False
        if "predictions" not in record.stored_outputs:
            has_score = required.score_id in record.score_ids.split("\n")
            if study.store.predictions or not has_score:
                return False
        if record.status == "ok" and not set(required.explanations) <= set(record.stored_outputs):
            return False
        wants_traces = study.store.traces and required.pipeline.is_tuned and record.status == "ok"
        return not wants_traces or "traces" in record.stored_outputs


def _libraries_if_files_unchanged(versions: Mapping[str, str], environment: str | None) -> str | None:
    """Return a record's environment without the files that its job read, or None if one has changed."""
    entries = json.loads(environment or "{}")
    if any(versions.get(name, ABSENT) != entries[name] for name in entries if is_file_entry(name)):
        return None
    return environment_text([name for name in entries if not is_file_entry(name)], entries)


def _names_a_file(environment: str | None) -> bool:
    return any(map(is_file_entry, json.loads(environment or "{}")))


def _is_stale(record: _Candidate, pipeline: Pipeline) -> bool:
    """Whether a record of format 1 came from a fault that has since been fixed."""
    values = [
        *pipeline.fixed.values(),
        *(value for values_range in pipeline.space.values() for value in values_range.values or ()),
    ]
    return is_stale(record.status, record.notes, values, tunes_learner=bool(learner_part(pipeline.space)))
