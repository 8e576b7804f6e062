"""The fetch stage, and the data sets that planning works with."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pydantic import BaseModel

from bench._atomic import write_text
from bench._datasets import prepare
from bench._datasets.summary import DatasetSummary
from bench._errors import BenchgridError, IncompleteRunError, InputError, unknown_name
from bench._hashing import digest
from bench._home import Home
from bench._runs.planning import unplanned
from bench._runs.request import Request, driver_folder
from bench._sources.errors import TransientError, UnavailableError
from bench._sources.requirements import SplitRequirements
from bench._sources.spec import DatasetSpec
from bench._study.loading import StudyFile, load_study
from bench._study.metric import MetricByTask
from bench._study.resolving import resolve
from bench._study.spec import Study
from bench._wording import Say


class _FetchResult(BaseModel):
    """What fetching one entry of `datasets` gave. It is stored for the plan stage to read."""

    summaries: list[DatasetSummary] = []
    problem: str | None = None
    is_unavailable: bool = False
    is_transient: bool = False


class RetryFetch(Exception):
    """A transient fault outlasted a task's own attempts. A BenchgridError would end the task for good."""


@dataclass(frozen=True)
class StudyDataset:
    """A data set as planning sees it."""

    summary: DatasetSummary
    # Whether this run computes its jobs.
    selected: bool
    # Why it is left out although the run asked for it.
    skipped: str | None = None
    in_suite: bool = False

    def with_summary(self, **changes: object) -> StudyDataset:
        """Return a copy whose summary has these changes."""
        return replace(self, summary=self.summary.model_copy(update=changes))


def requested_study(home: Home, request: Request) -> StudyFile:
    """Load the request's study, with the home's cache of checked learners."""
    return replace(load_study(request.study), cache_folder=home.scratch / "checked" / "learners")


def requirements_of(file: StudyFile) -> SplitRequirements:
    """A target of few numbers gets the task that the study's metric and learners are for, if they tell."""
    study = file.study
    if all(spec.task or spec.catalog_name for spec in study.datasets):
        return study.resampling.requirements
    [task] = resolve(file).metrics
    by_task = study.metric if isinstance(study.metric, MetricByTask) else MetricByTask()
    is_for_classes = by_task.classification or by_task.binary or by_task.multiclass
    if task == "regression" or (by_task.regression and not is_for_classes):
        return study.resampling.requirements._replace(task="regression")
    try:
        resolve(file, "regression")
    except InputError:
        return study.resampling.requirements._replace(task="classification")
    return study.resampling.requirements


def narrowed_names(kind: str, wanted: Sequence[str], known: Sequence[str]) -> list[str]:
    """Return the names that a narrowed run keeps, or all of them if none is wanted."""
    for name in wanted:
        if name not in known:
            raise InputError(f"The study has no such entry: {unknown_name(kind, name, known)}")
    return [name for name in known if name in wanted or not wanted]


def datasets_to_fetch(request: Request) -> list[int]:
    """Return the positions, in the study's `datasets`, of the entries that this run fetches."""
    return _selected_positions(load_study(request.study).study, request)


def fetch(
    home: Home, request: Request, position: int, say: Say, *, has_retries_left: bool = False
) -> tuple[str, str | None]:
    """Fetch one entry of `datasets`, and return its name and its problem, if any.

    A problem is only recorded, so that planning can name every data set that has one. While the calling task
    `has_retries_left`, a transient problem raises RetryFetch instead.
    """
    file = requested_study(home, request)
    study = file.study
    if position >= len(study.datasets):
        raise InputError(f"{request.study} lost a data set while it was being fetched. Run it again.")
    spec = study.datasets[position]
    with unplanned.cancellable(home, request.driver, study.name):
        result = _fetch(home, request, requirements_of(file), spec, say)
    if result.is_transient and has_retries_left:
        raise RetryFetch(result.problem)
    return spec.name, result.problem


def fetched_datasets(home: Home, request: Request, file: StudyFile, say: Say) -> list[StudyDataset]:
    """Return the study's data sets, and first fetch the selected ones that no fetch task has."""
    study, requirements = file.study, requirements_of(file)
    selected = _selected_positions(study, request)
    datasets: list[StudyDataset] = []
    failed = []
    for position, spec in enumerate(study.datasets):
        if position not in selected:
            datasets += [
                StudyDataset(summary, False) for summary in summaries_at_hand(home, requirements, spec)
            ]
            continue
        stored = driver_folder(home, request.driver) / _result_file_name(requirements, spec)
        if stored.exists():
            result = _FetchResult.model_validate_json(stored.read_bytes())
        else:
            result = _fetch(home, request, requirements, spec, say)
        if result.problem and not (result.is_unavailable and request.skip_unavailable):
            failed.append(result)
        else:
            datasets += _datasets_of_entry(home, request, requirements, spec, result)
    _raise_fetch_problems(failed)
    _require_known_members(study, request, datasets)
    if not any(dataset.selected for dataset in datasets):
        skipped = "\n".join(dict.fromkeys(dataset.skipped for dataset in datasets if dataset.skipped))
        raise IncompleteRunError(f"{skipped}\nNo data set is left to run on.")
    return datasets


def _datasets_of_entry(
    home: Home, request: Request, requirements: SplitRequirements, spec: DatasetSpec, result: _FetchResult
) -> list[StudyDataset]:
    """Return the data sets of an entry that was fetched, or that is unavailable and may be skipped."""
    if not (spec.openml_suite or result.problem):
        return [StudyDataset(summary, True) for summary in result.summaries]
    at_hand = summaries_at_hand(home, requirements, spec)
    if not spec.openml_suite:
        return [StudyDataset(summary, False, result.problem) for summary in at_hand]
    # A suite's members that did arrive are used, and so are those that earlier runs fetched.
    fetched = {summary.name: summary for summary in result.summaries}
    datasets = []
    for summary in at_hand:
        problem = None if summary.content_hash else result.problem
        datasets.append(_study_dataset(fetched.get(summary.name, summary), spec, request, problem))
    return datasets


def _raise_fetch_problems(failed: list[_FetchResult]) -> None:
    problems = "\n".join(str(result.problem) for result in failed)
    if not all(result.is_unavailable for result in failed):
        raise InputError(problems)
    if failed:
        raise IncompleteRunError(f"{problems}\nTo go on without these data sets, use --skip-unavailable.")


def described_datasets(home: Home, request: Request, file: StudyFile) -> list[StudyDataset]:
    """Return the study's data sets, as far as they are known without a download."""
    study, requirements = file.study, requirements_of(file)
    selected = _selected_positions(study, request)
    datasets, problems = [], []
    for position, spec in enumerate(study.datasets):
        try:
            summaries = prepare.describe(spec, home, requirements)
        except InputError as error:
            if position in selected:
                problems.append(str(error))
            continue
        datasets += [_study_dataset(summary, spec, request, None) for summary in summaries]
    if problems:
        raise InputError("\n".join(problems))
    _require_known_members(study, request, datasets)
    return datasets


def _selected_positions(study: Study, request: Request) -> list[int]:
    """Return the positions of the entries that the run asks for. Any suite may hold a wanted member."""
    names = [spec.name for spec in study.datasets]
    members = _wanted_members(study, request)
    if members and any(spec.openml_suite for spec in study.datasets):
        wanted = request.datasets
        return [
            position
            for position, spec in enumerate(study.datasets)
            if spec.openml_suite or spec.name in wanted
        ]
    kept = set(narrowed_names("data set", request.datasets, names))
    return [position for position, name in enumerate(names) if name in kept]


def _wanted_members(study: Study, request: Request) -> list[str]:
    """Return the names in a narrowed run that are no entry of the study, and so must belong to a suite."""
    entries = {spec.name for spec in study.datasets}
    return [name for name in request.datasets if name not in entries]


def _study_dataset(
    summary: DatasetSummary, spec: DatasetSpec, request: Request, problem: str | None
) -> StudyDataset:
    """Mark a data set as selected, as skipped with its reason, or as not asked for."""
    if request.datasets and not {spec.name, summary.name} & set(request.datasets):
        return StudyDataset(summary, False)
    skipped = f"{summary.name}: {summary.left_out}." if summary.left_out else problem
    return StudyDataset(summary, skipped is None, skipped, in_suite=spec.openml_suite is not None)


def _require_known_members(study: Study, request: Request, datasets: list[StudyDataset]) -> None:
    known = [dataset.summary.name for dataset in datasets]
    # A suite that has not been fetched stands under its own name, and may hold any member.
    if not any(spec.openml_suite and spec.name in known for spec in study.datasets):
        narrowed_names("data set", _wanted_members(study, request), known)


def _fetch(
    home: Home, request: Request, requirements: SplitRequirements, spec: DatasetSpec, say: Say
) -> _FetchResult:
    """Fetch one entry, and store the result in the driver's folder."""
    only = () if spec.name in request.datasets else request.datasets
    try:
        result = _FetchResult(summaries=prepare.fetch(spec, home, requirements, say, only))
    except (InputError, UnavailableError) as error:
        result = _FetchResult(
            problem=str(error),
            is_unavailable=isinstance(error, UnavailableError),
            is_transient=isinstance(error, TransientError),
        )
    write_text(
        driver_folder(home, request.driver) / _result_file_name(requirements, spec), result.model_dump_json()
    )
    return result


def _result_file_name(requirements: SplitRequirements, spec: DatasetSpec) -> str:
    return f"fetched-{digest(spec.model_dump(mode='json'), requirements)}.json"


def summaries_at_hand(home: Home, requirements: SplitRequirements, spec: DatasetSpec) -> list[DatasetSummary]:
    """Describe an entry's data sets without a download, and without raising.

    A set that this run leaves out must not stop it.
    """
    try:
        return prepare.describe(spec, home, requirements)
    except BenchgridError:
        return [DatasetSummary(name=spec.name, content_hash=None)]
