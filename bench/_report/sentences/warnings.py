"""The sentences on alarms, and on what makes an answer doubtful or leaves a run without one."""

from __future__ import annotations

from collections.abc import Iterator

from bench._analysis.stored import StoredRun
from bench._report.formatting import first_line
from bench._store.result_rows import Baseline, Confusion, DatasetScore, FailureCause
from bench._wording import counted, listed, percent, score_text

_MAX_SPELLED = 5


def alarms(stored: StoredRun) -> Iterator[str]:
    if not (found := stored.alarms):
        return
    for alarm in found[:_MAX_SPELLED]:
        yield alarm.message + (
            "" if alarm.since_run_id == stored.run_id else f" Open since run {alarm.since_run_id}."
        )
    count = f"In all, {len(found):,} alarms are open. " if len(found) > _MAX_SPELLED else ""
    yield count + how_alarms_end(stored)


def how_alarms_end(stored: StoredRun) -> str:
    if any(alarm.is_about_data for alarm in stored.alarms):
        repair, meaning = (
            "the data",
            "takes the table as it is for the new normal, and lets models train on it",
        )
    else:
        repair, meaning = "its cause", "takes these results for the new normal"
    return (
        f"To end an alarm, repair {repair} and run again. Or accept it, which {meaning}: "
        f"benchgrid accept {stored.study}"
    )


def no_answer(stored: StoredRun) -> Iterator[str]:
    coverage = stored.coverage
    if not coverage.results:
        yield "There are no results to compare yet."
    elif coverage.failures == coverage.results:
        yield f"No job succeeded: {counted(coverage.failures, 'job')} failed, so nothing is ranked."
        yield f"The commonest cause: {first_line(stored.rows(FailureCause)[0].message)}."
    else:
        yield (
            f"No job has a value for {coverage.metric_label}, so nothing is ranked. Either the predictions "
            "were not stored, or the metric lacks something that it needs: probabilities, a positive "
            "class, or test rows of every class."
        )


def _unbeaten(stored: StoredRun, *, is_ahead: bool) -> list[tuple[Baseline, DatasetScore]]:
    """Each data set's baseline and leader, where no pipeline is shown to be better than guessing."""
    found = []
    for name, baseline in stored.baselines.items():
        leader = stored.dataset_scores[name][0]
        lead = baseline.loss(baseline.no_skill) - baseline.loss(leader.score)
        # Without a test, only a leader that is not even ahead is worth a warning.
        if (baseline.beaten is False or (baseline.beaten is None and not is_ahead)) and (
            lead > 1e-9
        ) == is_ahead:
            found.append((baseline, leader))
    return found


def no_skill(stored: StoredRun) -> Iterator[str]:
    if found := _unbeaten(stored, is_ahead=False):
        names = listed([baseline.dataset for baseline, _ in found])
        text = f"On {names}, no pipeline beats guessing, which gives every row the same answer."
        yield f"{text} {_both_scores(*found[0])}" if len(found) == 1 else text
        yield from _other_metric(stored, found[0][0])


def unproven(stored: StoredRun) -> Iterator[str]:
    """Where the leader is ahead of guessing, but the splits are too few or vary too much to be sure."""
    found = _unbeaten(stored, is_ahead=True)
    if len(found) > 1:
        yield (
            f"On {listed([baseline.dataset for baseline, _ in found])}, each taken alone, the lead over "
            "guessing could be chance."
        )
    elif found:
        [(baseline, leader)] = found
        text = "the lead over guessing could be chance"
        if baseline.splits_won == leader.iterations != 1:
            text = (
                f"{leader.label} is ahead of guessing in all {baseline.splits_won} splits, but they are too "
                "few, or vary too much, to prove it"
            )
        yield f"On {baseline.dataset}, {text}. {_both_scores(baseline, leader)}"


def _both_scores(baseline: Baseline, leader: DatasetScore) -> str:
    return (
        f"The best {baseline.metric_label} is {score_text(leader.score)}, and guessing gets "
        f"{score_text(baseline.no_skill)}."
    )


def _other_metric(stored: StoredRun, baseline: Baseline) -> Iterator[str]:
    # The warning on a rare class gives a command of its own.
    if (
        baseline.class_labels
        and baseline.metric != "auc"
        and not any(row.hides_rare_class for row in stored.baselines.values())
    ):
        yield f"To see whether another metric finds some skill: benchgrid report {stored.study} --metric auc"


def rare_class(stored: StoredRun) -> Iterator[str]:
    hidden = [row for row in stored.baselines.values() if row.hides_rare_class]
    if not hidden:
        return
    dataset, metric = hidden[0].dataset, hidden[0].metric_label
    if len(hidden) > 1:
        yield (
            f"The classes of {listed([row.dataset for row in hidden])} are imbalanced, and {metric} rewards "
            "ignoring a rare class."
        )
    else:
        share, rarest = min(zip(hidden[0].class_shares, hidden[0].class_labels, strict=True))
        rows = "rows, by weight," if stored.datasets[dataset].weight_shares else "rows"
        yield (
            f"The classes of {dataset} are imbalanced: {percent(share)} of the {rows} are {rarest!r}, and "
            f"{metric} rewards ignoring them."
        )
        leader = stored.dataset_scores[dataset][0]
        whose = dataset, leader.pipeline, rarest
        if cells := {
            row.predicted: row.rows
            for row in stored.rows(Confusion)
            if (row.dataset, row.pipeline, row.truth) == whose
        }:
            yield (
                f"{leader.label}, the first by {metric}, finds "
                f"{percent(cells.get(rarest, 0) / sum(cells.values()))} of them."
            )
    yield (
        f"To weigh the classes alike, with no new jobs: benchgrid report {stored.study} --metric "
        "balanced_accuracy"
    )


def data(stored: StoredRun) -> Iterator[str]:
    """A column that gives the target away, or a copied row, makes nonsense of all the rest."""
    found = [f"{name}: {doubt}" for name, row in stored.datasets.items() for doubt in row.warnings or []]
    yield from found[:_MAX_SPELLED]
    if len(found) > _MAX_SPELLED:
        yield f"The report lists {len(found) - _MAX_SPELLED:,} more under Provenance."


def gaps(stored: StoredRun) -> Iterator[str]:
    coverage = stored.coverage
    if coverage.missing:
        yield (
            f"The study is incomplete: results are missing for {coverage.missing:,} of "
            f"{counted(coverage.selected, 'job')}. Run it again to compute them."
        )
    if skipped := [name for name, row in stored.datasets.items() if row.skipped]:
        yield f"The run skipped {counted(len(skipped), 'data set')}: {listed(skipped, 10)}."
