"""The catalog's sets: downloaded by their recipes, or bundled with scikit-learn."""

from __future__ import annotations

from functools import partial
from importlib.metadata import version
from pathlib import Path

import pyarrow as pa

from bench._diagnostics import Diagnostics
from bench._errors import InputError
from bench._formats.detect import read_unpacked
from bench._formats.options import ReadOptions
from bench._formats.parquet import from_arrow
from bench._formats.raw_table import RawTable, stack
from bench._formats.unpack import unpack
from bench._sources.catalog import Entry, Part, load_catalog
from bench._sources.downloads import Downloads, File, Link, file_hash
from bench._sources.errors import UnavailableError
from bench._sources.source import Source
from bench._sources.spec import DatasetSpec


def catalog_source(spec: DatasetSpec, downloads: Downloads) -> Source:
    """Return the source of a catalog set, downloading its files if it is not bundled."""
    entry = load_catalog()[str(spec.catalog_name)]
    fingerprint: object
    if entry.bundled:
        fingerprint = [entry.bundled, version("scikit-learn")]
        load = partial(_load_bundled, entry)
    elif entry.parts:
        entry, files = _download(entry, downloads)
        fingerprint = [[file.sha256 for file in files], [part.model_dump() for part in entry.parts]]
        load = partial(_load_parts, entry, files)
    else:
        raise UnavailableError("no public source is known.")
    shape = None if spec.non_defaults() else entry.shape
    # The papers gave their learners the columns as they are.
    options = ReadOptions(encode="plain").overridden_by(entry.recipe).overridden_by(spec)
    return Source(fingerprint, options, load, {"source": entry.source}, shape)


def _download(entry: Entry, downloads: Downloads) -> tuple[Entry, list[File]]:
    """Download the files from their own addresses, or else from UCI's archive.

    Returns the entry that describes the route taken, and the files.
    """
    routes = [entry, entry.from_archive()] if entry.archive else [entry]
    problems = []
    # The route that worked before needs no network.
    for route in sorted(routes, key=lambda route: not downloads.has(_link(route.parts[-1]))):
        try:
            return route, [downloads.get(_link(part)) for part in route.parts]
        except UnavailableError as error:
            problems.append(str(error))
    raise UnavailableError(" ".join(problems))


def _link(part: Part) -> Link:
    return Link(part.url, part.sha256, is_immutable=True)


def _load_bundled(entry: Entry, scratch: Path, diagnostics: Diagnostics) -> RawTable:
    from sklearn import datasets

    bunch = getattr(datasets, str(entry.bundled))()
    columns = [*bunch.data.T, bunch.target_names[bunch.target].astype(str)]
    return from_arrow(
        pa.table(columns, [*map(str, bunch.feature_names), "class"]), entry.source, ReadOptions()
    )


def _load_parts(entry: Entry, files: list[File], scratch: Path, diagnostics: Diagnostics) -> RawTable:
    """Read and concatenate a set's files. One without hashes is checked by its number of rows."""
    try:
        parts = zip(entry.parts, files, strict=True)
        raw = stack(
            [_load_part(part, file, entry.reading, scratch, diagnostics) for part, file in parts],
            entry.source,
        )
    except InputError as error:
        # The recipe is known to be right, so the fault lies with what the server sent.
        raise UnavailableError(f"the download is not the file that the catalog describes: {error}") from None
    is_pinned = all(part.sha256 or part.unpacked_sha256 for part in entry.parts)
    if not is_pinned and len(raw.lines) != entry.shape.rows:
        raise UnavailableError(f"{entry.source} has {len(raw.lines):,} rows, not {entry.shape.rows:,}.")
    return raw


def _load_part(
    part: Part, file: File, options: ReadOptions, scratch: Path, diagnostics: Diagnostics
) -> RawTable:
    """Read one file, and append its labels if they are in a second member of the archive."""

    def read(member: str | None, sha256: str | None, options: ReadOptions) -> RawTable:
        path, origin = unpack(file.path, file.origin, member, scratch)
        if sha256 and (actual := file_hash(path)) != sha256:
            raise InputError(f"{origin} unpacks to a file with sha256 {actual}, not {sha256}.")
        return read_unpacked(path, origin, options, diagnostics)

    if part.labels is None:
        return read(part.member, part.unpacked_sha256, options)
    unnamed = options.model_copy(update={"columns": ()})
    raw = read(part.member, part.unpacked_sha256, unnamed)
    raw.columns += read(part.labels, part.labels_sha256, unnamed).columns
    raw.names = list(options.columns)
    return raw
