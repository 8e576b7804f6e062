"""Which stored record stands for a job, of the several that its key may have."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa

from bench._home import Home
from bench._runs.request import Request
from bench._store.run_tables import read_run_table, runs_by_study
from bench._study.spec import Study


class _Candidate(NamedTuple):
    run_id: str
    environment: str
    status: str
    timeout_seconds: float | None
    stored_outputs: list[str]


class Reuse:
    COLUMNS = ("job_key", "finished_at", *_Candidate._fields)

    def __init__(self, home: Home, request: Request, study: Study, index: pa.Table) -> None:
        """`index` has the `COLUMNS` of every stored record."""
        self._request, self._study = request, study
        index = index.sort_by([("finished_at", "ascending"), ("run_id", "ascending")])
        # Each key's records, the newest last.
        self._candidates: dict[str, list[_Candidate]] = {}
        columns = (index[name].to_pylist() for name in ("job_key", *_Candidate._fields))
        for key, *fields in zip(*columns, strict=True):
            self._candidates.setdefault(key, []).append(_Candidate(*fields))
        own_runs = runs_by_study(home).get(study.name, [])
        self._own_runs = set(own_runs)
        self._last_used: dict[str, str | None] = {}
        if own_runs:
            jobs = read_run_table(home, own_runs[-1], "run_jobs")
            self._last_used = dict(
                zip(jobs["job_key"].to_pylist(), jobs["computed_by"].to_pylist(), strict=True)
            )

    def for_wanted_job(self, key: str, environment: str, *, is_tuned: bool) -> str | None:
        """The run whose record makes computing the job unnecessary."""
        if self._request.fresh:
            return None
        candidates = self._candidates.get(key, ())
        return self._best(key, [each for each in candidates if self._will_do(each, environment, is_tuned)])

    def for_left_out_job(self, key: str) -> str | None:
        """A job that a narrowed run leaves out keeps the result that it had."""
        candidates = self._candidates.get(key, ())
        if any(each.run_id == self._last_used.get(key) for each in candidates):
            return self._last_used[key]
        return self._best(key, candidates)

    def _best(self, key: str, candidates: Sequence[_Candidate]) -> str | None:
        """A study keeps its finished result, and takes another study's failure only for want of any other."""
        for each in candidates:
            if each.status == "ok" and each.run_id == self._last_used.get(key):
                return each.run_id
        preferred = [each for each in candidates if each.status == "ok" or each.run_id in self._own_runs]
        return (preferred or candidates)[-1].run_id if candidates else None

    def _will_do(self, record: _Candidate, environment: str, is_tuned: bool) -> bool:
        study = self._study
        if study.reuse == "exact" and record.environment != environment:
            return False
        if record.status != "ok" and self._request.retry_failed:
            return False
        if record.status == "timeout" and (study.job_timeout or math.inf) > (record.timeout_seconds or 0):
            return False
        if study.store.predictions and "predictions" not in record.stored_outputs:
            return False
        wants_traces = study.store.traces and is_tuned and record.status == "ok"
        return not wants_traces or "traces" in record.stored_outputs
