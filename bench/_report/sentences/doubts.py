"""The sentences on what makes an answer doubtful, or leaves a run without one."""

from __future__ import annotations

from collections.abc import Iterator

from bench._analysis.names import Row, label
from bench._analysis.stored import StoredRun
from bench._report.spelling import first_line, metric_label, score_text
from bench._wording import counted, listed, percent

_MOST_DOUBTS = 5


def no_answer(stored: StoredRun) -> Iterator[str]:
    coverage = stored.coverage()
    if not coverage["results"]:
        yield "There are no results to compare yet."
    elif coverage["failures"] == coverage["results"]:
        yield f"No job succeeded: {counted(coverage['failures'], 'job')} failed, so nothing is ranked."
        yield f"The commonest cause: {first_line(stored.rows('run_failures')[0]['message'])}."
    else:
        yield (
            f"No job has a value for {metric_label(stored)}, so nothing is ranked. Either the predictions "
            "were not stored, or the metric lacks something that it needs: probabilities, a positive "
            "class, or test rows of every class."
        )


def is_no_better_than_guessing(stored: StoredRun, baseline: Row, leader: Row) -> bool:
    """By the mean scores alone."""
    if baseline["no_skill"] is None:
        return False
    gain = leader["score"] - baseline["no_skill"]
    return bool((gain if stored.coverage()["higher_is_better"] else -gain) <= 1e-12)


def unbeaten_baselines(stored: StoredRun) -> list[tuple[Row, Row]]:
    """Each data set's baseline and leader, where no pipeline is shown to be better than guessing."""
    leaders = dataset_leaders(stored)
    pairs = [(baseline, leaders[baseline["dataset"]]) for baseline in stored.rows("run_baselines")]
    return [
        (baseline, leader)
        for baseline, leader in pairs
        if baseline["beaten"] is False
        or (baseline["beaten"] is None and is_no_better_than_guessing(stored, baseline, leader))
    ]


def dataset_leaders(stored: StoredRun) -> dict[str, Row]:
    return {row["dataset"]: row for row in reversed(stored.rows("run_dataset_scores", family="all", rank=1))}


def no_skill(stored: StoredRun) -> Iterator[str]:
    found = [pair for pair in unbeaten_baselines(stored) if is_no_better_than_guessing(stored, *pair)]
    if not found:
        return
    names = listed([baseline["dataset"] for baseline, _ in found])
    text = f"On {names}, no pipeline beats the baseline of guessing, which gives every row the same answer."
    yield f"{text} {_both_scores(stored, *found[0])}" if len(found) == 1 else text
    yield from _other_metric(stored)


def unproven(stored: StoredRun) -> Iterator[str]:
    """Where the leader is ahead of guessing, but the splits are too few or vary too much to be sure."""
    found = [pair for pair in unbeaten_baselines(stored) if not is_no_better_than_guessing(stored, *pair)]
    if not found:
        return
    names = listed([baseline["dataset"] for baseline, _ in found])
    if len(found) > 1:
        yield f"On {names}, the lead over the baseline of guessing could be chance."
        return
    [(baseline, leader)] = found
    splits = counted(leader["iterations"], "split")
    if baseline["splits_won"] == leader["iterations"] > 1:
        yield (
            f"On {names}, {label(leader)} is ahead of the baseline of guessing in all {splits}, but they are "
            f"too few, or vary too much, to prove it. {_both_scores(stored, baseline, leader)}"
        )
    else:
        yield (
            f"On {names}, no pipeline clearly beats the baseline of guessing: the lead could be chance. "
            f"{_both_scores(stored, baseline, leader)}"
        )
        if not any(no_skill(stored)):
            yield from _other_metric(stored)


def _both_scores(stored: StoredRun, baseline: Row, leader: Row) -> str:
    return (
        f"The best {metric_label(stored)} is {score_text(leader['score'])}, and guessing gets "
        f"{score_text(baseline['no_skill'])}."
    )


def _other_metric(stored: StoredRun) -> Iterator[str]:
    # The warning on a rare class gives a command of its own.
    if not stored.rows("run_baselines", hides_rare_class=True):
        other = "balanced_accuracy" if stored.coverage()["metric"] == "auc" else "auc"
        yield f"To see whether another metric finds some skill: {_command(stored, other)}"


def rare_class(stored: StoredRun) -> Iterator[str]:
    hidden = stored.rows("run_baselines", hides_rare_class=True)
    if not hidden:
        return
    metric = metric_label(stored)
    if len(hidden) > 1:
        names = listed([baseline["dataset"] for baseline in hidden])
        yield f"The classes of {names} are imbalanced, and {metric} rewards ignoring a rare class."
    else:
        dataset = hidden[0]["dataset"]
        share, rarest = min(zip(hidden[0]["class_shares"], hidden[0]["class_labels"], strict=True))
        yield (
            f"The classes of {dataset} are imbalanced: {percent(share)} of the rows are {rarest!r}, and "
            f"{metric} rewards ignoring them."
        )
        leader = dataset_leaders(stored)[dataset]
        whose = {key: leader[key] for key in ("dataset", "learner", "variant")}
        if cells := stored.rows("run_confusions", truth=rarest, **whose):
            found = sum(cell["rows"] for cell in cells if cell["predicted"] == rarest)
            share = found / sum(cell["rows"] for cell in cells)
            yield f"{label(leader)}, the first by {metric}, finds {percent(share)} of them."
    yield f"To weigh the classes alike, with no new jobs: {_command(stored, 'balanced_accuracy')}"


def _command(stored: StoredRun, metric: str) -> str:
    return f"benchgrid report {stored.run['study']} --metric {metric}"


def data(stored: StoredRun) -> Iterator[str]:
    """A column that gives the target away, or a copied row, makes nonsense of all the rest."""
    found = [
        f"{row['dataset']}: {doubt}" for row in stored.rows("run_datasets") for doubt in row["doubts"] or []
    ]
    yield from found[:_MOST_DOUBTS]
    if len(found) > _MOST_DOUBTS:
        yield f"The report lists {len(found) - _MOST_DOUBTS:,} more under Provenance."


def gaps(stored: StoredRun) -> Iterator[str]:
    coverage = stored.coverage()
    if coverage["missing"]:
        yield (
            f"The study is incomplete: results are missing for {coverage['missing']:,} of "
            f"{counted(coverage['selected'], 'job')}. Run it again to compute them."
        )
    if skipped := [row["dataset"] for row in stored.rows("run_datasets") if row["skipped"]]:
        yield f"The run skipped {counted(len(skipped), 'data set')}: {listed(skipped, 10)}."
