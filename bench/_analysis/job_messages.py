"""The errors of failed jobs and the messages of successful ones, grouped by learner and cause."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from bench._analysis.grid import ResultGrid
from bench._store.result_rows import Cause, FailureCause, LearnerMessage

# Messages of one cause differ in numbers and in quoted names.
_DETAILS = re.compile(r"'[^']*'|\"[^\"]*\"|\d+(?:\.\d+)?")


class _Message(NamedTuple):
    # A row of the grid's jobs.
    job: Any
    kind: str
    text: str


def job_messages(grid: ResultGrid) -> Iterator[Cause]:
    """Yield the causes of failures, and then those of learners' messages, each with the commonest first."""
    jobs = grid.jobs[["job_key", "dataset", "learner", "variant", "status", "message", "warnings"]]
    failed = grid.jobs["failed"]
    errors = [_message(job, job.status, job.message) for job in jobs[failed].itertuples()]
    for status, cause in _by_cause(errors):
        yield FailureCause(**vars(cause), status=status)

    messages = []
    for job in jobs[~failed & jobs["warnings"].notna()].itertuples():
        messages += [_message(job, "warning", text) for text in job.warnings]
    is_cut_short = grid.jobs["cut_short"].fillna(False).astype(bool)
    for job in jobs[~failed & is_cut_short].itertuples():
        messages.append(_message(job, "cut_short", "time_limit ended the search"))
    for kind, cause in _by_cause(messages):
        yield LearnerMessage(**vars(cause), kind=kind)


def _message(job: Any, kind: str, text: object) -> _Message:
    return _Message(job, kind, text if isinstance(text, str) and text.strip() else "no message")


def _by_cause(messages: Iterable[_Message]) -> Iterator[tuple[str, Cause]]:
    """Group a learner's messages of one kind whose first lines differ only in details. A job counts once."""
    groups: dict[tuple[str, str, str], dict[int, _Message]] = defaultdict(dict)
    for message in messages:
        pattern = _DETAILS.sub("", message.text.strip().splitlines()[0])
        groups[message.job.learner, message.kind, pattern].setdefault(message.job.Index, message)
    for group in sorted(groups.values(), key=len, reverse=True):
        example = next(iter(group.values()))
        cause = Cause(
            learner=example.job.learner,
            message=example.text,
            job_key=example.job.job_key,
            jobs=len(group),
            datasets=sorted({message.job.dataset for message in group.values()}),
            variants=sorted({message.job.variant for message in group.values()}),
        )
        yield example.kind, cause
