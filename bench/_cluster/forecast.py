"""A job's CPU time, modelled from the data's shape and corrected by stored times.

Each method brings its own costs, in seconds on one 2.6 GHz core.
tests/speed/forecast.py checks them on other data sets.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from enum import Enum

from bench._datasets.summary import DatasetSummary
from bench._methods import registry
from bench._methods.base import Shape
from bench._methods.learners.base import Learner
from bench._study.protocol import Pipeline, learner_part, step_part
from bench._study.resampling import Resampling
from bench._worker.clock import SHORT_SECONDS

_JOB_SECONDS = 0.006
_TRIAL_SECONDS = 2e-5
# Per class, step and trial.
_STEP_SECONDS = 2e-5
# The share of the folds after the first that a trial still runs under `drop_losers`.
_SURVIVING = 0.45
# How many trials an ensemble of them typically has.
_ENSEMBLED_TRIALS = 4


class Basis(Enum):
    """What a job's forecast rests on. The value is the share of the forecast that the job takes at least."""

    #: Stored times of its pipeline, on a table of this shape.
    MEASURED = 0.8
    #: Its methods' cost models, or stored times on another shape.
    MODELLED = 0.1
    #: Nothing: a user's own code has not been timed yet.
    GUESSED = 0.0


def has_cost_model(pipeline: Pipeline) -> bool:
    """Whether the pipeline's learner and steps are built in, or are known to cost about as much as those."""
    is_known = bool(pipeline.builtin) or (
        registry.learner_with_similar_cost(pipeline.estimator) != registry.learner(pipeline.estimator)
    )
    return is_known and not pipeline.own_steps


def modelled_seconds(
    dataset: DatasetSummary,
    pipeline: Pipeline,
    resampling: Resampling,
    sharers: int,
    *,
    has_search: bool = False,
) -> float:
    """Model a job's CPU time: its search, its final fit, and a fixed overhead.

    `sharers` is the number of learners among which the steps' work is divided. With `has_search`, another
    job runs the search.
    """
    held_out = {"subsample": resampling.test_fraction, "time": 0.5}.get(resampling.kind, 1 / resampling.folds)
    variables = max(dataset.numeric + dataset.categorical, 1)
    width = variables if pipeline.input == "frame" else dataset.bounded_width or dataset.coded_width
    outer = Shape(max(dataset.rows, 10) * (1 - held_out), dataset.numeric, variables, width, dataset.classes)
    inner = replace(outer, rows=outer.rows * (1 - 1 / pipeline.tuning.folds))
    learner = (
        pipeline.learner() if pipeline.builtin else registry.learner_with_similar_cost(pipeline.estimator)
    )
    typical = {name: value for name, value in pipeline.fixed.items() if isinstance(value, int | float)}
    typical |= {
        name: sum(values_range.bounds) / 2
        for name, values_range in pipeline.space.items()
        if values_range.values is None
    }

    searching = 0.0
    if pipeline.is_tuned and not has_search:
        fit = learner.fit_seconds(inner, typical)
        searching = sum(
            _search_seconds(inner, pipeline, variant, learner, fit, sharers)
            for variant in pipeline.candidates
        )
    final = learner.fit_seconds(outer, typical) + 2e-8 * outer.entries + 3e-4
    final += sum(step.seconds(outer) for step in pipeline.steps(pipeline.variant).values())
    if pipeline.form == "ensembled":
        searching += _ENSEMBLED_TRIALS * final
    if pipeline.scores_trials and not has_search:
        searching += sum(pipeline.tuning.budget(len(pipeline.space))) * final
    # Short fits are timed several times.
    return (
        _JOB_SECONDS
        + min(searching, pipeline.tuning.time_limit or math.inf)
        + final * (3.5 if final < SHORT_SECONDS else 1)
    )


def _search_seconds(
    shape: Shape, pipeline: Pipeline, variant: str, learner: Learner, fit: float, sharers: int
) -> float:
    """Model the time of one variant's hyperparameter search. `fit` is the time of one inner fit."""
    space, tuning = pipeline.space_of(variant), pipeline.tuning
    trials: float = 1
    if space:
        trials = min(
            sum(tuning.budget(len(space))), math.prod(values_range.size for values_range in space.values())
        )
    # How many different tables the steps so far make of one fold, and how far other learners meet the same.
    tables = overlap = 1.0
    per_fold = trials * _TRIAL_SECONDS
    for name, step in pipeline.steps(variant).items():
        tuned = step_part(space, name)
        outcomes = min(trials, tables * step.outcomes(shape, tuned))
        share = 1 / (1 + overlap * (sharers - 1))
        per_fold += (tables if step.learns_once else outcomes) * step.seconds(shape) * share
        per_fold += trials * _STEP_SECONDS * shape.classes
        tables = outcomes
        overlap *= step.overlap(shape, tuned)
    learner_parameters = learner_part(space).keys()
    if learner_parameters - set(learner.free_parameters):
        per_fold += trials * fit
    elif learner_parameters:
        # One fit serves every value, so it is made for the largest of those that a table meets. Of k even
        # draws, that is 2k / (k + 1) times the typical one.
        draws = trials / tables
        per_fold += tables * fit * 2 * draws / (draws + 1)
    else:
        per_fold += tables * fit
    folds = 1 + (tuning.folds - 1) * _SURVIVING if tuning.drop_losers else tuning.folds
    return folds * per_fold + trials * registry.tuner(tuning.tuner).step_seconds


class Correction:
    """Scales modelled times by the ratio of measured to modelled: on this shape, or else for the method."""

    def __init__(self, measured: Iterable[tuple[str, float, float, int]]) -> None:
        """Take rows of method, modelled seconds, and the sum and count of the measured seconds."""
        self._sums: dict[object, list[float]] = defaultdict(lambda: [0.0, 0.0])
        for method, modelled, seconds, count in measured:
            for key in ((method, modelled), method):
                self._sums[key][0] += seconds
                self._sums[key][1] += modelled * count

    def apply(self, method: str, modelled: float) -> float:
        for key in ((method, modelled), method):
            if key in self._sums:
                return modelled * self._sums[key][0] / self._sums[key][1]
        return modelled

    def basis(self, method: str, modelled: float, pipeline: Pipeline) -> Basis:
        if (method, modelled) in self._sums:
            return Basis.MEASURED
        return Basis.MODELLED if method in self._sums or has_cost_model(pipeline) else Basis.GUESSED
