"""The table that every reader returns: named columns of values whose types are not inferred yet."""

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

# In a table from several files, an entry of `lines` is the file's index times this, plus the line.
_LINES_PER_PART = 2**40


class NoRowsError(InputError):
    """A file has no rows of data, which is no fault in one part of many."""


@dataclass
class RawTable:
    """A file's or a frame's raw values, with what the source itself declares about its columns."""

    # The file, as messages name it.
    origin: str
    names: list[str]
    # Trimmed text, or numbers where the format has them. Null is a missing value.
    columns: list[pa.ChunkedArray]
    # Per row, where it is in the file, counted in `unit`s from 1.
    lines: Ints
    unit: str = "line"
    separator: str | None = None
    # Numbers were stored as such, and so have a decimal point whatever the user's program shows.
    stores_numbers: bool = False
    # Positions of the columns that the file itself declares to be categories.
    nominal: frozenset[int] = frozenset()
    # Positions of the columns that hold no numbers whatever they look like, such as a data frame's strings.
    strings: frozenset[int] = frozenset()
    # Positions of the columns that have the type text in a source with types. They may still hold numbers.
    stored_as_text: frozenset[int] = frozenset()
    # Positions of the columns that the file's publisher says are no features.
    ignored: frozenset[int] = frozenset()
    # Positions of the columns that the file itself declares to be what is predicted.
    targets: frozenset[int] = frozenset()
    # The publisher's official splits: each one's training rows and test rows, as positions from 0.
    splits: tuple[tuple[Ints, Ints], ...] = ()
    # If the rows come from several files, those. `lines` then also tells which.
    parts: tuple[str, ...] = ()

    def filter_rows(self, rows: Bools) -> RawTable:
        return replace(self, columns=[column.filter(rows) for column in self.columns], lines=self.lines[rows])

    def with_column_order(self, names: list[str]) -> RawTable:
        """Return the table with its columns in the order of `names`, which are all of its own."""
        if names == self.names:
            return self
        order = list(map(self.names.index, names))

        def moved(positions: frozenset[int]) -> frozenset[int]:
            return frozenset(new for new, old in enumerate(order) if old in positions)

        return replace(
            self,
            names=list(names),
            columns=[self.columns[index] for index in order],
            nominal=moved(self.nominal),
            strings=moved(self.strings),
            stored_as_text=moved(self.stored_as_text),
            ignored=moved(self.ignored),
            targets=moved(self.targets),
        )

    def location(self, row: int) -> str:
        """Name a row's file and line, for a message."""
        part, line = divmod(int(self.lines[row]), _LINES_PER_PART)
        return f"{self.parts[part] if self.parts else self.origin}, {self.unit} {line}"

    def find(self, reference: str, setting: str) -> list[int]:
        """Return the positions of a column name (in any case), a position from 1, or a range like 2-10.

        `setting` is the key that error messages name.
        """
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
        """Return the position of a single column."""
        positions = self.find(reference, setting)
        if len(positions) > 1:
            raise InputError(f"{self.origin}: {setting}: {reference} is a range. Name one column.")
        return positions[0]

    def find_present(self, names: Iterable[str]) -> frozenset[int]:
        """Return the positions of those names in a publisher's description that the file really has."""
        exact = set(names)
        loosely = {normalise_name(name) for name in exact - set(self.names)}
        return frozenset(
            index for index, name in enumerate(self.names) if name in exact or normalise_name(name) in loosely
        )

    def find_all(self, references: Iterable[str], setting: str) -> set[int]:
        return {position for reference in references for position in self.find(reference, setting)}


def stack(parts: Sequence[RawTable], origin: str) -> RawTable:
    """Concatenate the rows of several files that have the same columns, in any order."""
    first = parts[0]
    if len(parts) == 1:
        return first
    by_column: list[list[pa.ChunkedArray]] = [[] for _ in first.names]
    for part in parts:
        require_same_columns(part, first)
        for columns, column in zip(by_column, part.with_column_order(first.names).columns, strict=True):
            columns.append(column)
    return replace(
        first,
        origin=origin,
        columns=list(map(_concatenated, by_column)),
        lines=np.concatenate([part.lines + index * _LINES_PER_PART for index, part in enumerate(parts)]),
        parts=tuple(part.origin for part in parts),
    )


def require_same_columns(part: RawTable, usual: RawTable) -> None:
    """Raise InputError unless two parts have the same columns, in any order."""
    if sorted(part.names) != sorted(usual.names):
        differences = {
            "lacks": Counter(usual.names) - Counter(part.names),
            "also has": Counter(part.names) - Counter(usual.names),
        }
        difference = " and ".join(
            f"{verb} {quoted(list(names))}" for verb, names in differences.items() if names
        )
        raise InputError(f"{part.origin} has other columns than {usual.origin}: it {difference}.")


def _concatenated(columns: Sequence[pa.ChunkedArray]) -> pa.ChunkedArray:
    """Concatenate one column's parts, under a type that holds them all.

    A missing value can make floats of one part's integers, and a part with only missing values has no type.
    """
    types = {column.type for column in columns if column.null_count < len(column)}
    if len(types) == 1:
        [common] = types
    elif types and pa.string() not in types:
        common = pa.float64()
    else:
        common = pa.string()
    chunks = [chunk for column in columns for chunk in column.cast(common, safe=False).chunks]
    return pa.chunked_array(chunks, common)


def text_columns(rows: list[list[str]], width: int) -> list[pa.Array]:
    """Transpose rows of equal width into Arrow columns."""
    cells = pa.array(rows, pa.list_(pa.string(), width)).flatten()
    return [cells.take(np.arange(position, len(cells), width)) for position in range(width)]


def normalise_text(text: str) -> str:
    """Remove invisible differences: kinds of space, zero-width marks and decomposed accents."""
    return " ".join(re.sub("[\u200b\ufeff]", "", unicodedata.normalize("NFC", text)).split())


def normalise_name(name: str) -> str:
    """Normalise a name for comparison, ignoring case and treating underscores as spaces."""
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", normalise_text(name))).strip().casefold()


def number_as_text(number: float) -> str:
    """Format a number as a text file would have it, so that the label 1 is the same in every format."""
    return str(int(number)) if number.is_integer() and abs(number) < 1e16 else repr(number)


def unique_names(names: list[str], diagnostics: Diagnostics) -> list[str]:
    """Add its position to each column name that occurs more than once."""
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if repeated:
        diagnostics.notes.append(
            f"Several columns are called {quoted(repeated)}; their positions were added."
        )
    return [f"{name} ({number})" if name in repeated else name for number, name in enumerate(names, 1)]


def are_numbered(names: list[str]) -> bool:
    """Return whether these are the names that a reader gives to columns without a header."""
    return names == [f"column {index + 1}" for index in range(len(names))]


def words_of(name: str) -> list[str]:
    """Split a column's name, as PatientID and patient_id into "patient" and "id"."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()) or [""]
