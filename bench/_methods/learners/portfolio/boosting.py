"""The members that are boosted trees, by LightGBM."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bench._arrays import Floats
from bench._methods.learners.portfolio.base import Fit, Inputs, Job, Member, Problem, Rows

_OBJECTIVES = {"squared": "l2", "absolute": "l1", "poisson": "poisson"}
_PATIENCE = 30
_FEW_ROUNDS = 140
# The rounds of a fit that has no validation rows to go by, and of one on all rows against a fold's.
_DEFAULT_ROUNDS, _FOR_MORE_ROWS = 50, 1.15


@dataclass(frozen=True)
class BoostedTrees:
    booster: Any
    problem: Problem
    #: A category's rare levels are one, so the trees read its positions.
    is_category: Any

    def predict(self, inputs: Inputs) -> Floats:
        values = np.where(self.is_category, inputs.positions, inputs.values)
        scores = self.booster.predict(values, raw_score=True, num_threads=1)
        return self.problem.means(scores.reshape(len(values), -1))

    def importances(self) -> Floats:
        return np.asarray(self.booster.feature_importance("gain"))


@dataclass(frozen=True, kw_only=True)
class Boosting(Member):
    rate: float
    leaves: int
    column_share: float
    min_leaf: int = 4
    #: Any others, by LightGBM's names.
    parameters: Mapping[str, Any] = field(default_factory=dict)
    max_rounds: int = 1200

    def keeps_folds(self, fits: Sequence[Fit]) -> bool:
        """Trees that stop early have met noise, which averaging evens out. Others gain more from all rows."""
        return bool(np.mean([each.settings for each in fits]) < _FEW_ROUNDS) if fits else False

    def fit(self, job: Job) -> Fit:
        import lightgbm

        is_category = np.array([each.is_category for each in job.knots])
        parameters = self._parameters(job)

        def dataset(rows: Rows, reference: Any = None) -> Any:
            return lightgbm.Dataset(
                np.where(is_category, rows.inputs.positions, rows.inputs.values),
                rows.target,
                reference,
                weight=rows.weights if np.ptp(rows.weights) else None,
                categorical_feature=np.flatnonzero(is_category).tolist(),
                params=parameters,
            )

        train = dataset(job.train)
        if job.validation is None:
            rounds = round(_FOR_MORE_ROWS * np.mean(job.earlier)) if job.earlier else _DEFAULT_ROUNDS
            booster = lightgbm.train(parameters, train, rounds)
            return Fit(BoostedTrees(booster, job.problem, is_category), np.array([rounds]))
        booster = lightgbm.train(
            parameters,
            train,
            self.max_rounds,
            valid_sets=[dataset(job.validation, train)],
            callbacks=[lightgbm.early_stopping(_PATIENCE, verbose=False)],
        )
        trees = BoostedTrees(booster, job.problem, is_category)
        return Fit(trees, np.array([booster.best_iteration]), trees.predict(job.validation.inputs))

    def _parameters(self, job: Job) -> dict[str, Any]:
        problem = job.problem
        objective = "quantile" if isinstance(problem.loss, float) else _OBJECTIVES[problem.loss]
        if problem.classes:
            objective = "binary" if problem.classes == 2 else "multiclass"
        return {
            "objective": objective,
            **({"alpha": problem.loss} if objective == "quantile" else {}),
            "learning_rate": self.rate,
            "num_leaves": self.leaves,
            "feature_fraction": self.column_share,
            "min_data_in_leaf": self.min_leaf,
            "num_class": problem.score_count,
            "seed": job.seed % 2**31,
            "num_threads": job.cores,
            "verbose": -1,
            "deterministic": True,
            "force_col_wise": True,
            "bagging_fraction": 0.85,
            "bagging_freq": 1 if len(job.train) > 10 else 0,
            "lambda_l2": 1,
            "max_cat_to_onehot": 8,
            "min_data_per_group": 20,
            "cat_smooth": 20,
            "min_data_in_bin": 3 if problem.classes else 1,
            "max_bin": 63 if problem.classes and len(job.train) < 2000 else 255,
            **self.parameters,
        }
