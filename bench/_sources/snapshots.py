"""Data that change between runs: a query, or the files of a folder, a glob or an object store.

They are read once for a run, into a table with a hash. Workers get that table, and so need no credentials.
"""

from __future__ import annotations

import shutil
from dataclasses import dataclass
from importlib.metadata import entry_points
from pathlib import Path

from fsspec.core import url_to_fs
from fsspec.implementations.local import LocalFileSystem

from bench._diagnostics import Diagnostics
from bench._errors import InputError
from bench._formats.raw_table import RawTable
from bench._home import Home
from bench._secrets import masked
from bench._sources.delta import DeltaFolder
from bench._sources.downloads import file_hash
from bench._sources.errors import TransientError
from bench._sources.folders import copy_files, store_errors
from bench._sources.listing import Listing, list_parts
from bench._sources.order_by import sort_keys
from bench._sources.parts import read_batches, read_parts
from bench._sources.queries import copy_rows_from_url
from bench._sources.requirements import SplitRequirements
from bench._sources.row_order import sorted_rows
from bench._sources.source import Source, address_of
from bench._sources.spec import DatasetSpec
from bench._sources.text_codes import keep_codes_apart
from bench._sources.transfer import retrying
from bench._wording import Say

# One more than a download gets, which outlasts a failover of 15 seconds. There is no cached copy to fall back
# on.
ATTEMPTS = 5
_NAME_THE_TIME = "Name the column of times, as in `resampling: {kind: time, column: NAME}`"


@dataclass(frozen=True)
class Address:
    """A data set's settings of these names, with the values of their variables."""

    sql: str | None
    path: str | None
    connection: str | None


def snapshot_source(
    spec: DatasetSpec,
    address: Address,
    requirements: SplitRequirements,
    home: Home,
    scratch: Path,
    report: Say | None,
) -> Source:
    """Take a snapshot of a query, folder, glob or store, and return it as a source.

    Without `report`, nobody waits for the data, and a transient fault is not retried.
    """
    is_order_time = requirements.is_timed and requirements.time is None
    keys = sort_keys(address.sql) if address.sql and is_order_time else []
    if address.sql and is_order_time and not keys:
        raise InputError(
            f"{spec.name}: the splits take the order of rows for time, but a query without ORDER BY has no "
            f"order. {_NAME_THE_TIME}, or end the query with ORDER BY."
        )
    listing = _take_with_retries(spec.name, address, home, scratch / "snapshot", report)
    if listing.delta_table is not None:
        if is_order_time:
            raise InputError(
                f"{spec.name}: the splits take the order of rows for time, but a Delta table has no order. "
                f"{_NAME_THE_TIME}."
            )
        return _delta_source(spec, DeltaFolder(Path(listing.delta_table), address_of(spec)))

    def load(scratch: Path, diagnostics: Diagnostics) -> RawTable:
        if address.sql:
            raw = read_batches(listing, spec, scratch, diagnostics)
            return _in_query_order(raw, spec, address.sql, diagnostics) if keys else sorted_rows(raw, spec)
        raw = read_parts(listing, spec, scratch, diagnostics)
        # Plain files follow each other by name. A partitioned table is written anew in any order.
        is_partitioned = any(part.partitions for part in listing.parts)
        return sorted_rows(raw, spec) if is_partitioned and not is_order_time else raw

    parts = [[part.name, file_hash(Path(part.file))] for part in listing.parts]
    return Source([parts, listing.skipped, keys and address.sql], spec, load)


def _delta_source(spec: DatasetSpec, table: DeltaFolder) -> Source:
    def load(scratch: Path, diagnostics: Diagnostics) -> RawTable:
        raw = table.read(spec, diagnostics)
        keep_codes_apart([raw], spec, diagnostics)
        return sorted_rows(raw, spec)

    return Source(table.fingerprint(), spec, load)


def _take_with_retries(name: str, address: Address, home: Home, folder: Path, report: Say | None) -> Listing:
    if report is None:
        return _take(address, home, folder)
    try:
        return retrying(ATTEMPTS, lambda line: report(masked(f"{name}: {line}")))(
            _take, address, home, folder
        )
    except TransientError as error:
        raise TransientError(f"{str(error).rstrip('.')} ({ATTEMPTS} attempts).") from None


def _take(address: Address, home: Home, folder: Path) -> Listing:
    """List the parts as files on this machine, copying them into `folder` unless they are local."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    sql, path, connection = address.sql, str(address.path), address.connection
    if connection and "://" not in connection:
        # The library must not import Airflow, which holds the connection.
        take_snapshot = entry_points(group="benchgrid.connections")["airflow"].load()
        return Listing.model_validate(take_snapshot(home, connection, sql, address.path, folder))
    if sql:
        return copy_rows_from_url(str(connection), sql, folder)
    with store_errors(path):
        if "://" not in path:
            return list_parts(LocalFileSystem(), path)
        return copy_files(url_to_fs(path, skip_instance_cache=True)[0], path, folder)


def _in_query_order(raw: RawTable, spec: DatasetSpec, sql: str, diagnostics: Diagnostics) -> RawTable:
    """Keep the query's ORDER BY, and break its ties in a way that does not depend on the database."""
    keys = sort_keys(sql)
    if keys[0].is_descending:
        diagnostics.warnings.append(
            f"The splits take the order of rows for time, and the query orders by {keys[0].expression} DESC. "
            "If that puts the newest row first, learners are trained on the future. Remove DESC."
        )
    matches = [key.position_in(sql, raw.names) for key in keys]
    if None not in matches:
        return sorted_rows(raw, spec, [position for position in matches if position is not None])
    diagnostics.notes.append(
        f"The rows are in the order that the database gave. The query orders by "
        f"{keys[matches.index(None)].expression}, which it does not select, so rows that tie in it may come "
        f"in another order next time. {_NAME_THE_TIME}, or select what the query orders by."
    )
    return raw
