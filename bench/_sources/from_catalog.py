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
    entry = load_catalog()[str(spec.catalog_name)]
    fingerprint: object
    if entry.bundled:
        fingerprint, load = [entry.bundled, version("scikit-learn")], partial(_load_bundled, entry)
    elif entry.parts:
        entry, files = _download(entry, downloads)
        fingerprint = [[file.sha256 for file in files], [part.model_dump() for part in entry.parts]]
        load = partial(_load_parts, entry, files)
    else:
        raise UnavailableError("no public source is known.")
    shape = None if spec.non_defaults() else entry.shape
    return Source(fingerprint, entry.recipe.overridden_by(spec), load, {"source": entry.source}, shape)


def _download(entry: Entry, downloads: Downloads) -> tuple[Entry, list[File]]:
    """The files from their own addresses or else from UCI's archive, and the entry that describes them."""
    routes, problems = [entry, entry.from_archive()] if entry.archive else [entry], []
    # The route that worked before needs no network.
    for route in sorted(routes, key=lambda route: not downloads.has(_link(route.parts[-1]))):
        try:
            return route, [downloads.get(_link(part)) for part in route.parts]
        except UnavailableError as error:
            problems.append(str(error))
    raise UnavailableError(" ".join(problems))


def _link(part: Part) -> Link:
    return Link(part.url, part.sha256, settled=True)


def _load_bundled(entry: Entry, scratch: Path, diagnostics: Diagnostics) -> RawTable:
    from sklearn import datasets

    bunch = getattr(datasets, str(entry.bundled))()
    columns = [*bunch.data.T, bunch.target_names[bunch.target].astype(str)]
    return from_arrow(
        pa.table(columns, [*map(str, bunch.feature_names), "class"]), entry.source, ReadOptions()
    )


def _load_parts(entry: Entry, files: list[File], scratch: Path, diagnostics: Diagnostics) -> RawTable:
    try:
        parts = zip(entry.parts, files, strict=True)
        cells = stack(
            [_load_part(part, file, entry.reading, scratch, diagnostics) for part, file in parts],
            entry.source,
        )
    except InputError as error:
        # The recipe is known to be right, so the fault lies with what the server sent.
        raise UnavailableError(f"the download is not the file that the catalog describes: {error}") from None
    is_pinned = all(part.sha256 or part.unpacked_sha256 for part in entry.parts)
    if not is_pinned and len(cells.lines) != entry.shape.rows:
        raise UnavailableError(f"{entry.source} has {len(cells.lines):,} rows, not {entry.shape.rows:,}.")
    return cells


def _load_part(
    part: Part, file: File, reading: ReadOptions, scratch: Path, diagnostics: Diagnostics
) -> RawTable:
    def read(member: str | None, sha256: str | None, reading: ReadOptions) -> RawTable:
        path, origin = unpack(file.path, file.origin, member, scratch)
        if sha256 and (found := file_hash(path)) != sha256:
            raise InputError(f"{origin} unpacks to a file with sha256 {found}, not {sha256}.")
        return read_unpacked(path, origin, reading, diagnostics)

    if part.labels is None:
        return read(part.member, part.unpacked_sha256, reading)
    unnamed = reading.model_copy(update={"columns": ()})
    cells = read(part.member, part.unpacked_sha256, unnamed)
    cells.columns += read(part.labels, part.labels_sha256, unnamed).columns
    cells.names = list(reading.columns)
    return cells
