"""The sentences on what the verdicts claim, and how far they generalise."""

from __future__ import annotations

from collections.abc import Iterator

from bench._analysis.stored import StoredRun
from bench._report.rows import distinct
from bench._store.prediction_rows import PeriodScore
from bench._store.result_rows import Comparison
from bench._wording import listed, score_text


def certainty(stored: StoredRun, comparison: Comparison) -> Iterator[str]:
    """Say for which data the verdicts hold, and what is special about the scores and the splits."""
    yield from _claim(comparison)
    if stored.coverage.metric.startswith("relative_"):
        metrics = listed(distinct(row.metric_label for row in stored.baselines.values()))
        yield (
            f"The data sets' scores, by {metrics}, have different units, so each counts as a share of the "
            "baseline's loss on its data set: 1 is no skill, and lower is better."
        )
    with_official_splits = [name for name in comparison.datasets if stored.datasets[name].official_splits]
    timed = [
        name
        for name in comparison.datasets
        if stored.resampling_of(name).kind == "time" and name not in with_official_splits
    ]
    if timed and comparison.most_iterations > 1:
        yield from _splits_in_time(stored, comparison, timed)
    if with_official_splits:
        yield (
            f"The splits that came with {listed(with_official_splits)} are used, in place of the study's "
            "resampling."
        )


def _claim(comparison: Comparison) -> Iterator[str]:
    datasets = len(comparison.datasets)
    test = comparison.among_best_by
    risk = "The risk of ruling out the true best is at most about 1 in 20."
    if test == "wilcoxon":
        yield f"The verdicts hold for other data sets like these {datasets}. {risk}"
    elif test and datasets == 1:
        source = "its splits" if test == "corrected_t" else "its rows"
        yield f"The verdicts hold for this data set, and allow for the random variation of {source}. {risk}"
    elif test:
        yield (
            f"The verdicts hold for these {datasets} data sets taken together; a claim about other data "
            f"would take {comparison.datasets_to_generalise} sets. {risk}"
        )
    elif comparison.pipelines > 1:
        yield "One split gives a verdict only from stored predictions, with several test rows of each class."


def _splits_in_time(stored: StoredRun, comparison: Comparison, timed: list[str]) -> Iterator[str]:
    whose = "" if timed == comparison.datasets else f" of {listed(timed)}"
    yield (
        f"The splits{whose} go forward in time, and the verdicts are about the periods tested: a later one "
        f"may differ."
    )
    if len(comparison.datasets) == 1:
        leader = stored.dataset_scores[comparison.datasets[0]][0]
        periods = [row for row in stored.rows(PeriodScore) if row.pipeline == leader.pipeline]
        newest = max(periods, key=lambda row: row.iteration, default=None)
        yield (
            f"From period to period, the {stored.coverage.metric_label} of {leader.label} ranges from "
            f"{score_text(leader.score_min)} to {score_text(leader.score_max)}."
        )
        if newest and newest.score is not None:
            yield f"In the newest period with a score, it is {score_text(newest.score)}."
