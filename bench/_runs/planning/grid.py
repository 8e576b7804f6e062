"""A study's job grid: every job's key, and whether a stored result stands for it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench._cluster.forecast import Basis, Correction, modelled_seconds
from bench._datasets.summary import DatasetSummary
from bench._errors import InputError
from bench._home import Home
from bench._runs.planning.compatibility import beyond_limits, dataset_key_inputs
from bench._runs.planning.fetching import StudyDataset, narrowed_names
from bench._runs.planning.reuse import RecordRequirements, Reuse
from bench._runs.request import Request
from bench._store.records import read_index
from bench._study.identity import job_keys, method_hash
from bench._study.named_pipelines import NamedPipeline
from bench._study.protocol import variant_name
from bench._study.resolving import Resolved
from bench._study.spec import Study, require_few_enough
from bench._study.splits import Splits, plan_splits
from bench._worker.environment import environment_text
from bench._worker.plan import Job

_COSTS = ("method", "modelled_seconds", "job_cpu_seconds", "cold_cpu_seconds")
_JOB_COLUMNS = ("job_key", "dataset", "learner", "variant", "iteration", "seed", "selected", "computed_by")
_PERIOD_COLUMNS = ("period_start", "period_end", "period_unfinished")


@dataclass
class JobGrid:
    """Every job of a study, and those of them that a run must compute."""

    # The columns of `run_jobs`, but for study and run.
    columns: dict[str, list[Any]]
    # For each data set.
    splits: list[Splits]
    # What must be computed, each key once, with its forecast time.
    pending: list[Job] = field(default_factory=list)
    forecast_seconds: list[float] = field(default_factory=list)
    # What those times rest on, by the positions of the pipeline and the data set.
    bases: dict[tuple[int, int], Basis] = field(default_factory=dict)
    # The number of jobs that the run asks for, and of those that have a stored result.
    selected: int = 0
    finished: int = 0


def selected_pipelines(request: Request, study: Study, pipelines: Sequence[NamedPipeline]) -> set[int]:
    """Return the positions of the pipelines that a narrowed run keeps. An ensemble brings its members."""
    try:
        variants = narrowed_names(
            "variant", [variant_name(variant, study.steps) for variant in request.variants], study.variants
        )
    except ValueError as error:
        raise InputError(str(error)) from None
    names = dict.fromkeys(name for named in pipelines for name in (named.entry, named.learner))
    learners = set(narrowed_names("learner", request.learners, list(names)))
    learners |= {name for named in pipelines if named.learner in learners for name in named.needed_learners}
    return {
        position
        for position, named in enumerate(pipelines)
        if {named.entry, named.learner} & learners and named.pipeline.variant in variants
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
    """Give every job its key, and find the stored result that stands for it or plan to compute it."""
    splits = [_plan_splits(home, request, study, dataset) for dataset in datasets]
    split_count = sum(len(dataset_splits.contents) for dataset_splits in splits)
    try:
        require_few_enough(split_count * study.seeds * len(resolved.pipelines) // len(resolved.metrics))
    except ValueError as error:
        raise InputError(f"{request.study}: {error}") from None
    builder = _GridBuilder(home, request, study, resolved, versions, splits)
    for view, dataset in enumerate(datasets):
        builder.add_dataset(view, dataset)
    grid = builder.finish(run_id)
    if not grid.selected and any(dataset.selected for dataset in datasets):
        reasons = {
            f"{named.learner}: {reason}"
            for dataset in datasets
            for named in (resolved.pipelines[position] for position in builder.selected)
            if (reason := beyond_limits(dataset.summary, named))
        }
        raise InputError(
            f"{request.study}: every table is beyond the limits of the learners that are to run. "
            f"{min(reasons, default='')}."
        )
    return grid


class _GridBuilder:
    """Fills a job grid, one data set at a time."""

    def __init__(
        self,
        home: Home,
        request: Request,
        study: Study,
        resolved: Resolved,
        versions: Mapping[str, str],
        splits: list[Splits],
    ) -> None:
        self._request, self._study, self._pipelines = request, study, resolved.pipelines
        self._problem_type = resolved.problem_type
        self._metrics = {problem_type: metric.method() for problem_type, metric in resolved.metrics.items()}
        self.selected = selected_pipelines(request, study, self._pipelines)
        self._learner_count = len({self._pipelines[position].learner for position in self.selected})
        index = read_index(home, [*Reuse.COLUMNS, *_COSTS])
        self._reuse = Reuse(home, request, study, index, versions)
        self._correction = cache(partial(_correction, index))
        self._methods = [method_hash(named.pipeline) for named in self._pipelines]
        self._environments = [
            environment_text(named.pipeline.libraries, versions) for named in self._pipelines
        ]
        self._grid = JobGrid({name: [] for name in (*_JOB_COLUMNS, *_PERIOD_COLUMNS)}, splits)
        # By key: the jobs to compute with their forecasts, and the run whose record stands for each job.
        self._planned: dict[str, tuple[Job, float]] = {}
        self._computed_by: dict[str, str | None] = {}

    def add_dataset(self, view: int, dataset: StudyDataset) -> None:
        """Add the jobs of the data set at position `view` in the study."""
        for seed in range(self._study.seeds):
            self._add_seed(view, dataset, seed)

    def _add_seed(self, view: int, dataset: StudyDataset, seed: int) -> None:
        study, summary, splits = self._study, dataset.summary, self._grid.splits[view]
        resampling = study.resampling.applied_to(dataset.summary)
        keys_of: dict[tuple[str, str], list[str]] = {}
        # Members first, as an ensemble's jobs name theirs.
        for position, named in sorted(
            enumerate(self._pipelines), key=lambda item: bool(item[1].needed_learners)
        ):
            if named.problem_type != self._problem_type(summary):
                continue
            pipeline = named.pipeline
            # The first seed's keys are those of a study without `seeds`.
            inputs = dataset_key_inputs(summary, named, resampling) | ({"seed": seed} if seed else {})
            keys = job_keys(splits.contents, study.seed, resampling, self._methods[position], inputs)
            keys_of[named.learner, pipeline.variant] = keys
            if beyond_limits(summary, named):
                continue
            wanted = 0
            if dataset.selected and position in self.selected:
                wanted = min(len(keys), self._request.iterations or len(keys))
            # Only when needed, since the cost model imports the learner.
            modelled = cache(
                partial(
                    modelled_seconds,
                    summary,
                    pipeline,
                    resampling,
                    self._learner_count,
                    has_search=bool(named.searched_by),
                )
            )
            requirements = self._record_requirements(position, summary)
            table = summary.content_hash or f"not fetched: {summary.name}"
            for iteration, key in enumerate(keys):
                if iteration >= wanted:
                    source = self._reuse.for_left_out_job(key)
                else:
                    members = [keys_of[name, pipeline.variant][iteration] for name in named.needed_learners]
                    source = self._reusable_run(key, requirements, members)
                    if source is None:
                        self._plan(Job(key, table, iteration, position, modelled(), view, members, seed))
                    else:
                        self._grid.finished += 1
                self._grid.columns["computed_by"].append(source)
                self._computed_by[key] = source
            self._add_rows(summary, named, splits, keys, wanted)
            self._grid.columns["seed"] += [seed] * len(keys)

    def finish(self, run_id: str) -> JobGrid:
        """Enter `run_id` for the jobs to compute, and list those in the order that workers take them."""
        grid = self._grid
        stored = zip(grid.columns["job_key"], grid.columns["computed_by"], strict=True)
        grid.columns["computed_by"] = [run_id if key in self._planned else source for key, source in stored]
        # A chunk keeps this order, so it reads each table and makes each split once.
        for job, forecast in sorted(self._planned.values(), key=lambda item: item[0].split):
            grid.pending.append(job)
            grid.forecast_seconds.append(forecast)
        return grid

    def _record_requirements(self, position: int, summary: DatasetSummary) -> RecordRequirements:
        score_id = self._metrics[self._problem_type(summary)].score_id(summary.positive)
        labelled_rows = summary.rows if summary.classes else 0
        explanations = self._study.explain.outputs(score_id, summary.features, labelled_rows)
        named = self._pipelines[position]
        pipeline = named.pipeline
        if not named.searched_by:
            explanations += pipeline.trial_outputs(score_id)
        return RecordRequirements(pipeline, self._environments[position], score_id, explanations)

    def _reusable_run(self, key: str, requirements: RecordRequirements, members: list[str]) -> str | None:
        """Return the run whose record stands for a job. An ensemble has none if a member runs again."""
        if any(member in self._planned for member in members):
            return None
        member_runs = {member: run for member in members if (run := self._computed_by.get(member))}
        return self._reuse.for_wanted_job(key, requirements, member_runs)

    def _plan(self, job: Job) -> None:
        correction, method = self._correction(), self._methods[job.pipeline]
        forecast = correction.apply(method, job.modelled_seconds)
        if (job.pipeline, job.view) not in self._grid.bases:
            basis = correction.basis(method, job.modelled_seconds, self._pipelines[job.pipeline].pipeline)
            self._grid.bases[job.pipeline, job.view] = basis
        # Two names can share a key. The job of the one that asks for more serves both.
        if job.key not in self._planned or self._pipelines[job.pipeline].pipeline.form == "tuned":
            self._planned[job.key] = (job, min(forecast, self._study.job_timeout or np.inf))

    def _add_rows(
        self, summary: DatasetSummary, named: NamedPipeline, splits: Splits, keys: list[str], wanted: int
    ) -> None:
        """Add one pipeline's rows on one data set, but for `computed_by` and `seed`.

        The first `wanted` are selected.
        """
        columns, count = self._grid.columns, len(keys)
        self._grid.selected += wanted
        columns["job_key"] += keys
        columns["dataset"] += [summary.name] * count
        columns["learner"] += [named.learner] * count
        columns["variant"] += [named.pipeline.variant] * count
        columns["iteration"] += range(count)
        columns["selected"] += [iteration < wanted for iteration in range(count)]
        periods: list[tuple[Any, ...]] = [(*period.bounds, period.is_unfinished) for period in splits.periods]
        periods = periods or [(None, None, None)] * count
        for name, values in zip(_PERIOD_COLUMNS, zip(*periods, strict=True), strict=True):
            columns[name] += values


def _correction(index: pa.Table) -> Correction:
    """Fit the correction of the cost model to the stored records' times."""
    warm = pc.subtract(index["job_cpu_seconds"], index["cold_cpu_seconds"].fill_null(0))
    times = index.select(["method", "modelled_seconds"]).append_column("seconds", warm).drop_null()
    sums = times.group_by(["method", "modelled_seconds"]).aggregate(
        [("seconds", "sum"), ("seconds", "count")]
    )
    columns = ("method", "modelled_seconds", "seconds_sum", "seconds_count")
    return Correction(zip(*(sums[name].to_pylist() for name in columns), strict=True))


def _plan_splits(home: Home, request: Request, study: Study, dataset: StudyDataset) -> Splits:
    try:
        return plan_splits(
            home,
            study.resampling.applied_to(dataset.summary),
            study.seed,
            dataset.summary,
            check=dataset.selected,
        )
    except ValueError as error:
        raise InputError(f"{request.study}: resampling: data set {dataset.summary.name} {error}") from None
