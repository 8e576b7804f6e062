"""The sentences on how the other pipelines do against the control."""

from __future__ import annotations

from collections.abc import Iterator

from bench._analysis.stored import StoredRun
from bench._report.formatting import gain_text, pipeline_list, verdict_text
from bench._report.rows import overall_control_tests

_PHRASES = {
    "better": "Better than",
    "equivalent": "Equivalent to",
    "tie": "No clear difference from",
    "worse": "Worse than",
}


def against_control(stored: StoredRun) -> Iterator[str]:
    """List the pipelines by their verdict, and give the gain of the best of them."""
    tests = overall_control_tests(stored)
    ranked = stored.ranked
    if not tests:
        if stored.control_name and stored.control not in ranked:
            unranked = [row for row in stored.leaderboard if row.pipeline == stored.control]
            name = pipeline_list(unranked) or stored.control_name
            yield f"The control, {name}, is not among the ranked pipelines, so nothing is compared with it."
        return

    best = tests[0]
    control = pipeline_list([row for row in ranked.values() if row.label == best.control])
    if len(tests) > 1:
        # With a rope alone the leader is the control, and "Ruled out" has said who is worse.
        for verdict in _PHRASES if stored.control_name else ["equivalent"]:
            if rows := [ranked[test.pipeline] for test in tests if test.verdict == verdict]:
                yield f"{_PHRASES[verdict]} {control}: {pipeline_list(rows)}."
    if best.verdict:
        rope = f", with a rope (region of practical equivalence) of {best.rope:g}" if best.rope else ""
        yield (
            f"The gain in {stored.coverage.metric_label} of {pipeline_list([ranked[best.pipeline]])} over "
            f"{control} is {gain_text(best.gain)}, and could be from {gain_text(best.gain_low)} to "
            f"{gain_text(best.gain_high)}. The verdict{rope}: {verdict_text(best.verdict)}."
        )
