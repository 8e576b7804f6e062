"""What a job stores of its search for a learner's `forms`, and how the form `ensembled` reads it back."""

from __future__ import annotations

import json

import numpy as np

from bench._methods.metrics.base import Metric
from bench._methods.tuners.search import Trial
from bench._pipeline.fitter import Fitter
from bench._pipeline.preprocessing import prepared_for
from bench._pipeline.selection import SearchResult, choices_of_trial, choose, from_trials
from bench._pipeline.split_context import SplitContext
from bench._pipeline.trials import TrialEnsemble, ensemble_of_trials
from bench._pipeline.tuning import NestedSearch, Tuned
from bench._store.records import Record
from bench._study.protocol import Pipeline


def trial_columns(
    split: SplitContext, pipeline: Pipeline, choices: SearchResult, metric: Metric, *, with_scores: bool
) -> Record:
    """Return a record's columns on the ensemble of trials, and `with_scores` on each trial's test score.

    The job has made all its choices by now, so no test score can steer one.
    """
    search = choices.search
    record: Record = {}
    assert search is not None
    if pipeline.selects_trials:
        trials = choices.trials or ensemble_of_trials(split, pipeline, search, choices.tuned)
        described = {"members": trials.members, "loss": trials.loss, "seconds": trials.seconds}
        record |= {
            "selected_trials": json.dumps(described),
            "selected_out_of_fold": None if trials.out_of_fold is None else trials.out_of_fold.ravel(),
        }
    if with_scores:
        scores = [_test_score(split, pipeline, search, trial, metric) for trial in choices.tuned.trace]
        losses = [np.inf if trial.score is None else trial.score for trial in choices.tuned.trace]
        is_leader = losses < np.minimum.accumulate([np.inf, *losses[:-1]])
        record |= {"trace_test_score": scores, "trace_is_leader": is_leader.tolist()}
    return record


def _test_score(
    split: SplitContext, pipeline: Pipeline, search: NestedSearch, trial: Trial, metric: Metric
) -> float | None:
    """Fit a trial on all training rows as if it had won, and score it. None if it fails."""
    if trial.score is None:
        return None
    try:
        fitted = Fitter(split, pipeline, choices_of_trial(split, pipeline, search, trial)).fit().finish()
        test = prepared_for(pipeline, split.raw.take(split.test_rows))
        return metric.score(fitted.predictions(test, *split.targets(split.test_rows)))
    except Exception:
        return None


def restore_trials(split: SplitContext, pipeline: Pipeline, searched: Record) -> tuple[SearchResult, Record]:
    """Build the form `ensembled` from its search's record.

    Returns its choices and its columns on the search.
    """
    if searched["status"] != "ok":
        raise ValueError(f"its search failed: {searched['message']}")
    if searched["selected_trials"] is None:
        # Another entry with the same search, and without this form, has computed the record.
        return choose(split, pipeline), {"tuning_seconds": 0.0}
    described, out_of_fold = json.loads(searched["selected_trials"]), searched["selected_out_of_fold"]
    if out_of_fold is not None:
        out_of_fold = np.reshape(out_of_fold, (len(split.train_rows), -1))
    trials = TrialEnsemble(out_of_fold=out_of_fold, **described)
    columns = {
        "tuning_seconds": searched["tuning_seconds"] + trials.seconds,
        "evaluations": searched["evaluations"],
        "cut_short": searched["cut_short"],
    }
    return from_trials(split, pipeline, Tuned(), trials), columns
