"""Get the files of a study's data set entry, by the route that it names."""

from __future__ import annotations

from difflib import get_close_matches
from glob import has_magic
from pathlib import Path

from bench._datasets.catalog import load_catalog
from bench._datasets.sources.downloads import Downloads, File, Link, file_hash
from bench._datasets.sources.from_catalog import catalog_source
from bench._datasets.sources.openml import openml_source
from bench._datasets.sources.snapshots import snapshot_source
from bench._datasets.sources.source import Roles, Source, file_source
from bench._datasets.sources.uci import uci_source
from bench._datasets.spec import DatasetSpec
from bench._errors import InputError
from bench._home import Home
from bench._secrets import expanded, expanded_url


def is_remote(spec: DatasetSpec) -> bool:
    """Whether it is a query or lies in an object store, of which no copy is kept but the prepared table."""
    return spec.sql is not None or isinstance(spec.path, str)


def locate(spec: DatasetSpec, downloads: Downloads, home: Home, scratch: Path) -> Source:
    try:
        path, url = spec.path and expanded(str(spec.path)), spec.url and expanded_url(spec.url)
    except ValueError as error:
        raise InputError(f"{spec.name}: {error}.") from None
    if is_remote(spec) or (
        path and not Path(path).is_file() and (has_magic(path) or Path(path).is_dir() or "://" in path)
    ):
        if spec.sha256:
            raise InputError(f"{spec.name}: `sha256` pins a single local file, or a `url`.")
        return snapshot_source(spec, home, scratch)
    if path:
        return file_source(spec, _local_file(Path(path), spec.sha256), Roles())
    if url:
        return file_source(spec, downloads.get(Link(url, spec.sha256)), Roles())
    if spec.uci:
        return uci_source(spec, downloads)
    if spec.openml or spec.openml_task:
        return openml_source(spec, downloads)
    return catalog_source(spec.name, load_catalog()[str(spec.catalog_name)], spec, downloads)


def _local_file(path: Path, expected: str | None) -> File:
    try:
        if not path.exists():
            beside = [other.name for other in path.parent.glob("*")]
            nearest = get_close_matches(path.name, beside, n=1)
            hint = f"Did you mean {nearest[0]!r}?" if nearest else "Check `path`."
            raise InputError(f"{path} does not exist. {hint}")
        if not path.is_file():
            raise InputError(f"{path} is not a file. Set `path` to the file that holds the table.")
        sha256 = file_hash(path)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    if expected and sha256 != expected:
        raise InputError(
            f"{path} has sha256 {sha256}, not {expected}. If it was meant to change, update `sha256`."
        )
    return File(path, sha256, str(path))
