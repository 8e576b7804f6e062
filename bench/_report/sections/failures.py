"""The causes of failed jobs, and the messages that learners gave in successful ones."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TypeVar

from bench._analysis.stored import StoredRun
from bench._report.formatting import integer
from bench._report.parts import Part, ReportTable
from bench._store.result_rows import Cause, FailureCause, LearnerMessage
from bench._wording import listed

_Cause = TypeVar("_Cause", bound=Cause)


def failures(stored: StoredRun) -> Iterator[Part]:
    if causes := stored.rows(FailureCause):
        caption = (
            "A failed job is scored as the baseline and has no times. The command benchgrid replay, with a "
            "job's key, shows its whole message and its traceback."
        )
        table = _causes_table("failures", "Failures", caption, causes)
        table.column("Status", lambda row: row.status)
        yield table
    if messages := stored.rows(LearnerMessage):
        caption = (
            "These jobs succeeded and are scored as usual, but may not show the learner at its best. The SQL "
            "table run_warnings has the whole messages."
        )
        # The files have the name of the table in SQL.
        yield _causes_table("warnings", "Learner messages", caption, messages)


def _causes_table(name: str, title: str, caption: str, rows: list[_Cause]) -> ReportTable[_Cause]:
    table = ReportTable(name, title, caption, rows)
    table.column("Learner", lambda row: row.learner)
    table.column("Jobs", lambda row: row.jobs, integer)
    table.column("Cause", lambda row: row.message)
    table.column("Data sets", lambda row: listed(row.datasets))
    table.column("Variants", lambda row: listed(row.variants, 8))
    table.column("Job key of one", lambda row: row.job_key)
    return table
