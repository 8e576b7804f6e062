"""A data set entry with a `frame`, as a Parquet file and the entry that reads it."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from bench._errors import InputError
from bench._formats.frames import as_arrow
from bench._formats.numbers import PLAIN_NUMBER, matches, parse
from bench._formats.parquet import FRAME_STRINGS, is_string
from bench._formats.raw_table import normalise_name, normalise_text, number_as_text
from bench._notebook.spec_serializer import plain
from bench._sources.spec import SOURCES

# The settings by which the user says what a column is.
_DECLARING = ("drop", "categorical", "numeric", "letters", "ordered", "dates")


def frame_entry(given: Mapping[str, Any], location: str, file_name: str) -> tuple[dict[str, Any], bytes]:
    """Return the data set's entry, with a `path` for its `frame`, and the content of that Parquet file."""
    if others := [key for key in SOURCES if key in given]:
        raise InputError(
            f"{location}: has frame and {others[0]}, but a data set has one source. Keep one of them"
        )
    if np.ndim(given.get("target", "")):
        raise InputError(
            f"{location}: target: expected a column's name. Add the labels with frame.assign(label=y)"
        )
    entry = {"name": "data", **plain({key: given[key] for key in given if key != "frame"}, location)}
    table = as_arrow(given["frame"], f"{location}: frame")
    declared = {
        normalise_name(str(name))
        for key in _DECLARING
        if isinstance(entry.get(key), list | dict)
        for name in entry[key]
    }
    texts, strings, orders = [], [], {}
    for name, column in zip(map(normalise_text, table.column_names), table.columns, strict=True):
        if normalise_name(name) in declared:
            continue
        if normalise_name(name) == normalise_name(str(entry.get("target"))):
            if _could_pass_for_numbers(column):
                texts.append(name)
        elif is_string(column.type) and not _holds_fractions(column):
            strings.append(name)
        elif pa.types.is_dictionary(column.type) and column.type.ordered:
            orders[name] = _levels(column)
    # Without these, the reader would judge by what the values look like, as it must in a text file.
    if texts and isinstance(entry.get("text", []), list):
        entry["text"] = list(dict.fromkeys([*entry.get("text", []), *texts]))
    if orders and isinstance(entry.get("ordered", {}), dict):
        entry["ordered"] = orders | entry.get("ordered", {})
    metadata = (table.schema.metadata or {}) | {FRAME_STRINGS: json.dumps(strings)}
    file = pa.BufferOutputStream()
    try:
        pq.write_table(table.replace_schema_metadata(metadata), file)
    except pa.ArrowException as error:
        raise InputError(f"{location}: frame: has a column that Parquet cannot hold: {error}") from None
    return entry | {"path": file_name}, file.getvalue().to_pybytes()


def _could_pass_for_numbers(labels: pa.ChunkedArray) -> bool:
    """Whether these are strings that all read as numbers or booleans.

    Labels such as "0" or "true" must come back from a model as the strings that they are.
    """
    if not is_string(getattr(labels.type, "value_type", labels.type)):
        return False
    texts = pc.unique(labels.cast(pa.string())).drop_null()
    return bool((matches(texts, PLAIN_NUMBER) | matches(texts, "(?i)^(true|false)$")).all())


def _holds_fractions(column: pa.ChunkedArray) -> bool:
    """Whether these strings are numbers, not all whole. One blank cell makes pandas read such as strings."""
    texts = pc.unique(pc.utf8_trim_whitespace(column)).drop_null()
    texts = texts.filter(pc.invert(pc.is_in(texts, pa.array(["", "?"]))))
    if not len(texts) or np.isnan(parse(texts[:100]).point).any():
        return False
    numbers = parse(texts).point
    return bool(not np.isnan(numbers).any() and (numbers != np.round(numbers)).any())


def _levels(column: pa.ChunkedArray) -> list[str]:
    levels = column.unify_dictionaries().chunk(0).dictionary.to_pylist() if column.num_chunks else []
    return [
        number_as_text(level) if isinstance(level, float) else normalise_text(str(level)) for level in levels
    ]
