"""The nested search of one pipeline on one outer split."""

from __future__ import annotations

import json
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from bench._arrays import Floats
from bench._methods import registry
from bench._methods.learners.model import Fold, Model, Validation
from bench._methods.third_party import Context
from bench._methods.tuners.race import Race
from bench._methods.tuners.search import Trial, best_trial, search
from bench._methods.tuners.space import Space
from bench._pipeline.calibration import Calibration
from bench._pipeline.preprocessing import Training, encoded, input_form, preprocess, transformed
from bench._pipeline.split_context import SplitContext
from bench._study.identity import learner_hash, seeded_as
from bench._study.protocol import AUTO, Pipeline, learner_part
from bench._task.classification import OneClassError


class SearchError(Exception):
    """The learner raised at every value of its parameters."""


@dataclass(frozen=True)
class Tuned:
    # Every trial, with its loss.
    trace: list[Trial] = field(default_factory=list)
    # The parameters of the final fit, and the loss of the trial behind them.
    chosen: dict[str, Any] = field(default_factory=dict)
    loss: float | None = None
    cut_short: bool = False
    warnings: tuple[str, ...] = ()
    # The time of each trial, with that of proposing it.
    trial_seconds: list[float] = field(default_factory=list)


class NestedSearch:
    def __init__(self, split: SplitContext, pipeline: Pipeline) -> None:
        self._split, self._pipeline, self._tuning = split, pipeline, pipeline.tuning
        self._learner, self._metric = pipeline.learner(), pipeline.tuned_by.method()
        self._seeded_as = seeded_as(pipeline)
        self._learner_scope = (learner_hash(pipeline), pipeline.cores, self._metric.id, pipeline.calibration)
        self._steps = {variant: pipeline.steps(variant) for variant in pipeline.candidates}
        self._folds = split.inner_folds(self._tuning.folds)
        form = input_form(pipeline, split.raw)
        self._scopes = [
            split.shared.within(self._tuning.folds, fold, *form) for fold in range(len(self._folds))
        ]
        self._contexts: dict[tuple[int, str], Context] = {}
        self._fit_infos: dict[str, list[Mapping[str, Any]]] = {}
        self._races = {variant: Race() for variant in pipeline.candidates}
        self._errors: list[Exception] = []
        self._started = self._split.seconds()
        # When each trial ended, by a clock that is quick to read.
        self._trial_ends = [self._quick_seconds()]
        self._has_a_score = self._cut_short = False

    def run(self) -> Tuned:
        """Search the hyperparameters. Under `auto`, each variant gets a search of its own."""
        is_auto = self._pipeline.variant == AUTO
        trace: list[Trial] = []
        for variant in self._pipeline.candidates:
            label = {"variant": variant} if is_auto else {}
            trace += [Trial(each.parameters | label, each.score) for each in self._search(variant)]
        best = best_trial(trace)
        problems = self._warnings(trace, best)
        spans = np.diff(self._trial_ends)
        seconds = spans / spans.sum() * (self._split.seconds() - self._started)
        # The best trial ran on every fold, unless all failed.
        chosen = (
            self.final_parameters(best) if best.score is not None else self._with_final(best.parameters, [])
        )
        return Tuned(trace, chosen, best.score, self._cut_short, problems, seconds.tolist())

    def final_parameters(self, trial: Trial) -> dict[str, Any]:
        """Return the hyperparameters with which a trial is fitted on all training rows.

        A trial that was pruned first runs on its remaining folds.
        """
        setting = dict(trial.parameters)
        variant = setting.pop("variant") if self._pipeline.variant == AUTO else self._pipeline.variant
        fit_infos = self._fit_infos.get(_trial_key(variant, setting))
        if fit_infos is None:
            values = self._pipeline.fixed | setting
            fit_infos = [self._validate(fold, variant, values).fit_info for fold in range(len(self._folds))]
        return self._with_final(trial.parameters, fit_infos)

    def _with_final(self, parameters: dict[str, Any], fit_infos: list[Mapping[str, Any]]) -> dict[str, Any]:
        setting = learner_part(parameters)
        if self._pipeline.variant == AUTO:
            del setting["variant"]
        return parameters | self._learner.final_parameters(setting, fit_infos)

    def _search(self, variant: str) -> list[Trial]:
        space = Space(
            self._pipeline.space_of(variant), {**self._learner.initial_values, **self._pipeline.start}
        )
        if not space.dimensions:
            return [] if self._is_out_of_time() else [Trial({}, self._timed_loss(variant, {}))]
        tuner = registry.tuner(self._tuning.tuner)
        # Random search has one seed for all learners, so that the arms of an ablation try the same trials.
        seeded = f"random search {self._pipeline.seed}" if tuner.design is None else self._seeded_as
        return search(
            partial(self._timed_loss, variant),
            space,
            tuner,
            *self._tuning.budget(space.dimensions),
            self._split.seed(None, seeded),
            self._is_out_of_time,
        )

    def _timed_loss(self, variant: str, setting: dict[str, Any]) -> float | None:
        loss = self.loss(variant, setting)
        self._trial_ends.append(self._quick_seconds())
        return loss

    def _quick_seconds(self) -> float:
        return time.perf_counter() + self._split.shared.cache.saved_seconds

    def _is_out_of_time(self) -> bool:
        """Check the time limit. It never ends a search before a trial has a score."""
        limit = self._tuning.time_limit
        if limit is not None and self._has_a_score:
            self._cut_short |= self._split.seconds() - self._started > limit
        return self._cut_short

    def loss(self, variant: str, setting: dict[str, Any]) -> float | None:
        """Cross-validate one setting on the inner folds that define the metric. None if it fails on one.

        For a trial that is pruned, the loss is an estimate.
        """
        values, race = self._pipeline.fixed | setting, self._races[variant]
        folds: list[Validation] = []
        for fold in range(len(self._folds)):
            if self._tuning.drop_losers:
                estimate = race.loss_if_pruned([each.loss for each in folds])
                if estimate is not None:
                    return estimate
            try:
                folds.append(self._validate(fold, variant, values))
            except Exception as error:
                self._errors.append(error.with_traceback(None))
                return None
        losses = [each.loss for each in folds if each.loss is not None]
        if not losses:
            return None
        if self._tuning.drop_losers:
            race.finish([each.loss for each in folds])
        self._has_a_score = True
        self._fit_infos[_trial_key(variant, setting)] = [each.fit_info for each in folds]
        # Equal counts in other folds are the same loss, not one that is better by a rounding.
        return round(sum(losses) / len(losses), 12)

    def out_of_fold(self, chosen: Mapping[str, Any]) -> Floats | None:
        """Predict each training row by the inner fold that left it out, with the chosen hyperparameters.

        NaN for a row that no fold left out. None if the learner fails on a fold.
        """
        pipeline, rows = self._pipeline, self._split.train_rows
        values = pipeline.fixed | {name: value for name, value in chosen.items() if name in pipeline.space}
        variant, order = chosen["variant"] if pipeline.variant == AUTO else pipeline.variant, np.argsort(rows)
        output = np.full((len(rows), len(self._split.task.labels) or 1), np.nan)
        is_cached = pipeline.is_tuned and (self._metric.needs != "labels" or pipeline.objective)
        try:
            for fold, (_, left_out) in enumerate(self._folds):
                result = self._validate(fold, variant, values).output if is_cached else None
                if result is None:
                    result = self._validate(fold, variant, values, for_output=True).output
                output[order[np.searchsorted(rows, left_out, sorter=order)]] = result
        except Exception:
            return None
        return output if self._folds else None

    def _validate(
        self, fold: int, variant: str, values: dict[str, Any], *, for_output: bool = False
    ) -> Validation:
        split, shared = self._split, self._scopes[fold]
        training, validation, (y_true, weights) = shared.get("coded rows", lambda: self._coded_fold(fold))

        def context_of(user: str) -> Context:
            if (fold, user) not in self._contexts:
                # Steps are shared between learners, so they have one core whatever the learner has.
                cores = self._pipeline.cores if user == self._seeded_as else 1
                self._contexts[fold, user] = split.context(
                    fold, user, training.task, cores, self._pipeline.objective
                )
            return self._contexts[fold, user]

        steps = preprocess(training, self._steps[variant], values, self._pipeline.input, context_of, shared)
        rows, parameters = steps.rows, learner_part(values)
        scope = rows.shared.within(self._learner_scope, self._seeded_as)

        def validate() -> Validation:
            given = Fold(
                rows.data,
                rows.target,
                transformed(validation, steps.transformations),
                y_true,
                training.task,
                registry.metric(split.task.output_metric) if for_output else self._metric,
                scope,
                rows.weights,
                weights,
            )
            model = self._learner.model(parameters, context_of(self._seeded_as))
            if not self._pipeline.is_tuned:
                # Without a search the final fit does not stop early, so neither may this one.
                return Model._validate(model, given)
            result = model._validate(given)
            if self._pipeline.calibration == "always" and given.metric.needs == "probabilities":
                return replace(result, loss=_calibrated_loss(given, result))
            return result

        return scope.get((json.dumps(parameters), for_output), validate)

    def _coded_fold(self, fold: int) -> tuple[Training, Any, Any]:
        split, (train, test) = self._split, self._folds[fold]
        shared = split.shared.within(self._tuning.folds, fold)
        training = Training.learn(split, split.raw.take(train), fold, self._pipeline, shared)
        validation = replace(split.raw.take(test), is_validation=True)
        return training, encoded(training.features, training.encoder, validation), split.targets(test)

    def _warnings(self, trace: list[Trial], best: Trial) -> tuple[str, ...]:
        if not self._errors:
            if best.score is not None:
                return ()
            cause = (
                f"no inner fold defines {self._metric.name}"
                if self._folds
                else "the rows are too few for inner folds"
            )
            return (f"Not tuned, as {cause}",)
        first = self._errors[0]
        cause = f"{type(first).__name__}: {first}"
        if best.score is not None:
            return (
                f"{len(self._errors)} of {len(trace)} trials failed on the inner folds. The first: {cause}",
            )
        # Where only steps are tuned, the learner may just need more rows than an inner fold has.
        if learner_part(self._pipeline.space) and not isinstance(first, OneClassError):
            raise SearchError(f"all {len(trace)} trials failed on the inner folds. The first: {cause}")
        return (f"Not tuned, as every trial failed on the inner folds. The first: {cause}",)


def _calibrated_loss(fold: Fold, result: Validation) -> float | None:
    """Score a trial after calibration, which will undo the shift that class weights or samplers cause."""
    assert result.output is not None
    predictions = fold.task.predictions(fold.y_true, result.output, fold.validation_weights)
    calibration = Calibration.learn(predictions, always=True)
    if calibration is None:
        return result.loss
    return fold.metric.loss_of(
        fold.task.predictions(fold.y_true, calibration.apply(result.output), predictions.weights)
    )


def _trial_key(variant: str, setting: Mapping[str, Any]) -> str:
    return f"{variant} {setting!r}"
