"""Finding the parts of a folder that repeat another part's rows, as a backup or a second download does."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from bench._arrays import Array
from bench._diagnostics import Diagnostics
from bench._formats.options import ReadOptions
from bench._formats.raw_table import RawTable
from bench._sources.row_order import value_hashes
from bench._wording import counted, listed

# A part that is no exact copy must share this much of its distinct rows, and more than chance explains.
_MIN_SHARED = 0.5
_CHANCE = 1e-6


def report_copies(
    raw: RawTable, names: Sequence[str], sizes: Sequence[int], options: ReadOptions, diagnostics: Diagnostics
) -> None:
    """Warn of copies among the parts of `raw`, which have these names and numbers of rows."""
    hashes = np.split(_telling_hashes(raw), np.cumsum(sizes)[:-1])
    if not (copies := list(_copies(hashes, names))):
        return
    finding = f"Some files repeat the rows of others: {listed(copies, 10)}."
    if options.duplicates in ("keep", "drop"):
        diagnostics.notes.append(finding)
    else:
        diagnostics.warnings.append(
            f"{finding} All were read, so those rows count more than once. Move the copies out of the "
            "folder, or set `path` to a glob that leaves them out. If they belong, set `duplicates: keep`."
        )


def _telling_hashes(raw: RawTable) -> Array:
    """Hash each row by as many of its values as it takes to tell it from all others.

    Most rows are unique after a few columns, and text, which is slow to hash, comes last.
    """
    hashes, undecided = np.zeros(len(raw.lines), np.uint64), np.arange(len(raw.lines))
    columns = sorted(raw.columns, key=lambda column: pa.types.is_string(column.type))
    for number, column in enumerate(columns, 1):
        hashes[undecided] += value_hashes(column.take(undecided), salt=number)
        # After 1, 2, 4, 8 and so on, since this takes a sort.
        if number.bit_count() == 1:
            _, inverse, counts = np.unique(hashes[undecided], return_inverse=True, return_counts=True)
            undecided = undecided[counts[inverse] > 1]
        if not len(undecided):
            break
    return hashes


def _copies(hashes: Sequence[Array], names: Sequence[str]) -> Iterator[str]:
    """Describe each part that repeats another. Of equal parts, the shortest name is the original."""
    order = sorted(range(len(names)), key=lambda part: (-len(hashes[part]), len(names[part])))
    distinct, counts = zip(*(np.unique(hashes[part], return_counts=True) for part in order), strict=True)
    lengths = list(map(len, distinct))
    _, firsts, inverse = np.unique(np.concatenate(distinct), return_index=True, return_inverse=True)
    # For each part's distinct rows, the rank of the first part that has them.
    owners = np.split(np.repeat(np.arange(len(order)), lengths)[firsts][inverse], np.cumsum(lengths)[:-1])
    originals: dict[bytes, int] = {}
    for rank, part in enumerate(order):
        original = originals.setdefault(np.sort(hashes[part]).tobytes(), part)
        earlier, shared = np.unique(owners[rank][owners[rank] < rank], return_counts=True)
        if original != part:
            yield f"{names[part]!r} has the same {counted(len(hashes[part]), 'row')} as {names[original]!r}"
        elif len(earlier):
            other = int(earlier[shared.argmax()])
            if _is_beyond_chance(int(shared.max()), lengths[rank], counts[other]):
                rows = counted(int(counts[rank][owners[rank] == other].sum()), "row")
                yield f"{names[part]!r} shares {rows} with {names[order[other]]!r}"


def _is_beyond_chance(shared: int, distinct: int, other_counts: Array) -> bool:
    """Test whether a part has too many of another's rows. In a table of a few categories, all rows recur."""
    if shared < _MIN_SHARED * distinct:
        return False
    from scipy.special import bdtrc

    # Good-Turing: a new row is among the other part's about as often as that part's own rows recur in it.
    recurring = (other_counts[other_counts > 1].sum() + 1) / (other_counts.sum() + 1)
    return bool(bdtrc(shared - 1, distinct, recurring) < _CHANCE)
