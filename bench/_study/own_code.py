"""A user's own modules: which files a learner consists of, and which libraries those import."""

from __future__ import annotations

import ast
import hashlib
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from importlib import invalidate_caches, metadata
from importlib.machinery import PathFinder
from pathlib import Path

from bench._hashing import digest


@dataclass
class OwnCode:
    # Path below the import root, to content.
    files: dict[str, bytes] = field(default_factory=dict)
    libraries: set[str] = field(default_factory=set)

    def hash(self) -> str:
        return digest({name: hashlib.sha256(content).hexdigest() for name, content in self.files.items()})


def trace_imports(dotted_names: Iterable[str], folder: Path) -> OwnCode:
    """Follow imports from the given modules. Whatever is not an installed library is the user's own."""
    code = OwnCode()
    waiting, seen = {name.partition(".")[0] for name in dotted_names}, {"bench", *sys.stdlib_module_names}
    while waiting := waiting - seen:
        module = waiting.pop()
        seen.add(module)
        location = None if module == "sklearn" else _own_location(module, folder)
        if location is None:
            code.libraries.update(
                ["scikit-learn"] if module == "sklearn" else _distributions().get(module, [])
            )
            continue
        for path in sorted(location.rglob("*.py")) if location.is_dir() else [location]:
            source = code.files[path.relative_to(location.parent).as_posix()] = path.read_bytes()
            waiting.update(_imported_by(source))
    return code


@contextmanager
def importable(folder: Path, code: OwnCode) -> Iterator[None]:
    """Import from `folder` for a while, leaving nothing behind that would hide a later edit."""
    modules = {name.partition("/")[0].removesuffix(".py") for name in code.files}

    def unload() -> dict[str, object]:
        return {
            name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] in modules
        }

    writes_no_bytecode, sys.dont_write_bytecode = (
        sys.dont_write_bytecode,
        bool(modules) or sys.dont_write_bytecode,
    )
    earlier = unload()
    sys.path.insert(0, str(folder))
    invalidate_caches()
    try:
        yield
    finally:
        sys.path.remove(str(folder))
        unload()
        sys.modules.update(earlier)  # type: ignore[arg-type]
        sys.dont_write_bytecode = writes_no_bytecode


def _own_location(module: str, folder: Path) -> Path | None:
    invalidate_caches()
    spec = PathFinder.find_spec(module, [str(folder), *sys.path])
    if spec is None:
        return None
    packages = list(spec.submodule_search_locations or [])
    location = Path(packages[0] if packages else str(spec.origin))
    installed = {"site-packages", "dist-packages"} & set(location.parts)
    if location.parent != folder and (installed or location.is_relative_to(sysconfig.get_path("purelib"))):
        return None
    return location


def _imported_by(source: bytes) -> Iterator[str]:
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
