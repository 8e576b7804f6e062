"""From a study to its fitted model."""

from __future__ import annotations

import hashlib
import json
import os
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from bench._arrays import Ints
from bench._datasets.prepare import fetch_in_detail
from bench._datasets.row_reader import RowReader
from bench._datasets.summary import DatasetSummary
from bench._datasets.table import Table
from bench._errors import BenchgridError, InputError, unknown_name
from bench._formats.raw_table import normalise_name
from bench._home import Home
from bench._methods import registry
from bench._methods.building import dotted_names_in
from bench._model.benchmark import candidates_of, estimate_of, last_benchmark, leader_among
from bench._model.classifier import FittedClassifier
from bench._model.estimator import FittedModel
from bench._model.recipe import Recipe
from bench._model.regressor import INTERVAL_FOLDS, FittedRegressor
from bench._model.time_limit import OutOfTime, time_limit
from bench._notebook.dict_study import file_of_run
from bench._runs.planning.compatibility import (
    beyond_limits,
    dataset_key_inputs,
    validate_datasets,
)
from bench._runs.planning.fetching import StudyDataset, requirements_of
from bench._runs.planning.inferences import with_earlier_inferences
from bench._runs.planning.task_resolution import resolved_for_one
from bench._runs.state import Run
from bench._sources.spec import DatasetSpec
from bench._store.database import connect
from bench._store.run_tables import read_run, runs_by_study
from bench._study.identity import job_keys, method_hash
from bench._study.loading import StudyFile, find_study, load_study
from bench._study.model_files import download_checkpoints
from bench._study.named_pipelines import NamedPipeline
from bench._study.resolving import Resolved
from bench._study.spec import Study
from bench._study.splits import all_rows, outer_split, plan_splits
from bench._study.time_splits import times_of, without_newest_gap, without_untested_period
from bench._study.user_code import UserCode, trace_imports
from bench._task.classification import typed_labels
from bench._wording import Say, listed, quoted, wait_text

# Workers compile the kernels before their first job, outside its time limit.
_COMPILING_SECONDS = 120


class StudyChangedError(InputError):
    """The pipeline that a run has scored is no longer the one in the study."""


@dataclass(frozen=True)
class FitPlan:
    """A pipeline that is ready to be fitted, with its rows and what the benchmark expects of it."""

    recipe: Recipe
    # Without the rows that are too new to have been tested, or to have their final labels.
    table: Table
    estimate: dict[str, Any] | None
    # The last date among them, where the splits go by dates.
    trained_until: str | None
    seconds: float | None

    @property
    def rows(self) -> Ints:
        return all_rows(self.table, self.recipe.resampling)

    @property
    def rows_hash(self) -> str:
        """Identify the training rows, whatever else the table holds."""
        return hashlib.sha256(self.table.row_hashes()[self.rows].tobytes()).hexdigest()

    def fit(self) -> FittedModel:
        recipe = self.recipe
        model = (FittedClassifier if self.table.classes else FittedRegressor)(recipe)
        try:
            with time_limit(self.seconds):
                model._train(recipe, self.table, estimate=self.estimate)
        except OutOfTime:
            raise BenchgridError(
                f"{recipe.learner} was not fitted after {wait_text(self.seconds or 0)}, which is what the "
                "study's `job_timeout` allows for these rows."
            ) from None
        except BenchgridError:
            raise
        except Exception as error:
            raise BenchgridError(
                f"{recipe.learner} failed to fit: {type(error).__name__}: {error}"
            ) from error
        lost = recipe.pipeline.members.keys() - model.params_.get("weights", {}).keys()
        if lost and self.estimate is not None:
            raise BenchgridError(
                f"{listed(sorted(lost))} failed to fit on all rows, so {recipe.learner} would not be the "
                "ensemble that was scored."
            )
        model._trained_until = self.trained_until
        return model


def plan_fit(
    home: Home,
    reference: str | os.PathLike[str],
    dataset: str | None,
    learner: str | None,
    variant: str | None,
    warn: Say,
    run_id: str | None = None,
) -> FitPlan:
    """Choose the pipeline and the rows. With `run_id`, by that run's verdict and its stored table."""
    file = load_study(study_path(home, reference))
    spec, summary = _dataset(home, file, dataset) if run_id is None else _as_run(home, file, dataset, run_id)
    study = file.study.model_copy(update={"resampling": file.study.resampling.applied_to(summary)})
    download_checkpoints(study, [summary.task])
    resolved = resolved_for_one(home, file, summary)
    asked = candidates_of(resolved, learner, variant)
    candidates = {name: each for name, each in asked.items() if not beyond_limits(summary, each)} or asked
    keys = {
        name: job_keys(
            plan_splits(home, study.resampling, study.seed, summary, check=False).contents,
            study.seed,
            study.resampling,
            method_hash(named.pipeline),
            dataset_key_inputs(summary, named, study.resampling),
        )
        for name, named in candidates.items()
    }
    benchmark = last_benchmark(
        home, [run_id] if run_id else runs_by_study(home).get(study.name, []), summary.name
    )
    chosen = (
        next(iter(candidates))
        if len(candidates) == 1
        else leader_among(benchmark, keys, resolved, study.name)
    )
    named = candidates[chosen]
    if named.uses == registry.FITTED_MODEL:
        raise InputError(
            f"{named.learner} is fitted already, so keep using its file. To fit another, name the learner."
        )
    [checked] = validate_datasets(
        file, Resolved([named], resolved.metrics, {}), [StudyDataset(summary, True)]
    )
    if run_id is not None and (benchmark is None or benchmark.keys.get(chosen) not in keys[chosen]):
        raise StudyChangedError(f"Study {study.name} was changed after run {run_id}.")
    for warning in checked.summary.warnings:
        warn(warning)
    for alarm in benchmark.data_alarms if benchmark and run_id is None else ():
        warn(f"An alarm about the data is open, and the model may be fitted on faulty rows. {alarm}")
    estimate = estimate_of(benchmark, chosen, keys[chosen], warn)
    if benchmark is not None and estimate is not None and named.members:
        named = _with_scored_members(home, benchmark.run_id, summary.name, named)

    whole = Table.read(home.table(str(summary.content_hash)), summary.table_schema)
    table = without_untested_period(whole, study.resampling)
    trained_until = summary.newest_time
    if study.resampling.is_on_calendar:
        trained_until = str(np.datetime64(int(times_of(table).max()), "us"))
    if study.resampling.kind == "time" and not summary.official_splits:
        snapshot = Table.read(home.table(summary.snapshot_hash)) if summary.snapshot_hash else whole
        table = without_newest_gap(table, study.resampling, int(times_of(snapshot).max()))
    recipe = _recipe(replace(file, study=study), resolved, named, spec, summary, table)
    return FitPlan(recipe, table, estimate, trained_until, _allowed_seconds(study, whole, named))


def _with_scored_members(home: Home, run_id: str, dataset: str, named: NamedPipeline) -> NamedPipeline:
    """Leave out the members that an ensemble's jobs had to do without: those that failed or timed out."""
    with connect(home) as database:
        stored = database.execute(
            """SELECT ensemble_weights FROM history
            WHERE (run_id, dataset, learner, variant, status) = (?, ?, ?, ?, 'ok')""",
            [run_id, dataset, named.learner, named.pipeline.variant],
        ).fetchall()
    splits = Counter(name for (weights,) in stored for name in json.loads(weights))
    kept = [each for each in named.members if splits[each.learner] == max(splits.values(), default=0)]
    pipeline = named.pipeline.model_copy(update={"members": {each.learner: each.pipeline for each in kept}})
    return replace(named, pipeline=pipeline, members=tuple(kept))


def _allowed_seconds(study: Study, table: Table, named: NamedPipeline) -> float | None:
    """Scale `job_timeout` to the fit: its members, its extra rows, and a regressor's interval folds."""
    if study.job_timeout is None:
        return None
    growth = len(table.target) / len(outer_split(table, study.resampling, study.seed, 0)[0])
    jobs = max(len(named.members), 1) * (1 if table.classes else 1 + INTERVAL_FOLDS)
    return _COMPILING_SECONDS + study.job_timeout * jobs * growth**2


def study_path(home: Home, reference: str | os.PathLike[str]) -> Path:
    """The name of a study that has been run stands for the file or the dict that it was run from."""
    for run_id in reversed(runs_by_study(home).get(str(reference), [])):
        origin = read_run(home, run_id).origin
        path = file_of_run(home, str(reference), run_id) or Path(origin or "")
        if path.is_absolute() and path.is_file():
            return path
    try:
        return find_study(home, reference)
    except InputError:
        if str(reference) not in runs_by_study(home):
            raise
        raise InputError(
            f"The file of study {reference} is gone. Give the study's file or dict instead."
        ) from None


def _dataset(home: Home, file: StudyFile, name: str | None) -> tuple[DatasetSpec, DatasetSummary]:
    """Read the data set as a run would now."""
    readings = []

    def read(file: StudyFile) -> list[StudyDataset]:
        readings.append(_fetched(home, file, name))
        return [StudyDataset(readings[-1][1], True)]

    [dataset] = with_earlier_inferences(home, file, read)
    return readings[-1][0], dataset.summary


def _fetched(home: Home, file: StudyFile, name: str | None) -> tuple[DatasetSpec, DatasetSummary]:
    specs = file.study.datasets
    if name is None and len(specs) > 1:
        raise InputError(_which_dataset(file, [spec.name for spec in specs]))
    # Which sets a suite holds shows only once it is fetched.
    fitting = [spec for spec in specs if name in (None, spec.name)] or [
        spec for spec in specs if spec.openml_suite
    ]
    found = {
        prepared.summary.name: (spec, prepared.summary)
        for spec in fitting
        for prepared in fetch_in_detail(spec, home, requirements_of(file))
    }
    if name is None and len(found) != 1:
        raise InputError(_which_dataset(file, list(found)))
    if name is not None and name not in found:
        raise InputError(unknown_name("data set", name, [*found, *(spec.name for spec in specs)]))
    return found[name or next(iter(found))]


def _as_run(home: Home, file: StudyFile, name: str | None, run_id: str) -> tuple[DatasetSpec, DatasetSummary]:
    summaries = map(DatasetSummary.model_validate, json.loads(Run(home, run_id).summaries_path.read_bytes()))
    summary = next(each for each in summaries if each.name == name)
    specs = [spec for spec in file.study.datasets if spec.name == name or spec.openml_suite]
    if not (specs and summary.features and home.table(str(summary.content_hash)).exists()):
        raise InputError(f"Data set {name} of run {run_id} is no longer at hand. Run the study again.")
    return specs[0], summary


def _which_dataset(file: StudyFile, names: list[str]) -> str:
    return f"Study {file.study.name} has several data sets. Name the dataset to fit: {quoted(names, 10)}."


def _recipe(
    file: StudyFile,
    resolved: Resolved,
    named: NamedPipeline,
    spec: DatasetSpec,
    summary: DatasetSummary,
    table: Table,
) -> Recipe:
    study = file.study
    # Official splits have stratified inner folds, and the rows of a later `fit(X, y)` come without them.
    resampling = (
        study.resampling.model_copy(update={"stratify": True})
        if summary.official_splits
        else study.resampling
    )
    return Recipe(
        study=study.name,
        definition=file.text,
        dataset=summary.name,
        learner=named.learner,
        pipeline=named.pipeline,
        seed=study.seed,
        resampling=resampling,
        code=UserCode(_files_of(named, file, resolved)),
        columns=RowReader.of(table),
        classes=table.classes,
        labels=typed_labels(
            table.classes, are_strings=normalise_name(summary.target) in map(normalise_name, spec.text)
        ),
        positive=summary.positive,
        duplicates=summary.duplicates,
        date_order=spec.date_order,
        weights=summary.weights,
    )


def _files_of(named: NamedPipeline, file: StudyFile, resolved: Resolved) -> dict[str, bytes]:
    """The user's modules, and the checkpoints, that this one pipeline needs."""
    used: list[str] = []
    checkpoints = {}
    for pipeline in (each.pipeline for each in (named, *named.members)):
        values = [pipeline.fixed, *(each.examples() for each in pipeline.space.values())]
        used += [
            pipeline.estimator,
            *(step.use for step in pipeline.own_steps.values()),
            *dotted_names_in(values),
        ]
        used += [each.use for each in (pipeline.tuned_by, pipeline.rule_for) if each and each.use]
        if parameter := pipeline.learner().checkpoint_parameter:
            checkpoints[pipeline.fixed[parameter]] = resolved.files[pipeline.fixed[parameter]]
    return trace_imports([name for name in used if "." in name], file.folders).files | checkpoints
