"""What a study's page shows of its models."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from bench._analysis.stored import StoredRun
from bench._home import Home
from bench._publishing.kept_models import kept_models, sha256_in_place
from bench._runs.state import Run
from benchgrid_airflow._actions.store import Action, ActionFiles, actions_of

if TYPE_CHECKING:
    from bench._publishing.kept_models import KeptModel
    from benchgrid_airflow._page.overview import StudyEntry


@dataclass(frozen=True)
class StudyModels:
    """A study's kept models, and what else can be fitted."""

    # Newest first.
    kept: list[KeptModel]
    sha256_in_place: str | None
    # The newest run with an answer, and those of its data sets on which its choice has no model yet.
    run_to_fit: str | None
    datasets_to_fit: list[str]
    # The uploads of new rows that are still kept, newest first.
    predictions: list[Action]

    @property
    def is_other_in_place(self) -> bool:
        """Whether the study has published, and what is in place is now none of its models."""
        published = [model for model in self.kept if model.origin != "fitted"]
        return bool(published) and all(model.sha256 != self.sha256_in_place for model in self.kept)

    @property
    def for_predictions(self) -> list[KeptModel]:
        """The models that can predict, with the one in place first."""
        usable = (model for model in self.kept if model.is_benchgrid_model)
        return sorted(usable, key=lambda model: model.sha256 != self.sha256_in_place)


def models_of(home: Home, study: StudyEntry) -> StudyModels:
    runs = [run.run_id for run in reversed(study.runs)]
    kept = kept_models(home, runs)
    return StudyModels(
        kept=kept,
        sha256_in_place=sha256_in_place(home, runs) if kept else None,
        run_to_fit=study.answered.run_id if study.answered else None,
        datasets_to_fit=_datasets_to_fit(home, study, kept),
        predictions=[action for action in actions_of(home, study.name) if _is_worth_a_link(home, action)],
    )


def _is_worth_a_link(home: Home, action: Action) -> bool:
    """Whether the action has predictions, or may still get them."""
    files = ActionFiles(home, action.id)
    return action.kind == "predict" and (files.predictions.exists() or files.result() is None)


def _datasets_to_fit(home: Home, study: StudyEntry, kept: list[KeptModel]) -> list[str]:
    run = study.answered
    if run is None or run.is_lease_held or not Run(home, run.run_id).summaries_path.exists():
        return []
    chosen, stored = run.answer.chosen if run.answer else None, StoredRun(home, run.run_id)
    if chosen is None or chosen in stored.champions:
        return []
    published = run.publication.sha256 if run.publication else None
    fitted = {
        model.card.dataset for model in kept if model.card.run_id == run.run_id or model.sha256 == published
    }
    return [name for name, row in stored.datasets.items() if row.content_hash and name not in fitted]
