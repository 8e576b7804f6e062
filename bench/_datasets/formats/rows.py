"""Rows of text as a file or sheet has them, before anything is known of headers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench._arrays import Array, Ints


@dataclass(frozen=True)
class Rows:
    """A batch of rows. Row i is `cells[starts[i]:][:lengths[i]]`."""

    cells: pa.Array
    starts: Ints
    lengths: Ints
    lines: Ints

    @classmethod
    def of(
        cls, rows: pa.ListArray | Sequence[Sequence[str]], lines: Sequence[int], *, keep_blank: bool = False
    ) -> Rows:
        lists = rows if isinstance(rows, pa.Array) else pa.array(rows, pa.list_(pa.string()))
        cells = pc.utf8_trim_whitespace(lists.flatten())
        offsets = lists.offsets.to_numpy().astype(np.int64)
        filled_before = np.concatenate([[0], np.cumsum(pc.binary_length(cells).to_numpy() > 0)])
        everything = cls(cells, offsets[:-1], np.diff(offsets), np.asarray(lines, dtype=np.int64))
        return everything if keep_blank else everything.select(np.diff(filled_before[offsets]) > 0)

    def __len__(self) -> int:
        return len(self.lines)

    def select(self, which: Array | slice) -> Rows:
        return Rows(self.cells, self.starts[which], self.lengths[which], self.lines[which])

    def row(self, index: int) -> list[str]:
        return list(self.cells.slice(self.starts[index], self.lengths[index]).to_pylist())

    def column(self, position: int) -> pa.Array:
        """The cells at `position`; empty where a row is too short."""
        short = self.lengths <= position
        if short.any():
            return self.cells.take(pa.array(self.starts + position, mask=short)).fill_null("")
        return self.cells.take(self.starts + position)
