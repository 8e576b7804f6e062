"""Reading the parts of a folder, or the batches of a query, as one table."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench._diagnostics import Diagnostics
from bench._errors import InputError
from bench._formats.detect import read_unpacked
from bench._formats.long_integers import stackable
from bench._formats.raw_table import NoRowsError, RawTable, normalise_text, require_same_columns, stack
from bench._formats.unpack import unpack
from bench._sources.copied_parts import report_copies
from bench._sources.listing import Listing, Part, is_unfinished
from bench._sources.part_notations import unify_notations
from bench._sources.row_order import value_hashes
from bench._sources.source import address_of
from bench._sources.spec import DatasetSpec
from bench._sources.text_codes import keep_codes_apart
from bench._wording import counted, quoted

_TABLE_SUFFIX = re.compile(r"\.(csv|tsv|parquet|pq|arff|xlsx?|ods|gz|zip)(\.\w+)?$", re.IGNORECASE)
# What a user may have meant to be read: a folder, or a file with the name of a table.
_MAY_HOLD_ROWS = re.compile(rf"(?i)(.*/)?[^./][^/]*(/|{_TABLE_SUFFIX.pattern})")
_MAX_NAMED = 20


def read_batches(listing: Listing, spec: DatasetSpec, scratch: Path, diagnostics: Diagnostics) -> RawTable:
    """Read and concatenate the batches of a query's result."""
    tables = [_read(part, spec, scratch, diagnostics) for part in listing.parts]
    for table in tables:
        table.origin = spec.name
    keep_codes_apart(tables, spec, diagnostics)
    raw = _stacked(tables, spec.name)
    return replace(raw, parts=(), lines=np.arange(1, len(raw.lines) + 1))


def read_parts(listing: Listing, spec: DatasetSpec, scratch: Path, diagnostics: Diagnostics) -> RawTable:
    """Read and concatenate a folder's parts, adding a column for each Hive partition."""
    tables, empty, formats = {}, [], len(diagnostics.format)
    for part in listing.parts:
        try:
            with _with_hint_if_stray(part, listing):
                tables[part] = _read(part, spec, scratch, diagnostics)
        except NoRowsError:
            # A day without rows still gets its file.
            empty.append(part.name)
            continue
        _add_partitions(tables[part], part, spec)
    if not tables:
        raise InputError(f"{spec.path} has no rows of data.")
    names, raws = [part.name for part in tables], _in_one_column_order(tables, listing)
    del tables
    diagnostics.format.insert(formats, f"{counted(len(names), 'file')}: {quoted(names)}.")
    _note_skipped(listing.skipped, empty, diagnostics)
    keep_codes_apart(raws, spec, diagnostics)
    if len(raws) == 1:
        return raws[0]
    unify_notations(raws, spec, diagnostics)
    raw = _stacked(raws, address_of(spec))
    report_copies(raw, names, [len(each.lines) for each in raws], spec, diagnostics)
    return raw


def _read(part: Part, spec: DatasetSpec, scratch: Path, diagnostics: Diagnostics) -> RawTable:
    return read_unpacked(*unpack(Path(part.file), part.origin, spec.member, scratch), spec, diagnostics)


@contextmanager
def _with_hint_if_stray(part: Part, listing: Listing) -> Iterator[None]:
    """Add to an error in one of several files how to leave that file out."""
    try:
        yield
    except InputError as error:
        suffixes = Counter(
            match[0]
            for other in listing.parts
            if other is not part and (match := _TABLE_SUFFIX.search(other.name))
        )
        glob = ""
        if suffixes and not part.name.endswith(usual := suffixes.most_common(1)[0][0]):
            is_nested = any("/" in other.name for other in listing.parts if other.name.endswith(usual))
            glob = f", or end `path` with a glob such as `{'**/' * is_nested}*{usual}`"
        if len(listing.parts) > 1:
            name = PurePosixPath(part.name).name
            error.args = (f"{error}\nIf {name} is no part of the table, move it out of the folder{glob}.",)
        raise


def _in_one_column_order(tables: dict[Part, RawTable], listing: Listing) -> list[RawTable]:
    """Give all parts the first one's order of columns. A part with other columns than most is refused."""
    headers = Counter(tuple(sorted(raw.names)) for raw in tables.values())
    usual = max(
        tables,
        key=lambda part: (headers[tuple(sorted(tables[part].names))], bool(_TABLE_SUFFIX.search(part.name))),
    )
    for part, raw in tables.items():
        with _with_hint_if_stray(part, listing):
            require_same_columns(raw, tables[usual])
    names = next(iter(tables.values())).names
    return [raw.with_column_order(names) for raw in tables.values()]


def _add_partitions(raw: RawTable, part: Part, spec: DatasetSpec) -> None:
    """Add a column for each partition. If the file has that column too, the two must agree."""
    for column, value in part.partitions:
        name = normalise_text(column)
        if name not in raw.names:
            raw.stored_as_text |= {len(raw.names)}
            raw.names.append(name)
            raw.columns.append(pa.chunked_array([pa.repeat(value, len(raw.lines))]))
        elif raw.names.index(name) not in raw.find_present(spec.drop):
            _require_in_partition(raw, name, value)


def _require_in_partition(raw: RawTable, name: str, value: str) -> None:
    values = raw.columns[raw.names.index(name)]
    agrees = value_hashes(values, 0) == value_hashes(pa.chunked_array([[value]]), 0)
    if pa.types.is_string(values.type) and re.fullmatch(r"\d{4}-\d\d(-\d\d)?", value):
        # A time within the partition's day or month.
        agrees |= pc.starts_with(values, value).fill_null(False).to_numpy(zero_copy_only=False)
    if not agrees.all():
        row = int(agrees.argmin())
        found = "empty" if values[row].as_py() in (None, "") else quoted([values[row].as_py()])
        raise InputError(
            f"{raw.location(row)}: column {name!r} is {found}, but the file's folder says {name}={value}. "
            f"Move the file or rename the folder, or set `drop: [{name}]`."
        )


def _note_skipped(skipped: list[str], empty: list[str], diagnostics: Diagnostics) -> None:
    """Report the files that were left out. Those that may hold rows get a note."""
    if unfinished := list(filter(is_unfinished, skipped)):
        diagnostics.notes.append(
            f"Skipped {quoted(unfinished, _MAX_NAMED)}: such a name marks a file that is still being "
            "written, or whose transfer broke off. If one is whole, rename it."
        )
    skipped = [name for name in skipped if not is_unfinished(name)]
    if tables := [name for name in skipped if _MAY_HOLD_ROWS.fullmatch(name)]:
        diagnostics.notes.append(
            f"Skipped {quoted(tables, _MAX_NAMED)}: a name that starts with _ or ~, a backup, and a second "
            "link to the same file are no part of the table. To read one, rename it."
        )
    if others := [name for name in skipped if not _MAY_HOLD_ROWS.fullmatch(name)]:
        diagnostics.format.append(
            f"Skipped as hidden files, markers or documentation: {quoted(others, _MAX_NAMED)}."
        )
    if empty:
        diagnostics.notes.append(f"Skipped {quoted(empty, _MAX_NAMED)}, without rows of data.")


def _stacked(parts: Sequence[RawTable], origin: str) -> RawTable:
    """Concatenate parts whose columns are in one order, in such a way that long integers survive."""
    for index in range(len(parts[0].names)):
        for part, column in zip(parts, stackable([part.columns[index] for part in parts]), strict=True):
            part.columns[index] = column
    return stack(parts, origin)
