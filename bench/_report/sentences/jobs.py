"""The sentences on failed jobs, and on the messages that learners gave in successful ones."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from bench._analysis.stored import StoredRun
from bench._report.formatting import first_line
from bench._report.rows import distinct, grouped
from bench._store.prediction_rows import EnsembleWeight
from bench._store.result_rows import Cause, FailureCause, LearnerMessage
from bench._wording import counted, listed

_MAX_CAUSES = 8


def failures(stored: StoredRun) -> Iterator[str]:
    """Count the failed jobs by learner, and quote each one's commonest cause."""
    causes = stored.rows(FailureCause)
    if not causes:
        yield "No job failed."
        return
    if always_failed := [row.label for row in stored.leaderboard if row.rank is None and not row.unscored]:
        verb = "is" if len(always_failed) == 1 else "are"
        yield f"{listed(always_failed)} failed in every job, and {verb} not ranked."
    coverage = stored.coverage
    yield (
        f"{coverage.failures:,} of {counted(coverage.results, 'job')} failed: {_jobs_by_learner(causes)}. "
        "A failed job is scored as the baseline, and never counts as a win."
    )
    yield from failure_causes(stored)


def failure_causes(stored: StoredRun) -> Iterator[str]:
    """Quote each learner's commonest cause. Learners that share one are named together."""
    by_learner = grouped(stored.rows(FailureCause), lambda row: row.learner)
    by_cause = grouped(by_learner, lambda learner: first_line(by_learner[learner][0].message))
    for cause, learners in list(by_cause.items())[:_MAX_CAUSES]:
        is_only = all(len(by_learner[learner]) == 1 for learner in learners)
        yield f"The {'cause' if is_only else 'commonest cause'} for {listed(learners)}: {cause}."
    if len(by_cause) > _MAX_CAUSES:
        yield "The report lists the causes for the other learners under Failures and messages."


def learner_messages(stored: StoredRun) -> Iterator[str]:
    """Quote the commonest message, and count the searches that a time limit ended."""
    rows = stored.rows(LearnerMessage)
    # An ensemble's messages are about its members, and stand under its own topic.
    ensembles = {row.learner for row in stored.rows(EnsembleWeight)}
    if messages := [row for row in rows if row.kind == "warning" and row.learner not in ensembles]:
        commonest, *others = messages
        yield (
            f"{counted(commonest.jobs, 'job')} of {commonest.learner} reported: "
            f"{first_line(commonest.message)}."
        )
        if others:
            yield f"The report lists more messages, from {listed(distinct(row.learner for row in others))}."
    if cut_short := [row for row in rows if row.kind == "cut_short"]:
        yield (
            f"The time limit cut searches short ({_jobs_by_learner(cut_short)}), so those results depend on "
            "the machine's speed, and may improve with more time."
        )


def _jobs_by_learner(causes: Sequence[Cause]) -> str:
    jobs: Counter[str] = Counter()
    for cause in causes:
        jobs[cause.learner] += cause.jobs
    return listed([f"{count:,} of {learner}" for learner, count in jobs.most_common()])
