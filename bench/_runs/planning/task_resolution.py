"""Resolves a study for the tasks of its data sets, with a default metric that suits their classes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from bench._datasets.summary import DatasetSummary
from bench._errors import InputError
from bench._home import Home
from bench._methods import registry
from bench._runs.planning.fetching import StudyDataset, requirements_of, summaries_at_hand
from bench._runs.planning.inferences import with_earlier_inferences
from bench._settings import TaskName
from bench._study.loading import StudyFile
from bench._study.metric import ProblemType, problem_type_of, problem_types_of, stated_metric, task_of_problem
from bench._study.resolving import Resolved, resolve
from bench._task.classification import IMBALANCED_METRIC

_METRIC_STAYS = (
    "The class {!r} is only {}, but the metric stays error, as in earlier runs. `metric` sets another."
)


def resolved_for(file: StudyFile, datasets: Sequence[StudyDataset]) -> tuple[Resolved, list[StudyDataset]]:
    """Return the pipelines for each task among the data sets, and the data sets with notes on the outcome."""
    by_type, datasets = _resolve_each_type(file, datasets)
    skipped = [dataset.skipped for dataset in datasets if dataset.skipped]
    if skipped and not any(dataset.selected for dataset in datasets):
        raise InputError("\n".join([*skipped, "No data set is left to run on."]))
    for problem_type in by_type:
        if problem_type != "regression" and stated_metric(file.study.metric, problem_type) is None:
            by_type[problem_type], datasets = _with_default_metric(file, by_type[problem_type], datasets)
    parts = by_type.values()
    resolved = Resolved(
        [named for part in parts for named in part.pipelines],
        {problem_type: part.metrics[problem_type] for problem_type, part in by_type.items()},
        {name: source for part in parts for name, source in part.files.items()},
    )
    return resolved, list(datasets)


def resolved_for_one(home: Home, file: StudyFile, summary: DatasetSummary) -> Resolved:
    """Return the pipelines that a run gives this data set. Their default metric depends on the others too."""

    def other_datasets(file: StudyFile) -> list[StudyDataset]:
        requirements = requirements_of(file)
        return [
            StudyDataset(other, False)
            for spec in file.study.datasets
            if spec.name != summary.name
            for other in summaries_at_hand(home, requirements, spec)
        ]

    others = with_earlier_inferences(home, file, other_datasets)
    resolved, _ = resolved_for(file, [StudyDataset(summary, True), *others])
    problem_type = resolved.problem_type(summary)
    return Resolved(
        resolved.pipelines_for(summary), {problem_type: resolved.metrics[problem_type]}, resolved.files
    )


def _problem_type(file: StudyFile, dataset: StudyDataset) -> ProblemType:
    return problem_type_of(dataset.summary.task, dataset.summary.classes, problem_types_of(file.study.metric))


def _with_default_metric(
    file: StudyFile, resolved: Resolved, datasets: list[StudyDataset]
) -> tuple[Resolved, list[StudyDataset]]:
    """Give one type of classification the metric for a rare class if a data set has one, and note that."""
    [problem_type] = resolved.metrics
    with_note: Callable[[StudyDataset], StudyDataset] = _with_note_on_kept_metric
    if any(_imbalance(dataset) for dataset in datasets if _problem_type(file, dataset) == problem_type):
        has_only_labels = any(named.traits.has_only_labels for named in resolved.pipelines)
        name = "balanced_accuracy" if has_only_labels else IMBALANCED_METRIC
        resolved = resolve(file, problem_type, name)
        with_note = partial(_with_note_on_new_metric, metric=name)
    return resolved, [
        with_note(dataset) if _problem_type(file, dataset) == problem_type else dataset
        for dataset in datasets
    ]


def _resolve_each_type(
    file: StudyFile, datasets: Sequence[StudyDataset]
) -> tuple[dict[ProblemType, Resolved], list[StudyDataset]]:
    """Resolve the study once for each problem type among the data sets.

    A data set whose task the study does not serve is an error, unless it is a suite's or is not selected.
    """
    default = resolve(file)
    [default_type] = default.metrics
    default_task = task_of_problem(default_type)
    # Until a data set has been read, it is taken to have the task that the study is for.
    datasets = [
        dataset if dataset.summary.rows else dataset.with_summary(task=default_task) for dataset in datasets
    ]
    by_type: dict[ProblemType, Resolved] = {}
    for problem_type in dict.fromkeys(_problem_type(file, dataset) for dataset in datasets):
        try:
            by_type[problem_type] = default if problem_type == default_type else resolve(file, problem_type)
        except InputError as error:
            task = task_of_problem(problem_type)
            for dataset in datasets:
                if _problem_type(file, dataset) == problem_type and dataset.selected and not dataset.in_suite:
                    raise InputError(
                        f"{error}\nThe task of data set {dataset.summary.name} is {task}. `task` sets it."
                    ) from None
            reason = f"its task is {task}, and the study's metric or learners are not for that"
            datasets = [
                _left_out(dataset, reason, default_task)
                if _problem_type(file, dataset) == problem_type
                else dataset
                for dataset in datasets
            ]
            by_type.setdefault(default_type, default)
    return by_type, datasets


def _left_out(dataset: StudyDataset, reason: str, task: TaskName) -> StudyDataset:
    """Leave a data set out of the run. Its jobs, which never run, are listed as those of `task`."""
    skipped = f"{dataset.summary.name}: {reason}." if dataset.selected else dataset.skipped
    return replace(dataset.with_summary(left_out=reason, task=task), selected=False, skipped=skipped)


def _imbalance(dataset: StudyDataset) -> str | None:
    """Describe the data set's class imbalance, if it has one that decides the default metric."""
    summary = dataset.summary
    if dataset.skipped or not (summary.class_counts and summary.is_imbalanced):
        return None
    if not summary.looks_imbalanced:
        return "The classes were imbalanced in earlier runs"
    return "The class {!r} is only {}".format(*summary.rarest)


def _with_note_on_new_metric(dataset: StudyDataset, metric: str) -> StudyDataset:
    imbalance = _imbalance(dataset)
    if imbalance is None:
        return dataset
    label = registry.metric(metric).label
    note = f"{imbalance}, so the study ranks by {label}, not by error. `metric` sets another."
    return dataset.with_summary(notes=(*dataset.summary.notes, note))


def _with_note_on_kept_metric(dataset: StudyDataset) -> StudyDataset:
    summary = dataset.summary
    if dataset.skipped or not summary.looks_imbalanced:
        return dataset
    return dataset.with_summary(notes=(*summary.notes, _METRIC_STAYS.format(*summary.rarest)))
