"""A model file as a destination. Beside it lie its card, and the model before it with that one's card."""

from __future__ import annotations

import hashlib
import shutil
from contextlib import suppress
from pathlib import Path

from bench._atomic import replacing, write_text
from bench._errors import InputError
from bench._model.estimator import FittedModel
from bench._model.files import is_model_file
from bench._publishing.destination import ModelCard
from bench._secrets import expanded
from bench._study.loading import StudyFile


class ModelFile:
    def __init__(self, file: StudyFile, written: str) -> None:
        self.name = written
        try:
            self._path = (file.path.parent / Path(expanded(written)).expanduser()).resolve()
        except ValueError as error:
            raise InputError(f"{file.path}: publish: {error}") from None
        self._previous = self._sibling("previous")
        #: The study's learners whose `model` is this file.
        self.champions = [
            each.name
            for each in file.study.learners
            if each.model and (file.path.parent / Path(each.model).expanduser()).resolve() == self._path
        ]

    def current(self) -> tuple[str, ModelCard] | None:
        sha256 = _sha256(self._path)
        if sha256 is None:
            return None
        # A rollback may have copied the model before it, and not that one's card.
        for card in (_read_card(self._path), _read_card(self._previous)):
            if card is not None and card.sha256 == sha256:
                return str(self._path), card
        return str(self._path), ModelCard(identity=None, sha256=sha256)

    def recover(self, card: ModelCard) -> None:
        if _sha256(self._path) == card.sha256 and _read_card(self._path) != card:
            _write_card(self._path, card)

    def require_replaceable(self, study: str) -> None:
        path, previous = self._path, self._previous
        is_ours = path.is_file() and (self.champions or not path.stat().st_size or is_model_file(path))
        if path.exists() and not is_ours:
            raise InputError(f"{path} exists and is no benchgrid model. Move it, or publish elsewhere.")
        current = self.current()
        if current and current[1].study not in (None, study) and not self.champions:
            raise InputError(
                f"{path} is the model that study {current[1].study} publishes. Publish elsewhere, or delete "
                f"{_card_path(path).name} to hand the file over to study {study}."
            )
        foreign = [
            _card_path(each)
            for each in (path, previous)
            if _card_path(each).exists() and _read_card(each) is None
        ]
        if previous.exists() or previous.is_symlink():
            card = _read_card(previous)
            known = {_sha256(path), card and card.sha256} - {None}
            if previous.is_symlink() or _sha256(previous) not in known:
                foreign.append(previous)
        if foreign:
            raise InputError(
                f"{foreign[0]} exists, and benchgrid did not write it. Publishing needs that name: move the "
                "file, or publish elsewhere."
            )

    def put(self, model: FittedModel, content: bytes, card: ModelCard) -> str:
        return self.restore(content, card)

    def content(self) -> bytes | None:
        return self._path.read_bytes()

    def restore(self, content: bytes, card: ModelCard) -> str:
        before = self.current()
        if before is not None:
            if not is_model_file(self._path):
                # The user's own champion. As `previous` alone, the next promotion would overwrite it.
                self._copy_to(self._sibling(f"original-{str(before[1].sha256)[:12]}"))
            self._copy_to(self._previous)
            _write_card(self._previous, before[1])
        with replacing(self._path) as draft:
            draft.write_bytes(content)
            if before is not None:
                shutil.copymode(self._path, draft)
        _write_card(self._path, card)
        return str(self._path)

    def _sibling(self, label: str) -> Path:
        return self._path.with_name(f"{self._path.stem}.{label}{self._path.suffix}")

    def _copy_to(self, path: Path) -> None:
        with replacing(path) as draft:
            shutil.copy2(self._path, draft)


def _card_path(model: Path) -> Path:
    return model.with_name(f"{model.name}.json")


def _read_card(model: Path) -> ModelCard | None:
    with suppress(OSError, ValueError):
        return ModelCard.model_validate_json(_card_path(model).read_bytes())
    return None


def _write_card(model: Path, card: ModelCard) -> None:
    write_text(_card_path(model), card.model_dump_json(indent=2))


def _sha256(path: Path) -> str | None:
    """None unless it is a file with some content."""
    if not (path.is_file() and path.stat().st_size):
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
