"""The final fit of a pipeline or an ensemble, with what the inner folds chose."""

from __future__ import annotations

from dataclasses import replace

from bench._methods.cache import Cache, Scope
from bench._pipeline.fitted import FittedPipeline, _Mixture, fit_learner
from bench._pipeline.preprocessing import prepared_for
from bench._pipeline.selection import SearchResult
from bench._pipeline.split_context import SplitContext
from bench._study.protocol import Pipeline

# Room for the features of any table, which an ensemble's members must share.
_SHARED_BYTES = 2**40


class Fitter:
    def __init__(self, split: SplitContext, pipeline: Pipeline, choices: SearchResult) -> None:
        self._split, self._pipeline, self._choices = split, pipeline, choices
        self._raw = prepared_for(pipeline, split.raw.take(split.train_rows))

    def fit(self, shared: Scope | None = None) -> FittedPipeline:
        """Fit on the raw training rows, as `train_seconds` measures it.

        An ensemble's members have `shared`.
        """
        split, pipeline, choices = self._split, self._pipeline, self._choices
        if choices.members:
            task, _ = split.task.for_training(split.targets(split.train_rows)[0])
            shared = Scope(Cache(_SHARED_BYTES))
            members = [
                # The members of an ensemble of trials are the pipeline itself, with other hyperparameters.
                (Fitter(split, pipeline.members.get(name, pipeline), chosen).fit(shared).finish(), weight)
                for name, (chosen, weight) in choices.members.items()
            ]
            fitted = FittedPipeline(task, None, [], _Mixture(members, list(task.trained) or [0]))
        elif choices.fitted is not None and choices.fitted.rows is split.train_rows:
            fitted = choices.fitted.pipeline
        else:
            fitted = fit_learner(split, pipeline, self._raw, choices.tuned.chosen, shared or Scope())
        return replace(fitted, decision=choices.decision)
