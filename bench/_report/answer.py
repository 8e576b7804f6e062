"""A run's answer and alarms in sentences. Reading a stored answer imports nothing that computes or draws."""

from __future__ import annotations

from bench._analysis.stored import StoredRun
from bench._home import Home
from bench._report.sentences import alarms
from bench._report.sentences.findings import Finding, findings
from bench._store.run_tables import write_run_table


def answer(home: Home, run_id: str) -> list[Finding]:
    """The sentences that the report opens with, each with its topic."""
    stored = StoredRun(home, run_id)
    if rows := stored.rows("run_answers"):
        return [Finding(row["topic"], row["text"], row["is_warning"]) for row in rows]
    from bench._analysis.stages import judged

    return findings(judged(home, run_id))


def store_answer(stored: StoredRun, found: list[Finding]) -> None:
    names = {"study": stored.run["study"], "run_id": stored.run_id}
    rows = [names | finding._asdict() | {"position": place} for place, finding in enumerate(found)]
    if rows != stored.rows("run_answers"):
        write_run_table(stored.home, stored.run_id, "run_answers", rows)


def summary(home: Home, run_id: str) -> list[str]:
    return [finding.text for finding in answer(home, run_id)]


def regressions(home: Home, run_id: str) -> list[str]:
    """A sentence for each result that is worse than in the last finished run that has it."""
    stored = StoredRun(home, run_id)
    stored.coverage()
    return alarms.regressions(stored)
