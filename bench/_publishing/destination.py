"""What a place for published models must do, and what is kept there about each."""

from __future__ import annotations

from typing import TYPE_CHECKING, Protocol

from pydantic import BaseModel

if TYPE_CHECKING:
    from bench._model.estimator import FittedModel


class ModelCard(BaseModel):
    """The facts about a published model: the JSON file beside it, or its tags in MLflow."""

    # Equal for two runs that would fit the same model. None for a model that `publish` did not write.
    identity: str | None
    sha256: str | None = None
    # A hash of its predictions for some training rows: equal for one model under two identities.
    predictions_hash: str | None = None
    study: str | None = None
    run_id: str | None = None
    learner: str | None = None
    variant: str | None = None
    # A hash of the pipeline's settings and code, whatever its data.
    method: str | None = None
    reason: str | None = None
    dataset: str | None = None
    rows: int | None = None
    content_hash: str | None = None
    metric: str | None = None
    score: float | None = None
    score_low: float | None = None
    score_high: float | None = None
    published_at: str | None = None


class Destination(Protocol):
    #: As the study writes it.
    name: str

    def current(self) -> tuple[str, ModelCard] | None:
        """Return the address and the card of the model that is in place, or None if there is none."""

    def recover(self, card: ModelCard) -> None:
        """Finish what is left to do, if `put` was killed after this model had taken its place."""

    def require_replaceable(self, study: str) -> None:
        """Raise InputError if `put` would overwrite something that this study did not write."""

    def put(self, model: FittedModel, content: bytes, card: ModelCard) -> str:
        """Put the model in place in one step, and return its address. `content` is its pickle."""

    def restore(self, content: bytes, card: ModelCard) -> str:
        """Put a kept model's file in place in one step, and return its address."""

    def content(self) -> bytes | None:
        """Return the file of the model in place, or None if it is not stored as one file."""
