"""The plan stage: from a study to a run's manifest."""

from __future__ import annotations

import json
import secrets
import shutil
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from functools import cache, partial

import pyarrow as pa
import pyarrow.compute as pc

from bench._atomic import write_text
from bench._cluster.backend import Backend, Hardware, UnreachableError
from bench._cluster.forecast import Basis
from bench._cluster.sites import Site, load_site
from bench._errors import InputError
from bench._hashing import digest
from bench._home import Home
from bench._run_result import Forecast
from bench._runs.budget import Budget, JobForecast, planned_budget, rounds_of_keys
from bench._runs.driving.closing import cancel
from bench._runs.pending_jobs import PendingJobs
from bench._runs.planning import unplanned
from bench._runs.planning.compatibility import validate_datasets
from bench._runs.planning.external_scores import external_scores
from bench._runs.planning.fetching import (
    StudyDataset,
    datasets_to_fetch,
    described_datasets,
    fetched_datasets,
    requested_study,
)
from bench._runs.planning.grid import JobGrid, build_grid, selected_pipelines
from bench._runs.planning.inferences import with_earlier_inferences
from bench._runs.planning.manifest import plan_of, write_manifest, write_worker_files
from bench._runs.planning.name_collisions import check_name
from bench._runs.planning.orphans import rescue_orphans, settle_orphans
from bench._runs.planning.task_resolution import resolved_for
from bench._runs.request import Request
from bench._runs.state import Run, RunState, run_states, utc
from bench._store.records import read_index, record_files
from bench._store.run_tables import (
    read_rows,
    read_run_table,
    run_table_files,
    runs_by_study,
)
from bench._store.tables import DatasetRow
from bench._study.identity import method_hash
from bench._study.loading import StudyFile
from bench._study.model_files import download_checkpoints
from bench._study.named_pipelines import NamedPipeline
from bench._study.resolving import Resolved, resolve
from bench._study.spec import Study, require_distinct
from bench._wording import Say, WarningLine, listed
from bench._worker.environment import is_file_entry
from bench._worker.plan import Job, Plan

_PROBE_PAUSES_SECONDS = (2, 5)
_JOB_COLUMNS = ("job_key", "dataset", "learner")
# A repeated plan reads from the cache and finds its own inferences, so it says other things of the same data.
_VARYING_SUMMARY_FIELDS = {"warnings", "was_imbalanced"}
# These change neither a result nor a verdict, so a run that is under way goes on after an edit to them.
_OPERATIONAL_SETTINGS = {"description", "cluster", "airflow", "notify", "publish", "fail_on_regression"}


def forecast(home: Home, request: Request) -> Forecast:
    """Check the study and forecast its work. Neither the network nor a cluster is touched."""
    file = requested_study(home, request)
    site = load_site(home, request.cluster or file.study.cluster, request.workers)
    datasets = with_earlier_inferences(home, file, partial(described_datasets, home, request))
    resolved, datasets, warnings = _resolve_and_validate(home, file, datasets)
    pipelines = resolved.pipelines
    external_scores(file, resolved, datasets)
    versions = site.known_versions(_libraries(home, pipelines))
    grid = build_grid(home, "", request, file.study, datasets, resolved, versions)
    warnings = [*warnings, *_shortfalls(site, pipelines, grid.pending)]
    limits = site.limits
    pending = PendingJobs(grid.pending, grid.forecast_seconds, [named.pipeline for named in pipelines])
    budget, affordable = _within_budget(home, file, grid)
    chunks = pending.pack(affordable, limits, limits.usual.seconds, limits.jobs_per_chunk)
    hours = sum(grid.forecast_seconds[position] for position in affordable) / 3600
    jobs = budget.expected_jobs if budget else grid.selected
    return Forecast(
        study=file.study.name,
        jobs=jobs,
        finished=jobs - len(affordable) if budget else grid.finished,
        chunks=len(chunks),
        cpu_hours=hours,
        warnings=warnings,
        budget=_budget_sentence(budget, grid) if budget else None,
        notes=[*_notes(datasets), *_guessed_times(grid, pipelines)],
    )


def _guessed_times(grid: JobGrid, pipelines: Sequence[NamedPipeline]) -> list[str]:
    """Name the learners whose forecast rests on nothing, if there are any."""
    guessed = {position for (position, _), basis in grid.bases.items() if basis is Basis.GUESSED}
    names = list(dict.fromkeys(pipelines[position].learner for position in sorted(guessed)))
    if not names:
        return []
    return [f"The CPU time of {listed(names)} is a guess. `benchgrid run --iterations 1` measures it."]


def _budget_sentence(budget: Budget, grid: JobGrid) -> str:
    if Basis.GUESSED in grid.bases.values():
        return f"One split will be timed, to see how many the budget of {budget} pays for."
    return budget.sentence("should pay for")


def _within_budget(home: Home, file: StudyFile, grid: JobGrid) -> tuple[Budget | None, list[int]]:
    """Return the study's budget, and the positions of the pending jobs that it is expected to pay for."""
    forecasts = {
        job.key: JobForecast(seconds, grid.bases[job.pipeline, job.view].value)
        for job, seconds in zip(grid.pending, grid.forecast_seconds, strict=True)
    }
    try:
        budget = planned_budget(home, file.study, grid.columns, forecasts)
    except InputError as error:
        raise InputError(f"{file.path}: {error}") from None
    if budget is None:
        return None, list(range(len(grid.pending)))
    rounds = rounds_of_keys(grid.columns, is_newest_first=budget.is_newest_first)
    return budget, [position for position, job in enumerate(grid.pending) if rounds[job.key] < budget.reach]


def check(home: Home, request: Request) -> None:
    """Find mistakes in the study and the request before anything is downloaded, and announce the run."""
    file = requested_study(home, request)
    load_site(home, request.cluster or file.study.cluster)
    resolved = resolve(file)
    pipelines = resolved.pipelines
    selected_pipelines(request, file.study, pipelines)
    datasets_to_fetch(request)
    # These warn of damaged files, which the user would miss in the log of an Airflow task.
    record_files(home)
    run_table_files(home)
    run_states(home)
    unplanned.announce(home, request.driver, file.study.name)


def _notes(datasets: Sequence[StudyDataset]) -> list[str]:
    return [
        f"{dataset.summary.name}: {text}"
        for dataset in datasets
        if dataset.selected
        for text in dataset.summary.notes
    ]


def _warnings(datasets: Sequence[StudyDataset]) -> list[str]:
    """List the data sets' warnings, and one for each that is left out of the run or the forecast."""
    warnings = []
    for dataset in datasets:
        summary = dataset.summary
        texts = list(summary.warnings) if dataset.selected else []
        if dataset.skipped:
            texts.append(f"left out: {summary.left_out or 'it is unavailable'}")
        elif dataset.selected and not summary.rows:
            texts.append("its shape is unknown until it is fetched, so the forecast leaves it out")
        warnings += [f"{summary.name}: {warning}" for warning in texts]
    return warnings


def plan(home: Home, request: Request, say: Say) -> str:
    """Plan a run, and return its id. An unfinished run that does the same and has no driver is resumed."""
    try:
        run_id = _plan(home, request, say)
    finally:
        unplanned.withdraw(home, request.driver)
    # Whoever cancels looks for the run's state afterwards, so one of the two sees the other.
    if unplanned.is_cancelled(home, request.driver):
        cancel(home, run_id)
    return run_id


def _plan(home: Home, request: Request, say: Say) -> str:
    file = requested_study(home, request)
    study = file.study
    if study.publish is not None:
        study.publish.require_registry()
    site = load_site(home, request.cluster or study.cluster, request.workers)
    with unplanned.cancellable(home, request.driver, study.name):
        datasets = with_earlier_inferences(home, file, partial(fetched_datasets, home, request, say=say))
        download_checkpoints(study, {dataset.summary.task for dataset in datasets if dataset.summary.rows})
        resolved, datasets, warnings = _resolve_and_validate(home, file, datasets)
    pipelines = resolved.pipelines
    published = external_scores(file, resolved, datasets)
    for note in _notes(datasets):
        say(f"Note: {note}")
    for warning in warnings:
        say(WarningLine(warning))
    with closing(site.connect(Run(home, "").workspace, "", None)) as backend:
        versions = _probe_versions(backend, _libraries(home, pipelines))
        resolved = _with_spare_gpus(resolved, backend)
    site.remember_versions(versions)
    rescue_orphans(home, {dataset.summary.content_hash for dataset in datasets}, say)

    with home.lock("planning"):
        started = time.time()
        run = Run(home, _new_run_id(started))
        grid = build_grid(home, run.run_id, request, study, datasets, resolved, versions)
        if shortfalls := _shortfalls(site, pipelines, grid.pending):
            raise InputError("\n".join(f"{file.path}: {shortfall}" for shortfall in shortfalls))
        jobs = [grid.columns[name] for name in _JOB_COLUMNS]
        worker_plan = plan_of(run.run_id, study, resolved, datasets)
        budget, affordable = _within_budget(home, file, grid)
        seconds = sum(grid.forecast_seconds[position] for position in affordable)
        state = RunState(
            run_id=run.run_id,
            study=study.name,
            driver=request.driver,
            fingerprint=digest(
                _fingerprint(study, worker_plan, datasets, grid, request, site, versions),
                list(map(vars, published)),
            ),
            cluster_name=site.name,
            cluster=site.settings,
            workers=request.workers,
            fail_on_regression=study.fail_on_regression,
            publishes=study.publish is not None,
            started_at=started,
            is_narrowed=request.is_narrowed and not all(grid.columns["selected"]),
            jobs=budget.expected_jobs if budget else grid.selected,
            to_compute=len(affordable),
            missing=len(affordable),
            forecast_seconds=seconds,
            missing_forecast_seconds=seconds,
            budget=budget,
        )
        attached = _attach(home, request, state, jobs)
        if attached:
            say(f"Attached to run {attached}.")
            return attached
        try:
            write_worker_files(run, worker_plan, resolved, grid)
            write_manifest(run, state, request, file, datasets, resolved, grid, versions, published)
            summaries = [dataset.summary.model_dump(mode="json") for dataset in datasets]
            write_text(run.summaries_path, json.dumps(summaries))
            run.lease.acquire(request.driver)
            run.save(state)
        except BaseException:
            shutil.rmtree(run.folder, ignore_errors=True)
            raise
    say(f"Run {run.run_id}: {state.jobs:,} jobs, {state.to_compute:,} to compute.")
    if budget:
        say(_budget_sentence(budget, grid))
    settle_orphans(home, state, {job.key for job in grid.pending}, say)
    return run.run_id


def _new_run_id(started: float) -> str:
    """Make an id that sorts by time: the start in UTC, to the millisecond, and four random digits."""
    timestamp = f"{utc(started):%Y%m%dT%H%M%S%f}"[:-3]
    return f"{timestamp}-{secrets.token_hex(2)}"


def _fingerprint(
    study: Study,
    worker_plan: Plan,
    datasets: Sequence[StudyDataset],
    grid: JobGrid,
    request: Request,
    site: Site,
    versions: dict[str, str],
) -> str:
    """Hash all that was planned. A new setting counts unless `_OPERATIONAL_SETTINGS` lists it."""
    return digest(
        study.model_dump(mode="json", exclude=_OPERATIONAL_SETTINGS),
        worker_plan.model_dump(mode="json", exclude={"run_id"}),
        [dataset.summary.model_dump(mode="json", exclude=_VARYING_SUMMARY_FIELDS) for dataset in datasets],
        [grid.columns[name] for name in (*_JOB_COLUMNS, "selected")],
        # Which files the jobs read becomes known only as they run.
        {name: version for name, version in versions.items() if not is_file_entry(name)},
        [site.settings, request.fresh, request.retry_failed],
    )


def _with_spare_gpus(resolved: Resolved, backend: Backend) -> Resolved:
    """Give a GPU to each pipeline that prefers one, if the site has any."""
    has_gpus = cache(backend.has_gpus)
    pipelines = [
        replace(named, pipeline=named.pipeline.model_copy(update={"spare_gpus": 1}))
        if named.pipeline.prefers_gpu and has_gpus()
        else named
        for named in resolved.pipelines
    ]
    return replace(resolved, pipelines=pipelines)


def _shortfalls(site: Site, pipelines: Sequence[NamedPipeline], jobs: Sequence[Job]) -> list[str]:
    """Describe each learner with jobs to compute that the site has too few cores or GPUs for."""
    needed = (pipelines[position] for position in sorted({job.pipeline for job in jobs}))
    needs = {named.learner: Hardware(named.pipeline.cores, named.pipeline.gpus) for named in needed}
    return [f"learner {name} {reason}" for name in needs if (reason := site.shortfall(needs[name]))]


def _libraries(home: Home, pipelines: Sequence[NamedPipeline]) -> list[str]:
    """List the pipelines' libraries, and the files that they have read in earlier jobs."""
    methods = pa.array([method_hash(named.pipeline) for named in pipelines])
    index = read_index(home, ["method", "environment"])
    environments = index.filter(pc.is_in(index["method"], methods))["environment"].drop_null().unique()
    files = {name for text in environments.to_pylist() for name in json.loads(text) if is_file_entry(name)}
    return sorted({*files, *(library for named in pipelines for library in named.pipeline.libraries)})


def _probe_versions(backend: Backend, libraries: list[str]) -> dict[str, str]:
    """Ask the back end for the libraries' versions, and retry while it is unreachable."""
    for pause in _PROBE_PAUSES_SECONDS:
        try:
            return backend.versions(libraries)
        except UnreachableError:
            time.sleep(pause)
    return backend.versions(libraries)


def _resolve_and_validate(
    home: Home, file: StudyFile, datasets: list[StudyDataset]
) -> tuple[Resolved, list[StudyDataset], list[str]]:
    """Return the pipelines and data sets to plan with, and warnings about those and the study's name."""
    try:
        require_distinct(dataset.summary.name for dataset in datasets)
    except ValueError as error:
        raise InputError(f"{file.path}: datasets: {error}") from None
    earlier = runs_by_study(home).get(file.study.name, [])
    name_warnings = check_name(home, file, earlier, datasets)
    resolved, datasets = resolved_for(file, _with_known_hashes(home, earlier, datasets))
    datasets = validate_datasets(file, resolved, datasets)
    return resolved, datasets, name_warnings + _warnings(datasets)


def _with_known_hashes(home: Home, earlier: list[str], datasets: list[StudyDataset]) -> list[StudyDataset]:
    """Give a data set that is not at hand the content hash of the last run, so its results stay in view."""
    rows = read_rows(home, earlier[-1], DatasetRow) if earlier else []
    known = {(row.dataset, source): row.content_hash for row in rows for source in (row.source, "")}

    def filled(dataset: StudyDataset) -> StudyDataset:
        summary = dataset.summary
        content_hash = summary.content_hash or known.get((summary.name, summary.source))
        return dataset.with_summary(content_hash=content_hash)

    return [filled(dataset) for dataset in datasets]


def _attach(home: Home, request: Request, planned: RunState, jobs: list[list[str]]) -> str | None:
    """Take over an earlier run with the same fingerprint, if there is one to resume, and return its id.

    A cleared DAG run gets its finished run back, which a new one would be compared with and find equal.
    """
    states = run_states(home)
    drivers_last = next((state for state in reversed(states) if state.driver == planned.driver), None)
    for candidate in reversed(states):
        if candidate.fingerprint != planned.fingerprint:
            continue
        still_holds = not planned.to_compute or request.fresh or request.retry_failed
        is_drivers = candidate is drivers_last and (
            candidate.state == "running" or (candidate.state == "finished" and still_holds)
        )
        run = Run(home, candidate.run_id)
        is_orphan = candidate.state == "running" and not run.lease.is_held
        if is_drivers or (is_orphan and _is_in_view(home, candidate, jobs)):
            taken_over = planned.model_dump(include={"driver", "workers", "fail_on_regression", "publishes"})
            with run.lock():
                run.lease.acquire(request.driver)
                run.save(run.read().model_copy(update=taken_over))
            return run.run_id
    return None


def _is_in_view(home: Home, orphan: RunState, jobs: list[list[str]]) -> bool:
    """Whether the views show these jobs for the orphan's study.

    The views show the grid of a study's newest run, which may have been planned from another edit.
    """
    runs = runs_by_study(home).get(orphan.study, [])
    if orphan.run_id not in runs:
        return False
    newest = read_run_table(home, runs[-1], "run_jobs")
    return [newest[name].to_pylist() for name in _JOB_COLUMNS] == jobs
