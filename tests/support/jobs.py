"""Jobs run in this process, on tables that a test makes up."""

import tempfile
from pathlib import Path

import numpy as np

from bench._columns.schema import Schema
from bench._datasets.table import Table
from bench._methods.cache import Cache, Scope
from bench._pipeline.split_context import SplitContext
from bench._study.loading import load_study
from bench._study.resolving import resolve
from bench._worker.chunk import _attempt
from bench._worker.plan import Job, Plan
from tests.support.studies import write_study

SMALL_BUDGET = {"initial_per_parameter": 2, "steps_per_parameter": 1}
PAPER_LEARNERS = ["lda", "qda", "multinom", "naiveBayes", "rbfsvm", "nnet", "rpart", "randomForest"]
BOOSTERS = ["lightgbm", "xgboost", "catboost", "hist_gradient_boosting"]
PRESETS = [*BOOSTERS, "elastic_net"]


def table_of(values, target, categorical=(), **set_aside):
    """Whole numbers are classes, and floats a target of numbers."""
    values = np.array(values, float)
    levels = tuple(
        tuple(map(str, range(int(np.nanmax(column)) + 1))) if position in categorical else None
        for position, column in enumerate(values.T)
    )
    names = tuple(f"x{position}" for position in range(values.shape[1]))
    target = np.asarray(target)
    classes = () if target.dtype.kind == "f" else tuple(map(str, range(target.max() + 1)))
    return Table(values, Schema.plain(names, levels), levels, target, classes, set_aside)


def mixed_table(rows=90, seed=0):
    """Three classes; four numbers with outliers and missing values, and a category."""
    random = np.random.default_rng(seed)
    target = np.arange(rows) % 3
    numbers = random.standard_t(3, (rows, 4)) + target[:, None] * [1, 0.5, 0, 0]
    numbers[random.random(numbers.shape) < 0.03] = np.nan
    return table_of(np.column_stack([numbers, random.integers(2, size=rows)]), target, categorical=[4])


def plan_of(**settings):
    with tempfile.TemporaryDirectory() as folder:
        file = load_study(write_study(Path(folder), **({"tuning": SMALL_BUDGET} | settings)))
        resolved = resolve(file)
        pipelines = tuple(each.pipeline for each in resolved.pipelines)
    protocol = {name: getattr(file.study, name) for name in ("seed", "resampling", "job_timeout", "explain")}
    return Plan(
        run_id="run",
        pipelines=pipelines,
        metrics=resolved.metrics,
        outputs=("predictions", "traces"),
        **protocol,
    )


def cell_for(plan, table, iteration=0, cache=None, positive=None):
    return SplitContext(table, plan.resampling, plan.seed, iteration, Scope(cache), positive)


def run_cell(plan, table, iteration=0, order=None, cache=None, positive=None):
    """The records, by the pipeline's position. The jobs share one cache, as in a chunk."""
    split = cell_for(plan, table, iteration, cache or Cache(), positive)
    order = range(len(plan.pipelines)) if order is None else order
    return {
        position: _attempt(plan, split, Job("key", "table", iteration, position, 0), warm=True)
        for position in order
    }


def without_times(record):
    return {
        name: value.tolist() if isinstance(value, np.ndarray) else value
        for name, value in record.items()
        if not name.endswith(("seconds", "_at", "peak_memory_bytes"))
    }
