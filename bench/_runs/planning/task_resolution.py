"""Resolves a study for the tasks of its data sets, with a default metric that suits their classes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from bench._datasets.summary import DatasetSummary
from bench._errors import InputError
from bench._home import Home
from bench._methods import registry
from bench._runs.planning.fetching import StudyDataset, requirements_of, summaries_at_hand
from bench._runs.planning.inferences import with_earlier_inferences
from bench._settings import TaskName
from bench._study.loading import StudyFile
from bench._study.metric import MetricByTask
from bench._study.resolving import Resolved, resolve
from bench._task.classification import IMBALANCED_METRIC

_METRIC_STAYS = (
    "The class {!r} is only {}, but the metric stays error, as in earlier runs. `metric` sets another."
)


def resolved_for(file: StudyFile, datasets: Sequence[StudyDataset]) -> tuple[Resolved, list[StudyDataset]]:
    """Return the pipelines for each task among the data sets, and the data sets with notes on the outcome."""
    by_task, datasets = _resolve_each_task(file, datasets)
    skipped = [dataset.skipped for dataset in datasets if dataset.skipped]
    if skipped and not any(dataset.selected for dataset in datasets):
        raise InputError("\n".join([*skipped, "No data set is left to run on."]))
    metric = file.study.metric
    has_default_metric = isinstance(metric, MetricByTask) and metric.classification is None
    if has_default_metric and "classification" in by_task and any(map(_imbalance, datasets)):
        has_only_labels = any(named.traits.has_only_labels for named in by_task["classification"].pipelines)
        name = "balanced_accuracy" if has_only_labels else IMBALANCED_METRIC
        by_task["classification"] = resolve(file, "classification", name)
        datasets = [_with_note_on_new_metric(dataset, name) for dataset in datasets]
    elif has_default_metric:
        datasets = [_with_note_on_kept_metric(dataset) for dataset in datasets]
    parts = by_task.values()
    resolved = Resolved(
        [named for part in parts for named in part.pipelines],
        {task: part.metrics[task] for task, part in by_task.items()},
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
    pipelines = [named for named in resolved.pipelines if named.task == summary.task]
    return Resolved(pipelines, {summary.task: resolved.metrics[summary.task]}, resolved.files)


def _resolve_each_task(
    file: StudyFile, datasets: Sequence[StudyDataset]
) -> tuple[dict[TaskName, Resolved], list[StudyDataset]]:
    """Resolve the study once for each task among the data sets.

    A data set whose task the study does not serve is an error, unless it is a suite's or is not selected.
    """
    default = resolve(file)
    [default_task] = default.metrics
    # Until a data set has been read, it is taken to have the task that the study is for.
    datasets = [
        dataset if dataset.summary.rows else dataset.with_summary(task=default_task) for dataset in datasets
    ]
    by_task: dict[TaskName, Resolved] = {}
    for task in dict.fromkeys(dataset.summary.task for dataset in datasets):
        try:
            by_task[task] = default if task == default_task else resolve(file, task)
        except InputError as error:
            for dataset in datasets:
                if dataset.summary.task == task and dataset.selected and not dataset.in_suite:
                    raise InputError(
                        f"{error}\nThe task of data set {dataset.summary.name} is {task}. `task` sets it."
                    ) from None
            reason = f"its task is {task}, and the study's metric or learners are not for that"
            datasets = [
                _left_out(dataset, reason, default_task) if dataset.summary.task == task else dataset
                for dataset in datasets
            ]
            by_task.setdefault(default_task, default)
    return by_task, datasets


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
