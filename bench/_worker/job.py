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
from bench._pipeline.fitted import FittedPipeline, Fitter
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
from bench._worker.plan import Job, Plan

_LONGEST_MESSAGE = 2000
_LONGEST_WARNING = 300
_MAX_WARNINGS = 5
# These are for the authors of the code, and say nothing of the fit.
_IGNORED_WARNINGS = (
    DeprecationWarning,
    PendingDeprecationWarning,
    FutureWarning,
    ImportWarning,
    ResourceWarning,
)
# These go by what is not stored: decision values, and probabilities too small for 32 bits.
_EXACT = ("auc", "cross_entropy")
_TIMES = ("train_seconds", "train_cpu_seconds", "predict_seconds", "predict_cpu_seconds")


def context_of_job(plan: Plan, table: Table, job: Job, cache: Cache) -> SplitContext:
    view = plan.views[job.view]
    return SplitContext(
        replace(table, schema=view.table_schema or table.schema),
        plan.resampling,
        plan.seed,
        job.iteration,
        Scope(cache),
        view.positive,
        clock=awake_seconds,
    )


def run_job(
    plan: Plan, split: SplitContext, job: Job, *, warm: bool, members: Mapping[str, Record] | None = None
) -> Record:
    """Raises whatever the learner raises.

    `warm` says that this process has run the pipeline before. `members` has the stored records of an
    ensemble's members, by their names.
    """
    started, pipeline = time.process_time(), plan.pipelines[job.pipeline]
    if pipeline.members:
        choices, predictions, record = _mixed(split, pipeline, members or {})
        record["member_runs"] = " ".join(each["run_id"] for each in (members or {}).values())
        fitted = Fitter(split, pipeline, choices).fit() if plan.explain.importance else None
    else:
        is_member = any(pipeline in each.members.values() for each in plan.ensembles)
        choices, predictions, record, fitted = _fitted(split, pipeline, warm=warm, as_member=is_member)
    record |= _scored(plan, split, job, predictions) | _of_choices(plan, split, pipeline, choices)
    with warnings.catch_warnings(action="ignore"):
        record |= _explained(plan, split, pipeline, fitted)
    return record | {
        "status": "ok",
        "warnings": [
            _plain(text, _LONGEST_WARNING) for text in (*choices.tuned.warnings, *record["warnings"])
        ],
        "attributes": split.shared.get("attributes", lambda: _attributes(split)),
        "job_cpu_seconds": time.process_time() - started,
    }


def failure_record(
    plan: Plan, split: SplitContext, job: Job, status: str, message: str, cpu_seconds: float
) -> Record:
    """The learner's failure, scored as a guess."""
    task, pipeline = split.task, plan.pipelines[job.pipeline]
    loss = pipeline.rule_for.method().loss_of if pipeline.rule_for else None
    summary = task.summary(*split.targets(split.train_rows))
    guess = task.baseline_predictions(
        summary, *split.targets(split.test_rows), loss, pipeline.objective or "squared"
    )
    return _scored(plan, split, job, guess) | {
        "status": status,
        "message": _plain(message, _LONGEST_MESSAGE),
        "warnings": [],
        "job_cpu_seconds": cpu_seconds,
    }


def _fitted(
    split: SplitContext, pipeline: Pipeline, *, warm: bool, as_member: bool
) -> tuple[SearchResult, Predictions, Record, FittedPipeline]:
    started = awake_seconds()
    choices = choose(split, pipeline, as_member=as_member)
    has_folds = pipeline.is_tuned or choices.out_of_fold is not None
    record: Record = {"tuning_seconds": max(0.0, awake_seconds() - started) if has_folds else 0.0}
    fitter, test = Fitter(split, pipeline, choices), prepared_for(pipeline, split.raw.take(split.test_rows))
    with warnings.catch_warnings(record=True, action="always") as caught:
        fitted, training = timed(fitter.fit, warm=warm)
        fitted.finish()
        _, predicting = timed(lambda: fitted.predict(test), warm=warm)
        predictions = fitted.predictions(test, *split.targets(split.test_rows))
    for phase, timing in (("train", training), ("predict", predicting)):
        record |= {f"{phase}_{name}": value for name, value in vars(timing).items()}
    notes = list(fitted.notes)
    if choices.tuned.trace and choices.tuned.loss is None:
        notes.append("no point could be scored on the inner folds, so the first one was used")
    record |= {"notes": "; ".join(notes) or None, "warnings": _distinct(caught)}
    if as_member and choices.out_of_fold is not None:
        record["out_of_fold"] = choices.out_of_fold.ravel()
    return choices, predictions, record, fitted


def _mixed(
    split: SplitContext, pipeline: Pipeline, stored: Mapping[str, Record]
) -> tuple[SearchResult, Predictions, Record]:
    """An ensemble, from its members' records. Its times are theirs and its own."""
    records: dict[str, Record] = {}
    chosen: dict[str, SearchResult | str] = {}
    for name, member in pipeline.members.items():
        try:
            chosen[name], records[name] = _member(split, member, stored.get(name))
        except Exception as error:
            chosen[name] = str(error)
    started = awake_seconds()
    choices = fit_ensemble(split, pipeline, chosen)
    used = {name: records[name] for name in choices.members}
    output = sum(
        weight
        * np.asarray(used[name][split.task.output_column], np.float64).reshape(len(split.test_rows), -1)
        for name, (_, weight) in choices.members.items()
    )
    y_true, weights = split.targets(split.test_rows)
    predictions = split.task.predictions(y_true, choices.decision.calibrated(np.asarray(output)), weights)
    if choices.decision.sets_classes:
        predictions = predictions.with_y_pred(choices.decision.classes(np.asarray(predictions.probabilities)))
    record: Record = {column: sum(each[column] for each in used.values()) for column in _TIMES}
    searching = sum(each["tuning_seconds"] for each in records.values()) + max(0.0, awake_seconds() - started)
    return choices, predictions, record | {"tuning_seconds": searching, "warnings": []}


def _member(split: SplitContext, member: Pipeline, record: Record | None) -> tuple[SearchResult, Record]:
    """What its record lacks is computed here."""
    if record is not None and record["status"] != "ok":
        raise ValueError(record["message"])
    if record is None or record[split.task.output_column] is None:
        choices, predictions, record, _ = _fitted(split, member, warm=True, as_member=True)
        return choices, record | split.task.to_record(predictions)
    started, known = awake_seconds(), record["out_of_fold"]
    known = None if known is None else np.reshape(known, (len(split.train_rows), -1))
    choices = restore(split, member, json.loads(record["params"]), known)
    is_added = known is None and not (member.is_tuned or member.decides)
    return choices, record | {
        "tuning_seconds": record["tuning_seconds"] + is_added * (awake_seconds() - started)
    }


def _attributes(split: SplitContext) -> int:
    """The training rows' columns after one-hot coding, whether or not the learner takes them so."""
    is_categorical = np.array([levels is not None for levels in split.table.levels])
    return int(np.maximum(Coding.learn(split.table.values[split.train_rows], is_categorical).levels, 1).sum())


def _of_choices(plan: Plan, split: SplitContext, pipeline: Pipeline, choices: SearchResult) -> Record:
    metric, tuned, rule = pipeline.tuned_by.method(), choices.tuned, choices.decision.rule

    def as_score(loss: float | None) -> float | None:
        return None if loss is None else metric.loss(loss)

    record: Record = {
        "evaluations": len(tuned.trace),
        "params": json.dumps(tuned.chosen),
        "tuned_by": metric.name if pipeline.is_tuned or pipeline.members else None,
        "inner_score": as_score(tuned.loss),
        "cut_short": tuned.cut_short,
        "calibrated": choices.decision.calibration is not None,
        "threshold": rule and rule.threshold(split.task),
        "decision_rule": rule and json.dumps(rule.describe(split.task)),
        "ensemble_weights": json.dumps(tuned.chosen["weights"]) if pipeline.members else None,
    }
    if "traces" in plan.outputs and tuned.trace:
        record["trace_params"] = [json.dumps(each.parameters) for each in tuned.trace]
        record["trace_score"] = [as_score(each.score) for each in tuned.trace]
    return record


def _explained(plan: Plan, split: SplitContext, pipeline: Pipeline, fitted: FittedPipeline | None) -> Record:
    explain, metric = plan.explain, plan.metrics[split.task.name].method()
    features = split.table.columns
    record: Record = {
        "stored_outputs": [*plan.outputs, *explain.outputs(metric.score_id(split.positive), features)]
    }
    if explain.importance and fitted is not None:
        found = importances(split, fitted, metric)
        record["importance_features"] = [
            json.dumps([features[place] for place in each.columns]) for each in found
        ]
        record["importance_values"] = [each.value for each in found]
        record["importance_errors"] = [each.error for each in found]
    if explain.curve and pipeline.builtin != registry.FITTED_MODEL:
        points = [score_with_share(split, pipeline, share, metric) for share in explain.curve]
        record |= {
            "curve_shares": explain.curve,
            "curve_rows": [rows for rows, _ in points],
            "curve_scores": [score for _, score in points],
        }
    return record


def _scored(plan: Plan, split: SplitContext, job: Job, predictions: Predictions) -> Record:
    table, pipeline, task = split.table, plan.pipelines[job.pipeline], split.task
    record: Record = {
        **_scores(plan, split, predictions),
        "job_key": job.key,
        "run_id": plan.run_id,
        "train_rows": len(split.train_rows),
        "test_rows": len(split.test_rows),
        "classes": table.classes,
        "training_summary": task.summary(*split.targets(split.train_rows)),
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
        # The score of a guess still needs the truth.
        return record | {task.true_column: stored[task.true_column]}
    groups = split.shared.get("groups", lambda: groups_of_rows(table, plan.resampling))
    record["test_row"] = split.test_rows.astype(np.int32)
    if groups is not None:
        record["test_groups"] = groups[split.test_rows].astype(np.int32)
    return record | stored


def _scores(plan: Plan, split: SplitContext, predictions: Predictions) -> Record:
    """From the probabilities as they are stored, so that computing one later gives the same value."""
    exact = predictions.probabilities
    stored = None if exact is None else exact.astype(np.float32).astype(np.float64)
    as_stored, scores = replace(predictions, probabilities=stored, decision_values=None), {}
    for metric in (*registry.builtin_metrics(split.task.name), plan.metrics[split.task.name].method()):
        score_id = metric.score_id(split.positive)
        # A metric that raises is no failure of the learner. The run tries it again, and says why.
        if score_id not in scores:
            with suppress(Exception):
                scores[score_id] = metric.score(predictions if metric.id in _EXACT else as_stored)
    return {"score_ids": list(scores), "score_values": list(scores.values())}


def _distinct(caught: Iterable[warnings.WarningMessage]) -> list[str]:
    """Each warning's first paragraph, in one line."""
    texts = []
    for each in caught:
        if not issubclass(each.category, _IGNORED_WARNINGS):
            paragraph = str(each.message).strip().partition("\n\n")[0]
            texts.append(f"{each.category.__name__}: {' '.join(paragraph.split())}")
    return list(dict.fromkeys(texts))[:_MAX_WARNINGS]


def _plain(text: str, longest: int) -> str:
    return text[:longest].encode(errors="replace").decode()
