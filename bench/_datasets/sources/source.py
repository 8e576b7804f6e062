"""A data set whose files are at hand, wherever they came from."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from bench._datasets.catalog import Shape
from bench._datasets.cells import Cells, Remarks
from bench._datasets.formats.detect import read_cells
from bench._datasets.formats.unpack import unpack
from bench._datasets.reading import Reading
from bench._datasets.sources.downloads import File


@dataclass(frozen=True)
class Source:
    name: str
    # JSON that changes whenever `load` would give other cells under the same `reading`.
    fingerprint: object
    reading: Reading
    # Takes a scratch folder. It is not called when the prepared table is in the cache.
    load: Callable[[Path, Remarks], Cells]
    address: str
    credit: str = ""
    licence: str = ""
    caveats: tuple[str, ...] = ()
    # What a catalog set must come to when it is read by the catalog's recipe alone.
    shape: Shape | None = None


def file_source(name: str, file: File, reading: Reading) -> Source:
    def load(scratch: Path, remarks: Remarks) -> Cells:
        return read_cells(*unpack(file.path, file.origin, reading.member, scratch), reading, remarks)

    return Source(name, file.sha256, reading, load, file.origin)
