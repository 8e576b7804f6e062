"""Which of a study's pipelines to fit, and what the benchmark expects of it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import pyarrow.compute as pc

from bench._analysis_stages import analysed_run
from bench._errors import InputError, unknown_name
from bench._home import Home
from bench._store.run_tables import read_run_table, was_written
from bench._store.tables import PipelineName
from bench._study.named_pipelines import NamedPipeline
from bench._study.resolving import Resolved
from bench._wording import Say, counted


@dataclass(frozen=True)
class Benchmark:
    """What a study's last analysed run says of the pipelines on one data set."""

    run_id: str
    metric: str
    # Each pipeline's first job key, which changes with the data, the protocol, its settings and its code.
    keys: dict[PipelineName, str]
    # The run's choice; None if it recommends nothing.
    choice: PipelineName | None
    # Best first. Pipelines without a successful job are left out.
    estimates: dict[PipelineName, dict[str, Any]]
    beats_no_skill: dict[PipelineName, bool | None]
    # The messages of those that are open.
    data_alarms: list[str]


def last_benchmark(home: Home, runs: list[str], dataset: str) -> Benchmark | None:
    analysed = [run_id for run_id in runs if was_written(home, run_id, "run_dataset_scores")]
    if not analysed:
        return None
    stored = analysed_run(home, analysed[-1])
    choice, baseline = stored.choice.pipeline if stored.choice else None, stored.baselines.get(dataset)
    rows = [row for row in stored.dataset_scores.get(dataset, []) if row.rank]
    estimates: dict[PipelineName, dict[str, Any]] = {}
    for row in rows:
        scores = row.score, row.score_low, row.score_high
        if row.pipeline == choice and baseline and baseline.promised is not None:
            scores = baseline.promised, baseline.promised_low, baseline.promised_high
        named = dict(zip(("score", "score_low", "score_high"), scores, strict=True))
        estimates[row.pipeline] = {
            "metric": row.metric,
            **named,
            "failures": row.failures,
            "run_id": stored.run_id,
        }
    jobs = read_run_table(home, stored.run_id, "run_jobs").filter(pc.field("dataset") == dataset)
    firsts = jobs.sort_by([("iteration", "descending"), ("seed", "descending")]).to_pylist()
    return Benchmark(
        run_id=stored.run_id,
        metric=baseline.metric if baseline else stored.coverage.metric,
        keys={PipelineName(job["learner"], job["variant"]): job["job_key"] for job in firsts},
        choice=choice,
        estimates=estimates,
        beats_no_skill={row.pipeline: row.beats_no_skill for row in rows},
        data_alarms=[
            each.message for each in stored.alarms if each.is_about_data and each.dataset == dataset
        ],
    )


def candidates_of(
    resolved: Resolved, learner: str | None, variant: str | None
) -> dict[PipelineName, NamedPipeline]:
    pipelines = resolved.pipelines
    if learner is not None:
        known = {name for each in pipelines for name in (each.learner, each.entry)}
        if learner not in known:
            raise InputError(unknown_name("learner", learner, known))
        pipelines = [each for each in pipelines if learner in (each.learner, each.entry)]
    if variant is not None:
        by_steps = {frozenset(each.pipeline.variant.split("+")): each.pipeline.variant for each in pipelines}
        variants = {each.pipeline.variant for each in pipelines}
        meant = variant if variant in variants else by_steps.get(frozenset(variant.split("+")))
        if meant is None:
            raise InputError(unknown_name("variant", variant, variants))
        pipelines = [each for each in pipelines if each.pipeline.variant == meant]
    return {PipelineName(each.learner, each.pipeline.variant): each for each in pipelines}


def leader_among(
    benchmark: Benchmark | None, keys: dict[PipelineName, list[str]], resolved: Resolved, study: str
) -> PipelineName:
    hint = "Run the study first, or name the learner and the variant."
    if benchmark is None:
        raise InputError(f"Study {study} has no leader, as it has no finished run. {hint}")
    is_current = all(
        benchmark.keys.get(name) in its_keys
        for name, its_keys in keys.items()
        # A champion that waits for newer rows has no jobs.
        if name != benchmark.choice or name in benchmark.keys
    )
    if not is_current or benchmark.metric not in [each.name for each in resolved.metrics.values()]:
        raise InputError(f"Study {study} or its data changed after its last run, so it has no leader. {hint}")
    if benchmark.choice and benchmark.choice not in benchmark.estimates and benchmark.choice in keys:
        return benchmark.choice
    # Where the user has left the choice out, the best of the rest on this data set is taken.
    leader = next(
        (
            name
            for name in (benchmark.choice, *benchmark.estimates)
            if name in keys and name in benchmark.estimates
        ),
        None,
    )
    if leader and benchmark.choice is None and keys.keys() == benchmark.keys.keys():
        raise InputError(
            f"Study {study} recommends nothing, as its last run was narrowed or incomplete. {hint}"
        )
    if leader is None:
        raise InputError(f"Study {study} has no leader, as no job on this data set has succeeded. {hint}")
    return leader


def estimate_of(
    benchmark: Benchmark | None, chosen: PipelineName, keys: list[str], warn: Say
) -> dict[str, object] | None:
    if benchmark is None or benchmark.keys.get(chosen) not in keys or chosen not in benchmark.estimates:
        warn(f"Nothing is known of how good {chosen} is, as no run has scored it as it now stands.")
        return None
    estimate = benchmark.estimates[chosen]
    if estimate["failures"]:
        warn(
            f"The estimate counts {counted(estimate['failures'], 'failed job')} of {chosen} with the "
            f"baseline's score."
        )
    if benchmark.beats_no_skill[chosen] is False:
        warn(f"The benchmark did not show {chosen} to be better than the baseline.")
    return estimate
