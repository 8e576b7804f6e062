"""Model files: plain pickles of a FittedClassifier."""

from __future__ import annotations

import os
import pickle
from pathlib import Path
from typing import TYPE_CHECKING

from bench._atomic import replacing
from bench._errors import BenchgridError, InputError

if TYPE_CHECKING:
    from bench._model.classifier import FittedClassifier

# A pickle starts with this byte, and names its class at once.
_PICKLE, _CLASS, _HEAD_BYTES = b"\x80", b"FittedClassifier", 100


def require_replaceable(path: Path) -> None:
    if os.path.lexists(path) and not (path.is_file() and (not path.stat().st_size or _is_model(path))):
        raise InputError(
            f"{path} exists and is no benchgrid model, so it stays as it is. Give another --output."
        )


def save_model(model: FittedClassifier, path: Path) -> None:
    require_replaceable(path)
    with replacing(path.resolve()) as draft:
        draft.write_bytes(pickle.dumps(model))


def load_model(path: Path) -> FittedClassifier:
    """Runs whatever code the file holds."""
    if not path.is_file():
        raise InputError(f"{path}: no such model file. `benchgrid fit STUDY --output MODEL` writes one.")
    if not _is_model(path):
        raise InputError(f"{path} is no benchgrid model. The model comes first: benchgrid predict MODEL FILE")
    try:
        model: FittedClassifier = pickle.loads(path.read_bytes())
    except BenchgridError as error:
        raise InputError(f"{path}: {error}") from None
    except Exception as error:
        raise InputError(f"{path} is damaged: {error}. Copy it again, or fit it again.") from None
    return model


def _is_model(path: Path) -> bool:
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    return head.startswith(_PICKLE) and _CLASS in head
