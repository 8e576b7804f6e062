"""One job, from its split to its record."""

from __future__ import annotations

import json
import time
import warnings
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np

from bench._datasets.table import Table
from bench._methods import registry
from bench._methods.cache import Cache, Scope
from bench._methods.features import Coding
from bench._pipeline.fitted import FittedPipeline
from bench._pipeline.fitter import Fitter
from bench._pipeline.importance import importances, score_with_share
from bench._pipeline.preprocessing import prepared_for
from bench._pipeline.selection import SearchResult, choose, fit_ensemble, restore
from bench._pipeline.split_context import SplitContext
from bench._store.records import Record
from bench._study.identity import method_hash
from bench._study.protocol import Pipeline
from bench._study.splits import groups_of_rows
from bench._task.base import Predictions
from bench._worker.clock import awake_seconds, timed
from bench._worker.environment import installed_environment, processor
from bench._worker.footprint import peak_memory_bytes, pickled_bytes, reset_peak_memory
from bench._worker.forms import restore_trials, trial_columns
from bench._worker.plan import Job, Plan

# The name by which an ensemble of trials gets the record of its search.
SEARCH = "search"
_MAX_MESSAGE_LENGTH = 2000
_MAX_WARNING_LENGTH = 300
_MAX_WARNINGS = 5
# These are for the authors of the code, and say nothing of the fit.
_IGNORED_WARNINGS = (
    DeprecationWarning,
    PendingDeprecationWarning,
    FutureWarning,
    ImportWarning,
    ResourceWarning,
)
# These need what is not stored: decision values, and probabilities too small for 32 bits.
_METRICS_ON_EXACT_OUTPUT = ("auc", "cross_entropy")
_TIMINGS = ("seconds", "cpu_seconds", "spread_seconds")
_TIMES = ("train_seconds", "train_cpu_seconds", "predict_seconds", "predict_cpu_seconds")


def context_of_job(plan: Plan, table: Table, job: Job, cache: Cache) -> SplitContext:
    """Return the context of the job's split, which the jobs on that split share."""
    view = plan.views[job.view]
    return SplitContext(
        replace(table, schema=view.table_schema or table.schema),
        view.resampling or plan.resampling,
        plan.seed,
        job.iteration,
        Scope(cache),
        view.positive,
        clock=awake_seconds,
    )


def run_job(
    plan: Plan, split: SplitContext, job: Job, *, warm: bool, members: Mapping[str, Record] | None = None
) -> Record:
    """Run one job, and return its record. Raises whatever the learner raises.

    `warm` says that this process has run the pipeline before. `members` has the stored records of an
    ensemble's members, by their names.
    """
    started, planned = time.process_time(), plan.pipelines[job.pipeline]
    pipeline = planned.with_seed(job.seed)
    split.shared.cache.start_job()
    reset_peak_memory()
    if pipeline.members:
        search, predictions, record = _run_ensemble(split, pipeline, members or {})
        fitted = Fitter(split, pipeline, search).fit() if plan.explain.importance else None
    else:
        is_member = any(planned in ensemble.members.values() for ensemble in plan.ensembles)
        search, predictions, record, fitted = _run_pipeline(
            split, pipeline, warm=warm, as_member=is_member, searched=(members or {}).get(SEARCH)
        )
    if pipeline.members or members:
        record["member_runs"] = " ".join(member["run_id"] for member in (members or {}).values())
    record["peak_memory_bytes"] = peak_memory_bytes()
    record = (
        _search_columns(plan, split, pipeline, search)
        | record
        | _result_columns(plan, split, job, predictions)
    )
    with warnings.catch_warnings(action="ignore"):
        record |= _explanation_columns(plan, split, pipeline, fitted)
        if search.search is not None:
            metric = plan.metric_for(split.task).method()
            record |= trial_columns(split, pipeline, search, metric, with_scores="traces" in plan.outputs)
            record["stored_outputs"] += pipeline.trial_outputs(metric.score_id(split.positive))
    return record | {
        "status": "ok",
        "warnings": [
            _truncated(text, _MAX_WARNING_LENGTH) for text in (*search.tuned.warnings, *record["warnings"])
        ],
        "attributes": split.shared.get("attributes", lambda: _attributes(split)),
        "job_cpu_seconds": time.process_time() - started,
    }


def failure_record(
    plan: Plan, split: SplitContext, job: Job, status: str, message: str, cpu_seconds: float
) -> Record:
    """Return the record of a failed job. It is scored as the baseline, a constant prediction."""
    task, pipeline = split.task, plan.pipelines[job.pipeline]
    loss = pipeline.rule_for.method().loss_of if pipeline.rule_for else None
    summary = task.summary(*split.targets(split.train_rows), pipeline.objective)
    baseline = task.baseline_predictions(
        summary, *split.targets(split.test_rows), loss, pipeline.objective or "squared"
    )
    return _result_columns(plan, split, job, baseline) | {
        "status": status,
        "message": _truncated(message, _MAX_MESSAGE_LENGTH),
        "warnings": [],
        "job_cpu_seconds": cpu_seconds,
    }


def _run_pipeline(
    split: SplitContext, pipeline: Pipeline, *, warm: bool, as_member: bool, searched: Record | None = None
) -> tuple[SearchResult, Predictions, Record, FittedPipeline]:
    """Tune, fit and predict with one pipeline, and time the final fit and the prediction.

    For the form `ensembled`, `searched` is the record of the job that has run the search, if one has.
    """
    started, training = split.seconds(), None
    record: Record = {"tuning_seconds": 0.0}
    if pipeline.learner().validates_itself:
        # Its inner folds are part of its fit.
        search, training = timed(lambda: choose(split, pipeline), warm=True)
    else:
        if searched is None:
            search = choose(split, pipeline, as_member=as_member)
        else:
            search, record = restore_trials(split, pipeline, searched)
        if pipeline.is_tuned or search.out_of_fold is not None:
            record["tuning_seconds"] += max(0.0, split.seconds() - started)
    fitter = Fitter(split, pipeline, search)
    test = prepared_for(pipeline, split.raw.take(split.test_rows))
    with warnings.catch_warnings(record=True, action="always") as caught:
        fitted, training = (fitter.fit(), training) if training else timed(fitter.fit, warm=warm)
        fitted.finish()
        _, predicting = timed(lambda: fitted.predict(test), warm=warm)
        predictions = fitted.predictions(test, *split.targets(split.test_rows))
    for phase, timing in (("train", training), ("predict", predicting)):
        record |= {f"{phase}_{name}": getattr(timing, name) for name in _TIMINGS}
    record["cold_cpu_seconds"] = training.cold_cpu_seconds + predicting.cold_cpu_seconds
    record["model_bytes"] = pickled_bytes(fitted)
    notes = list(fitted.notes)
    if search.tuned.trace and search.tuned.loss is None:
        notes.append("no trial could be scored on the inner folds, so the first one was used")
    record |= {"notes": "; ".join(notes) or None, "warnings": _warning_texts(caught)}
    if as_member and search.out_of_fold is not None:
        record["out_of_fold"] = search.out_of_fold.ravel()
    return search, predictions, record, fitted


def _run_ensemble(
    split: SplitContext, pipeline: Pipeline, stored: Mapping[str, Record]
) -> tuple[SearchResult, Predictions, Record]:
    """Build an ensemble's predictions from its members' records. Its times are theirs and its own."""
    records: dict[str, Record] = {}
    chosen: dict[str, SearchResult | str] = {}
    for name, member in pipeline.members.items():
        try:
            chosen[name], records[name] = _member_result(split, member, stored.get(name))
        except Exception as error:
            chosen[name] = str(error)
    started = awake_seconds()
    search = fit_ensemble(split, pipeline, chosen)
    used = {name: records[name] for name in search.members}
    output = sum(
        weight
        * np.asarray(used[name][split.task.output_column], np.float64).reshape(len(split.test_rows), -1)
        for name, (_, weight) in search.members.items()
    )
    y_true, weights = split.targets(split.test_rows)
    predictions = split.task.predictions(y_true, search.decision.calibrated(np.asarray(output)), weights)
    if search.decision.sets_classes:
        predictions = predictions.with_y_pred(search.decision.classes(np.asarray(predictions.probabilities)))
    record: Record = {
        column: sum(member_record[column] for member_record in used.values()) for column in _TIMES
    }
    sizes = [member_record["model_bytes"] for member_record in used.values()]
    record["model_bytes"] = None if None in sizes else sum(sizes)
    searching = sum(member_record["tuning_seconds"] for member_record in records.values()) + max(
        0.0, awake_seconds() - started
    )
    return search, predictions, record | {"tuning_seconds": searching, "warnings": []}


def _member_result(
    split: SplitContext, member: Pipeline, record: Record | None
) -> tuple[SearchResult, Record]:
    """Restore a member's search result from its record, and compute what the record lacks."""
    if record is not None and record["status"] != "ok":
        raise ValueError(record["message"])
    if record is None or record[split.task.output_column] is None:
        search, predictions, record, _ = _run_pipeline(split, member, warm=True, as_member=True)
        return search, record | split.task.to_record(predictions)
    started = awake_seconds()
    out_of_fold = record["out_of_fold"]
    if out_of_fold is not None:
        out_of_fold = np.reshape(out_of_fold, (len(split.train_rows), -1))
    search = restore(split, member, json.loads(record["params"]), out_of_fold)
    if out_of_fold is None and not (member.is_tuned or member.decides):
        # The member's own job had no inner folds, so their time is the ensemble's to add.
        record = record | {"tuning_seconds": record["tuning_seconds"] + awake_seconds() - started}
    return search, record


def _attributes(split: SplitContext) -> int:
    """Count the training rows' columns after one-hot coding, whether or not the learner takes them so."""
    is_categorical = np.array([levels is not None for levels in split.table.levels])
    return int(np.maximum(Coding.learn(split.table.values[split.train_rows], is_categorical).levels, 1).sum())


def _search_columns(plan: Plan, split: SplitContext, pipeline: Pipeline, search: SearchResult) -> Record:
    """Return a record's columns on the search: hyperparameters, trials, calibration and decision rule."""
    metric, tuned, rule = pipeline.tuned_by.method(), search.tuned, search.decision.rule

    def as_score(loss: float | None) -> float | None:
        return None if loss is None else metric.loss(loss)

    record: Record = {
        "evaluations": len(tuned.trace),
        "params": json.dumps(tuned.chosen),
        "tuned_by": metric.name if pipeline.is_tuned or pipeline.members else None,
        # The weights of trials may go by another metric than their search did.
        "inner_score": None
        if search.trials and pipeline.mixed_by != pipeline.tuned_by
        else as_score(tuned.loss),
        "cut_short": tuned.cut_short,
        "calibrated": search.decision.calibration is not None,
        "threshold": rule and rule.threshold(split.task),
        "decision_rule": rule and json.dumps(rule.describe(split.task)),
        "ensemble_weights": json.dumps(tuned.chosen["weights"])
        if pipeline.members or search.fitted
        else None,
    }
    if "traces" in plan.outputs and tuned.trace:
        record["trace_params"] = [json.dumps(trial.parameters) for trial in tuned.trace]
        record["trace_score"] = [as_score(trial.score) for trial in tuned.trace]
        record["trace_seconds"] = tuned.trial_seconds
    return record


def _explanation_columns(
    plan: Plan, split: SplitContext, pipeline: Pipeline, fitted: FittedPipeline | None
) -> Record:
    """Return a record's permutation importances and learning curve, where the study asks for them."""
    explain, metric = plan.explain, plan.metric_for(split.task).method()
    features = split.table.columns
    labelled_rows = len(split.table.target) if split.table.classes else 0
    explained = explain.outputs(metric.score_id(split.positive), features, labelled_rows)
    record: Record = {"stored_outputs": [*plan.outputs, *explained]}
    if explain.importance and fitted is not None:
        results = importances(split, fitted, metric)
        record["importance_features"] = [
            json.dumps([features[column] for column in importance.columns]) for importance in results
        ]
        record["importance_values"] = [importance.value for importance in results]
        record["importance_errors"] = [importance.error for importance in results]
    if explain.curve and pipeline.builtin != registry.FITTED_MODEL:
        points = [score_with_share(split, pipeline, share, metric) for share in explain.curve]
        record |= {
            "curve_shares": explain.curve,
            "curve_rows": [rows for rows, _ in points],
            "curve_scores": [score for _, score in points],
        }
    return record


def _result_columns(plan: Plan, split: SplitContext, job: Job, predictions: Predictions) -> Record:
    """Return the columns that every record has: identity, scores, provenance and predictions."""
    table, pipeline, task = split.table, plan.pipelines[job.pipeline], split.task
    record: Record = {
        **_score_columns(plan, split, predictions),
        "job_key": job.key,
        "run_id": plan.run_id,
        "train_rows": len(split.train_rows),
        "test_rows": len(split.test_rows),
        "classes": table.classes,
        "training_summary": task.summary(*split.targets(split.train_rows), pipeline.objective),
        "test_weights": predictions.weights,
        "modelled_seconds": job.modelled_seconds,
        "method": method_hash(pipeline),
        "timeout_seconds": plan.job_timeout,
        "stored_outputs": plan.outputs,
        "cores": pipeline.cores,
        "gpus": pipeline.gpus or pipeline.spare_gpus,
        "processor": processor(),
        "environment": installed_environment(pipeline.libraries),
        "finished_at": datetime.now(UTC).replace(tzinfo=None),
    }
    stored = task.to_record(predictions)
    if "predictions" not in plan.outputs:
        # The baseline's score still needs the true values.
        return record | {task.true_column: stored[task.true_column]}
    groups = split.shared.get("groups", lambda: groups_of_rows(table, split.resampling))
    record["test_row"] = split.test_rows.astype(np.int32)
    if groups is not None:
        record["test_groups"] = groups[split.test_rows].astype(np.int32)
    return record | stored


def _score_columns(plan: Plan, split: SplitContext, predictions: Predictions) -> Record:
    """Score by every metric, from the probabilities as they are stored, so that a later score agrees."""
    exact = predictions.probabilities
    stored = None if exact is None else exact.astype(np.float32).astype(np.float64)
    as_stored = replace(predictions, probabilities=stored, decision_values=None)
    scores = {}
    for metric in (*registry.builtin_metrics(split.task.name), plan.metric_for(split.task).method()):
        score_id = metric.score_id(split.positive)
        # A metric that raises is no failure of the learner. The run tries it again, and says why.
        if score_id not in scores:
            with suppress(Exception):
                scores[score_id] = metric.score(
                    predictions if metric.id in _METRICS_ON_EXACT_OUTPUT else as_stored
                )
    return {"score_ids": list(scores), "score_values": list(scores.values())}


def _warning_texts(caught: Iterable[warnings.WarningMessage]) -> list[str]:
    """Return the first paragraph of each distinct warning, in one line."""
    texts = []
    for warning in caught:
        if not issubclass(warning.category, _IGNORED_WARNINGS):
            paragraph = str(warning.message).strip().partition("\n\n")[0]
            texts.append(f"{warning.category.__name__}: {' '.join(paragraph.split())}")
    return list(dict.fromkeys(texts))[:_MAX_WARNINGS]


def _truncated(text: str, max_length: int) -> str:
    return text[:max_length].encode(errors="replace").decode()
