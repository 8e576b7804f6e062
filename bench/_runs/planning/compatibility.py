"""Whether a study's metric and pipelines suit each data set, and what they take from it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bench._datasets.summary import DatasetSummary
from bench._errors import InputError
from bench._home import Home
from bench._limits import MAX_LEVELS
from bench._methods import registry
from bench._methods.metrics.base import Metric
from bench._methods.third_party import class_indices
from bench._runs.planning.fetching import StudyDataset, requirements_of, summaries_at_hand
from bench._runs.planning.inferences import with_earlier_inferences
from bench._settings import Settings, TaskName
from bench._study.loading import StudyFile
from bench._study.metric import MetricByTask
from bench._study.protocol import Pipeline
from bench._study.resampling import Resampling, first_after
from bench._study.resolving import NamedPipeline, Resolved, resolve
from bench._study.traits import Traits
from bench._task import task_of
from bench._wording import listed, moment_text

_METRIC_STAYS = (
    "The class {!r} is only {}, but the metric stays error, as in earlier runs. `metric` sets another."
)
# With this many rows, a class is all but sure to lie on both sides of every random inner fold.
_ROWS_IN_EVERY_FOLD = 15


def resolved_for(file: StudyFile, datasets: Sequence[StudyDataset]) -> tuple[Resolved, list[StudyDataset]]:
    """The pipelines for each task among the data sets, and those with what was decided about them."""
    usual = resolve(file)
    [usual_task] = usual.metrics
    # Until a set has been read, it is taken to be what the study is for.
    datasets = [each if each.summary.rows else _with(each, task=usual_task) for each in datasets]
    by_task: dict[TaskName, Resolved] = {}
    for task in dict.fromkeys(each.summary.task for each in datasets):
        try:
            by_task[task] = usual if task == usual_task else resolve(file, task)
        except InputError as error:
            for each in datasets:
                if each.summary.task == task and each.selected and not each.in_suite:
                    raise InputError(
                        f"{error}\nThe task of data set {each.summary.name} is {task}. `task` sets it."
                    ) from None
            reason = f"its task is {task}, and the study's metric or learners are not for that"
            datasets = [
                _left_out(each, reason, usual_task) if each.summary.task == task else each
                for each in datasets
            ]
            by_task[usual_task] = by_task.get(usual_task, usual)
    if not any(each.selected for each in datasets) and (
        skipped := [each.skipped for each in datasets if each.skipped]
    ):
        raise InputError("\n".join([*skipped, "No data set is left to run on."]))
    metric = file.study.metric
    is_open = isinstance(metric, MetricByTask) and metric.classification is None
    if is_open and "classification" in by_task and any(map(_imbalance, datasets)):
        has_only_labels = any(each.traits.has_only_labels for each in by_task["classification"].pipelines)
        name = "balanced_accuracy" if has_only_labels else "auc"
        by_task["classification"] = resolve(file, "classification", name)
        said = f"so the study ranks by {registry.metric(name).label}, not by error. `metric` sets another."
        datasets = [
            _with(each, notes=(*each.summary.notes, f"{found}, {said}"))
            if (found := _imbalance(each))
            else each
            for each in datasets
        ]
    elif is_open:
        datasets = [
            _with(each, notes=(*each.summary.notes, _METRIC_STAYS.format(*each.summary.rarest)))
            if each.summary.looks_imbalanced and not each.skipped
            else each
            for each in datasets
        ]
    parts = by_task.values()
    resolved = Resolved(
        [named for each in parts for named in each.pipelines],
        {task: each.metrics[task] for task, each in by_task.items()},
        {name: source for each in parts for name, source in each.files.items()},
    )
    return resolved, list(datasets)


def resolved_for_one(home: Home, file: StudyFile, summary: DatasetSummary) -> Resolved:
    """The pipelines that a run gives this data set. Their default metric goes by the study's others too."""

    def others(file: StudyFile) -> list[StudyDataset]:
        specs, requirements = (
            [spec for spec in file.study.datasets if spec.name != summary.name],
            requirements_of(file),
        )
        return [
            StudyDataset(each, False)
            for spec in specs
            for each in summaries_at_hand(home, requirements, spec)
        ]

    at_hand = with_earlier_inferences(home, file, others)
    resolved, _ = resolved_for(file, [StudyDataset(summary, True), *at_hand])
    pipelines = [each for each in resolved.pipelines if each.task == summary.task]
    return Resolved(pipelines, {summary.task: resolved.metrics[summary.task]}, resolved.files)


def _imbalance(dataset: StudyDataset) -> str | None:
    summary = dataset.summary
    if dataset.skipped or not (summary.class_counts and summary.is_imbalanced):
        return None
    if not summary.looks_imbalanced:
        return "The classes were imbalanced in earlier runs"
    return "The class {!r} is only {}".format(*summary.rarest)


def _with(dataset: StudyDataset, **changes: object) -> StudyDataset:
    return replace(dataset, summary=dataset.summary.model_copy(update=changes))


def _left_out(dataset: StudyDataset, reason: str, task: TaskName) -> StudyDataset:
    """Its jobs, which never run, are listed as those of `task`."""
    skipped = f"{dataset.summary.name}: {reason}." if dataset.selected else dataset.skipped
    return replace(_with(dataset, left_out=reason, task=task), selected=False, skipped=skipped)


def validate_datasets(
    file: StudyFile, resolved: Resolved, datasets: Sequence[StudyDataset]
) -> list[StudyDataset]:
    """The data sets, with a doubt added for each way in which a learner would misread one."""
    methods: dict[str, Metric] = {}
    checked = []
    for dataset in datasets:
        pipelines = [each for each in resolved.pipelines if each.task == dataset.summary.task]
        written = (resolved.metrics[dataset.summary.task], *(named.pipeline.tuned_by for named in pipelines))
        used = {each.model_dump_json(): each for each in written}
        methods |= {text: each.method(file.folders) for text, each in used.items() if text not in methods}
        metrics = [methods[text] for text in used]
        if dataset.selected and not all(named.pipeline.reads_frames for named in pipelines):
            dataset = _unless_too_wide(dataset)
        dataset = _with(dataset, awaits_rows_after=_awaited_time(file, dataset.summary))
        summary = dataset.summary
        if summary.class_counts or summary.target_range:
            try:
                _require_clear_f1(file, summary)
                _require_unseen_rows(file, summary, pipelines)
                _require_clear_positions(file, summary, pipelines)
                for metric in metrics if dataset.selected else ():
                    _try_metric(metric, summary)
                for named in pipelines:
                    dataset_key_inputs(summary, named, file.study.resampling)
            except ValueError as error:
                raise InputError(f"{file.path}: data set {summary.name}: {error}") from None
        reasons = {each.learner: reason for each in pipelines if (reason := beyond_limits(summary, each))}
        if reasons:
            said_of_each = [f"Skipped {name}: {reason}." for name, reason in reasons.items()]
            dataset = _with(dataset, notes=(*said_of_each, *summary.notes))
            summary = dataset.summary
        merging = [
            each.learner
            for each in pipelines
            if _takes_matrix(each.pipeline) and not each.pipeline.takes_sparse
        ]
        if merging and summary.widest_column_levels > MAX_LEVELS:
            said = (
                f"Column {summary.widest_column!r} has {summary.widest_column_levels:,} levels. For "
                f"{listed(list(dict.fromkeys(merging)))}, a category keeps its {MAX_LEVELS - 1} most "
                "frequent, and the others become one."
            )
            dataset = _with(dataset, notes=(*summary.notes, said))
        if summary.weights and (equal := [each.learner for each in pipelines if each.traits.ignores_weights]):
            said = (
                f"The weights in {summary.weights!r} count in every score, but not in the fitting of "
                f"{listed(list(dict.fromkeys(equal)), 20)}, which cannot take them."
            )
            dataset = _with(dataset, notes=(said, *dataset.summary.notes))
        warnings = tuple(_warnings(pipelines, metrics[0]))
        checked.append(_with(dataset, warnings=summary.warnings + warnings))
    return checked


def beyond_limits(summary: DatasetSummary, named: NamedPipeline) -> str | None:
    """Say why the pipeline has no jobs on this data set, if that is so."""
    if named.uses == registry.FITTED_MODEL and summary.awaits_rows_after:
        return f"it can be tested only on rows after {summary.awaits_rows_after}, and there is none yet"
    return named.pipeline.beyond_limits(summary.rows, summary.numeric + summary.categorical, summary.classes)


def _unless_too_wide(dataset: StudyDataset) -> StudyDataset:
    """A suite cannot drop one member's columns, so it goes on without that member."""
    try:
        dataset.summary.require_codable()
    except InputError as error:
        if not dataset.in_suite:
            raise
        reason = "one-hot coding would make it too wide. Learners with `input: frame` can take it"
        return replace(_with(dataset, left_out=reason), selected=False, skipped=str(error))
    return dataset


def dataset_key_inputs(
    summary: DatasetSummary, named: NamedPipeline, resampling: Resampling
) -> dict[str, Any]:
    """What the pipeline's results depend on that the content hash leaves out."""
    pipeline, labels = named.pipeline, sorted(summary.class_counts)
    seen: dict[str, Any] = {}
    if pipeline.reads_frames:
        seen["columns"] = [
            {"name": name, **each.identity()}
            for name, each in zip(summary.features, summary.table_schema.types, strict=True)
        ]
    metrics = [each.method() for each in (pipeline.tuned_by, pipeline.rule_for) if each is not None]
    if pipeline.threshold or pipeline.rule_for or any(each.positive != "ignored" for each in metrics):
        seen["positive"] = summary.positive
    if pipeline.threshold and len(labels) > 2:
        raise ValueError(f"{named.learner}: a threshold needs two classes, and there are {len(labels)}")
    if summary.widest_column_levels > MAX_LEVELS and _takes_matrix(pipeline):
        seen["most levels"] = MAX_LEVELS
    if summary.weights and named.traits.has_weights_revision:
        seen["weights in composites"] = 1
    if named.members:
        seen["members"] = [
            beyond_limits(summary, each) or dataset_key_inputs(summary, each, resampling)
            for each in named.members
        ]
    if pipeline.decides and _inner_folds_may_lack_a_class(summary, resampling):
        seen["unvalidated classes"] = "left alone"
    names = summary.features
    if names and (absent := [name for name in named.traits.needed_columns if name not in names]):
        raise ValueError(
            f"{named.learner}: its model needs {listed(absent)}, which the data set lacks or leaves out. "
            "`keep` takes in a column that looks like an id or a leak"
        )
    for traits in (named.traits, *named.step_traits.values()) if labels else ():
        for parameter, keys in traits.class_keys:
            try:
                places = class_indices(keys, labels)
            except ValueError as error:
                raise ValueError(f"{named.learner}: {parameter}: {error}") from None
            # Format 1 took such keys for places among the classes.
            if places != keys:
                seen[parameter] = places
    return seen


def _inner_folds_may_lack_a_class(summary: DatasetSummary, resampling: Resampling) -> bool:
    """Up to format 3, calibration and decision rules erased such a class, so its results have other keys."""
    if len(summary.class_counts) <= 2:
        return False
    is_bound = resampling.kind == "time" or resampling.groups is not None or summary.has_groups
    return is_bound or min(summary.class_rows) < _ROWS_IN_EVERY_FOLD


def _takes_matrix(pipeline: Pipeline) -> bool:
    steps = pipeline.steps(pipeline.variant).values()
    return not pipeline.members and "matrix" in (pipeline.input, *(step.input for step in steps))


def _require_clear_f1(file: StudyFile, summary: DatasetSummary) -> None:
    study = file.study
    stated = study.metric.classification if isinstance(study.metric, MetricByTask) else study.metric
    written = [stated, study.tuning.metric, *(each.tuning.metric for each in study.learners)]
    if len(summary.class_counts) == 2 and any(each and each.name == "f1" for each in written):
        raise ValueError(
            f"`f1` can mean two things for two classes. Write `f1_positive` for the F1 of "
            f"{summary.positive!r}, as scikit-learn's f1 is, or `f1_macro` for the mean over both classes"
        )


def _require_unseen_rows(file: StudyFile, summary: DatasetSummary, pipelines: list[NamedPipeline]) -> None:
    """Refuse a fitted model that might be scored on its own training rows."""
    resampling, entries = file.study.resampling, {each.name: each for each in file.study.learners}
    fitted = [each for each in pipelines if each.uses == registry.FITTED_MODEL]
    if resampling.test_after:
        if _awaited_time(file, summary) and not fitted:
            raise ValueError(f"it has no rows to test after {resampling.test_after}")
        return
    has_dates = resampling.kind == "time" and resampling.column is not None
    for each in fitted:
        entry = entries[each.entry]
        if has_dates and (entry.trained_until or each.traits.trained_until):
            continue
        if each.traits.fitted_on == summary.name:
            raise ValueError(
                f"{each.learner} was fitted on this data set, so these rows cannot score it. Split by "
                "time, and give `trained_until`. If the rows are all new, give the data set another `name`, "
                "and the learner `unseen_rows: true`"
            )
        if not entry.unseen_rows:
            raise ValueError(
                f"nothing says which rows {each.learner} was trained on, and those would flatter it. "
                f"{'Give' if has_dates else 'Split by time, and give'} it `trained_until: DATE`; or "
                "`unseen_rows: true`, if it was trained on none of these rows"
            )


def _awaited_time(file: StudyFile, summary: DatasetSummary) -> str | None:
    """The moment up to which no row may be tested, if the table has no later one."""
    resampling, newest = file.study.resampling, summary.newest_time
    if resampling.first_tested is None or newest is None or first_after(newest) > resampling.first_tested:
        return None
    return moment_text(resampling.first_tested - 1).removesuffix(" 23:59")


def _require_clear_positions(
    file: StudyFile, summary: DatasetSummary, pipelines: list[NamedPipeline]
) -> None:
    entries = {each.name: each for each in file.study.learners}
    for named in pipelines if summary.categorical else ():
        parts: list[tuple[str, Traits, object]] = [
            (name, traits, file.study.steps.get(name)) for name, traits in named.step_traits.items()
        ]
        if named.pipeline.input == "matrix":
            parts.append((named.learner, named.traits, entries[named.entry]))
        for name, traits, written in parts:
            if (
                traits.selects_by_position
                and isinstance(written, Settings)
                and "input" not in written.model_fields_set
            ):
                raise ValueError(
                    f"{name} picks columns by position, and one-hot coding moves them. Add `input: frame` "
                    "for the table's positions, or `input: matrix` for those after the coding"
                )


def _try_metric(metric: Metric, summary: DatasetSummary) -> None:
    task = task_of(sorted(summary.class_counts), summary.positive)
    count = len(task.labels)
    if summary.target_range and (refusal := metric.target_problem(*summary.target_range)):
        raise ValueError(f"metric {metric.name}: {refusal}")
    if metric.positive == "required" and task.positive is None:
        raise ValueError(f"{metric.name} is about one class, and there are {count}. Name it with `positive`")
    try:
        said = task.example_predictions()
        metric.score(replace(said, weights=np.ones(len(said.y_true))) if summary.weights else said)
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


def _warnings(pipelines: Sequence[NamedPipeline], metric: Metric) -> Iterator[str]:
    unscored = list(dict.fromkeys(each.learner for each in pipelines if each.traits.has_only_labels))
    if unscored and metric.needs != "labels":
        yield f"There will be no {metric.label} for {listed(unscored)}, which gives only labels."
