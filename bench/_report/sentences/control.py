"""The sentences on how the other pipelines do against the control."""

from __future__ import annotations

from collections.abc import Iterator

from bench._analysis.stored import StoredRun
from bench._report.formatting import TEST_NAMES, gain_level, is_within_rope, pipeline_list
from bench._report.rows import grouped, overall_control_tests
from bench._store.result_rows import ControlTest
from bench._wording import counted, listed, score_text

_PHRASES = {
    "better": "Better than {}",
    "slightly better": "Really better than {}, but within the rope",
    "equivalent": "Equivalent to {}",
    "tie": "No clear difference from {}",
    "slightly worse": "Really worse than {}, but within the rope",
    "worse": "Worse than {}",
}
_MAX_RIVALS = 3
_MAX_DATASETS = 10


def against_control(stored: StoredRun) -> Iterator[str]:
    """List the pipelines by their verdict, and say by how much the best of them is better or worse."""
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
        by_outcome = grouped(tests, _outcome)
        # With a rope alone the leader is the control, and "Ruled out" has said who is worse.
        for outcome in _PHRASES if stored.control_name else ["equivalent", "slightly worse"]:
            if rows := [ranked[test.pipeline] for test in by_outcome.get(outcome, [])]:
                yield f"{_PHRASES[outcome].format(control)}: {pipeline_list(rows)}."
    if best.verdict:
        yield from _difference(stored, best, control)


def _outcome(test: ControlTest) -> str | None:
    return f"slightly {_side(test.gain)}" if is_within_rope(test) else test.verdict


def _side(gain: float | None) -> str:
    return "worse" if (gain or 0.0) < 0 else "better"


def _amount(gain: float | None) -> str:
    return f"{score_text(abs(gain or 0.0))} {_side(gain)}"


def _difference(stored: StoredRun, test: ControlTest, control: str) -> Iterator[str]:
    """Give the difference with its interval, level and test, and then what follows from it."""
    how = f"{_amount(test.gain)} than" if test.gain else "the same as"
    nearer, further = test.gain_low, test.gain_high
    if _side(further) == "worse":
        nearer, further = further, nearer
    yield (
        f"The {stored.coverage.metric_label} of {pipeline_list([stored.ranked[test.pipeline]])} is {how} "
        f"that of {control} ({gain_level(stored)} confidence interval: from {_amount(nearer)} to "
        f"{_amount(further)}; {TEST_NAMES[str(test.verdict_by)]})."
    )
    rope = f"the rope (region of practical equivalence) of {test.rope:g}"
    if is_within_rope(test):
        may_matter = "" if test.verdict == "equivalent" else ", though its interval reaches beyond that"
        yield f"That difference is real, but within {rope}{may_matter}."
    elif test.verdict == "equivalent":
        yield f"The two are equivalent: the whole interval is within {rope}."
    elif test.verdict == "tie":
        yield "That is no clear difference: it could be chance."
    else:
        yield f"That difference is real{f', and larger than {rope}' if test.rope else ''}."


def wins_on_some_datasets(stored: StoredRun) -> Iterator[str]:
    """Name the data sets on which rivals without failed jobs beat the control, and those where they lose."""
    on_datasets = [row for row in stored.rows(ControlTest) if row.dataset is not None]
    records = []
    for pipeline, tests in grouped(on_datasets, lambda row: row.pipeline).items():
        won, lost = (
            [str(row.dataset) for row in tests if row.verdict == verdict] for verdict in ("better", "worse")
        )
        if won and len(tests) > 1 and pipeline in stored.ranked and not stored.ranked[pipeline].failures:
            records.append((tests[0], won, lost))
    records.sort(key=lambda record: len(record[2]) - len(record[1]))
    for test, won, lost in records[:_MAX_RIVALS]:
        losses = f"{len(lost)} ({listed(lost, _MAX_DATASETS)})" if lost else "none"
        yield (
            f"{test.label} is significantly better than {test.control} on {counted(len(won), 'data set')} "
            f"({listed(won, _MAX_DATASETS)}), and significantly worse on {losses}."
        )
