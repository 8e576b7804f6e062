"""The sentences on what the verdicts claim, on failures and warnings, and on what is left out."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator

from bench._analysis.names import Row, label
from bench._analysis.stored import StoredRun
from bench._report.sentences.doubts import dataset_leaders
from bench._report.spelling import first_line, metric_label, score_text
from bench._wording import counted, listed


def certainty(stored: StoredRun, comparison: Row) -> Iterator[str]:
    resampling, datasets = json.loads(stored.run["resampling"] or "{}"), comparison["datasets"]
    own_splits = [row["dataset"] for row in stored.rows("run_datasets") if row["official_splits"]]
    own_splits = [name for name in own_splits if name in datasets]
    kind = None if own_splits == datasets else resampling.get("kind")
    if comparison["pipelines"] > 1:
        yield from _claim(comparison, is_fixed=kind in ("predefined", None))
    if kind == "time" and comparison["most_iterations"] > 1:
        yield (
            "The splits go forward in time. The tests treat their few periods as a random sample, which "
            "they are not, so take the verdicts and intervals as a guide: a later period may differ."
        )
        if len(datasets) == 1:
            top = dataset_leaders(stored)[datasets[0]]
            yield (
                f"From period to period, the {metric_label(stored)} of {label(top)} ranges from "
                f"{score_text(top['score_min'])} to {score_text(top['score_max'])}."
            )
    if own_splits:
        yield f"The official splits of {listed(own_splits)} are used, in place of the study's resampling."


def _claim(comparison: Row, *, is_fixed: bool) -> Iterator[str]:
    test, datasets = comparison["among_best_by"], len(comparison["datasets"])
    risk = "The risk of ruling out the true best is about 1 in 20"
    # The correction for overlapping splits falls short for a nearest-neighbour learner.
    risk += "." if test == "wilcoxon" else ", and up to twice that for a very unstable learner."
    if test == "wilcoxon":
        yield f"The verdicts hold for other data sets like these {datasets}. {risk}"
    elif test and datasets == 1:
        yield f"The verdicts hold for this data set, and allow for the luck of its splits. {risk}"
    elif test:
        yield (
            f"The verdicts hold for these {datasets} data sets taken together; a claim about other data "
            f"would take {comparison['datasets_to_generalise']} sets. {risk}"
        )
    elif comparison["most_iterations"] == 1 and is_fixed:
        yield (
            "A single fixed holdout gives no verdict on whether the differences are real. An interval covers "
            "only the luck of the test rows, not that of training."
        )
    else:
        yield "One split gives no verdict on whether the differences are real. Use more iterations."


def failures(stored: StoredRun) -> Iterator[str]:
    causes, coverage = stored.rows("run_failures"), stored.coverage()
    if not causes:
        yield "No job failed."
        return
    hopeless = [
        label(row) for row in stored.rows("run_rankings", family="all", rank=None) if not row["unscored"]
    ]
    if hopeless:
        yield (
            f"{listed(hopeless)} failed in every job, and {'is' if len(hopeless) == 1 else 'are'} not ranked."
        )
    yield (
        f"{coverage['failures']:,} of {counted(coverage['results'], 'job')} failed: {_by_learner(causes)}. "
        "A failed job counts as guessing, and never as a win."
    )
    yield f"The commonest cause: {first_line(causes[0]['message'])}."


def _by_learner(causes: list[Row]) -> str:
    jobs: Counter[str] = Counter()
    for cause in causes:
        jobs[cause["learner"]] += cause["jobs"]
    return listed([f"{count:,} of {learner}" for learner, count in jobs.most_common()])


def warnings(stored: StoredRun) -> Iterator[str]:
    if warned := stored.rows("run_warnings", kind="warning"):
        top = warned[0]
        yield f"{counted(top['jobs'], 'job')} of {top['learner']} warned: {first_line(top['message'])}."
        if others := list(dict.fromkeys(row["learner"] for row in warned[1:])):
            yield f"The report lists more warnings, from {listed(others)}."
    if stopped := stored.rows("run_warnings", kind="cut_short"):
        yield (
            f"The time limit cut searches short ({_by_learner(stopped)}), so those results depend on the "
            "machine's speed, and may improve with more time."
        )
    remarks = {
        row["dataset"]: [text for text in row["warnings"] or [] if text not in (row["doubts"] or [])]
        for row in stored.rows("run_datasets")
    }
    texts = [f"{dataset}: {text}" for dataset, found in remarks.items() for text in found]
    if len(texts) == 1:
        yield texts[0]
    elif texts:
        names = listed([dataset for dataset, found in remarks.items() if found])
        yield f"Reading {names} gave warnings, which the report lists under Provenance."


def scope(stored: StoredRun, comparison: Row) -> Iterator[str]:
    coverage, metric = stored.coverage(), metric_label(stored)
    if coverage["unasked"]:
        yield (
            f"The run was narrowed, and {counted(coverage['unasked'], 'job')} never ran: "
            f"{_unasked(coverage)}."
        )
    yield from left_out(comparison)
    if coverage["undefined_splits"]:
        yield (
            f"{counted(coverage['undefined_splits'], 'split')} of {listed(coverage['undefined_datasets'])} "
            f"gave no value for {metric}, as when a class has no test row; the means leave them out."
        )
    unscored = [row for row in stored.rows("run_rankings", family="all") if row["unscored"]]
    if names := [label(row) for row in unscored if row["rank"] is None]:
        yield f"Not ranked, for lack of any value for {metric}: {listed(names)}."
    if names := [label(row) for row in unscored if row["rank"]]:
        yield f"Some jobs of {listed(names)} have no value for {metric}, and count as guessing."
    tuned_by = sorted({row["tuned_by"] or "error" for row in stored.rows("run_convergence", evaluation=1)})
    if others := [name for name in tuned_by if name != coverage["metric"]]:
        yield f"The searches tuned for {listed(others)}, not for {metric}."
    if stored.is_judged_anew:
        yield (
            f"This report judges the run anew, by {metric}. The database keeps the verdicts that the run "
            "stored."
        )


def _unasked(coverage: Row) -> str:
    parts = []
    if names := coverage["unasked_datasets"]:
        parts.append(f"all on {listed(names)}")
    if names := coverage["unasked_pipelines"]:
        parts.append(f"all of {listed(names)}")
    if names := coverage["partly_asked_datasets"]:
        parts.append(f"some splits or pipelines on {listed(names)}")
    return "; ".join(parts)


def left_out(comparison: Row) -> Iterator[str]:
    """What a comparison across data sets ignores so as to be fair."""
    lists = {"data set": comparison["left_out_datasets"], "pipeline": comparison["left_out_pipelines"]}
    if parts := [f"{counted(len(names), noun)} ({listed(names)})" for noun, names in lists.items() if names]:
        yield f"The ranking needs each pipeline on each data set, so it leaves out {' and '.join(parts)}."
    if comparison["left_out_jobs"]:
        yield (
            "The ranking uses only the splits that all its pipelines have, which leaves out "
            f"{counted(comparison['left_out_jobs'], 'result')}."
        )
