"""The warnings: open alarms, and what may make an answer wrong or leaves a run without one."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from bench._analysis.stored import StoredRun
from bench._report.sentences.jobs import failure_causes
from bench._store.prediction_rows import Confusion
from bench._store.result_rows import Baseline, DatasetScore
from bench._wording import counted, listed, percent, score_text

_MAX_QUOTED = 5


class _Leader(NamedTuple):
    """A data set's first pipeline, beside its baseline."""

    score: DatasetScore
    baseline: Baseline

    @property
    def is_ahead(self) -> bool:
        return self.baseline.loss(self.baseline.no_skill) - self.baseline.loss(self.score.score) > 1e-9

    @property
    def both_scores(self) -> str:
        return (
            f"The best {self.baseline.metric_label} is {score_text(self.score.score)}, and the baseline gets "
            f"{score_text(self.baseline.no_skill)}."
        )


def alarms(stored: StoredRun) -> Iterator[str]:
    """Quote the first open alarms, and say how to end them."""
    open_alarms = stored.alarms
    if not open_alarms:
        return
    for alarm in open_alarms[:_MAX_QUOTED]:
        since = "" if alarm.since_run_id == stored.run_id else f" Open since run {alarm.since_run_id}."
        yield alarm.message + since
    count = f"In all, {len(open_alarms):,} alarms are open. " if len(open_alarms) > _MAX_QUOTED else ""
    yield count + how_alarms_end(stored)


def how_alarms_end(stored: StoredRun) -> str:
    if any(alarm.is_about_data for alarm in stored.alarms):
        what_to_repair = "the data"
        effect = "takes the table as it is for the new normal, and lets models train on it"
    else:
        what_to_repair = "its cause"
        effect = "takes these results for the new normal"
    return (
        f"To end an alarm, repair {what_to_repair} and run again. Or accept it, which {effect}: "
        f"benchgrid accept {stored.study}"
    )


def no_answer(stored: StoredRun) -> Iterator[str]:
    """Say why nothing is ranked."""
    coverage = stored.coverage
    if not coverage.results:
        yield "There are no results to compare yet."
    elif coverage.failures == coverage.results:
        yield f"No job succeeded: {counted(coverage.failures, 'job')} failed, so nothing is ranked."
        yield from failure_causes(stored)
    else:
        yield (
            f"No job has a value for {coverage.metric_label}, so nothing is ranked. Either the predictions "
            "were not stored, or the metric lacks something that it needs: probabilities, a positive "
            "class, or test rows of every class."
        )


def _leaders(stored: StoredRun) -> list[_Leader]:
    return [_Leader(stored.dataset_scores[name][0], baseline) for name, baseline in stored.baselines.items()]


def no_skill(stored: StoredRun) -> Iterator[str]:
    """Name the data sets on which the leader is not even ahead of the baseline. That needs no test."""
    leaders = [leader for leader in _leaders(stored) if not leader.baseline.beaten and not leader.is_ahead]
    if not leaders:
        return
    names = listed([leader.baseline.dataset for leader in leaders])
    text = f"On {names}, no pipeline beats the baseline, which predicts the same for every row."
    yield f"{text} {leaders[0].both_scores}" if len(leaders) == 1 else text

    first = leaders[0].baseline
    # The warning on a rare class gives a command of its own.
    has_rare_class = any(row.hides_rare_class for row in stored.baselines.values())
    if first.class_labels and first.metric != "auc" and not has_rare_class:
        yield f"To see whether another metric finds some skill: benchgrid report {stored.study} --metric auc"


def unproven(stored: StoredRun) -> Iterator[str]:
    """Name the data sets on which the leader is ahead of the baseline, but not significantly."""
    leaders = [leader for leader in _leaders(stored) if leader.baseline.beaten is False and leader.is_ahead]
    if len(leaders) > 1:
        names = listed([leader.baseline.dataset for leader in leaders])
        yield f"On {names}, each taken alone, the lead over the baseline could be chance."
    elif leaders:
        [leader] = leaders
        splits_won = leader.baseline.splits_won
        text = "the lead over the baseline could be chance"
        if splits_won > 1 and splits_won == leader.score.iterations:
            text = (
                f"{leader.score.label} is ahead of the baseline in all {splits_won} splits, but they are too "
                "few, or vary too much, to prove it"
            )
        yield f"On {leader.baseline.dataset}, {text}. {leader.both_scores}"


def rare_class(stored: StoredRun) -> Iterator[str]:
    """Warn of class imbalance under a metric that counts all rows alike."""
    imbalanced = [row for row in stored.baselines.values() if row.hides_rare_class]
    if not imbalanced:
        return
    if len(imbalanced) > 1:
        yield (
            f"The classes of {listed([row.dataset for row in imbalanced])} are imbalanced, and "
            f"{imbalanced[0].metric_label} rewards ignoring a rare class."
        )
    else:
        yield from _rarest_class(stored, imbalanced[0])
    yield (
        f"To weigh the classes alike, with no new jobs: benchgrid report {stored.study} --metric "
        "balanced_accuracy"
    )


def _rarest_class(stored: StoredRun, baseline: Baseline) -> Iterator[str]:
    """Give the rarest class's share of the rows, and the leader's recall of it."""
    dataset = baseline.dataset
    metric = baseline.metric_label
    share, rarest = min(zip(baseline.class_shares, baseline.class_labels, strict=True))
    rows = "rows, by weight," if stored.datasets[dataset].weight_shares else "rows"
    yield (
        f"The classes of {dataset} are imbalanced: {percent(share)} of the {rows} are {rarest!r}, and "
        f"{metric} rewards ignoring them."
    )
    leader = stored.dataset_scores[dataset][0]
    rows_by_prediction = {
        entry.predicted: entry.rows
        for entry in stored.rows(Confusion)
        if (entry.dataset, entry.pipeline, entry.truth) == (dataset, leader.pipeline, rarest)
    }
    if rows_by_prediction:
        recall = rows_by_prediction.get(rarest, 0) / sum(rows_by_prediction.values())
        yield f"{leader.label}, the first by {metric}, finds {percent(recall)} of them."


def data_warnings(stored: StoredRun) -> Iterator[str]:
    """Quote the data sets' warnings, such as of target leakage or duplicate rows."""
    texts = [f"{name}: {text}" for name, row in stored.datasets.items() for text in row.warnings or []]
    yield from texts[:_MAX_QUOTED]
    if len(texts) > _MAX_QUOTED:
        yield f"The report lists {len(texts) - _MAX_QUOTED:,} more under Provenance."


def incomplete(stored: StoredRun) -> Iterator[str]:
    """Warn of missing results and of skipped data sets."""
    coverage = stored.coverage
    if coverage.missing:
        yield (
            f"The study is incomplete: results are missing for {coverage.missing:,} of "
            f"{counted(coverage.selected, 'job')}. Run it again to compute them."
        )
    if skipped := [name for name, row in stored.datasets.items() if row.skipped]:
        yield f"The run skipped {counted(len(skipped), 'data set')}: {listed(skipped, 10)}."
