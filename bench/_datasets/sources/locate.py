"""Get the files of a study's data set entry, by the route that it names."""

from __future__ import annotations

from difflib import get_close_matches
from pathlib import Path

from bench._datasets.catalog import load_catalog
from bench._datasets.sources.downloads import Downloads, File, Link, file_hash
from bench._datasets.sources.from_catalog import catalog_source
from bench._datasets.sources.openml import openml_source
from bench._datasets.sources.source import Roles, Source, file_source
from bench._datasets.sources.uci import uci_source
from bench._datasets.spec import DatasetSpec
from bench._errors import InputError
from bench._secrets import expanded, expanded_url


def locate(spec: DatasetSpec, downloads: Downloads) -> Source:
    try:
        path, url = spec.path and expanded(str(spec.path)), spec.url and expanded_url(spec.url)
    except ValueError as error:
        raise InputError(f"{spec.name}: {error}.") from None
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
