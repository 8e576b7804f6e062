"""The sentences on the control and on pre-processing."""

from __future__ import annotations

from collections.abc import Iterator

from bench._analysis.stored import StoredRun
from bench._report.formatting import gain_text, named, verdict_text
from bench._report.parts import grouped
from bench._store.result_rows import ControlTest, Effect, StepEffect
from bench._wording import counted, score_text

_MAX_STEPS = 5
_AGAINST_CONTROL = {
    "better": "Better than",
    "equivalent": "Equivalent to",
    "tie": "No clear difference from",
    "worse": "Worse than",
}


def control(stored: StoredRun) -> Iterator[str]:
    tests, ranked = [row for row in stored.rows(ControlTest) if row.dataset is None], stored.ranked
    if not tests:
        if stored.control_name and stored.control not in ranked:
            name = (
                named([row for row in stored.leaderboard if row.pipeline == stored.control])
                or stored.control_name
            )
            yield f"The control, {name}, is not among the ranked pipelines, so nothing is compared with it."
        return
    closest = tests[0]
    name = named([row for row in ranked.values() if row.label == closest.control])
    for verdict, phrase in _AGAINST_CONTROL.items():
        rows = [ranked[test.pipeline] for test in tests if test.verdict == verdict]
        if rows and len(tests) > 1 and (stored.control_name or verdict == "equivalent"):
            yield f"{phrase} {name}: {named(rows)}."
    if closest.verdict:
        rope = f", with a rope of {closest.rope:g}" if closest.rope else ""
        yield (
            f"The gain in {stored.coverage.metric_label} of {named([ranked[closest.pipeline]])} over {name} "
            f"is {gain_text(closest.gain)}, and could be from {gain_text(closest.gain_low)} to "
            f"{gain_text(closest.gain_high)}. The verdict{rope}: {verdict_text(closest.verdict)}."
        )


def preprocessing(stored: StoredRun) -> Iterator[str]:
    yield from _variants(stored)
    # Where variants have several steps, a comparison with no pre-processing cannot tell which one acts.
    tested = [row for row in stored.rows(StepEffect) if row.verdict]
    if all(row.without == "none" for row in tested):
        return
    for step, rows in list(grouped(tested, lambda row: row.step).items())[:_MAX_STEPS]:
        verdicts = [row.verdict for row in rows]
        failing = sum(row.verdict in ("better", "worse") and row.has_failures for row in rows)
        caveat = f"; failed jobs take part in {failing} of these" if failing else ""
        yield (
            f"Adding {step} helped significantly in {verdicts.count('better')} of "
            f"{counted(len(rows), 'case')}, and hurt in {verdicts.count('worse')}{caveat}."
        )


def _variants(stored: StoredRun) -> Iterator[str]:
    tested = [row for row in stored.rows(Effect) if row.verdict]
    helped, hurt = ([row for row in tested if row.verdict == verdict] for verdict in ("better", "worse"))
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
    if failing := sum(row.has_failures for row in helped + hurt):
        yield f"In {failing} of these, failed jobs are part of the difference."
    if sound := [row for row in helped if not row.has_failures]:
        top = max(sound, key=lambda row: (row.gain or 0.0) / stored.baselines[row.dataset].unit)
        yield (
            f"The largest gain{' without failed jobs' if sound != helped else ''}: {top.variant} took the "
            f"{stored.baselines[top.dataset].metric_label} of {top.learner} on {top.dataset} from "
            f"{score_text(top.basic_score)} to {score_text(top.score)}."
        )
