"""The sentences on what the run did: to the data, within its budget, and since the run before."""

from __future__ import annotations

from collections.abc import Iterator

from bench._analysis.stored import StoredRun
from bench._report.rows import grouped
from bench._store.history_rows import Change, Edit
from bench._store.prediction_rows import DecisionRule
from bench._store.result_rows import Comparison, Coverage
from bench._store.time_rows import Convergence
from bench._wording import counted, listed

_MAX_NOTES = 8


def data_notes(stored: StoredRun) -> Iterator[str]:
    """Say what the defaults did to each data set."""
    notes = [f"{name}: {note}" for name, row in stored.datasets.items() for note in row.decisions or []]
    yield from notes[:_MAX_NOTES]
    if len(notes) > _MAX_NOTES:
        yield f"The report lists {len(notes) - _MAX_NOTES:,} more notes under Provenance."


def budget(stored: StoredRun) -> Iterator[str]:
    """Say how many splits a budget paid for. That is the only message that a finished run can have."""
    if stored.run.state == "finished" and stored.run.message:
        yield stored.run.message


def scope(stored: StoredRun, comparison: Comparison) -> Iterator[str]:
    """Say what the ranking leaves out, and where it does not go by the metric that was tuned or stored."""
    metric = stored.coverage.metric_label
    if stored.coverage.unasked:
        yield _narrowed(stored.coverage)
    yield from left_out(comparison)
    yield from _undefined_scores(stored)
    for tuned_by, labels in other_tuning_metrics(stored).items():
        yield f"The search of {listed(labels)} tuned for {tuned_by}, not for {metric}."
    if stored.is_reanalysed:
        yield (
            f"This report judges the run anew, by {metric}. The database keeps the verdicts that the run "
            "stored."
        )


def _narrowed(coverage: Coverage) -> str:
    names_by_phrase = {
        "all on": coverage.unasked_datasets,
        "all of": coverage.unasked_pipelines,
        "some splits or pipelines on": coverage.partly_asked_datasets,
    }
    which = "; ".join(f"{phrase} {listed(names)}" for phrase, names in names_by_phrase.items() if names)
    return f"The run was narrowed, and {counted(coverage.unasked, 'job')} never ran: {which}."


def left_out(comparison: Comparison) -> Iterator[str]:
    """Say what a comparison across data sets ignores so as to be fair."""
    by_noun = {"data set": comparison.left_out_datasets, "pipeline": comparison.left_out_pipelines}
    parts = [f"{counted(len(names), noun)} ({listed(names)})" for noun, names in by_noun.items() if names]
    if parts:
        yield f"The ranking needs each pipeline on each data set, so it leaves out {' and '.join(parts)}."
    if comparison.left_out_jobs:
        yield (
            "The ranking uses only the splits that all its pipelines have, which leaves out "
            f"{counted(comparison.left_out_jobs, 'result')}."
        )


def _undefined_scores(stored: StoredRun) -> Iterator[str]:
    coverage = stored.coverage
    metric = coverage.metric_label
    if coverage.undefined_splits:
        yield (
            f"{counted(coverage.undefined_splits, 'split')} of {listed(coverage.undefined_datasets)} "
            f"gave no value for {metric}, as when the test rows lack a class or all have one target; "
            "the means leave them out."
        )
    if unranked := [row.label for row in stored.leaderboard if row.unscored and row.rank is None]:
        yield f"Not ranked, for lack of any value for {metric}: {listed(unranked)}."
    if ranked := [row.label for row in stored.leaderboard if row.unscored and row.rank]:
        yield f"Some jobs of {listed(ranked)} have no value for {metric}, and are scored as the baseline."


def other_tuning_metrics(stored: StoredRun) -> dict[str, list[str]]:
    """Return the metrics that searches went by, though the ranking goes by another, with their pipelines."""
    expected = {row.metric for row in stored.baselines.values()}
    # Where a rule makes the labels, searches are meant to go by the probabilities.
    if stored.rows(DecisionRule) and not stored.is_by_another_metric:
        expected.add("cross_entropy")
    others = grouped(
        [row for row in stored.rows(Convergence) if row.tuned_by not in expected], lambda row: row.tuned_by
    )
    return {name: list(dict.fromkeys(row.label for row in others[name])) for name in sorted(others)}


def since_last_run(stored: StoredRun) -> Iterator[str]:
    """Say what changed since the run before. Open alarms stand under their own topic instead."""
    if stored.is_accepted:
        yield "This run was accepted: its alarms are closed, and later runs are held against it."
        return
    coverage = stored.coverage
    if coverage.previous_run_id is None or stored.alarms:
        return
    changes = stored.rows(Change)
    edits = stored.rows(Edit)
    better = [row for row in changes if row.verdict == "better"]
    improved = sum(row.failures_after == row.failures_before for row in better)
    computed = coverage.results - coverage.reused
    if improved:
        yield f"No alarm is open, and {counted(improved, 'result')} got better."
    elif changes or edits:
        yield "No alarm is open."
    elif computed:
        yield f"This run computed {counted(computed, 'result')}, and no earlier one changed."
    else:
        yield "Nothing changed since the run before."
    if fewer := sum(row.before - row.after for row in better if row.measure == "failures"):
        yield f"Fewer jobs failed than before: {fewer:,.0f} fewer."
