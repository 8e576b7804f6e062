"""The one gate that a model passes before it is published. Each check raises `Withheld` or returns."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from bench._analysis.stored import StoredRun
from bench._errors import InputError
from bench._methods.metrics.base import Metric
from bench._model.estimator import FittedModel
from bench._publishing.destination import ModelCard
from bench._publishing.model_file import ModelFile
from bench._report.answer import findings
from bench._runs.state import Run, run_states
from bench._store.database import connect
from bench._store.history_rows import Publication, PublicationOutcome
from bench._store.tables import PipelineName
from bench._study.loading import StudyFile
from bench._study.splits import outer_split
from bench._wording import counted, score_text

# The fitted model may fall short of its jobs by this share of their lead over the baseline.
_TOLERANCE = 0.05
# The most of that lead that the expected score's interval may excuse.
_MAX_INTERVAL_SHARE = 0.25


class Withheld(Exception):
    """The run publishes nothing. That is an outcome, and no error."""

    def __init__(self, outcome: PublicationOutcome, reason: str) -> None:
        super().__init__(f"Nothing was published, as {reason.rstrip('.')}.")
        self.outcome = outcome


def check_run(run: Run, file: StudyFile, stored: StoredRun) -> tuple[str, PipelineName]:
    """Check that the run's answer can be trusted, and return the data set and the pipeline to fit."""
    _require_whole_and_newest(run)
    if file.study.publish is None:
        raise Withheld("study_changed", "the study's `publish` has been removed")
    if len(stored.datasets) > 1 and not file.study.publish.dataset:
        raise InputError(f"{file.path}: publish: the study has several data sets. Name one as `dataset`.")
    dataset = file.study.publish.dataset or next(iter(stored.datasets))
    if dataset not in stored.datasets:
        raise Withheld("study_changed", "the study was changed after this run")
    for alarm in stored.alarms:
        if alarm.is_about_data:
            raise Withheld("alarm", f"an alarm about the data is open: {alarm.message}")
    for champion in stored.champions:
        _require_compared(stored, dataset, champion)

    choice = stored.choice
    if choice is None or choice.pipeline is None:
        raise Withheld("no_choice", "the run has chosen no pipeline")
    if choice.reason == "no_skill":
        raise Withheld("no_choice", "no pipeline was shown to be better than the baseline")
    if choice.pipeline in stored.champions:
        raise Withheld("control_stays", f"{choice.pipeline}, which is fitted already, stays")
    for finding in findings(stored):
        if finding.is_warning and not finding.is_about_alarms:
            raise Withheld("warning", f"the answer has a warning: {finding.text}")
    if failures := stored.ranked[choice.pipeline].failures:
        raise Withheld("warning", f"{counted(failures, 'job')} of {choice.pipeline} failed")
    # Where the world has changed, all scores fall. Only a champion then shows that the new model is a gain.
    if not replaces_champion(file, stored):
        for alarm in stored.alarms:
            pipeline = PipelineName(str(alarm.learner), str(alarm.variant))
            if alarm.kind == "score" and (pipeline == choice.pipeline or pipeline not in stored.pipelines):
                raise Withheld("alarm", f"an alarm about the score is open: {alarm.message}")
    return dataset, choice.pipeline


def replaces_champion(file: StudyFile, stored: StoredRun) -> bool:
    """Whether the study's control is the model in place, so that the run has compared its choice with it."""
    if stored.control is None or stored.control not in stored.champions:
        return False
    path = file.study.publish.path if file.study.publish else None
    return path is None or stored.control.learner in ModelFile(file, path).champions


def _require_whole_and_newest(run: Run) -> None:
    state = run.read()
    if state.state != "finished" or state.is_narrowed:
        raise Withheld("partial_run", "only a part of the study was run")
    for other in reversed(run_states(run.home)):
        is_whole = other.state == "finished" and not other.is_narrowed
        if other.study == state.study and other.run_id > run.run_id and is_whole:
            raise Withheld("newer_run", f"run {other.run_id} is newer")


def _require_compared(stored: StoredRun, dataset: str, champion: PipelineName) -> None:
    if stored.datasets[dataset].awaits_rows_after:
        raise Withheld("no_new_rows", f"the table has no row that is newer than the training of {champion}")
    row = next((each for each in stored.dataset_scores.get(dataset, []) if each.pipeline == champion), None)
    if row is None or row.failures or row.unscored:
        raise Withheld("champion_failed", f"{champion} failed or has no score, and could not be compared")


def check_has_won(stored: StoredRun, card: ModelCard, current: ModelCard) -> None:
    """Refuse to replace another pipeline's model by a control that has merely not been beaten."""
    is_by_default = stored.choice is not None and stored.choice.reason == "control_stays"
    if is_by_default and (current.learner, current.variant) != (card.learner, card.variant):
        raise Withheld("control_stays", "no pipeline has beaten the control, so the model in place stays")


def check_not_rolled_back(
    card: ModelCard, destination: str, current: ModelCard, history: Sequence[Publication]
) -> None:
    """Refuse a model that was published and is gone, though no later one took its place.

    It is known by its identity or, once it is fitted, by its predictions.
    """
    removed: dict[str | None, ModelCard | None] = {}
    for row in history:
        if row.published and destination in row.destinations:
            for identity in row.replaced:
                removed.pop(identity, None)
            removed[row.identity] = ModelCard.model_validate_json(row.card) if row.card else None
    removed.pop(current.identity, None)
    predictions = {each.predictions_hash for each in removed.values() if each} - {None}
    if card.identity in removed or card.predictions_hash in predictions:
        raise Withheld(
            "rolled_back",
            f"this very model was published as {destination}, and has been rolled back or replaced by hand",
        )


def check_against_current(
    card: ModelCard, current: ModelCard, metric: Metric, accepted: Sequence[tuple[str, Publication]]
) -> None:
    """Another pipeline must not promise clearly less than the one in place did.

    A pipeline's own decline is for the alarms to find. `accepted` has the outcomes of the accepted runs.
    """
    if current.method in (None, card.method):
        return
    if any(row.method == card.method and run_id > str(current.run_id) for run_id, row in accepted):
        return
    pipeline = PipelineName(str(card.learner), str(card.variant))
    way_out = f"If that is right, `benchgrid accept {card.study}` lets the next run publish it"
    if current.metric not in (None, card.metric):
        raise Withheld(
            "worse_than_current",
            f"{pipeline} may be worse than the model in place, which is another pipeline and was scored by "
            f"another metric. {way_out}",
        )
    new, old = _losses(card, metric), _losses(current, metric)
    if new and old and new[1] > old[2] and old[1] < new[0]:
        raise Withheld(
            "worse_than_current",
            f"{pipeline} promises the {metric.label} {score_text(card.score)}, clearly worse than the "
            f"{score_text(current.score)} of the model in place. {way_out}",
        )


def _losses(card: ModelCard, metric: Metric) -> list[float]:
    """The promised loss between the ends of its interval, lowest first. Empty without an interval."""
    scores = (card.score_low, card.score, card.score_high)
    known = [metric.loss(each) for each in scores if each is not None]
    return sorted(known) if len(known) == len(scores) else []


def check_fitted_model(
    model: FittedModel, card: ModelCard, file: StudyFile, stored: StoredRun, metric: Metric
) -> None:
    """On the last tested rows, the fitted model must do as well as its job did, or as was promised.

    It has been trained on them, or on rows nearer to them than its job was. So this finds a broken fit,
    and is no estimate of its score.
    """
    dataset = str(card.dataset)
    with connect(stored.home) as database:
        [(iteration, job_score)] = database.execute(
            """SELECT iteration, value FROM scores_history
            WHERE (run_id, dataset, learner, variant, metric_id) = (?, ?, ?, ?, ?) AND value IS NOT NULL
            ORDER BY iteration DESC, seed LIMIT 1""",
            [stored.run_id, dataset, card.learner, card.variant, metric.id],
        ).fetchall()
    table = stored.prepared(dataset)
    assert table is not None
    _, rows = outer_split(table, stored.resampling_of(dataset), file.study.seed, iteration)
    try:
        score = metric.score(model._predictions_for(table.only(rows)))
    except Exception as error:
        raise Withheld(
            "failed_trial",
            f"the fitted model failed on the last tested rows: {type(error).__name__}: {error}",
        ) from error
    promised, baseline = metric.loss(card.score or 0.0), stored.baselines[dataset].no_skill
    lead = abs(promised) if baseline is None else abs(metric.loss(baseline) - promised)
    expected = max(metric.loss(job_score), promised)
    # Where periods differ much, the interval is too wide to catch anything.
    interval_end = min(max(expected, *_losses(card, metric)), expected + _MAX_INTERVAL_SHARE * lead)
    limit = interval_end + _TOLERANCE * lead
    if (np.inf if score is None else metric.loss(score)) > limit:
        raise Withheld(
            "failed_trial",
            f"the fitted model has the {metric.label} {score_text(score)} on the last {len(rows):,} tested "
            f"rows, where its job had {score_text(job_score)}",
        )
