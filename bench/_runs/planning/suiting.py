"""Whether a study's metric and pipelines suit each data set, and what they take from it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from bench._datasets.summary import DatasetSummary
from bench._errors import InputError
from bench._methods.foreign import places_of
from bench._methods.metrics.base import Metric
from bench._runs.planning.fetching import StudyDataset
from bench._study.loading import StudyFile
from bench._study.resolving import NamedPipeline, Resolved
from bench._study.traits import Traits
from bench._task import task_of
from bench._wording import listed


def checked_against(
    file: StudyFile, resolved: Resolved, datasets: Sequence[StudyDataset]
) -> list[StudyDataset]:
    """The data sets, with a doubt added for each way in which a learner would misread one."""
    written = {
        each.model_dump_json(): each
        for each in (resolved.metric, *(named.pipeline.tuned_by for named in resolved.pipelines))
    }
    metrics = [each.method(file.folders) for each in written.values()]
    checked = []
    for dataset in datasets:
        summary = dataset.summary
        if dataset.selected and not all(named.pipeline.reads_frames for named in resolved.pipelines):
            dataset = _unless_too_wide(dataset)
            summary = dataset.summary
        if summary.class_counts:
            try:
                for metric in metrics if dataset.selected else ():
                    _try_metric(metric, summary)
                for named in resolved.pipelines:
                    seen_of(summary, named)
            except ValueError as error:
                raise InputError(f"{file.path}: data set {summary.name}: {error}") from None
        doubts = tuple(_doubts(summary, resolved.pipelines, metrics[0]))
        update = {"warnings": summary.warnings + doubts, "doubts": summary.doubts + doubts}
        checked.append(replace(dataset, summary=summary.model_copy(update=update)))
    return checked


def _unless_too_wide(dataset: StudyDataset) -> StudyDataset:
    """A suite cannot drop one member's columns, so it goes on without that member."""
    try:
        dataset.summary.require_codable()
    except InputError as error:
        if not dataset.in_suite:
            raise
        reason = "one-hot coding would make it too wide. Learners with `input: frame` can take it"
        summary = dataset.summary.model_copy(update={"left_out": reason})
        return replace(dataset, summary=summary, selected=False, skipped=str(error))
    return dataset


def seen_of(summary: DatasetSummary, named: NamedPipeline) -> dict[str, Any]:
    """What the pipeline's results depend on that the content hash leaves out."""
    pipeline, labels = named.pipeline, sorted(summary.class_counts)
    seen: dict[str, Any] = {}
    if pipeline.reads_frames:
        seen["columns"] = [each.model_dump(exclude_defaults=True) for each in summary.column_types]
    if pipeline.tuned_by.method().positive != "ignored":
        seen["positive"] = summary.positive
    for traits in (named.traits, *named.step_traits.values()) if labels else ():
        for parameter, keys in traits.class_keys:
            try:
                places = places_of(keys, labels)
            except ValueError as error:
                raise ValueError(f"{named.learner}: {parameter}: {error}") from None
            # Format 1 took such keys for places among the classes.
            if places != keys:
                seen[parameter] = places
    return seen


def _try_metric(metric: Metric, summary: DatasetSummary) -> None:
    task = task_of(sorted(summary.class_counts), summary.positive)
    count = len(task.labels)
    if metric.positive == "required" and task.positive is None:
        raise ValueError(f"{metric.name} is about one class, and there are {count}. Name it with `positive`")
    try:
        metric.score(task.made_up())
    except Exception as error:
        given = (
            "a matrix with a column for each class"
            if metric.needs == "probabilities"
            else "the predicted labels"
        )
        hint = (
            f" A function is called with the true labels and {given}."
            if metric.id.startswith("function")
            else ""
        )
        cause = error if type(error) is ValueError else f"{type(error).__name__}: {error}"
        raise ValueError(f"metric {metric.name}: {cause}{hint}") from None


def _doubts(summary: DatasetSummary, pipelines: Sequence[NamedPipeline], metric: Metric) -> Iterator[str]:
    def is_positional(traits: Traits, input: str) -> bool:
        return traits.selects_by_position and input == "matrix"

    positional = [each.learner for each in pipelines if is_positional(each.traits, each.pipeline.input)]
    for each in pipelines:
        own = each.pipeline.own_steps
        positional += [name for name in own if is_positional(each.step_traits[name], own[name].input)]
    if positional and summary.categorical:
        yield (
            f"Columns are picked by position in {listed(list(dict.fromkeys(positional)))}, but one-hot "
            "coding has moved them. Add `input: frame`, so that positions are those of the table."
        )
    unscored = list(dict.fromkeys(each.learner for each in pipelines if each.traits.has_only_labels))
    if unscored and metric.needs != "labels":
        yield f"There will be no {metric.label} for {listed(unscored)}, which gives only labels."
