"""The results as Parquet files that are replaced in place, so that a BI tool needs no new connection."""

from __future__ import annotations

import glob
from pathlib import Path

import duckdb

from bench._atomic import replacing, write_text
from bench._errors import InputError, warn
from bench._home import Home
from bench._store.database_file import literal, open_database

DATABASE = "dashboard.duckdb"
_MARK = ".written-by-benchgrid"
# Too large to write again after each run, or of no use to a dashboard. So are the views of record files.
_LEFT_OUT = ("about", "loaded_files", "records", "run_jobs", "scores_history")


def set_up_dashboard(home: Home, folder: Path | None) -> Path:
    """Create the dashboard's folder, and return the database to connect to. Each load then updates it."""
    if folder is not None:
        folder = folder.expanduser().resolve()
        if _holds_other_files(folder):
            raise InputError(f"{folder} holds other files. Name a new or an empty folder.")
        if home.dashboard.exists() and not home.dashboard.is_symlink():
            raise InputError(f"This home's dashboard is {home.dashboard}. Delete it to have one elsewhere.")
        folder.mkdir(parents=True, exist_ok=True)
        home.dashboard.unlink(missing_ok=True)
        home.dashboard.symlink_to(folder)
    home.dashboard.resolve().mkdir(exist_ok=True)
    with home.lock("publish"):
        _write(home)
    return home.dashboard.resolve() / DATABASE


def _holds_other_files(folder: Path) -> bool:
    if not folder.exists() or (folder / _MARK).exists():
        return False
    return folder.is_file() or any(folder.iterdir())


def refresh_dashboard(home: Home) -> None:
    """Update the dashboard, if the home has one. The caller holds the lock `publish`."""
    try:
        if home.dashboard.is_dir():
            _write(home)
    except (OSError, duckdb.Error) as error:
        warn(f"The dashboard in {home.dashboard.resolve()} is out of date: {error}")


def _write(home: Home) -> None:
    folder = home.dashboard.resolve()
    _write_views(folder, _export_tables(home, folder))


def _export_tables(home: Home, folder: Path) -> dict[str, Path]:
    """Copy the database's tables and views to Parquet files, and return those by name."""
    with open_database(home.database) as database:
        listed = database.execute(
            """SELECT table_name FROM duckdb_tables() WHERE comment IS NOT NULL UNION
            SELECT view_name FROM duckdb_views()
            WHERE comment IS NOT NULL AND sql NOT LIKE '%read_parquet%'"""
        ).fetchall()
        files = {name: folder / f"{name}.parquet" for (name,) in sorted(listed) if name not in _LEFT_OUT}
        for name, path in files.items():
            with replacing(path, durable=False) as draft:
                database.execute(f'COPY (FROM "{name}") TO {literal(str(draft))} (FORMAT parquet)')
    return files


def _write_views(folder: Path, files: dict[str, Path]) -> None:
    """Write the small database that has a view of each file."""
    sources = {name: literal(glob.escape(str(path))) for name, path in files.items()}
    views = ";".join(
        f'CREATE VIEW "{name}" AS FROM read_parquet({source}, hive_partitioning = false)'
        for name, source in sources.items()
    )
    mark = folder / _MARK
    # The views stay as they are from run to run, and so does this file.
    if not (folder / DATABASE).exists() or not mark.exists() or mark.read_text() != views:
        with (
            replacing(folder / DATABASE) as draft,
            duckdb.connect(draft, config={"storage_compatibility_version": "v1.0.0"}) as fresh,
        ):
            fresh.execute(views)
        write_text(mark, views)
