"""One job, from its split to its record."""

from __future__ import annotations

import json
import time
from datetime import UTC, datetime
from typing import Any

import numpy as np

from bench._arrays import Floats, Ints
from bench._methods.learners.model import require_finite
from bench._methods.tuners.search import best_of
from bench._worker.environment import own_environment, processor
from bench._worker.fitting import Cell, Fitted, Fitter
from bench._worker.metrics import score
from bench._worker.orders import Job
from bench._worker.timing import timed

Record = dict[str, Any]

_LONGEST_MESSAGE = 2000


def run_job(cell: Cell, job: Job, *, warm: bool) -> Record:
    """Raises whatever the learner raises. `warm` says that this process has run the pipeline before."""
    started = time.process_time()
    table, pipeline = cell.table, cell.plan.pipelines[job.pipeline]
    fitter = Fitter(cell, pipeline)
    tuning_started = time.perf_counter()
    trace = fitter.tune()
    tuning_seconds = time.perf_counter() - tuning_started if trace else 0.0
    best = best_of(trace) if trace else None
    chosen = best.parameters if best else {}

    train, target, test = (
        table.values[cell.train_rows],
        table.target[cell.train_rows],
        table.values[cell.test_rows],
    )
    fitted, training = timed(lambda: fitter.fit(chosen, train, target), warm=warm)
    predicted, predicting = timed(lambda: fitted.predict(test), warm=warm)
    record = _scored(cell, job, predicted, *_class_scores(fitted, test, len(table.classes)))

    notes = []
    if fitted.steps.whole_classes:
        names = [table.classes[label] for label in fitted.training.labels[fitted.steps.whole_classes]]
        notes.append(f"ro left degenerate classes whole: {', '.join(names)}")
    if best and best.score is None:
        notes.append("no point could be scored on the inner folds, so the first one was used")
    if "traces" in cell.plan.outputs and trace:
        record["trace_params"] = [json.dumps(each.parameters) for each in trace]
        record["trace_error"] = [each.score for each in trace]
    for phase, timing in (("train", training), ("predict", predicting)):
        record |= {f"{phase}_{name}": value for name, value in vars(timing).items()}
    return record | {
        "status": "ok",
        "notes": "; ".join(notes) or None,
        "tuning_seconds": tuning_seconds,
        "attributes": fitted.training.features.coded_width,
        "evaluations": len(trace),
        "params": json.dumps(chosen),
        "inner_error": best.score if best else None,
        "job_cpu_seconds": time.process_time() - started,
    }


def failure_record(cell: Cell, job: Job, status: str, message: str, cpu_seconds: float) -> Record:
    """The learner's failure, scored as the majority guess. Its probabilities are the class shares."""
    table = cell.table
    shares = np.bincount(table.target[cell.train_rows], minlength=len(table.classes)) / len(cell.train_rows)
    tested = len(cell.test_rows)
    return _scored(cell, job, np.full(tested, shares.argmax()), np.tile(shares, (tested, 1)), None) | {
        "status": status,
        "message": message[:_LONGEST_MESSAGE].encode(errors="replace").decode(),
        "job_cpu_seconds": cpu_seconds,
    }


def _class_scores(fitted: Fitted, test: Floats, classes: int) -> tuple[Floats | None, Floats | None]:
    """Probabilities and decision values, with a column for every class of the data set."""
    labels, model, features = fitted.training.labels, fitted.model, fitted.features(test)
    model._calibrate(fitted.steps.features, fitted.steps.target, len(labels))

    def widened(output: Floats | None) -> Floats | None:
        if output is None:
            return None
        full = np.zeros((features.rows, classes))
        full[:, labels] = require_finite(output)
        return full

    return widened(model._probabilities(features)), widened(model._decision_values(features))


def _scored(
    cell: Cell, job: Job, predicted: Ints, probabilities: Floats | None, ranking: Floats | None
) -> Record:
    plan, table, pipeline = cell.plan, cell.table, cell.plan.pipelines[job.pipeline]
    truth = table.target[cell.test_rows]
    record: Record = {
        **score(truth, predicted, len(table.classes), probabilities, ranking),
        "job_key": job.key,
        "run_id": plan.run_id,
        "train_rows": len(cell.train_rows),
        "test_rows": len(cell.test_rows),
        "modelled_seconds": job.modelled_seconds,
        "method": pipeline.method(plan.tuning),
        "timeout_seconds": plan.job_timeout,
        "stored_outputs": plan.outputs,
        "processor": processor(),
        "environment": own_environment(pipeline.libraries),
        "finished_at": datetime.now(UTC).replace(tzinfo=None),
    }
    if "predictions" in plan.outputs:
        record |= {
            "classes": table.classes,
            "test_row": cell.test_rows.astype(np.int32),
            "truth": truth.astype(np.int32),
            "predicted": predicted.astype(np.int32),
            "probabilities": None if probabilities is None else probabilities.astype(np.float32).ravel(),
        }
    return record
