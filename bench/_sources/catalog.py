"""The named data sets of catalog.toml."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from pydantic import field_validator

from bench._formats.options import ReadOptions
from bench._settings import Settings


class Part(Settings):
    """One file of a data set. The rows of several parts follow each other."""

    url: str
    sha256: str | None = None
    member: str | None = None
    # For archives that circulate in several packings: the hash of the table once it is unpacked.
    unpacked_sha256: str | None = None
    # A second member of the archive, with one label per row.
    labels: str | None = None
    labels_sha256: str | None = None
    # Where UCI's zip file has the table, if neither `member` nor the file's name says so.
    archive_member: str | None = None


class TableShape(Settings):
    """The size that a catalog set must have once it is read."""

    rows: int
    numeric: int
    categorical: int
    coded_width: int
    classes: int
    missing_cells: int = 0


class Entry(Settings):
    """One data set of the catalog: where its files are, and how to read them."""

    papers: tuple[str, ...] = ()
    shape: TableShape
    parts: tuple[Part, ...] = ()
    # The loader in sklearn.datasets of a set that needs no download.
    bundled: str | None = None
    reading: ReadOptions = ReadOptions()
    uci: int | None = None
    # The name of the zip file in which UCI offers all files of the set.
    archive: str | None = None
    credit: str = ""
    licence: str = ""
    caveats: tuple[str, ...] = ()

    @field_validator("reading", mode="before")
    @classmethod
    def _expand_columns(cls, given: dict[str, object]) -> dict[str, object]:
        """Split `columns`, one string of names in which a{1..3} stands for a1 a2 a3."""
        text = re.sub(
            r"(\S*)\{(\d+)\.\.(\d+)\}",
            lambda run: " ".join(f"{run[1]}{number}" for number in range(int(run[2]), int(run[3]) + 1)),
            str(given.get("columns", "")),
        )
        return given | {"columns": text.split()}

    @property
    def recipe(self) -> ReadOptions:
        """The read options. Every set is for classification, and keeps duplicate rows as the papers did."""
        return self.reading.model_copy(update={"task": "classification", "duplicates": "keep"})

    def from_archive(self) -> Entry:
        """Return the same set under the same hashes, taken from UCI's zip file."""
        url = f"https://archive.ics.uci.edu/static/public/{self.uci}/{self.archive}.zip"
        parts = []
        for part in self.parts:
            member = part.archive_member or part.member or part.url.rpartition("/")[2]
            moved = {"url": url, "member": member, "sha256": None}
            parts.append(
                part.model_copy(update=moved | {"unpacked_sha256": part.unpacked_sha256 or part.sha256})
            )
        return self.model_copy(update={"parts": tuple(parts)})

    @property
    def source(self) -> str:
        if self.bundled:
            return f"sklearn.datasets.{self.bundled}"
        return " ".join(dict.fromkeys(part.url for part in self.parts))


@cache
def load_catalog() -> Mapping[str, Entry]:
    entries = tomllib.loads(Path(__file__).with_name("catalog.toml").read_text(encoding="utf-8"))
    return {name: Entry.model_validate(entry) for name, entry in entries.items()}
