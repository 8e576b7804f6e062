"""A user's own modules: found by their imports, hashed for job keys, and carried to workers and in models.

They travel as source. Pickled by value, they would lose what they import inside a function, and the files
beside them. Only a notebook's objects, which have no source, travel that way: see `pickled_objects`.
"""

from __future__ import annotations

import ast
import hashlib
import os
import re
import shutil
import sys
import sysconfig
import tempfile
import threading
import warnings
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import chdir, contextmanager
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib import invalidate_caches, metadata
from importlib.machinery import ModuleSpec, PathFinder
from itertools import chain
from pathlib import Path
from types import ModuleType
from typing import Any

from bench._atomic import replacing
from bench._errors import InputError
from bench._hashing import digest
from bench._methods.building import import_object

# Objects from a notebook travel as a pickle beside a module of this prefix, which holds their fingerprint.
NOTEBOOK_MODULE_PREFIX, PICKLE_SUFFIX = "notebook_", ".parcel"
# sys.modules and sys.path belong to the whole process.
_IMPORTING = threading.RLock()


@dataclass
class UserCode:
    """The files of a user's own modules, and the installed libraries that they import."""

    # Path below the import root, to content.
    files: dict[str, bytes] = field(default_factory=dict)
    libraries: set[str] = field(default_factory=set)

    def __reduce__(self) -> tuple[Any, ...]:
        return UserCode, (self.files, self.libraries)

    @property
    def modules(self) -> set[str]:
        return {re.split("[/.]", name)[0] for name in self.files if name.endswith((".py", ".so"))}

    def hash(self) -> str:
        """Hash the files, apart from pickles, whose hash is in their name or in their module's source."""
        sources = {name: content for name, content in self.files.items() if not name.endswith(PICKLE_SUFFIX)}
        return digest({name: hashlib.sha256(content).hexdigest() for name, content in sources.items()})

    def write(self, folder: Path) -> None:
        for name, content in self.files.items():
            with replacing(folder / name, durable=False) as draft:
                draft.write_bytes(content)

    @contextmanager
    def activated(self) -> Iterator[None]:
        """Let these modules override any others of their names within the block. Each is imported once."""
        if not self.files:
            yield
            return
        with _IMPORTING:
            folder, loaded = self._unpacked
            if not folder.exists():
                # A service outlives what the system keeps among its temporary files.
                folder.mkdir(mode=0o700)
                self.write(folder)
            with importable([folder], self):
                sys.modules.update(loaded)
                try:
                    yield
                finally:
                    loaded |= {name: sys.modules[name] for name in _loaded_names(self.modules)}

    @cached_property
    def _unpacked(self) -> tuple[Path, dict[str, ModuleType]]:
        """A folder with the files, and the modules that have been imported from it."""
        folder = Path(tempfile.mkdtemp(prefix="benchgrid-model-"))
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        self.write(folder)
        return folder, {}


def trace_imports(dotted_names: Iterable[str], folders: Sequence[Path]) -> UserCode:
    """Follow imports from the given modules. Whatever is not an installed library is the user's own."""
    code = UserCode()
    to_visit = {name.partition(".")[0] for name in dotted_names}
    visited = {"bench", *sys.stdlib_module_names}
    if "__main__" in to_visit:
        raise InputError(
            "A study file cannot name a class or function of __main__, which no worker can import. Move it "
            "to a module beside the file, or give bench.run the study as a dict with the object in it."
        )
    while to_visit := to_visit - visited:
        module = to_visit.pop()
        visited.add(module)
        if module == "sklearn":
            code.libraries.add("scikit-learn")
            continue
        location = _user_module_location(module, folders)
        if location is None:
            code.libraries.update(_distributions().get(module, []))
            continue
        sources = _sources(location, module)
        code.files |= sources | _data_files(location, module, b"\n".join(sources.values()))
        to_visit.update(name for source in sources.values() for name in imported_by(source))
        if (
            module.startswith(NOTEBOOK_MODULE_PREFIX)
            and (pickle_path := location.with_suffix(PICKLE_SUFFIX)).is_file()
        ):
            code.files[pickle_path.name] = pickle_path.read_bytes()
    return code


@contextmanager
def importable(folders: Sequence[Path], code: UserCode) -> Iterator[None]:
    """Import from `folders` for a while, leaving nothing behind that would hide a later edit."""
    modules = code.modules

    def unload() -> dict[str, object]:
        return {name: sys.modules.pop(name) for name in _loaded_names(modules)}

    writes_no_bytecode = sys.dont_write_bytecode
    sys.dont_write_bytecode = writes_no_bytecode or bool(modules)
    earlier = unload()
    sys.path[:0] = map(str, folders)
    invalidate_caches()
    try:
        yield
    finally:
        for folder in folders:
            sys.path.remove(str(folder))
        unload()
        sys.modules.update(earlier)  # type: ignore[arg-type]
        sys.dont_write_bytecode = writes_no_bytecode


def _loaded_names(modules: set[str]) -> list[str]:
    """List the keys of `sys.modules` that are these top-level modules, or lie below them."""
    return [name for name in list(sys.modules) if name.partition(".")[0] in modules]


@contextmanager
def imported(dotted: str, folders: Sequence[Path]) -> Iterator[Any]:
    """Import the object of this name, from a library or from a module in `folders`."""
    with importable(folders, trace_imports([dotted], folders)):
        yield import_object(dotted)


def installation() -> str:
    """Return a hash that changes with our source, and when a package is installed or removed."""
    folders = [folder for folder in sys.path if Path(folder).name in ("site-packages", "dist-packages")]
    folders += filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    paths = [*filter(Path.exists, map(Path, folders)), *Path(__file__).parents[1].rglob("*.py")]
    return digest(sys.version, {str(path): path.stat().st_mtime_ns for path in paths})


def _user_module_location(module: str, folders: Sequence[Path]) -> Path | None:
    """Return the file or folder of a user's own module, or None for an installed or unknown one."""
    invalidate_caches()
    specs = (PathFinder.find_spec(module, [str(folder)]) for folder in folders)
    beside = [path for path in map(_location, specs) if path and _sources(path, module)]
    # Workers get one folder of modules, where one of the two would silently stand in for the other.
    for other in beside[1:]:
        if _sources(other, module) != _sources(beside[0], module):
            raise InputError(
                f"{beside[0]} and {other} are different modules of one name. A study and the files that "
                "it extends share their modules, so rename one of them."
            )
    search_path = [*map(str, folders), *sys.path]
    # An editable install may be found through an import hook alone.
    specs = (
        finder.find_spec(module, search_path if finder is PathFinder else None)
        for finder in sorted(sys.meta_path, key=lambda finder: finder is not PathFinder)
    )
    # A folder that merely has the module's name passes for a namespace package, and comes last.
    candidates = sorted(filter(None, specs), key=lambda spec: spec.origin is None)
    location = _location(candidates[0]) if candidates else None
    if location is None or not location.exists():
        return None
    if location.parent in folders:
        return beside[0] if beside else location
    installed = {"site-packages", "dist-packages"} & set(location.parts)
    return None if installed or location.is_relative_to(sysconfig.get_path("purelib")) else location


def _location(spec: ModuleSpec | None) -> Path | None:
    """Return a package's folder, or a module's file."""
    if spec is None:
        return None
    if spec.origin and Path(spec.origin).name == "__init__.py":
        return Path(spec.origin).parent
    return Path(next(iter(spec.submodule_search_locations or []), str(spec.origin)))


def _sources(location: Path, module: str) -> dict[str, bytes]:
    if location.is_dir():
        paths = sorted(path for path in location.rglob("*") if path.suffix in (".py", ".so"))
        return {f"{module}/{path.relative_to(location).as_posix()}": path.read_bytes() for path in paths}
    return {module + "".join(location.suffixes): location.read_bytes()}


def _data_files(location: Path, module: str, source: bytes) -> dict[str, bytes]:
    """Read the files that the source names and looks for beside itself. They go with the workers' copy."""
    if not re.search(rb"__file__|importlib\b.*\bresources|pkgutil", source):
        return {}
    folder, prefix = (location, f"{module}/") if location.is_dir() else (location.parent, "")
    words = {word.decode() for word in re.findall(rb"[\w-][\w.-]*", source)}
    below = (entry.rglob("*") for entry in folder.iterdir() if entry.name in words or prefix)
    return {
        prefix + path.relative_to(folder).as_posix(): path.read_bytes()
        for path in sorted(chain(folder.iterdir(), *below))
        if path.name in words and path.suffix not in ("", ".py") and path.is_file()
    }


def imported_by(source: bytes) -> Iterator[str]:
    """Yield the top-level modules that this source imports, anywhere in it."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        # Importing the module reports it, with the line.
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0]


@cache
def _distributions() -> dict[str, list[str]]:
    return dict(metadata.packages_distributions())


@contextmanager
def settings_restored() -> Iterator[None]:
    """Undo what a user's code changes in the environment, the working folder and library settings.

    Local workers inherit the environment and the working folder, and would pass them to every learner.
    """
    import numpy as np
    import sklearn

    environment = dict(os.environ)
    try:
        with warnings.catch_warnings(action="ignore"), np.errstate(), sklearn.config_context(), chdir("."):
            yield
    finally:
        for name in os.environ.keys() - environment.keys():
            del os.environ[name]
        os.environ.update(environment)
