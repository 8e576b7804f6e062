"""A canonical order for the rows of a table that has none of its own. Job keys depend on every detail.

Splits go by the positions of rows, and a database or a lake may give the same rows in another order at every
read. Two rows' order depends on those two alone, so rows that are added later move none among the others.
"""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench._arrays import Array, Floats, Ints
from bench._formats.cell_hashes import cell_hashes
from bench._formats.numbers import PLAIN_NUMBER, parse
from bench._formats.options import ReadOptions
from bench._formats.raw_column import MISSING_AMONG_NUMBERS, has_totals_row
from bench._formats.raw_table import RawTable, normalise_name, normalise_text, words_of

# Drivers and Arrow differ in the zeros after a time's seconds, and in how they write UTC.
_TIME_REWRITES = (
    (r"(\d\d:\d\d:\d\d(\.\d+)?)(Z|\+00:?00)$", r"\1"),
    (r"(\d\d:\d\d:\d\d)(\.\d*[1-9])?\.?0*$", r"\1\2"),
    (r" 00:00:00$", ""),
)


def sorted_rows(raw: RawTable, options: ReadOptions, ordered_by: Sequence[int] = ()) -> RawTable:
    """Sort the rows by their id, if they have one, and then by a hash of their values.

    Sorted by the values themselves, they would mislead a learner that holds out its last rows. With
    `ordered_by`, the positions of the columns that the rows follow already, only ties are put in order.
    """
    unused = raw.find_all(options.drop, "drop") | raw.ignored
    used = [index for index in range(len(raw.names)) if index not in unused]
    # A last row of totals is left out later, and is known by being the last.
    is_totals = np.arange(len(raw.lines)) == len(raw.lines) - has_totals_row(raw)
    keys: list[Array | pa.ChunkedArray] = [is_totals]
    if ordered_by:
        keys.append(_run_numbers([raw.columns[index] for index in ordered_by]))
    id_position = _id_column(raw, options)
    if id_position is not None:
        keys += [_as_numbers(raw.columns[id_position]), raw.columns[id_position]]
    hashes = np.zeros(len(raw.lines), np.uint64)
    for index in used:
        hashes += value_hashes(raw.columns[index], salt=_text_hash(normalise_name(raw.names[index])))
    # The values themselves decide between rows that are only written differently.
    keys += [hashes, *(raw.columns[index] for index in used)]
    table = pa.table(keys, [str(number) for number in range(len(keys))])
    order = pc.sort_indices(table, [(name, "ascending") for name in table.column_names])
    del keys, table
    # One at a time, so that a large table is not in memory twice.
    for index in range(len(raw.columns)):
        raw.columns[index] = raw.columns[index].take(order)
    return replace(raw, lines=raw.lines[order.to_numpy()])


def _id_column(raw: RawTable, options: ReadOptions) -> int | None:
    """Find the column called `id`, or else the first such as `order_id`.

    Only names count, because new rows cannot change them.
    """
    target = raw.find_all(filter(None, [options.target]), "target")
    words = {index: words_of(name) for index, name in enumerate(raw.names) if index not in target}
    ids = [index for index in words if words[index][-1] == "id"]
    return min(ids, key=lambda index: len(words[index]) > 1, default=None)


def _run_numbers(columns: Sequence[pa.ChunkedArray]) -> Ints:
    """Number the runs of consecutive rows that are equal in these columns, and give each row's."""
    codes = [
        pc.dictionary_encode(column).combine_chunks().indices.fill_null(-1).to_numpy() for column in columns
    ]
    return np.concatenate([[0], np.cumsum(np.diff(codes).any(axis=0))])


def _as_numbers(column: pa.ChunkedArray) -> Floats:
    """Convert a column to floats, with NaN where a value is missing or no number."""
    if pa.types.is_string(column.type):
        column = pc.if_else(pc.match_substring_regex(column, PLAIN_NUMBER), column, None)
    return np.array(column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))


def value_hashes(column: pa.ChunkedArray, salt: int) -> Array:
    """Hash each value, the same however it is written: a partition or a CSV file has a number as text."""
    if not pa.types.is_string(column.type):
        return cell_hashes(_as_numbers(column), salt)
    encoded = pc.dictionary_encode(column).combine_chunks()
    texts = pc.ascii_lower(_normalised_times(encoded.dictionary))
    parsed = parse(texts, known_numeric=True)
    numbers = np.where(np.isnan(parsed.point), parsed.comma, parsed.point)
    are_words = np.isnan(numbers) & ~np.asarray(pc.is_in(texts, pa.array(["", "?", *MISSING_AMONG_NUMBERS])))
    numbers[are_words] = [_text_hash(normalise_text(text)) for text in texts.filter(are_words).to_pylist()]
    return cell_hashes(np.append(numbers, np.nan)[encoded.indices.fill_null(-1).to_numpy()], salt)


def _normalised_times(texts: pa.Array) -> pa.Array:
    for pattern, replacement in _TIME_REWRITES:
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    return texts


def _text_hash(text: str) -> int:
    """Hash a text to 48 bits, which a float holds exactly."""
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=6).digest())
