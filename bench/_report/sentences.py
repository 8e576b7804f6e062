"""A run's findings in plain sentences, from its stored tables."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from bench._analysis.names import Row, label
from bench._analysis.stored import StoredRun
from bench._report import winners
from bench._wording import counted, duration, listed, p_clause

MEASURES = {"error": "error", "train_seconds": "training time", "predict_seconds": "prediction time"}
_MOST_REGRESSIONS_SPELLED = 3


class Finding(NamedTuple):
    topic: str
    text: str
    is_warning: bool = False


def findings(stored: StoredRun) -> list[Finding]:
    coverage, comparison = stored.coverage(), stored.comparison("all")
    found = [Finding("Incomplete", text, True) for text in _gaps(stored, coverage)]
    if comparison is None:
        return [*found, Finding("Best", "There are no results to compare yet.")]
    board = stored.rows("run_rankings", family="all")
    changed = list(_since_last_run(stored, coverage))
    topics = {
        "Best": winners.best(stored, comparison, board),
        "How sure": winners.certainty(stored, comparison, board),
        "Pre-processing": _preprocessing(stored),
        "Time": _speed(stored, comparison, board),
        "Failures": _failures(stored, coverage),
        "Data": _data_warnings(stored),
        "Scope": _scope(coverage, comparison),
    }
    found += [finding for finding in changed if finding.is_warning]
    found += [Finding(topic, text) for topic, texts in topics.items() for text in texts]
    return found + [finding for finding in changed if not finding.is_warning]


def regression(change: Row) -> str:
    spell = "{:.3f}".format if change["measure"] == "error" else duration
    failing = change["measure"] == "error" and change["failures_after"] > change["failures_before"]
    failures = f", and {counted(change['failures_after'], 'job')} failed" if failing else ""
    worse = "worse" if change["measure"] == "error" else "slower"
    return (
        f"{label(change)} got {worse} on {change['dataset']}: "
        f"its {MEASURES[change['measure']]} rose from {spell(change['before'])} to {spell(change['after'])} "
        f"({p_clause(change['holm_p'])}){failures}; cause: {change['cause']}."
    )


def left_out(comparison: Row) -> Iterator[str]:
    """What a comparison across data sets ignores so as to be fair."""
    parts = [
        f"{counted(len(names), noun)} ({listed(names)})"
        for noun in ("data set", "pipeline")
        if (names := comparison[f"left_out_{noun.replace(' ', '')}s"])
    ]
    if parts:
        yield f"The ranking needs each pipeline on each data set, so it leaves out {' and '.join(parts)}."
    if comparison["left_out_jobs"]:
        yield (
            "The ranking uses only the splits that all its pipelines have, which leaves out "
            f"{counted(comparison['left_out_jobs'], 'result')}."
        )


def _gaps(stored: StoredRun, coverage: Row) -> Iterator[str]:
    if coverage["missing"]:
        yield (
            f"The study is incomplete: results are missing for {coverage['missing']:,} of "
            f"{counted(coverage['selected'], 'job')}. Run it again to compute them."
        )
    if skipped := [row["dataset"] for row in stored.rows("run_datasets") if row["skipped"]]:
        yield f"The run skipped {counted(len(skipped), 'data set')}: {listed(skipped, 10)}."


def _preprocessing(stored: StoredRun) -> Iterator[str]:
    effects = stored.rows("run_effects")
    tested = [row for row in effects if row["verdict"]]
    if not tested:
        yield from ["One split gives no verdict on pre-processing."] if effects else []
        return
    helped, hurt, cases = (
        len({(row["dataset"], row["learner"]) for row in tested if row["verdict"] in verdicts})
        for verdicts in (["better"], ["worse"], ["better", "worse", "tie"])
    )
    pairs = f"{counted(cases, 'pair')} of learner and data set"
    if not helped and not hurt:
        yield f"Pre-processing made no significant difference by the corrected t-test ({pairs})."
        return
    yield f"Of {pairs}, some pre-processing helped significantly in {helped} and hurt in {hurt}."
    if helped:
        top = max((row for row in tested if row["verdict"] == "better"), key=lambda row: row["reduction"])
        yield (
            f"The largest gain: {top['variant']} cut the error of {top['learner']} on {top['dataset']} "
            f"from {top['basic_error']:.3f} to {top['error']:.3f}."
        )


def _speed(stored: StoredRun, comparison: Row, board: list[Row]) -> Iterator[str]:
    front = stored.rows("run_time_scores", pareto_predict=True)
    if len(board) < 2 or not front:
        return
    winner = max(front, key=lambda row: (row["accuracy_by_predict"] or 0.0, -row["predict_seconds"]))
    yield (
        f"{label(winner)} is fastest for its accuracy: {winner['accuracy']:.3f} with "
        f"{duration(winner['predict_seconds'])} to predict and {duration(winner['train_seconds'])} to train."
    )
    rivals = [row for row in board if row["among_best"] and not row["failures"] and row["predict_seconds"]]
    if len(rivals) > 1:
        quickest = min(rivals, key=lambda row: row["predict_seconds"])
        if label(quickest) != label(winner):
            seconds = duration(quickest["predict_seconds"])
            yield f"Among the best, {label(quickest)} predicts fastest, in {seconds}."
    small = {row["dataset"] for row in stored.rows("run_dataset_times", too_small=True)}
    doubts = []
    if count := len(small & set(comparison["datasets"])):
        doubts.append(f"call overhead decides on {counted(count, 'small data set')}")
    if any(len(row["processors"]) > 1 for row in stored.rows("run_costs")):
        doubts.append("they come from different processors")
    if doubts:
        yield f"Read the times with care: {' and '.join(doubts)}."


def _failures(stored: StoredRun, coverage: Row) -> Iterator[str]:
    causes = stored.rows("run_failures")
    if not causes:
        yield "No job failed."
        return
    jobs: Counter[str] = Counter()
    for cause in causes:
        jobs[cause["learner"]] += cause["jobs"]
    learners = listed([f"{count:,} of {learner}" for learner, count in jobs.most_common()])
    yield (
        f"{coverage['failures']:,} of {counted(coverage['results'], 'job')} failed, scored as the majority "
        f"guess: {learners}."
    )
    yield f"The commonest cause: {causes[0]['message'].strip().splitlines()[0][:200].rstrip('.')}."


def _data_warnings(stored: StoredRun) -> Iterator[str]:
    """A column that gives the target away makes nonsense of all the rest."""
    warned = [row for row in stored.rows("run_datasets") if row["warnings"]]
    if len(warned) == 1 and len(warned[0]["warnings"]) == 1:
        yield f"{warned[0]['dataset']}: {warned[0]['warnings'][0]}"
    elif warned:
        names = listed([row["dataset"] for row in warned])
        yield f"Reading {names} gave warnings, which the report lists under Provenance."


def _scope(coverage: Row, comparison: Row) -> Iterator[str]:
    if never_asked := coverage["jobs"] - coverage["results"] - coverage["missing"]:
        yield f"The run was narrowed: {never_asked:,} of {coverage['jobs']:,} jobs have no result."
    yield from left_out(comparison)


def _since_last_run(stored: StoredRun, coverage: Row) -> Iterator[Finding]:
    if coverage["previous_run_id"] is None:
        return
    changes, edits = stored.rows("run_changes"), stored.rows("run_edits")
    worse = [row for row in changes if row["verdict"] == "worse"]
    texts = [regression(row) for row in worse[:_MOST_REGRESSIONS_SPELLED]]
    if len(worse) > len(texts):
        texts.append(f"In all, {len(worse):,} scores and times got significantly worse.")
    yield from (Finding("Regressions", text, True) for text in texts)
    if not worse:
        better = sum(row["verdict"] == "better" for row in changes)
        text = "No score or time got significantly worse since the run before"
        if not edits and not changes:
            text = "Nothing changed since the run before"
            if computed := coverage["results"] - coverage["reused"]:
                text = f"This run computed {counted(computed, 'result')}, and no earlier one changed"
        yield Finding("Since last run", f"{text}{f', and {better:,} got better' if better else ''}.")
