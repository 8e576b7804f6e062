"""The fetch stage, and the data sets that planning works with."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import BaseModel

from bench._atomic import write_text
from bench._datasets import prepare
from bench._datasets.summary import DatasetSummary
from bench._errors import BenchgridError, IncompleteRunError, InputError, unknown_name
from bench._hashing import digest
from bench._home import Home
from bench._runs.request import Request, driver_folder
from bench._sources.errors import TransientError, UnavailableError
from bench._sources.requirements import SplitRequirements
from bench._sources.spec import DatasetSpec
from bench._study.loading import StudyFile, load_study
from bench._study.metric import MetricByTask
from bench._study.resolving import resolve
from bench._study.spec import Study
from bench._wording import Say


class _Outcome(BaseModel):
    summaries: list[DatasetSummary] = []
    problem: str | None = None
    is_unavailable: bool = False
    is_transient: bool = False


class RetryFetch(Exception):
    """A transient fault outlasted a task's own attempts. A BenchgridError would end the task for good."""


@dataclass(frozen=True)
class StudyDataset:
    summary: DatasetSummary
    selected: bool
    skipped: str | None = None
    in_suite: bool = False


def requirements_of(file: StudyFile) -> SplitRequirements:
    """Numbers that could be classes are taken as amounts if the study can run on nothing else."""
    study = file.study
    if all(spec.task or spec.catalog_name for spec in study.datasets):
        return study.resampling.requirements
    [task] = resolve(file).metrics
    by_task = study.metric if isinstance(study.metric, MetricByTask) else MetricByTask()
    is_for_amounts = task == "regression" or (by_task.regression and not by_task.classification)
    return study.resampling.requirements._replace(task="regression" if is_for_amounts else None)


def chosen(kind: str, wanted: Sequence[str], known: Sequence[str]) -> list[str]:
    """The names that a narrowed run keeps; all of them if none is named."""
    for name in wanted:
        if name not in known:
            raise InputError(f"The study has no such entry: {unknown_name(kind, name, known)}")
    return [name for name in known if name in wanted or not wanted]


def datasets_to_fetch(request: Request) -> list[int]:
    """Places in the study's list of data sets."""
    return _selected_places(load_study(request.study).study, request)


def fetch(
    home: Home, request: Request, place: int, say: Say, *, has_retries_left: bool = False
) -> tuple[str, str | None]:
    """The set's name and its problem. That is only noted, so that planning can name every set with one.

    While the calling task `has_retries_left`, a transient problem raises RetryFetch instead.
    """
    file = load_study(request.study)
    study = file.study
    if place >= len(study.datasets):
        raise InputError(f"{request.study} lost a data set while it was being fetched. Run it again.")
    spec = study.datasets[place]
    outcome = _fetch(home, request, requirements_of(file), spec, say)
    if outcome.is_transient and has_retries_left:
        raise RetryFetch(outcome.problem)
    return spec.name, outcome.problem


def fetched_datasets(home: Home, request: Request, file: StudyFile, say: Say) -> list[StudyDataset]:
    """Fetches the sets that no fetch task has."""
    study, requirements = file.study, requirements_of(file)
    selected, datasets, failed = _selected_places(study, request), [], []
    for place, spec in enumerate(study.datasets):
        if place not in selected:
            datasets += [StudyDataset(each, False) for each in summaries_at_hand(home, requirements, spec)]
            continue
        noted = driver_folder(home, request.driver) / _note_name(requirements, spec)
        if noted.exists():
            outcome = _Outcome.model_validate_json(noted.read_bytes())
        else:
            outcome = _fetch(home, request, requirements, spec, say)
        if outcome.problem and not (outcome.is_unavailable and request.skip_unavailable):
            failed.append(outcome)
        elif spec.openml_suite:
            # The members that did arrive are used, and so are those that earlier runs fetched.
            fetched = {each.name: each for each in outcome.summaries}
            for each in summaries_at_hand(home, requirements, spec):
                problem = None if each.content_hash else outcome.problem
                datasets.append(_chosen_or_not(fetched.get(each.name, each), spec, request, problem))
        elif outcome.problem:
            datasets += [
                StudyDataset(each, False, outcome.problem)
                for each in summaries_at_hand(home, requirements, spec)
            ]
        else:
            datasets += [StudyDataset(each, True) for each in outcome.summaries]
    problems = "\n".join(str(outcome.problem) for outcome in failed)
    if not all(outcome.is_unavailable for outcome in failed):
        raise InputError(problems)
    if failed:
        raise IncompleteRunError(f"{problems}\nTo go on without these data sets, use --skip-unavailable.")
    _require_known_members(study, request, datasets)
    if not any(dataset.selected for dataset in datasets):
        skipped = "\n".join(dict.fromkeys(dataset.skipped for dataset in datasets if dataset.skipped))
        raise IncompleteRunError(f"{skipped}\nNo data set is left to run on.")
    return datasets


def described_datasets(home: Home, request: Request, file: StudyFile) -> list[StudyDataset]:
    """As far as they are known without a download."""
    study, requirements = file.study, requirements_of(file)
    selected, datasets, problems = _selected_places(study, request), [], []
    for place, spec in enumerate(study.datasets):
        try:
            summaries = prepare.describe(spec, home, requirements)
        except InputError as error:
            if place in selected:
                problems.append(str(error))
            continue
        datasets += [_chosen_or_not(each, spec, request, None) for each in summaries]
    if problems:
        raise InputError("\n".join(problems))
    _require_known_members(study, request, datasets)
    return datasets


def _selected_places(study: Study, request: Request) -> list[int]:
    names = [spec.name for spec in study.datasets]
    members = _wanted_members(study, request)
    if members and any(spec.openml_suite for spec in study.datasets):
        wanted = request.datasets
        return [
            place for place, spec in enumerate(study.datasets) if spec.openml_suite or spec.name in wanted
        ]
    kept = set(chosen("data set", request.datasets, names))
    return [place for place, name in enumerate(names) if name in kept]


def _wanted_members(study: Study, request: Request) -> list[str]:
    """The names in a narrowed run that are no entry of the study, and so must belong to a suite."""
    entries = {spec.name for spec in study.datasets}
    return [name for name in request.datasets if name not in entries]


def _chosen_or_not(
    summary: DatasetSummary, spec: DatasetSpec, request: Request, problem: str | None
) -> StudyDataset:
    if request.datasets and not {spec.name, summary.name} & set(request.datasets):
        return StudyDataset(summary, False)
    skipped = f"{summary.name}: {summary.left_out}." if summary.left_out else problem
    return StudyDataset(summary, skipped is None, skipped, in_suite=spec.openml_suite is not None)


def _require_known_members(study: Study, request: Request, datasets: list[StudyDataset]) -> None:
    known = [dataset.summary.name for dataset in datasets]
    # A suite that has not been fetched stands under its own name, and may hold any member.
    if not any(spec.openml_suite and spec.name in known for spec in study.datasets):
        chosen("data set", _wanted_members(study, request), known)


def _fetch(
    home: Home, request: Request, requirements: SplitRequirements, spec: DatasetSpec, say: Say
) -> _Outcome:
    only = () if spec.name in request.datasets else request.datasets
    try:
        outcome = _Outcome(summaries=prepare.fetch(spec, home, requirements, say, only))
    except (InputError, UnavailableError) as error:
        outcome = _Outcome(
            problem=str(error),
            is_unavailable=isinstance(error, UnavailableError),
            is_transient=isinstance(error, TransientError),
        )
    write_text(
        driver_folder(home, request.driver) / _note_name(requirements, spec), outcome.model_dump_json()
    )
    return outcome


def _note_name(requirements: SplitRequirements, spec: DatasetSpec) -> str:
    return f"fetched-{digest(spec.model_dump(mode='json'), requirements)}.json"


def summaries_at_hand(home: Home, requirements: SplitRequirements, spec: DatasetSpec) -> list[DatasetSummary]:
    """A set that this run leaves out must not stop it."""
    try:
        return prepare.describe(spec, home, requirements)
    except BenchgridError:
        return [DatasetSummary(name=spec.name, content_hash=None)]
