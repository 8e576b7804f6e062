"""One column as its distinct values, which is all that deciding its type needs to look at."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench._arrays import Array, Bools, Floats, Ints
from bench._datasets.cells import Cells, as_seen, spell
from bench._datasets.numbers import Parsed, parse

_MISSING_ANYWHERE = ("", "?")
_SPREADSHEET_ERRORS = ("#n/a", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!")
MISSING_AMONG_NUMBERS = ("na", "n/a", "<na>", "nan", "null", *_SPREADSHEET_ERRORS)
_TOTAL = re.compile(r"(?i)((grand|sub) ?)?(totals?|totale|totaal|sum|summe|suma|somme|gesamt\w*)\b.{0,20}")


@dataclass(frozen=True)
class Column:
    name: str
    # Text, or numbers where the format has them, in order of appearance. Missing cells are not among them.
    distinct: pa.Array
    # Per row, an index into `distinct`, or -1 for a missing cell.
    codes: Array

    @classmethod
    def of(cls, name: str, cells: pa.ChunkedArray, markers: Sequence[str]) -> Column:
        encoded = pc.dictionary_encode(cells).combine_chunks()
        column = cls(name, encoded.dictionary, encoded.indices.fill_null(-1).to_numpy())
        marked = parse(pa.array(markers, pa.string())).point
        if not column.is_text:
            numbers = column.distinct.to_numpy()
            return column._without(np.isnan(numbers) | np.isin(numbers, marked))
        column = column._without(pc.is_in(column.distinct, pa.array([*_MISSING_ANYWHERE, *markers])))
        if not np.isnan(marked).all():
            # The marker -999 also means -999.0.
            column = column._without(
                np.isin(column.parsed.point, marked) | np.isin(column.parsed.comma, marked)
            )
        return column

    @property
    def is_text(self) -> bool:
        return bool(pa.types.is_string(self.distinct.type))

    @cached_property
    def parsed(self) -> Parsed:
        if self.is_text:
            return parse(self.distinct)
        numbers = np.asarray(self.distinct.to_numpy(), dtype=np.float64)
        return Parsed(numbers, numbers)

    @cached_property
    def counts(self) -> Ints:
        return np.bincount(self.codes + 1, minlength=len(self.distinct) + 1)[1:]

    def texts(self) -> list[str]:
        if self.is_text:
            return [as_seen(text) for text in self.distinct.to_pylist()]
        return [
            spell(float(value)) if isinstance(value, float) else str(value)
            for value in self.distinct.to_pylist()
        ]

    def first(self, which: Bools) -> tuple[int, str]:
        """The first row that holds one of the chosen distinct values, and that value."""
        row = int(np.append(which, False)[self.codes].argmax())
        return row, str(self.distinct[int(self.codes[row])].as_py())

    @cached_property
    def among_numbers(self) -> Column:
        """The column with NA, #N/A and their like as missing cells."""
        if not self.is_text:
            return self
        return self._without(pc.is_in(pc.ascii_lower(self.distinct), pa.array(MISSING_AMONG_NUMBERS)))

    def as_labels(self) -> Column:
        """The column for use as categories: NA is a level like any other, unless the others are numbers."""
        rest = self.among_numbers
        return rest if rest is not self and len(rest.distinct) and rest.parsed.is_number.all() else self

    def spread(self, per_distinct: Array) -> Floats:
        """Per row, the entry of its value; NaN for a missing cell."""
        return np.asarray(np.append(per_distinct, np.nan)[self.codes], dtype=np.float64)

    def levels(self) -> tuple[tuple[str, ...], Array]:
        """The sorted levels, and per distinct value the index of its level."""
        # Each program has its own spelling of true and false.
        texts = [text.title() if text.lower() in ("true", "false") else text for text in self.texts()]
        ranks = {level: rank for rank, level in enumerate(sorted(set(texts)))}
        return tuple(ranks), np.array([ranks[text] for text in texts], dtype=np.int64)

    def _without(self, missing: Bools | pa.Array) -> Column:
        kept = ~np.asarray(missing, dtype=bool)
        if kept.all():
            return self
        recoded = np.append(np.where(kept, np.cumsum(kept) - 1, -1), -1).astype(np.int32)
        return Column(self.name, self.distinct.filter(kept), recoded[self.codes])


def totals_row(cells: Cells) -> bool:
    """Whether the last row holds the sums of the rows above, as under a spreadsheet's table."""
    last = [column[-1].as_py() for column in cells.columns]
    is_called_so = any(isinstance(cell, str) and _TOTAL.fullmatch(cell) for cell in last)
    sums = 0
    for name, raw, cell in zip(cells.names, cells.columns, last, strict=True):
        if not re.search(r"\d", str(cell)):
            continue
        column = Column.of(name, raw, ()).among_numbers
        amounts = np.nan_to_num(column.spread(column.parsed.under(column.parsed.evident_mark or "point")))
        is_sum = np.count_nonzero(amounts) > 2 and np.isclose(
            amounts[:-1].sum(), amounts[-1], rtol=1e-4, atol=0
        )
        if not (is_sum or is_called_so):
            return False
        sums += bool(is_sum)
    # Without the word, a few small numbers add up by chance.
    return sums > 0 if is_called_so else sums > 1 and len(cells.lines) > 5
