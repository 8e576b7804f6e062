"""A study's job grid: every job's key, and whether a stored result stands for it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

import numpy as np
import pyarrow as pa

from bench._cluster.forecast import Correction, modelled_seconds
from bench._errors import InputError
from bench._home import Home
from bench._runs.planning.compatibility import beyond_limits, dataset_key_inputs
from bench._runs.planning.fetching import StudyDataset, chosen
from bench._runs.planning.reuse import Need, Reuse
from bench._runs.request import Request
from bench._store.records import read_index
from bench._study.identity import job_keys, method_hash
from bench._study.protocol import variant_name
from bench._study.resolving import NamedPipeline, Resolved
from bench._study.spec import Study, require_few_enough
from bench._study.splits import Splits, plan_splits
from bench._worker.environment import environment_text
from bench._worker.plan import Job

_COSTS = ("method", "modelled_seconds", "job_cpu_seconds")
_PERIOD_COLUMNS = ("period_start", "period_end", "period_unfinished")


@dataclass
class JobGrid:
    # The columns of `run_jobs`, but for study and run.
    columns: dict[str, list[Any]]
    # For each data set.
    splits: list[Splits]
    # What must be computed, each key once, with its forecast time.
    pending: list[Job] = field(default_factory=list)
    forecast_seconds: list[float] = field(default_factory=list)
    selected: int = 0
    finished: int = 0


def selected_pipelines(request: Request, study: Study, pipelines: Sequence[NamedPipeline]) -> set[int]:
    """The places of the pipelines that a narrowed run keeps. An ensemble brings its members."""
    try:
        variants = chosen(
            "variant", [variant_name(each, study.steps) for each in request.variants], study.variants
        )
    except ValueError as error:
        raise InputError(str(error)) from None
    names = dict.fromkeys(name for each in pipelines for name in (each.entry, each.learner))
    learners = set(chosen("learner", request.learners, list(names)))
    learners |= {member.learner for each in pipelines if each.learner in learners for member in each.members}
    return {
        place
        for place, each in enumerate(pipelines)
        if {each.entry, each.learner} & learners and each.pipeline.variant in variants
    }


def build_grid(
    home: Home,
    run_id: str,
    request: Request,
    study: Study,
    datasets: Sequence[StudyDataset],
    resolved: Resolved,
    versions: Mapping[str, str],
) -> JobGrid:
    pipelines, metrics = resolved.pipelines, {task: each.method() for task, each in resolved.metrics.items()}
    splits = [_plan_splits(home, request, study, dataset) for dataset in datasets]
    try:
        require_few_enough(sum(len(each.contents) for each in splits) * len(pipelines) // len(metrics))
    except ValueError as error:
        raise InputError(f"{request.study}: {error}") from None
    selected = selected_pipelines(request, study, pipelines)
    learners = {pipelines[place].learner for place in selected}
    index = read_index(home, [*Reuse.COLUMNS, *_COSTS])
    reuse, correction = Reuse(home, request, study, index, versions), cache(partial(_correction, index))
    methods = [method_hash(each.pipeline) for each in pipelines]
    environments = [environment_text(each.pipeline.libraries, versions) for each in pipelines]

    names = ("job_key", "dataset", "learner", "variant", "iteration", "selected", "computed_by")
    grid = JobGrid({name: [] for name in (*names, *_PERIOD_COLUMNS)}, splits)
    planned: dict[str, tuple[Job, float]] = {}
    sources: dict[str, str | None] = {}
    for view, (dataset, its_splits) in enumerate(zip(datasets, splits, strict=True)):
        summary, count = dataset.summary, len(its_splits.contents)
        periods: list[tuple[Any, ...]] = [(*each.bounds, each.is_unfinished) for each in its_splits.periods]
        periods = periods or [(None, None, None)] * count
        table = summary.content_hash or f"not fetched: {summary.name}"
        keys_of: dict[tuple[str, str], list[str]] = {}
        # Members first, as an ensemble's jobs name theirs.
        for place, named in sorted(enumerate(pipelines), key=lambda each: bool(each[1].members)):
            if named.task != summary.task:
                continue
            pipeline = named.pipeline
            is_wanted = dataset.selected and place in selected
            wanted = min(count, request.iterations or count) if is_wanted else 0
            # Only when needed, since the cost model imports the learner.
            modelled = cache(partial(modelled_seconds, summary, pipeline, study.resampling, len(learners)))
            seen = dataset_key_inputs(summary, named, study.resampling)
            keys = job_keys(its_splits.contents, study.seed, study.resampling, methods[place], seen)
            keys_of[named.learner, pipeline.variant] = keys
            if beyond_limits(summary, named):
                continue
            score_id = metrics[named.task].score_id(summary.positive)
            explanations = study.explain.outputs(score_id, summary.features)
            need = Need(pipeline, environments[place], score_id, explanations)
            for iteration, key in enumerate(keys):
                members = [keys_of[name, pipeline.variant][iteration] for name in pipeline.members]
                if iteration >= wanted:
                    source = reuse.for_left_out_job(key)
                else:
                    is_outdated = any(each in planned for each in members)
                    of_members = {each: run for each in members if (run := sources.get(each))}
                    source = None if is_outdated else reuse.for_wanted_job(key, need, of_members)
                    grid.finished += source is not None
                    if source is None:
                        forecast = min(
                            correction().apply(methods[place], modelled()), study.job_timeout or np.inf
                        )
                        job = Job(key, table, iteration, place, modelled(), view, members)
                        planned.setdefault(key, (job, forecast))
                grid.columns["computed_by"].append(source)
                sources[key] = source
            grid.selected += wanted
            grid.columns["job_key"] += keys
            grid.columns["iteration"] += range(count)
            grid.columns["selected"] += [iteration < wanted for iteration in range(count)]
            for name, values in zip(_PERIOD_COLUMNS, zip(*periods, strict=True), strict=True):
                grid.columns[name] += values
            for name, value in (
                ("dataset", summary.name),
                ("learner", named.learner),
                ("variant", pipeline.variant),
            ):
                grid.columns[name] += [value] * count

    if not grid.selected and any(each.selected for each in datasets):
        reasons = {
            f"{named.learner}: {reason}"
            for each in datasets
            for named in (pipelines[place] for place in selected)
            if (reason := beyond_limits(each.summary, named))
        }
        raise InputError(
            f"{request.study}: every table is beyond the limits of the learners that are to run. "
            f"{min(reasons, default='')}."
        )
    stored = zip(grid.columns["job_key"], grid.columns["computed_by"], strict=True)
    grid.columns["computed_by"] = [run_id if key in planned else source for key, source in stored]
    # A chunk keeps this order, so it reads each table and makes each split once.
    for job, forecast in sorted(
        planned.values(), key=lambda each: (each[0].table, each[0].view, each[0].iteration)
    ):
        grid.pending.append(job)
        grid.forecast_seconds.append(forecast)
    return grid


def _correction(index: pa.Table) -> Correction:
    """What the stored records' times say of the cost model."""
    times = index.select(_COSTS).drop_null().group_by(["method", "modelled_seconds"])
    sums = times.aggregate([("job_cpu_seconds", "sum"), ("job_cpu_seconds", "count")])
    columns = ("method", "modelled_seconds", "job_cpu_seconds_sum", "job_cpu_seconds_count")
    return Correction(zip(*(sums[name].to_pylist() for name in columns), strict=True))


def _plan_splits(home: Home, request: Request, study: Study, dataset: StudyDataset) -> Splits:
    try:
        return plan_splits(home, study.resampling, study.seed, dataset.summary, check=dataset.selected)
    except ValueError as error:
        raise InputError(f"{request.study}: resampling: data set {dataset.summary.name} {error}") from None
