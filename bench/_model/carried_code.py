"""The user's own modules inside a model, so that it loads where they are absent or have changed."""

from __future__ import annotations

import io
import pickle
import shutil
import sys
import tempfile
import threading
import warnings
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from bench._notebook.fingerprint import CodePickler
from bench._secrets import expanded, without_known
from bench._study.own_code import OwnCode, importable

# sys.modules and sys.path belong to the whole process.
_IMPORTING = threading.RLock()
_Finder = Callable[[str, str], Any]


class CarriedCode:
    def __init__(self, files: dict[str, bytes]) -> None:
        self.files = files
        self._folder: Path | None = None
        self._modules: dict[str, ModuleType] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return CarriedCode, (self.files,)

    @contextmanager
    def in_force(self) -> Iterator[None]:
        """For a while these modules stand in for any others of their names. Each is imported only once."""
        if not self.files:
            yield
            return
        code = OwnCode(self.files)
        with _IMPORTING, importable([self._unpacked()], code):
            sys.modules.update(self._modules)
            try:
                yield
            finally:
                loaded = list(sys.modules.items())
                self._modules = {
                    name: each for name, each in loaded if name.partition(".")[0] in code.modules
                }

    def dumps(self, value: object) -> bytes:
        """Classes of these modules go by name, and a notebook's with their code. Secrets are left out."""
        file = io.BytesIO()
        pickler = _Pickler(file)
        with self.in_force():
            pickler.dump(value)
        return file.getvalue()

    def loads(self, content: bytes, find_class: _Finder = lambda module, name: None) -> Any:
        """`find_class` may give a stand-in for a class that has moved."""
        unpickler = _Unpickler(io.BytesIO(content))
        unpickler.code, unpickler.stand_in = self, find_class
        with self.in_force():
            return unpickler.load()

    def _unpacked(self) -> Path:
        if self._folder is None or not self._folder.exists():
            self._folder = Path(tempfile.mkdtemp(prefix="benchgrid-model-"))
            weakref.finalize(self, shutil.rmtree, self._folder, ignore_errors=True)
            for name, content in self.files.items():
                (self._folder / name).parent.mkdir(parents=True, exist_ok=True)
                (self._folder / name).write_bytes(content)
        return self._folder


class _Pickler(CodePickler):
    def persistent_id(self, value: object) -> object:
        if type(value) is str and (shareable := without_known(value, as_variables=True)) != value:
            return (shareable.encode(),)
        return "code" if isinstance(value, CarriedCode) else None


class _Unpickler(pickle.Unpickler):
    code: CarriedCode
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
