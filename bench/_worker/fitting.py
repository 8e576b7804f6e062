"""One pipeline on one outer split: the nested search, and the final fit."""

from __future__ import annotations

import json
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

from bench._arrays import Floats, Ints
from bench._datasets.table import Table
from bench._hashing import derive_seed, digest
from bench._methods.cache import Scope
from bench._methods.features import Features
from bench._methods.learners.model import Learner, Model
from bench._methods.learners.scikit import ScikitModel
from bench._methods.tuners.search import Evaluation, search
from bench._methods.tuners.space import Space
from bench._study.builtin_methods import AUTO, steps_of
from bench._study.estimators import build_estimator
from bench._study.protocol import Pipeline, learner_part
from bench._study.splits import inner_folds, outer_split
from bench._worker.orders import Plan
from bench._worker.preprocessing import Preprocessed, Training, preprocess

_OUTER_FOLD = -1
_seed = cache(derive_seed)


class Cell:
    """One data set and outer split, with the work that its jobs share."""

    def __init__(self, plan: Plan, table: Table, iteration: int, shared: Scope) -> None:
        self.plan, self.table, self.iteration, self.shared = plan, table, iteration, shared
        self.train_rows, self.test_rows = outer_split(table, plan.resampling, plan.seed, iteration)

    @cached_property
    def inner_folds(self) -> list[tuple[Ints, Ints]]:
        plan = self.plan
        return inner_folds(
            self.table, plan.resampling, self.train_rows, plan.tuning.folds, plan.seed, self.iteration
        )

    def seed(self, fold: int | None, user: str) -> int:
        return _seed(self.plan.seed, self.iteration, fold, user)

    def step_seeds(self, fold: int) -> dict[str, int]:
        return {step: self.seed(fold, step) for step in ("ro", "fil")}

    def coded_fold(self, fold: int) -> tuple[Training, Features, Ints]:
        """Training rows, validation rows, and their truth; -1 for a class without training rows."""
        train, test = self.inner_folds[fold]
        training = Training.learn(self.table, self.table.values[train], self.table.target[train])
        places = np.full(len(self.table.classes), -1)
        places[training.labels] = np.arange(len(training.labels))
        return training, training.coding.apply(self.table.values[test]), places[self.table.target[test]]


@dataclass(frozen=True)
class Fitted:
    training: Training
    steps: Preprocessed
    model: Model

    def features(self, cells: Floats) -> Features:
        return self.steps.apply(self.training.coding.apply(cells))

    def predict(self, cells: Floats) -> Ints:
        return self.training.labels[self.model._predict(self.features(cells))]


class Fitter:
    def __init__(self, cell: Cell, pipeline: Pipeline) -> None:
        self._cell, self._pipeline = cell, pipeline
        # Seeds and shared work depend on the learner's class and fixed settings, never on the variant.
        self._learner = digest(pipeline.estimator, learner_part(pipeline.fixed))

    def tune(self) -> list[Evaluation]:
        """Every point that was tried. Under `auto`, each variant gets a search of its own."""
        tuning, trace = self._cell.plan.tuning, []
        for variant in self._pipeline.candidates if self._pipeline.is_tuned else ():
            label = {"variant": variant} if self._pipeline.variant == AUTO else {}
            space = Space(self._pipeline.space_of(variant))
            if not space.dimensions:
                trace.append(Evaluation(label, self.inner_error(variant, {})))
                continue
            tried = search(
                lambda point: self.inner_error(variant, point),  # noqa: B023
                space,
                tuning.tuner,
                tuning.initial_per_parameter * space.dimensions,
                tuning.steps_per_parameter * space.dimensions,
                self._cell.seed(None, self._learner),
            )
            trace += [Evaluation(each.parameters | label, each.score) for each in tried]
        return trace

    def inner_error(self, variant: str, point: dict[str, Any]) -> float | None:
        """The mean error over the inner folds, or None if the learner fails on one."""
        values, errors = self._pipeline.fixed | point, []
        for fold in range(len(self._cell.inner_folds)):
            try:
                error = self._fold_error(fold, steps_of(variant), values)
            except Exception:
                return None
            errors.append(error)
        # Equal counts in other folds are the same error, not one that is better by a rounding.
        return round(sum(errors) / len(errors), 12) if errors else None

    def _fold_error(self, fold: int, steps: tuple[str, ...], values: dict[str, Any]) -> float:
        cell, shared = self._cell, self._cell.shared.within(fold)
        training, validation, truth = shared.get("coded", lambda: cell.coded_fold(fold))
        processed = preprocess(training, steps, values, cell.step_seeds(fold), shared)
        parameters, own = learner_part(values), processed.shared.within(self._learner)

        def count_errors() -> int:
            return self._model(fold, parameters)._count_errors(
                processed.features,
                processed.target,
                len(training.labels),
                processed.apply(validation),
                truth,
                own,
            )

        return own.get(json.dumps(parameters), count_errors) / len(truth)

    def fit(self, chosen: dict[str, Any], cells: Floats, target: Ints) -> Fitted:
        """From the raw training rows, with nothing shared: this is what `train_seconds` measures."""
        values = self._pipeline.fixed | chosen
        variant = values.pop("variant") if self._pipeline.variant == AUTO else self._pipeline.variant
        training = Training.learn(self._cell.table, cells, target)
        processed = preprocess(
            training, steps_of(variant), values, self._cell.step_seeds(_OUTER_FOLD), Scope()
        )
        model = self._model(_OUTER_FOLD, learner_part(values))
        model._fit(processed.features, processed.target, len(training.labels))
        return Fitted(training, processed, model)

    def _model(self, fold: int, parameters: dict[str, Any]) -> Model:
        estimator = build_estimator(self._pipeline.estimator, parameters)
        seed = self._cell.seed(fold, self._learner)
        # A user's subclass may override fit or predict, so only our own classes take the short way.
        if not (isinstance(estimator, Learner) and type(estimator).__module__.startswith("bench.")):
            return ScikitModel(estimator, seed)
        if getattr(estimator, "random_state", seed) is None:
            estimator.random_state = seed
        return estimator
