"""Model files: pickles that carry the user's own modules, and no secret."""

from __future__ import annotations

import io
import os
import pickle
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bench._atomic import replacing
from bench._errors import BenchgridError, InputError
from bench._notebook.fingerprint import CodePickler
from bench._secrets import expanded, without_known
from bench._study.user_code import UserCode

# A pickle starts with this byte, and names its class at once.
_PICKLE, _PACKAGE, _HEAD_BYTES = b"\x80", b"bench._model.", 100
_Finder = Callable[[str, str], Any]


def dumps(value: object, code: UserCode) -> bytes:
    """Pickle a value. Classes of `code` go by name, and a notebook's with their code."""
    file = io.BytesIO()
    with code.activated():
        _Pickler(file).dump(value)
    return file.getvalue()


def loads(content: bytes, code: UserCode, stand_in: _Finder = lambda module, name: None) -> Any:
    """Unpickle a value. `stand_in` may give a class for one that has moved."""
    unpickler = _Unpickler(io.BytesIO(content))
    unpickler.code, unpickler.stand_in = code, stand_in
    with code.activated():
        return unpickler.load()


class _Pickler(CodePickler):
    def persistent_id(self, value: object) -> object:
        if type(value) is str and (shareable := without_known(value, as_variables=True)) != value:
            return (shareable.encode(),)
        return "code" if isinstance(value, UserCode) else None


class _Unpickler(pickle.Unpickler):
    code: UserCode
    stand_in: _Finder

    def find_class(self, module: str, name: str) -> Any:
        return self.stand_in(module, name) or super().find_class(module, name)

    def persistent_load(self, name: Any) -> Any:
        if name == "code":
            return self.code
        try:
            return expanded(name[0].decode())
        except ValueError as error:
            warnings.warn(f"A model file holds no secret, and {error}.", stacklevel=1)
            return name[0].decode()


def require_replaceable(path: Path) -> None:
    if os.path.lexists(path) and not (path.is_file() and (not path.stat().st_size or is_model_file(path))):
        raise InputError(
            f"{path} exists and is no benchgrid model, so it stays as it is. Give another --output."
        )


def save_model(model: Any, path: Path) -> None:
    require_replaceable(path)
    with replacing(path.resolve()) as draft:
        draft.write_bytes(pickle.dumps(model))


def load_model(path: Path) -> Any:
    """Load a model file. That runs whatever code it holds."""
    if not path.is_file():
        raise InputError(f"{path}: no such model file. `benchgrid fit STUDY --output MODEL` writes one.")
    if not is_model_file(path):
        raise InputError(f"{path} is no benchgrid model. The model comes first: benchgrid predict MODEL FILE")
    try:
        return pickle.loads(path.read_bytes())
    except BenchgridError as error:
        raise InputError(f"{path}: {error}") from None
    except Exception as error:
        raise InputError(f"{path} is damaged: {error}. Copy it again, or fit it again.") from None


def is_model_file(path: Path) -> bool:
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    return head.startswith(_PICKLE) and _PACKAGE in head
