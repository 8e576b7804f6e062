"""What a learner's `forms` take from its search: each trial's model, and the ensemble of the trials."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from bench._arrays import Floats
from bench._methods.greedy_selection import greedy_weights
from bench._methods.metrics.base import Metric
from bench._pipeline.split_context import SplitContext
from bench._pipeline.tuning import NestedSearch, Tuned
from bench._study.protocol import Pipeline

# Only the best trials can join the ensemble, which bounds the memory that their predictions take.
MAX_CANDIDATES = 50


@dataclass(frozen=True)
class TrialEnsemble:
    """A weighted mean of a search's trials, chosen on the inner folds."""

    # By the trial's name: its final hyperparameters and its weight.
    members: dict[str, tuple[dict[str, Any], float]]
    loss: float | None
    out_of_fold: Floats | None
    # What choosing it took, beyond the search.
    seconds: float


def ensemble_of_trials(
    split: SplitContext, pipeline: Pipeline, search: NestedSearch, tuned: Tuned
) -> TrialEnsemble:
    """Weight the trials by greedy selection on their out-of-fold output, as TabArena's ensembles are.

    Where the inner folds give no output, the ensemble is the tuned learner alone.
    """
    started = split.seconds()
    scored = [
        (trial.score, number, trial) for number, trial in enumerate(tuned.trace, 1) if trial.score is not None
    ]
    candidates: dict[str, tuple[dict[str, Any], Floats]] = {}
    for _, number, trial in sorted(scored)[:MAX_CANDIDATES]:
        output = search.out_of_fold(trial.parameters)
        if output is not None:
            candidates[f"trial {number}"] = (search.final_parameters(trial), output)
    if not candidates:
        return TrialEnsemble({"tuned": (tuned.chosen, 1.0)}, None, None, split.seconds() - started)
    outputs = np.array([output for _, output in candidates.values()])
    weights, loss = mixture_weights(split, outputs, pipeline.mixed_by.method(), prior=0)
    members = {
        name: (parameters, weight)
        for (name, (parameters, _)), weight in zip(candidates.items(), weights.tolist(), strict=True)
        if weight
    }
    return TrialEnsemble(members, loss, np.tensordot(weights, outputs, 1), split.seconds() - started)


def mixture_weights(
    split: SplitContext, outputs: Floats, metric: Metric, **options: float
) -> tuple[Floats, float | None]:
    """Find the weights of out-of-fold `outputs`, and their loss. `options` go to `greedy_weights`."""
    is_scored = ~np.isnan(outputs).any(axis=(0, 2))
    y_true, row_weights = split.targets(split.train_rows[is_scored])

    def loss(output: Floats) -> float:
        value = metric.loss_of(split.task.predictions(y_true, output, row_weights))
        return np.inf if value is None else value

    perfect = metric.min_loss if np.isfinite(metric.min_loss) else 0.0
    return greedy_weights(outputs[:, is_scored], loss, perfect, **options)
