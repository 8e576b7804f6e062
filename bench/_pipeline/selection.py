"""All that a pipeline chooses on the inner folds: parameters, an ensemble's weights, calibration and rule."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from bench._arrays import Bools, Floats, Ints
from bench._methods.cache import Scope
from bench._methods.tuners.search import Trial
from bench._pipeline.calibration import Calibration
from bench._pipeline.fitted import FittedPipeline, fit_learner
from bench._pipeline.split_context import SplitContext
from bench._pipeline.thresholds import Decision, DecisionRule
from bench._pipeline.trials import TrialEnsemble, ensemble_of_trials, mixture_weights
from bench._pipeline.tuning import NestedSearch, Tuned
from bench._study.protocol import Pipeline
from bench._task.base import Predictions


class SelfValidatedFit(NamedTuple):
    """The final fit of a learner that validates itself, and the rows that it learned from."""

    pipeline: FittedPipeline
    rows: Ints


@dataclass(frozen=True)
class SearchResult:
    tuned: Tuned
    decision: Decision = field(default_factory=Decision)
    #: Each training row's uncalibrated output, from the inner fold that left it out. NaN where none did.
    out_of_fold: Floats | None = None
    #: For an ensemble: each member's choices and weight, by its name.
    members: Mapping[str, tuple[SearchResult, float]] = field(default_factory=dict)
    fitted: SelfValidatedFit | None = None
    #: For a learner with `forms`: the search, from which its other trials can be fitted.
    search: NestedSearch | None = None
    #: For the form `ensembled`: the trials that it has chosen.
    trials: TrialEnsemble | None = None


def choose(split: SplitContext, pipeline: Pipeline, *, as_member: bool = False) -> SearchResult:
    """Run a pipeline's nested cross-validation. `as_member` keeps the out-of-fold output for an ensemble."""
    if pipeline.members:
        chosen: dict[str, SearchResult | str] = {}
        for name, member in pipeline.members.items():
            try:
                chosen[name] = choose(split, member, as_member=True)
            except Exception as error:
                chosen[name] = f"{type(error).__name__}: {error}"
        return fit_ensemble(split, pipeline, chosen)
    table = split.table
    if reason := pipeline.beyond_limits(len(table.values), len(table.levels), len(table.classes)):
        raise ValueError(reason)
    if pipeline.learner().validates_itself:
        return _self_validated(split, pipeline)
    if not (pipeline.is_tuned or pipeline.decides or as_member):
        return SearchResult(Tuned())
    # The search tries bad settings on purpose, so only the final fit's warnings mean anything.
    with warnings.catch_warnings(action="ignore"):
        search = NestedSearch(split, pipeline)
        tuned = search.run() if pipeline.is_tuned else Tuned()
        if pipeline.form == "ensembled":
            trials = ensemble_of_trials(split, pipeline, search, tuned)
            return replace(from_trials(split, pipeline, tuned, trials), search=search)
        out_of_fold = search.out_of_fold(tuned.chosen) if pipeline.decides or as_member else None
        choices = _with_decision(split, pipeline, tuned, out_of_fold)
        return replace(choices, search=search) if pipeline.scores_trials else choices


def from_trials(split: SplitContext, pipeline: Pipeline, tuned: Tuned, trials: TrialEnsemble) -> SearchResult:
    """Return the choices of the form `ensembled`. Its members are calibrated together, and not one by one."""
    weights = {name: weight for name, (_, weight) in trials.members.items()}
    members = {
        name: (SearchResult(Tuned(chosen=chosen)), weight)
        for name, (chosen, weight) in trials.members.items()
    }
    chosen = {"weights": weights, "trials": {name: chosen for name, (chosen, _) in trials.members.items()}}
    tuned = replace(tuned, chosen=chosen, loss=trials.loss)
    return replace(_with_decision(split, pipeline, tuned, trials.out_of_fold), members=members, trials=trials)


def choices_of_trial(
    split: SplitContext, pipeline: Pipeline, search: NestedSearch, trial: Trial
) -> SearchResult:
    """Return what the pipeline would have chosen if this trial had won its search."""
    out_of_fold = search.out_of_fold(trial.parameters) if pipeline.decides else None
    return _with_decision(split, pipeline, Tuned(chosen=search.final_parameters(trial)), out_of_fold)


def _self_validated(split: SplitContext, pipeline: Pipeline) -> SearchResult:
    """Fit a learner that has its own inner folds. Their output serves the calibration and the rule."""
    fitted = fit_learner(split, pipeline, split.raw.take(split.train_rows), {}, Scope())
    results = fitted.model._pop_inner_results()
    assert results is not None
    output, weights = results.decoded(fitted.task)
    out_of_fold = None if np.isnan(output).all() else output
    choices = _with_decision(split, pipeline, Tuned(chosen={"weights": weights}), out_of_fold)
    return replace(choices, fitted=SelfValidatedFit(fitted, split.train_rows))


def restore(
    split: SplitContext, pipeline: Pipeline, chosen: dict[str, Any], out_of_fold: Floats | None
) -> SearchResult:
    """Rebuild a member's search result from what its job stored. No search runs again."""
    if out_of_fold is None and pipeline.learner().validates_itself:
        return _self_validated(split, pipeline)
    if out_of_fold is None:
        with warnings.catch_warnings(action="ignore"):
            out_of_fold = NestedSearch(split, pipeline).out_of_fold(chosen)
    return _with_decision(split, pipeline, Tuned(chosen=chosen), out_of_fold)


def fit_ensemble(
    split: SplitContext, pipeline: Pipeline, members: Mapping[str, SearchResult | str]
) -> SearchResult:
    """Weight the members by their out-of-fold output. A member that failed is given as its error message."""
    usable = {name: each for name, each in members.items() if isinstance(each, SearchResult)}
    outputs = {name: _calibrated(each) for name, each in usable.items() if each.out_of_fold is not None}
    problems = [
        f"Left out {name}, which failed: {each}"
        if isinstance(each, str)
        else f"Left out {name}, which failed on the inner folds"
        for name, each in members.items()
        if name not in outputs
    ]
    if not outputs:
        raise ValueError(f"no member is left. {problems[0]}")
    stacked = np.array(list(outputs.values()))
    weights, loss = mixture_weights(split, stacked, pipeline.tuned_by.method())
    by_name = dict(zip(outputs, weights.tolist(), strict=True))
    tuned = Tuned(chosen={"weights": by_name}, loss=loss, warnings=tuple(problems))
    choices = _with_decision(split, pipeline, tuned, np.tensordot(weights, stacked, 1))
    return replace(
        choices, members={name: (usable[name], weight) for name, weight in by_name.items() if weight}
    )


def _calibrated(choices: SearchResult) -> Floats:
    assert choices.out_of_fold is not None
    return choices.decision.calibrated(choices.out_of_fold)


def _with_decision(
    split: SplitContext, pipeline: Pipeline, tuned: Tuned, out_of_fold: Floats | None
) -> SearchResult:
    """Add the calibration and the decision rule, learned from the out-of-fold probabilities."""
    if not pipeline.decides:
        return SearchResult(tuned, out_of_fold=out_of_fold)
    task, predictions, calibration = split.task, None, None
    if out_of_fold is None:
        problem = (
            "The inner folds gave no probabilities, so nothing was calibrated and no threshold was searched"
        )
        tuned = replace(tuned, warnings=(*tuned.warnings, problem))
    else:
        is_scored = ~np.isnan(out_of_fold[:, 0]) & _has_trained_class(split, pipeline.tuning.folds)
        y_true, weights = split.targets(split.train_rows[is_scored])
        predictions = task.predictions(y_true, out_of_fold[is_scored], weights)
        if pipeline.calibration != "never":
            calibration = Calibration.learn(predictions, always=pipeline.calibration == "always")
        if calibration is not None:
            predictions = task.predictions(y_true, calibration.apply(out_of_fold[is_scored]), weights)
    decision = Decision(
        calibration, _rule(split, pipeline, predictions), keeps_classes=pipeline.calibration == "always"
    )
    return SearchResult(tuned, decision, out_of_fold)


def _has_trained_class(split: SplitContext, folds: int) -> Bools:
    """For each training row, whether the inner fold that left it out was trained on its class.

    Otherwise its class got the probability 0, which says nothing of the final model.
    """
    target = split.table.target
    is_trained = np.ones(len(target), bool)
    for train, left_out in split.inner_folds(folds):
        is_trained[left_out] = np.isin(target[left_out], target[train])
    return is_trained[split.train_rows]


def _rule(split: SplitContext, pipeline: Pipeline, predictions: Predictions | None) -> DecisionRule | None:
    task = split.task
    if pipeline.threshold is not None:
        assert task.positive is not None
        return DecisionRule.at_threshold(pipeline.threshold, task.positive)
    if pipeline.rule_for is None:
        return None
    metric = pipeline.rule_for.method()
    if pipeline.builtin == "baseline":
        constant = metric.baseline_predictions(
            task, task.summary(*split.targets(split.train_rows)), np.zeros(1)
        )
        return DecisionRule.always(constant.y_pred[0], len(task.labels))
    if metric.costs is not None:
        return DecisionRule(-metric.costs(task.labels))
    return None if predictions is None else DecisionRule.learn(predictions, metric)
