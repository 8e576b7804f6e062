"""A file's cells, as every reader delivers them: named columns whose meaning is still open."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from bench._arrays import Bools, Ints
from bench._diagnostics import Diagnostics
from bench._errors import InputError, unknown_name
from bench._wording import quoted

_LINES_A_PART = 2**40


class NoRowsError(InputError):
    """A file has no rows of data, which is no fault in one part of many."""


@dataclass
class RawTable:
    # The file, as messages name it.
    origin: str
    names: list[str]
    # Trimmed text, or numbers where the format has them. Null is a missing cell.
    columns: list[pa.ChunkedArray]
    # Per row, where it is in the file, counted in `unit`s from 1.
    lines: Ints
    unit: str = "line"
    separator: str | None = None
    # Numbers were stored as such, and so have a decimal point whatever the user's program shows.
    stores_numbers: bool = False
    # Positions of the columns that the file itself declares to be categories.
    nominal: frozenset[int] = frozenset()
    # Positions of the columns that were strings in a data frame.
    strings: frozenset[int] = frozenset()
    # Positions of the columns that the file's publisher says are no features.
    ignored: frozenset[int] = frozenset()
    # Positions of the columns that the file itself declares to be what is predicted.
    targets: frozenset[int] = frozenset()
    # The publisher's official splits: each one's training rows and test rows, as positions from 0.
    splits: tuple[tuple[Ints, Ints], ...] = ()
    # If the rows come from several files, those. `lines` then also tells which.
    parts: tuple[str, ...] = ()

    def filter_rows(self, rows: Bools) -> RawTable:
        return replace(self, columns=[each.filter(rows) for each in self.columns], lines=self.lines[rows])

    def location(self, row: int) -> str:
        part, line = divmod(int(self.lines[row]), _LINES_A_PART)
        return f"{self.parts[part] if self.parts else self.origin}, {self.unit} {line}"

    def find(self, reference: str, setting: str) -> list[int]:
        """The positions of a name, of a name in another letter case, of a number, or of a range like 2-10."""
        matches = [index for index, name in enumerate(self.names) if name == reference]
        matches = matches or [
            index
            for index, name in enumerate(self.names)
            if normalise_name(name) == normalise_name(reference)
        ]
        if len(matches) > 1:
            raise InputError(
                f"{self.origin}: {setting}: columns {quoted([index + 1 for index in matches])} are all "
                f"called {reference!r}. Give the position of the one you mean."
            )
        if matches:
            return matches
        if span := re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", reference):
            first, last = int(span[1]), int(span[2] or span[1])
            if 1 <= first <= last <= len(self.names):
                return list(range(first - 1, last))
            raise InputError(
                f"{self.origin}: {setting}: there is no column {reference}. "
                f"Positions run from 1 to {len(self.names)}."
            )
        raise InputError(f"{self.origin}: {setting}: {unknown_name('column', reference, self.names)}")

    def find_one(self, reference: str, setting: str) -> int:
        positions = self.find(reference, setting)
        if len(positions) > 1:
            raise InputError(f"{self.origin}: {setting}: {reference} is a range. Name one column.")
        return positions[0]

    def find_present(self, names: Iterable[str]) -> frozenset[int]:
        """The positions of those names in a publisher's description that the file really has."""
        exact = set(names)
        loosely = {normalise_name(name) for name in exact - set(self.names)}
        return frozenset(
            at for at, name in enumerate(self.names) if name in exact or normalise_name(name) in loosely
        )

    def find_all(self, references: Iterable[str], setting: str) -> set[int]:
        return {position for reference in references for position in self.find(reference, setting)}


def stack(parts: Sequence[RawTable], origin: str) -> RawTable:
    """The rows of several files with the same columns, in any order."""
    first = parts[0]
    if len(parts) == 1:
        return first
    same: list[list[pa.ChunkedArray]] = [[] for _ in first.names]
    for part in parts:
        if sorted(part.names) != sorted(first.names):
            differences = {
                "lacks": Counter(first.names) - Counter(part.names),
                "also has": Counter(part.names) - Counter(first.names),
            }
            found = " and ".join(
                f"{verb} {quoted(list(names))}" for verb, names in differences.items() if names
            )
            raise InputError(f"{part.origin} has other columns than {first.origin}: it {found}.")
        order = range(len(same)) if part.names == first.names else map(part.names.index, first.names)
        for columns, index in zip(same, order, strict=True):
            columns.append(part.columns[index])
    return replace(
        first,
        origin=origin,
        columns=list(map(_end_to_end, same)),
        lines=np.concatenate([part.lines + index * _LINES_A_PART for index, part in enumerate(parts)]),
        parts=tuple(part.origin for part in parts),
    )


def _end_to_end(columns: Sequence[pa.ChunkedArray]) -> pa.ChunkedArray:
    """One gap makes floats of a part's whole numbers, and a part that has only gaps has no type."""
    kinds = {column.type for column in columns if column.null_count < len(column)}
    kind = (
        next(iter(kinds))
        if len(kinds) == 1
        else pa.float64()
        if kinds and pa.string() not in kinds
        else pa.string()
    )
    return pa.chunked_array(
        [chunk for column in columns for chunk in column.cast(kind, safe=False).chunks], kind
    )


def text_columns(rows: list[list[str]], width: int) -> list[pa.Array]:
    cells = pa.array(rows, pa.list_(pa.string(), width)).flatten()
    return [cells.take(np.arange(position, len(cells), width)) for position in range(width)]


def normalise_text(text: str) -> str:
    """Text without the differences that do not show: kinds of space, zero-width marks, split accents."""
    return " ".join(re.sub("[\u200b\ufeff]", "", unicodedata.normalize("NFC", text)).split())


def normalise_name(name: str) -> str:
    """A name without what people do not count as a difference: case, and spaces for underscores."""
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", normalise_text(name))).strip().casefold()


def number_as_text(number: float) -> str:
    """A number as a text file would have it, so that the label 1 is the same in every format."""
    return str(int(number)) if number.is_integer() and abs(number) < 1e16 else repr(number)


def unique_names(names: list[str], diagnostics: Diagnostics) -> list[str]:
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if repeated:
        diagnostics.notes.append(
            f"Several columns are called {quoted(repeated)}; their positions were added."
        )
    return [f"{name} ({number})" if name in repeated else name for number, name in enumerate(names, 1)]


def are_numbered(names: list[str]) -> bool:
    """Whether these are the names that a reader gives to columns without a header."""
    return names == [f"column {index + 1}" for index in range(len(names))]


def words_of(name: str) -> list[str]:
    """Split a column's name, as PatientID and patient_id into "patient" and "id"."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()) or [""]
