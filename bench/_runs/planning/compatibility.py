"""Whether a study's metric and pipelines suit each data set, and what they take from it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bench._datasets.summary import DatasetSummary
from bench._errors import InputError
from bench._features.encoder import REVISION as FEATURES_REVISION
from bench._limits import MAX_LEVELS
from bench._methods import registry
from bench._methods.metrics.base import Metric
from bench._methods.third_party import class_indices
from bench._runs.planning.fetching import StudyDataset
from bench._settings import Settings
from bench._study.loading import StudyFile
from bench._study.metric import stated_metric
from bench._study.named_pipelines import NamedPipeline
from bench._study.protocol import Pipeline
from bench._study.resampling import Resampling, first_after
from bench._study.resolving import Resolved
from bench._study.traits import Traits
from bench._task import task_of
from bench._task.regression import is_robust
from bench._wording import listed, moment_text

# With this many rows, a class is all but sure to lie on both sides of every random inner fold.
_ROWS_IN_EVERY_FOLD = 15


def validate_datasets(
    file: StudyFile, resolved: Resolved, datasets: Sequence[StudyDataset]
) -> list[StudyDataset]:
    """Check each data set against its pipelines and metrics, and add the notes and warnings that follow."""
    # By their JSON, so that a user's function is imported only once.
    methods: dict[str, Metric] = {}
    checked = []
    for dataset in datasets:
        pipelines = resolved.pipelines_for(dataset.summary)
        specs = (
            resolved.metrics[resolved.problem_type(dataset.summary)],
            *(named.pipeline.tuned_by for named in pipelines),
        )
        used = {spec.model_dump_json(): spec for spec in specs}
        methods |= {text: spec.method(file.folders) for text, spec in used.items() if text not in methods}
        metrics = [methods[text] for text in used]

        if dataset.selected and not all(named.pipeline.reads_frames for named in pipelines):
            dataset = _unless_too_wide(dataset)
        dataset = dataset.with_summary(awaits_rows_after=_awaited_time(file, dataset.summary))
        summary = dataset.summary
        if summary.class_counts or summary.target_range:
            _require_compatible(file, dataset, pipelines, metrics)
        notes = (
            *_notes_on_weights(summary, pipelines),
            *_notes_on_skipped_learners(summary, pipelines),
            *summary.notes,
            *_notes_on_merged_levels(summary, pipelines),
        )
        warnings = (*summary.warnings, *_warnings(pipelines, metrics[0]))
        checked.append(dataset.with_summary(notes=notes, warnings=warnings))
    return checked


def _require_compatible(
    file: StudyFile, dataset: StudyDataset, pipelines: list[NamedPipeline], metrics: list[Metric]
) -> None:
    """Raise InputError if a pipeline or a metric cannot work on the data set, or would misread it."""
    summary = dataset.summary
    try:
        _require_clear_f1(file, summary)
        _require_unseen_rows(file, summary, pipelines)
        _require_clear_positions(file, summary, pipelines)
        if dataset.selected:
            for metric in metrics:
                _try_metric(metric, summary)
        for named in pipelines:
            dataset_key_inputs(summary, named, file.study.resampling)
    except ValueError as error:
        raise InputError(f"{file.path}: data set {summary.name}: {error}") from None


def _notes_on_weights(summary: DatasetSummary, pipelines: list[NamedPipeline]) -> list[str]:
    unweighted = list(dict.fromkeys(named.learner for named in pipelines if named.traits.ignores_weights))
    if not (summary.weights and unweighted):
        return []
    return [
        f"The weights in {summary.weights!r} count in every score, but not in the fitting of "
        f"{listed(unweighted, 20)}, which cannot take them."
    ]


def _notes_on_skipped_learners(summary: DatasetSummary, pipelines: list[NamedPipeline]) -> list[str]:
    reasons = {named.learner: reason for named in pipelines if (reason := beyond_limits(summary, named))}
    return [f"Skipped {learner}: {reason}." for learner, reason in reasons.items()]


def _notes_on_merged_levels(summary: DatasetSummary, pipelines: list[NamedPipeline]) -> list[str]:
    """Name the learners for which a category of high cardinality loses its rare levels."""
    merging = [
        named.learner
        for named in pipelines
        if _takes_matrix(named.pipeline)
        and not (named.pipeline.takes_sparse or _makes_features(summary, named.pipeline))
    ]
    if not merging or summary.widest_column_levels <= MAX_LEVELS:
        return []
    return [
        f"Column {summary.widest_column!r} has {summary.widest_column_levels:,} levels. For "
        f"{listed(list(dict.fromkeys(merging)))}, a category keeps its {MAX_LEVELS - 1} most "
        "frequent, and the others become one."
    ]


def beyond_limits(summary: DatasetSummary, named: NamedPipeline) -> str | None:
    """Say why the pipeline has no jobs on this data set, if that is so."""
    if named.uses == registry.FITTED_MODEL and summary.awaits_rows_after:
        return f"it can be tested only on rows after {summary.awaits_rows_after}, and there is none yet"
    return named.pipeline.beyond_limits(summary.rows, summary.numeric + summary.categorical, summary.classes)


def _unless_too_wide(dataset: StudyDataset) -> StudyDataset:
    """Refuse a data set that one-hot coding would make too wide, or skip it if it is a suite's.

    A suite cannot drop one member's columns, so it goes on without that member.
    """
    try:
        dataset.summary.require_codable()
    except InputError as error:
        if not dataset.in_suite:
            raise
        reason = "one-hot coding would make it too wide. Learners with `input: frame` can take it"
        return replace(dataset.with_summary(left_out=reason), selected=False, skipped=str(error))
    return dataset


def dataset_key_inputs(
    summary: DatasetSummary, named: NamedPipeline, resampling: Resampling
) -> dict[str, Any]:
    """Return what the pipeline's results take from the data set beyond its content hash, for job keys.

    Raises ValueError if the pipeline does not suit the data set.
    """
    pipeline, labels = named.pipeline, sorted(summary.class_counts)
    inputs: dict[str, Any] = {}
    if pipeline.reads_frames:
        inputs["columns"] = [
            {"name": name, **column_type.identity()}
            for name, column_type in zip(summary.features, summary.table_schema.types, strict=True)
        ]
        if hidden := [column.name for column in summary.table_schema.inputs if not column.is_in_frames]:
            inputs["not in frames"] = hidden
    if summary.has_far_targets and is_robust(pipeline.objective) and pipeline.builtin:
        inputs["robust scale"] = 1
    if _makes_features(summary, pipeline) and not pipeline.members:
        encodings = list(summary.table_schema.encodings.items())
        inputs["features"] = [FEATURES_REVISION, encodings, _date_readings(summary)]
    metrics = [spec.method() for spec in (pipeline.tuned_by, pipeline.rule_for) if spec is not None]
    if pipeline.threshold or pipeline.rule_for or any(metric.positive != "ignored" for metric in metrics):
        inputs["positive"] = summary.positive
    if pipeline.threshold and len(labels) > 2:
        raise ValueError(f"{named.learner}: a threshold needs two classes, and there are {len(labels)}")
    if summary.widest_column_levels > MAX_LEVELS and _takes_matrix(pipeline):
        inputs["most levels"] = MAX_LEVELS
    if summary.weights and named.traits.has_weights_revision:
        inputs["weights in composites"] = 1
    if named.members:
        inputs["members"] = [
            beyond_limits(summary, member) or dataset_key_inputs(summary, member, resampling)
            for member in named.members
        ]
    if pipeline.decides and _inner_folds_may_lack_a_class(summary, resampling):
        inputs["unvalidated classes"] = "left alone"
    names = summary.features
    if names and (absent := [name for name in named.traits.needed_columns if name not in names]):
        raise ValueError(
            f"{named.learner}: its model needs {listed(absent)}, which the data set lacks or leaves out. "
            "`keep` takes in a column that looks like an id"
        )
    if not labels:
        return inputs
    for traits in (named.traits, *named.step_traits.values()):
        for parameter, keys in traits.class_keys:
            try:
                indices = class_indices(keys, labels)
            except ValueError as error:
                raise ValueError(f"{named.learner}: {parameter}: {error}") from None
            # Format 1 took such keys for indices among the classes.
            if indices != keys:
                inputs[parameter] = indices
    return inputs


def _makes_features(summary: DatasetSummary, pipeline: Pipeline) -> bool:
    return bool(summary.table_schema.encodings) and pipeline.takes_made_features


def _date_readings(summary: DatasetSummary) -> list[dict[str, Any]]:
    """A table stores its dates as they are written, so its hash does not tell how they are read."""
    dates = [each for each in summary.table_schema.types if "date" in each.encodings]
    return [each.model_dump(include={"date_order", "date_format"}) for each in dates]


def _inner_folds_may_lack_a_class(summary: DatasetSummary, resampling: Resampling) -> bool:
    """Whether some inner fold may have no row of a class, among three or more.

    Up to format 3, calibration and decision rules erased such a class, so its results have other keys.
    """
    if len(summary.class_counts) <= 2:
        return False
    is_constrained = resampling.kind == "time" or resampling.groups is not None or summary.has_groups
    return is_constrained or min(summary.class_rows) < _ROWS_IN_EVERY_FOLD


def _takes_matrix(pipeline: Pipeline) -> bool:
    steps = pipeline.steps(pipeline.variant).values()
    return not pipeline.members and "matrix" in (pipeline.input, *(step.input for step in steps))


def _require_clear_f1(file: StudyFile, summary: DatasetSummary) -> None:
    """Refuse the metric `f1` for two classes, where it is ambiguous."""
    study = file.study
    stated = stated_metric(study.metric, "classification")
    written = [stated, study.tuning.metric, *(learner.tuning.metric for learner in study.learners)]
    if len(summary.class_counts) == 2 and any(spec and spec.name == "f1" for spec in written):
        raise ValueError(
            f"`f1` can mean two things for two classes. Write `f1_positive` for the F1 of "
            f"{summary.positive!r}, as scikit-learn's f1 is, or `f1_macro` for the mean over both classes"
        )


def _require_unseen_rows(file: StudyFile, summary: DatasetSummary, pipelines: list[NamedPipeline]) -> None:
    """Refuse a fitted model that might be scored on its own training rows."""
    resampling, entries = file.study.resampling, {learner.name: learner for learner in file.study.learners}
    fitted = [named for named in pipelines if named.uses == registry.FITTED_MODEL]
    if resampling.test_after:
        if _awaited_time(file, summary) and not fitted:
            raise ValueError(f"it has no rows to test after {resampling.test_after}")
        return
    has_dates = resampling.kind == "time" and resampling.column is not None
    for named in fitted:
        entry = entries[named.entry]
        if has_dates and (entry.trained_until or named.traits.trained_until):
            continue
        if named.traits.fitted_on == summary.name:
            raise ValueError(
                f"{named.learner} was fitted on this data set, so these rows cannot score it. Split by "
                "time, and give `trained_until`. If the rows are all new, give the data set another `name`, "
                "and the learner `unseen_rows: true`"
            )
        if not entry.unseen_rows:
            raise ValueError(
                f"nothing says which rows {named.learner} was trained on, and testing on those would inflate "
                f"its score. {'Give' if has_dates else 'Split by time, and give'} it `trained_until: DATE`; "
                f"or `unseen_rows: true`, if it was trained on none of these rows"
            )


def _awaited_time(file: StudyFile, summary: DatasetSummary) -> str | None:
    """Return the moment up to which no row may be tested, if the table has no later row."""
    resampling, newest = file.study.resampling, summary.newest_time
    if resampling.first_tested is None or newest is None or first_after(newest) > resampling.first_tested:
        return None
    return moment_text(resampling.first_tested - 1).removesuffix(" 23:59")


def _require_clear_positions(
    file: StudyFile, summary: DatasetSummary, pipelines: list[NamedPipeline]
) -> None:
    """Refuse a method that picks columns by position, unless it says whether before one-hot coding."""
    if not summary.categorical:
        return
    entries = {learner.name: learner for learner in file.study.learners}
    for named in pipelines:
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
    """Score made-up predictions with the metric, and raise ValueError if that fails."""
    task = task_of(sorted(summary.class_counts), summary.positive)
    count = len(task.labels)
    if summary.target_range and (problem := metric.target_problem(*summary.target_range)):
        raise ValueError(f"metric {metric.name}: {problem}")
    if metric.positive == "required" and task.positive is None:
        raise ValueError(f"{metric.name} is about one class, and there are {count}. Name it with `positive`")
    try:
        predictions = task.example_predictions()
        metric.score(
            replace(predictions, weights=np.ones(len(predictions.y_true))) if summary.weights else predictions
        )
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
    unscored = list(dict.fromkeys(named.learner for named in pipelines if named.traits.has_only_labels))
    if unscored and metric.needs != "labels":
        yield f"There will be no {metric.label} for {listed(unscored)}, which gives only labels."
