"""The sentences on what the verdicts claim, on the data, failures and warnings, and what is left out."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from bench._analysis.stored import StoredRun
from bench._report.formatting import first_line
from bench._store.result_rows import (
    Cause,
    Change,
    Comparison,
    Convergence,
    DecisionRule,
    Edit,
    EnsembleWeight,
    FailureCause,
    LearnerMessage,
)
from bench._wording import counted, listed, score_text

_MAX_NOTES = 8


def certainty(stored: StoredRun, comparison: Comparison) -> Iterator[str]:
    datasets, test = comparison.datasets, comparison.among_best_by
    own_splits = [name for name in datasets if stored.datasets[name].official_splits]
    risk = "The risk of ruling out the true best is at most about 1 in 20."
    if test == "wilcoxon":
        yield f"The verdicts hold for other data sets like these {len(datasets)}. {risk}"
    elif test and len(datasets) == 1:
        luck = "its splits" if test == "corrected_t" else "the test rows of its one split"
        yield f"The verdicts hold for this data set, and allow for the luck of {luck}. {risk}"
    elif test:
        yield (
            f"The verdicts hold for these {len(datasets)} data sets taken together; a claim about other data "
            f"would take {comparison.datasets_to_generalise} sets. {risk}"
        )
    elif comparison.pipelines > 1:
        yield "One split gives a verdict only from stored predictions, with several test rows of each class."
    if stored.coverage.metric.startswith("relative_"):
        metrics = listed(list(dict.fromkeys(row.metric_label for row in stored.baselines.values())))
        yield (
            f"The data sets' scores, by {metrics}, have different units, so each counts as a share of the "
            "loss of guessing on its data set: 1 is no skill, and lower is better."
        )
    if stored.resampling_kind == "time" and own_splits != datasets and comparison.most_iterations > 1:
        yield (
            "The splits go forward in time, and the verdicts are about the periods tested: a later "
            "one may differ."
        )
        if len(datasets) == 1:
            top = stored.dataset_scores[datasets[0]][0]
            yield (
                f"From period to period, the {stored.coverage.metric_label} of {top.label} ranges from "
                f"{score_text(top.score_min)} to {score_text(top.score_max)}."
            )
    if own_splits:
        yield f"The splits that came with {listed(own_splits)} are used, in place of the study's resampling."


def data(stored: StoredRun) -> Iterator[str]:
    """What the defaults did to each data set."""
    texts = [f"{name}: {text}" for name, row in stored.datasets.items() for text in row.decisions or []]
    yield from texts[:_MAX_NOTES]
    if len(texts) > _MAX_NOTES:
        yield f"The report lists {len(texts) - _MAX_NOTES:,} more notes under Provenance."


def budget(stored: StoredRun) -> Iterator[str]:
    if stored.run.state == "finished" and stored.run.message:
        yield stored.run.message


def failures(stored: StoredRun) -> Iterator[str]:
    causes, coverage = stored.rows(FailureCause), stored.coverage
    if not causes:
        yield "No job failed."
        return
    if hopeless := [row.label for row in stored.leaderboard if row.rank is None and not row.unscored]:
        yield (
            f"{listed(hopeless)} failed in every job, and {'is' if len(hopeless) == 1 else 'are'} not ranked."
        )
    yield (
        f"{coverage.failures:,} of {counted(coverage.results, 'job')} failed: {_by_learner(causes)}. "
        "A failed job counts as guessing, and never as a win."
    )
    yield f"The commonest cause: {first_line(causes[0].message)}."


def _by_learner(causes: Sequence[Cause]) -> str:
    jobs: Counter[str] = Counter()
    for cause in causes:
        jobs[cause.learner] += cause.jobs
    return listed([f"{count:,} of {learner}" for learner, count in jobs.most_common()])


def warnings(stored: StoredRun) -> Iterator[str]:
    # An ensemble's warnings are about its members, and stand under its own topic.
    ensembles = {row.learner for row in stored.rows(EnsembleWeight)}
    if warned := [
        row for row in stored.rows(LearnerMessage) if row.kind == "warning" and row.learner not in ensembles
    ]:
        yield (
            f"{counted(warned[0].jobs, 'job')} of {warned[0].learner} warned: "
            f"{first_line(warned[0].message)}."
        )
        if others := list(dict.fromkeys(row.learner for row in warned[1:])):
            yield f"The report lists more warnings, from {listed(others)}."
    if stopped := [row for row in stored.rows(LearnerMessage) if row.kind == "cut_short"]:
        yield (
            f"The time limit cut searches short ({_by_learner(stopped)}), so those results depend on the "
            "machine's speed, and may improve with more time."
        )


def scope(stored: StoredRun, comparison: Comparison) -> Iterator[str]:
    coverage, metric = stored.coverage, stored.coverage.metric_label
    if coverage.unasked:
        parts = {
            "all on": coverage.unasked_datasets,
            "all of": coverage.unasked_pipelines,
            "some splits or pipelines on": coverage.partly_asked_datasets,
        }
        which = "; ".join(f"{words} {listed(names)}" for words, names in parts.items() if names)
        yield f"The run was narrowed, and {counted(coverage.unasked, 'job')} never ran: {which}."
    yield from left_out(comparison)
    if coverage.undefined_splits:
        yield (
            f"{counted(coverage.undefined_splits, 'split')} of {listed(coverage.undefined_datasets)} "
            f"gave no value for {metric}, as when the test rows lack a class or all have one target; "
            "the means leave them out."
        )
    if names := [row.label for row in stored.leaderboard if row.unscored and row.rank is None]:
        yield f"Not ranked, for lack of any value for {metric}: {listed(names)}."
    if names := [row.label for row in stored.leaderboard if row.unscored and row.rank]:
        yield f"Some jobs of {listed(names)} have no value for {metric}, and count as guessing."
    expected = {row.metric for row in stored.baselines.values()}
    # Where a rule makes the labels, searches are meant to go by the probabilities.
    expected |= {"cross_entropy"} if stored.rows(DecisionRule) and not stored.is_by_another_metric else set()
    if others := {row.tuned_by for row in stored.rows(Convergence)} - expected:
        yield f"The searches tuned for {listed(sorted(others))}, not for {metric}."
    if stored.is_reanalysed:
        yield (
            f"This report judges the run anew, by {metric}. The database keeps the verdicts that "
            "the run stored."
        )


def left_out(comparison: Comparison) -> Iterator[str]:
    """What a comparison across data sets ignores so as to be fair."""
    lists = {"data set": comparison.left_out_datasets, "pipeline": comparison.left_out_pipelines}
    if parts := [f"{counted(len(names), noun)} ({listed(names)})" for noun, names in lists.items() if names]:
        yield f"The ranking needs each pipeline on each data set, so it leaves out {' and '.join(parts)}."
    if comparison.left_out_jobs:
        yield (
            "The ranking uses only the splits that all its pipelines have, which leaves out "
            f"{counted(comparison.left_out_jobs, 'result')}."
        )


def since_last_run(stored: StoredRun) -> Iterator[str]:
    coverage, changes = stored.coverage, stored.rows(Change)
    if stored.is_accepted:
        yield "This run was accepted: its alarms are closed, and later runs are held against it."
    if coverage.previous_run_id is None or stored.is_accepted or stored.alarms:
        return
    better = [row for row in changes if row.verdict == "better"]
    if len(changes) + len(stored.rows(Edit)):
        improved = sum(row.failures_after == row.failures_before for row in better)
        yield (
            f"No alarm is open, and {counted(improved, 'result')} got better."
            if improved
            else "No alarm is open."
        )
    elif computed := coverage.results - coverage.reused:
        yield f"This run computed {counted(computed, 'result')}, and no earlier one changed."
    else:
        yield "Nothing changed since the run before."
    if mended := sum(row.before - row.after for row in better if row.measure == "failures"):
        yield f"Fewer jobs failed than before: {mended:,.0f} fewer."
