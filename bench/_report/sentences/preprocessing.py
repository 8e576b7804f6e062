"""The sentences on where pre-processing helps or hurts."""

from __future__ import annotations

from collections.abc import Iterator

from bench._analysis.stored import StoredRun
from bench._report.rows import grouped
from bench._store.result_rows import Effect, StepEffect
from bench._wording import counted, score_text

_MAX_STEPS = 5


def preprocessing(stored: StoredRun) -> Iterator[str]:
    yield from _variants(stored)
    yield from _single_steps(stored)


def _variants(stored: StoredRun) -> Iterator[str]:
    """Count the significant effects against no pre-processing, and name the largest gain."""
    tested = [row for row in stored.rows(Effect) if row.verdict]
    helped = [row for row in tested if row.verdict == "better"]
    hurt = [row for row in tested if row.verdict == "worse"]
    cases = counted(len(tested), "case")
    if helped or hurt:
        yield (
            f"Of {cases} (a variant of a learner on a data set), pre-processing helped significantly in "
            f"{len(helped)} and hurt in {len(hurt)}."
        )
    elif tested:
        yield (
            f"Pre-processing made no significant difference ({cases}: a variant of a learner on a data set)."
        )
    if with_failures := sum(row.has_failures for row in helped + hurt):
        yield f"In {with_failures} of these, failed jobs are part of the difference."
    if without_failures := [row for row in helped if not row.has_failures]:
        largest = max(
            without_failures, key=lambda row: (row.gain or 0.0) / stored.baselines[row.dataset].unit
        )
        restriction = "" if without_failures == helped else " without failed jobs"
        yield (
            f"The largest gain{restriction}: {largest.variant} took the "
            f"{stored.baselines[largest.dataset].metric_label} of {largest.learner} on {largest.dataset} "
            f"from {score_text(largest.basic_score)} to {score_text(largest.score)}."
        )


def _single_steps(stored: StoredRun) -> Iterator[str]:
    """Count each step's effects where variants have several, since `_variants` cannot tell which one acts."""
    tested = [row for row in stored.rows(StepEffect) if row.verdict]
    if all(row.without == "none" for row in tested):
        return
    for step, rows in list(grouped(tested, lambda row: row.step).items())[:_MAX_STEPS]:
        verdicts = [row.verdict for row in rows]
        with_failures = sum(row.verdict in ("better", "worse") and row.has_failures for row in rows)
        caveat = f"; failed jobs take part in {with_failures} of these" if with_failures else ""
        yield (
            f"Adding {step} helped significantly in {verdicts.count('better')} of "
            f"{counted(len(rows), 'case')}, and hurt in {verdicts.count('worse')}{caveat}."
        )
