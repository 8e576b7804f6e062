"""A run's answer and alarms in sentences."""

from __future__ import annotations

from bench._analysis.stored import open_run
from bench._home import Home
from bench._report import sentences
from bench._report.sentences import Finding


def answer(home: Home, run_id: str) -> list[Finding]:
    """The sentences that the report opens with, each with its topic."""
    with open_run(home, run_id) as stored:
        return sentences.findings(stored)


def summary(home: Home, run_id: str) -> list[str]:
    return [finding.text for finding in answer(home, run_id)]


def regressions(home: Home, run_id: str) -> list[str]:
    """A sentence for each result that is worse than in the last finished run that has it."""
    with open_run(home, run_id) as stored:
        stored.coverage()
        return [sentences.regression(row) for row in stored.rows("run_changes", verdict="worse")]
