"""One job, from its split to its record."""

from __future__ import annotations

import json
import time
import warnings
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import numpy as np

from bench._datasets.table import Table
from bench._methods import registry
from bench._methods.cache import Cache, Scope
from bench._methods.features import Coding
from bench._pipeline.cell import Cell
from bench._pipeline.fitted import Fitter
from bench._pipeline.tuning import Tuned, tune
from bench._study.identity import method_hash
from bench._study.protocol import Pipeline
from bench._task.base import Predictions
from bench._worker.clock import awake_seconds
from bench._worker.environment import own_environment, processor
from bench._worker.orders import Job, Plan
from bench._worker.timing import timed

Record = dict[str, Any]

_LONGEST_MESSAGE = 2000
_LONGEST_WARNING = 300
_MOST_WARNINGS = 5
# These are for the authors of the code, and say nothing of the fit.
_IGNORED_WARNINGS = (
    DeprecationWarning,
    PendingDeprecationWarning,
    FutureWarning,
    ImportWarning,
    ResourceWarning,
)


def cell_of(plan: Plan, table: Table, job: Job, cache: Cache) -> Cell:
    view = plan.views[job.view]
    return Cell(
        table,
        plan.resampling,
        plan.seed,
        job.iteration,
        Scope(cache),
        view.column_types,
        view.positive,
        clock=awake_seconds,
    )


def run_job(plan: Plan, cell: Cell, job: Job, *, warm: bool) -> Record:
    """Raises whatever the learner raises. `warm` says that this process has run the pipeline before."""
    started = time.process_time()
    pipeline = plan.pipelines[job.pipeline]
    tuning_started = awake_seconds()
    tuned = tune(cell, pipeline)
    tuning_seconds = max(0.0, awake_seconds() - tuning_started) if tuned.trace else 0.0

    fitter, test = Fitter(cell, pipeline, tuned.chosen), cell.raw.take(cell.test_rows).ready(pipeline)
    with warnings.catch_warnings(record=True, action="always") as caught:
        fitted, training = timed(fitter.fit, warm=warm)
        _, predicting = timed(lambda: fitted.predict(test), warm=warm)
        fitted.finish()
        predictions = fitted.predictions(test, *cell.truth(cell.test_rows))
    record = _scored(plan, cell, job, predictions)
    notes = list(fitted.notes)
    if tuned.trace and tuned.loss is None:
        notes.append("no point could be scored on the inner folds, so the first one was used")
    for phase, timing in (("train", training), ("predict", predicting)):
        record |= {f"{phase}_{name}": value for name, value in vars(timing).items()}
    return (
        record
        | _of_search(plan, pipeline, tuned)
        | {
            "status": "ok",
            "notes": "; ".join(notes) or None,
            "warnings": [_plain(text, _LONGEST_WARNING) for text in (*tuned.warnings, *_distinct(caught))],
            "tuning_seconds": tuning_seconds,
            "attributes": cell.shared.get("attributes", lambda: _attributes(cell)),
            "job_cpu_seconds": time.process_time() - started,
        }
    )


def _attributes(cell: Cell) -> int:
    """The training rows' columns after one-hot coding, whether or not the learner takes them so."""
    is_categorical = np.array([levels is not None for levels in cell.table.levels])
    return int(np.maximum(Coding.learn(cell.table.values[cell.train_rows], is_categorical).levels, 1).sum())


def failure_record(plan: Plan, cell: Cell, job: Job, status: str, message: str, cpu_seconds: float) -> Record:
    """The learner's failure, scored as the majority guess. Its probabilities are the class shares."""
    target = cell.table.target
    summary = cell.task.summary(target[cell.train_rows], None)
    return _scored(
        plan, cell, job, cell.task.guess(summary, target[cell.test_rows], None, None, "squared")
    ) | {
        "status": status,
        "message": _plain(message, _LONGEST_MESSAGE),
        "warnings": [],
        "job_cpu_seconds": cpu_seconds,
    }


def _of_search(plan: Plan, pipeline: Pipeline, tuned: Tuned) -> Record:
    metric = pipeline.tuned_by.method()

    def as_score(loss: float | None) -> float | None:
        return None if loss is None else metric.loss(loss)

    record: Record = {
        "evaluations": len(tuned.trace),
        "params": json.dumps(tuned.chosen),
        "tuned_by": metric.name,
        "inner_score": as_score(tuned.loss),
        "cut_short": tuned.cut_short,
    }
    if "traces" in plan.outputs and tuned.trace:
        record["trace_params"] = [json.dumps(each.parameters) for each in tuned.trace]
        record["trace_score"] = [as_score(each.score) for each in tuned.trace]
    return record


def _scored(plan: Plan, cell: Cell, job: Job, predictions: Predictions) -> Record:
    table, pipeline = cell.table, plan.pipelines[job.pipeline]
    probabilities = (
        None if predictions.probabilities is None else predictions.probabilities.astype(np.float32)
    )
    record: Record = {
        **_scores(plan, cell, predictions, probabilities),
        "job_key": job.key,
        "run_id": plan.run_id,
        "train_rows": len(cell.train_rows),
        "test_rows": len(cell.test_rows),
        "classes": table.classes,
        "train_class_rows": np.bincount(table.target[cell.train_rows], minlength=len(table.classes)),
        "test_class_rows": predictions.true_rows,
        "modelled_seconds": job.modelled_seconds,
        "method": method_hash(pipeline),
        "timeout_seconds": plan.job_timeout,
        "stored_outputs": plan.outputs,
        "cores": pipeline.cores,
        "gpus": pipeline.gpus,
        "processor": processor(),
        "environment": own_environment(pipeline.libraries),
        "finished_at": datetime.now(UTC).replace(tzinfo=None),
    }
    if "predictions" in plan.outputs:
        record |= {
            "test_row": cell.test_rows.astype(np.int32),
            "truth": predictions.truth.astype(np.int32),
            "predicted": predictions.predicted.astype(np.int32),
            "probabilities": None if probabilities is None else probabilities.ravel(),
        }
    return record


# These go by what is not stored: decision values, and probabilities too small for 32 bits.
_EXACT = ("auc", "cross_entropy")


def _scores(plan: Plan, cell: Cell, predictions: Predictions, stored: Any) -> Record:
    """From the probabilities as they are stored, so that computing one later gives the same value."""
    as_stored = replace(
        predictions, probabilities=None if stored is None else stored.astype(np.float64), decision_values=None
    )
    scores = {}
    for metric in (*registry.builtin_metrics(cell.task.name), plan.metrics[cell.task.name].method()):
        score_id = metric.score_id(cell.positive)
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
    return list(dict.fromkeys(texts))[:_MOST_WARNINGS]


def _plain(text: str, longest: int) -> str:
    return text[:longest].encode(errors="replace").decode()
