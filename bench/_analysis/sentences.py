"""A run's findings in plain sentences, from its stored tables."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from bench._analysis.stored import StoredRun
from bench._analysis.wording import Row, counted, duration, label, listed, p_clause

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
        "Best": _best(comparison, board),
        "How sure": _certainty(stored, comparison, board),
        "Pre-processing": _preprocessing(stored),
        "Time": _speed(stored, comparison, board),
        "Failures": _failures(stored, coverage),
        "Scope": _scope(coverage, comparison),
    }
    found += [finding for finding in changed if finding.is_warning]
    found += [Finding(topic, text) for topic, texts in topics.items() for text in texts]
    return found + [finding for finding in changed if not finding.is_warning]


def regression(change: Row) -> str:
    spell = "{:.3f}".format if change["measure"] == "error" else duration
    failing = change["measure"] == "error" and change["failures_after"] > change["failures_before"]
    failures = f", and {counted(change['failures_after'], 'job')} failed" if failing else ""
    return (
        f"{label(change)} got {'worse' if change['measure'] == 'error' else 'slower'} on {change['dataset']}: "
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


def too_few_datasets(comparison: Row) -> str:
    return (
        f"Wilcoxon's test has too few data sets to decide; needs {comparison['datasets_needed']} "
        f"for {comparison['pipelines']} pipelines, has {len(comparison['datasets'])}."
    )


def _gaps(stored: StoredRun, coverage: Row) -> Iterator[str]:
    if coverage["missing"]:
        yield (
            f"The study is incomplete: results are missing for {coverage['missing']:,} of "
            f"{counted(coverage['selected'], 'job')}. Run it again to compute them."
        )
    if skipped := [row["dataset"] for row in stored.rows("run_datasets") if row["skipped"]]:
        yield f"The run skipped {counted(len(skipped), 'data set')} that it could not get: {listed(skipped, 10)}."


def _best(comparison: Row, board: list[Row]) -> Iterator[str]:
    datasets, best = comparison["datasets"], board[0]
    where = f"on {datasets[0]}" if len(datasets) == 1 else f"over {len(datasets)} data sets"
    error = f"a mean error of {best['error']:.3f} (95% interval {best['error_low']:.3f} to {best['error_high']:.3f})"
    first = [label(row) for row in board if row["rank"] == 1]
    if len(board) == 1:
        yield f"{label(best)} is the only pipeline ranked. It has {error} {where}."
    elif len(first) > 1:
        yield f"{listed(first)} tie for first place {where}, with {error}."
    else:
        yield f"{label(best)} ranks first of {len(board)} {where}, with {error}."
    lowest = min(board, key=lambda row: row["error"])
    if round(lowest["error"], 3) < round(best["error"], 3):
        yield f"{label(lowest)} has the lowest mean error, {lowest['error']:.3f}, but a worse mean rank."


def _certainty(stored: StoredRun, comparison: Row, board: list[Row]) -> Iterator[str]:
    if len(board) == 1:
        return
    leader, test = label(board[0]), comparison["among_best_by"]
    alike = [label(row) for row in board[1:] if row["among_best"]]
    behind = [label(row) for row in board[1:] if not row["among_best"]]
    if test is None:
        yield "One split gives no verdict on whether the differences are real. Use more iterations."
    elif test == "corrected_t" and len(comparison["datasets"]) > 1:
        yield from _per_dataset_verdicts(stored, leader, alike, behind)
        yield too_few_datasets(comparison)
    else:
        name = {
            "wilcoxon": "Wilcoxon's test across data sets",
            "corrected_t": "the corrected t-test",
            "nemenyi": "Nemenyi's test, which depends on who else takes part",
        }[test]
        if test == "nemenyi":
            yield f"One split gives no verdict on a single data set. {too_few_datasets(comparison)}"
        if not alike:
            yield f"By {name}, {leader} is significantly better than {listed(behind)}."
        else:
            rest = f"; {listed(behind, 3)} {_is(behind)} significantly worse" if behind else ""
            yield f"By {name}, {listed(alike)} cannot be told apart from {leader}{rest}."


def _per_dataset_verdicts(
    stored: StoredRun, leader: str, alike: list[str], behind: list[str]
) -> Iterator[str]:
    pairs = [row for row in stored.rows("run_overall_tests", family="all") if label(row, "_a") == leader]
    decided = {label(row, "_b") for row in pairs if row["significant_wins"] or row["significant_losses"]}
    opening = "By the corrected t-test, "
    if same := [name for name in alike if name not in decided]:
        yield f"{opening}{listed(same)} cannot be told apart from {leader} on any data set."
        opening = ""
    if rivals := [name for name in alike if name in decided]:
        yield f"{opening}{leader} loses significantly at least as often as it wins against {listed(rivals)}."
        opening = ""
    if behind:
        yield f"{opening}{leader} has more significant wins than losses against {listed(behind)}."


def _is(names: list[str]) -> str:
    return "is" if len(names) == 1 else "are"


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
            yield f"Among the best, {label(quickest)} predicts fastest, in {duration(quickest['predict_seconds'])}."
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


def _scope(coverage: Row, comparison: Row) -> Iterator[str]:
    if never_asked := coverage["jobs"] - coverage["results"] - coverage["missing"]:
        yield f"The run left out {never_asked:,} of the study's {coverage['jobs']:,} jobs, which have no result."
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
        yield Finding("Since last run", f"{text}{f', and {better:,} got better' if better else ''}.")
