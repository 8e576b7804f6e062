"""Which of a study's pipelines to fit, and what the benchmark expects of it."""

from __future__ import annotations

from collections.abc import Callable

from bench._errors import InputError, unknown_name
from bench._model.benchmark import Benchmark, PipelineKey
from bench._study.resolving import NamedPipeline, Resolved
from bench._wording import counted

Warn = Callable[[str], None]


def candidates_of(
    resolved: Resolved, learner: str | None, variant: str | None
) -> dict[PipelineKey, NamedPipeline]:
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
    return {(each.learner, each.pipeline.variant): each for each in pipelines}


def leader_among(
    benchmark: Benchmark | None, keys: dict[PipelineKey, list[str]], resolved: Resolved, study: str
) -> PipelineKey:
    mend = "Run the study first, or name the learner and the variant."
    if benchmark is None:
        raise InputError(f"Study {study} has no leader, as it has no finished run. {mend}")
    is_current = all(benchmark.keys.get(name) in own for name, own in keys.items())
    if not is_current or benchmark.metric not in [each.name for each in resolved.metrics.values()]:
        raise InputError(f"Study {study} or its data changed after its last run, so it has no leader. {mend}")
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
            f"Study {study} recommends nothing, as its last run was narrowed or incomplete. {mend}"
        )
    if leader is None:
        raise InputError(f"Study {study} has no leader, as no job on this data set has succeeded. {mend}")
    return leader


def estimate_of(
    benchmark: Benchmark | None, chosen: PipelineKey, keys: list[str], warn: Warn
) -> dict[str, object] | None:
    if benchmark is None or benchmark.keys.get(chosen) not in keys or chosen not in benchmark.estimates:
        warn(f"Nothing is known of how good {chosen[0]} is, as no run has scored it as it now stands.")
        return None
    estimate = benchmark.estimates[chosen]
    if estimate["failures"]:
        warn(f"The estimate counts {counted(estimate['failures'], 'failed job')} of {chosen[0]} as guesses.")
    if benchmark.beats_no_skill[chosen] is False:
        warn(f"The benchmark did not show {chosen[0]} to be better than guessing.")
    return estimate
