"""One column as its distinct values, which is all that type inference needs to look at."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench._arrays import Array, Bools, Floats, Ints
from bench._errors import InputError
from bench._formats.numbers import Parsed, parse
from bench._formats.raw_table import RawTable, normalise_text, number_as_text

_MISSING_ANYWHERE = ("", "?")
_SPREADSHEET_ERRORS = ("#n/a", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!")
MISSING_AMONG_NUMBERS = ("na", "n/a", "<na>", "nan", "null", *_SPREADSHEET_ERRORS)
_AMONG_NUMBERS = pc.SetLookupOptions(pa.array(MISSING_AMONG_NUMBERS))
TOTAL_WORDS = r"((grand|sub|zwischen) ?)?(totals?|totale|totaal|sum|summe|suma|somme|gesamt\w*)"
_TOTAL = re.compile(rf"(?i){TOTAL_WORDS}\b.{{0,20}}")


@dataclass(frozen=True)
class RawColumn:
    """A dictionary-encoded column of raw values."""

    name: str
    # Text, or numbers where the format has them, in order of appearance. Missing values are not among them.
    distinct: pa.Array
    # Per row, an index into `distinct`, or -1 for a missing value.
    codes: Array

    @classmethod
    def of(cls, name: str, values: pa.ChunkedArray, markers: Sequence[str]) -> RawColumn:
        """Dictionary-encode a column. `markers` are the user's texts for a missing value."""
        encoded = values.dictionary_encode()
        encoded = encoded.chunk(0) if encoded.num_chunks == 1 else encoded.combine_chunks()
        indices = encoded.indices
        column = cls(
            name, encoded.dictionary, (indices.fill_null(-1) if indices.null_count else indices).to_numpy()
        )
        texts, numbers = _missing_markers(tuple(markers))
        if column.is_text:
            column = column.without(pc.is_in(column.distinct, options=texts))
        elif pa.types.is_floating(values.type):
            column = column.without(np.isnan(column.parsed.point))
        if len(numbers):
            # The marker -999 also means -999.0.
            column = column.without(
                np.isin(column.parsed.point, numbers) | np.isin(column.parsed.comma, numbers)
            )
        return column

    @property
    def is_text(self) -> bool:
        return bool(pa.types.is_string(self.distinct.type))

    @cached_property
    def parsed(self) -> Parsed:
        """The distinct values as numbers."""
        if self.is_text:
            return parse(self.distinct)
        numbers = np.asarray(self.distinct.to_numpy(), dtype=np.float64)
        return Parsed(numbers, numbers)

    @cached_property
    def counts(self) -> Ints:
        """The number of rows with each distinct value."""
        return np.bincount(self.codes + 1, minlength=len(self.distinct) + 1)[1:]

    @cached_property
    def texts(self) -> list[str]:
        """The distinct values as normalised text."""
        if self.is_text:
            return [normalise_text(text) for text in self.distinct.to_pylist()]
        return [
            number_as_text(float(value)) if isinstance(value, float) else str(value)
            for value in self.distinct.to_pylist()
        ]

    @cached_property
    def labels(self) -> list[str]:
        """The texts, with one spelling of true and false, since each program has its own."""
        return [text.title() if text.lower() in ("true", "false") else text for text in self.texts]

    def first_occurrence(self, which: Bools) -> tuple[int, str]:
        """Return the first row that holds one of the distinct values marked in `which`, and that value."""
        row = int(np.append(which, False)[self.codes].argmax())
        return row, str(self.distinct[int(self.codes[row])].as_py())

    @cached_property
    def among_numbers(self) -> RawColumn:
        """The column with NA, #N/A and their like as missing values."""
        if not self.is_text:
            return self
        return self.without(pc.is_in(pc.ascii_lower(self.distinct), options=_AMONG_NUMBERS))

    @cached_property
    def as_labels(self) -> RawColumn:
        """The column for use as categories: NA is a level like any other, unless the others are numbers."""
        rest = self.among_numbers
        return rest if rest is not self and len(rest.distinct) and rest.parsed.is_number.all() else self

    def per_row(self, per_distinct: Array) -> Floats:
        """Expand an array over the distinct values to one over the rows, with NaN for missing values."""
        return np.asarray(np.append(per_distinct, np.nan)[self.codes], dtype=np.float64)

    def levels(self) -> tuple[tuple[str, ...], Array]:
        """Return the sorted levels, and for each distinct value the index of its level."""
        ranks = {level: rank for rank, level in enumerate(sorted(set(self.labels)))}
        return tuple(ranks), np.array([ranks[label] for label in self.labels], dtype=np.int64)

    def without(self, missing: Bools | pa.Array) -> RawColumn:
        """Return the column with the marked distinct values turned into missing values."""
        kept = ~np.asarray(missing, dtype=bool)
        if kept.all():
            return self
        recoded = np.append(np.where(kept, np.cumsum(kept) - 1, -1), -1).astype(np.int32)
        return RawColumn(self.name, self.distinct.filter(kept), recoded[self.codes])


@lru_cache(maxsize=16)
def _missing_markers(markers: tuple[str, ...]) -> tuple[pc.SetLookupOptions, Floats]:
    """Return the texts that stand for a missing value, and the numbers among them."""
    numbers = parse(pa.array(markers, pa.string())).point
    return pc.SetLookupOptions(pa.array([*_MISSING_ANYWHERE, *markers])), numbers[~np.isnan(numbers)]


def split_letters(column: RawColumn, table: RawTable) -> list[RawColumn]:
    """Split equally long strings, such as DNA, into a column for each letter."""
    texts = column.texts
    is_uneven = np.array([len(text) != len(texts[0]) for text in texts], dtype=bool)
    if is_uneven.any():
        row, text = column.first_occurrence(is_uneven)
        raise InputError(
            f"{table.location(row)}: column {column.name!r} has {len(text)} letters here "
            f"and {len(texts[0])} above. `letters` needs strings of one length."
        )
    strings = pa.array(texts, pa.string()).take(pa.array(column.codes, mask=column.codes < 0))
    columns = []
    for position in range(len(texts[0]) if texts else 0):
        letters = pc.utf8_slice_codeunits(strings, position, position + 1)
        columns.append(RawColumn.of(f"{column.name}{position + 1}", pa.chunked_array([letters]), ()))
    return columns


def has_totals_row(table: RawTable) -> bool:
    """Return whether the last row holds the sums of the rows above, as under a spreadsheet's table."""
    last = [column[-1].as_py() for column in table.columns]
    is_labelled_total = any(isinstance(cell, str) and _TOTAL.fullmatch(cell) for cell in last)
    sums = 0
    for name, values, cell in zip(table.names, table.columns, last, strict=True):
        if not re.search(r"\d", str(cell)):
            continue
        column = RawColumn.of(name, values, ()).among_numbers
        numbers = np.nan_to_num(
            column.per_row(column.parsed.with_mark(column.parsed.evident_mark or "point"))
        )
        is_sum = np.count_nonzero(numbers) > 2 and np.isclose(
            numbers[:-1].sum(), numbers[-1], rtol=1e-4, atol=0
        )
        if not (is_sum or is_labelled_total):
            return False
        sums += bool(is_sum)
    # Without the word, a few small numbers add up by chance.
    return sums > 0 if is_labelled_total else sums > 1 and len(table.lines) > 5
