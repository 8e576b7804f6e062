"""Exports a study with its results and provenance as one zip file, and imports one into another home."""

from __future__ import annotations

import json
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import duckdb
import pyarrow as pa

from bench._analysis.stored import StoredRun
from bench._atomic import replacing
from bench._checksums import checksummed_bytes
from bench._errors import DamagedFileError, InputError
from bench._home import FORMAT_VERSION, Home
from bench._runs.housekeeping import anonymous, exported_files
from bench._runs.housekeeping.archive_reader import HEADER_MEMBER, ArchiveReader, is_export, open_archive
from bench._runs.housekeeping.without_folders import FolderRemover, is_location, texts_among_hyperparameters
from bench._runs.planning.name_collisions import stored_signatures
from bench._runs.state import Run
from bench._settings import require_plain_name
from bench._store.database import refresh_database
from bench._store.lineage import signatures_of_runs
from bench._store.records import gather, identities, read_records, record_files, records_as_bytes
from bench._store.run_tables import (
    read_rows,
    read_run,
    read_run_table,
    run_table_files,
    run_table_path,
    runs_by_study,
    used_records,
    write_run_table,
)
from bench._store.tables import MANIFEST, DatasetRow, PipelineRow
from bench._wording import listed, quoted


@dataclass(frozen=True)
class Imported:
    """What an import has added."""

    study: str
    runs: int
    records: int
    folder: Path
    # What became of the files of an earlier import, and which results the study here does not list.
    diagnostics: list[str]


def export_study(home: Home, study: str, runs: list[str], path: Path, *, is_anonymous: bool = False) -> int:
    """Write the archive, and return its number of records. Data sets stay out: they have their own terms.

    An anonymous one has the newest run alone, and what a reviewer needs to check it.
    """
    _require_replaceable(path)
    # It masks the secrets of runs that an earlier release stored.
    refresh_database(home)
    runs = runs[-1:] if is_anonymous else runs
    # Pruning must not take a run away halfway.
    with home.lock("planning"), replacing(path.resolve()) as draft, zipfile.ZipFile(draft, "w") as archive:
        locations = locations_among_hyperparameters(home, runs)
        if locations and is_anonymous:
            raise InputError(
                f"The hyperparameters hold {quoted(locations)}, and the results depend on them as they are "
                "written. Write a relative path or ${NAME} there, and run the study again."
            )
        remover = FolderRemover(_known_folders(home, runs), locations)

        def cleaned(name: str, table: pa.Table) -> pa.Table:
            return remover.table(anonymous.anonymised(name, table) if is_anonymous else table)

        archive.writestr(HEADER_MEMBER, json.dumps({"format_version": FORMAT_VERSION, "study": study}))
        definition = cleaned("runs", read_run_table(home, runs[-1], "runs"))["definition"][0].as_py()
        files = exported_files.of_run(home, study, runs[-1]) | {
            exported_files.study_file_name(study): definition.encode()
        }
        if is_anonymous:
            files |= anonymous.files_of_protocol(read_run(home, runs[-1]))
        for name, content in files.items():
            archive.writestr(f"study/{name}", content)
        if is_anonymous:
            for name, text in anonymous.review_files(StoredRun(home, runs[-1])).items():
                archive.writestr(name, text, zipfile.ZIP_DEFLATED)
        tables = run_table_files(home)
        for run in runs:
            names = [file.stem for file in tables[run]] if run in tables else MANIFEST
            for name in names:
                if name in anonymous.TABLES or not is_anonymous:
                    table = cleaned(name, read_run_table(home, run, name))
                    archive.writestr(f"runs/{run}/{name}.parquet", checksummed_bytes(table))
        return _write_records(home, archive, used_records(home, runs), partial(cleaned, "records"))


def locations_among_hyperparameters(home: Home, runs: list[str]) -> list[str]:
    """List the paths and addresses that an export cannot take out, as job keys and seeds rest on them."""
    texts = (text for run in runs for text in texts_among_hyperparameters(read_run(home, run).definition))
    return list(dict.fromkeys(filter(is_location, texts)))


def _known_folders(home: Home, runs: list[str]) -> set[Path]:
    """Return the folders of the home, the user, the study's files and its data sets."""
    files = [read_run(home, run).origin for run in runs]
    files += [row.source for run in runs for row in read_rows(home, run, DatasetRow)]
    return {home.root, Path.home(), *(Path(file).parent for file in files if file and file.startswith("/"))}


def _require_replaceable(path: Path) -> None:
    if path.exists() and not (path.is_file() and (path.stat().st_size == 0 or is_export(path))):
        raise InputError(
            f"{path} exists, and is not an earlier export. Nothing was written. Name a new file, such as "
            f"{path.stem}-results.zip."
        )


def _write_records(
    home: Home,
    archive: zipfile.ZipFile,
    wanted: set[tuple[str, str]],
    cleaned: Callable[[pa.Table], pa.Table],
) -> int:
    """Copy the wanted records into the archive, and return their number."""
    count = 0
    with home.lock("records"):
        for file in record_files(home):
            records = read_records(file)
            if records is None:
                raise DamagedFileError(f"{file} is damaged. Restore it or move it away, and export again.")
            kept = [identity in wanted for identity in identities(records)]
            if any(kept):
                archive.writestr(f"records/{file.name}", records_as_bytes(cleaned(records.filter(kept))))
                count += sum(kept)
    return count


def import_study(home: Home, path: Path, name: str | None = None) -> Imported:
    """Merge an archive into the home, optionally under another name.

    Nothing is changed unless the whole archive is intact. Its study file and code are never run.
    """
    # Pruning drops records that no run refers to, and must not come between the records and the runs.
    with open_archive(path) as archive, home.lock("planning"):
        stored = runs_by_study(home)
        archive.study = _name_for(home, archive, stored, name)
        earlier = [run for run in stored.get(archive.study, []) if not Run(home, run).was_planned_here]
        records = gather(home, archive.records())
        # Before the runs, which tell a later import that these files were written.
        diagnostics = exported_files.unpack(
            home, archive.study, archive.runs[-1], archive.study_files(), earlier
        )
        runs = sum(_store_run(home, run, archive.tables(run)) for run in archive.runs)
        diagnostics += _unlisted(home, archive, stored.get(archive.study, []))
    refresh_database(home)
    return Imported(archive.study, runs, records, home.imported / archive.study, diagnostics)


def _unlisted(home: Home, archive: ArchiveReader, runs_before: list[str]) -> list[str]:
    """Name the imported learners and data sets that the study's last run in this home does not have."""
    own = [run for run in runs_before if Run(home, run).was_planned_here]
    if not own:
        return []

    def names(run: str) -> set[str]:
        pipelines = {row.label for row in read_rows(home, run, PipelineRow)}
        return pipelines | {f"data set {row.dataset}" for row in read_rows(home, run, DatasetRow)}

    unlisted = sorted(names(archive.runs[-1]) - names(own[-1]))
    if not unlisted:
        return []
    return [
        f"The export has results for {listed(unlisted, 20)}, which your study does not list. Its next run "
        f"leaves them out of its report, unless you add them to it."
    ]


def _name_for(home: Home, archive: ArchiveReader, stored: dict[str, list[str]], asked: str | None) -> str:
    """Choose the name to import under, and refuse one that an unrelated study has here."""
    for known, runs in stored.items():
        if not set(runs).isdisjoint(archive.runs):
            if asked not in (None, known):
                raise InputError(f"This home has runs of {archive.path} already, under the name {known}.")
            return known
    try:
        name = require_plain_name(archive.study if asked is None else asked)
    except ValueError as error:
        raise InputError(f"--name: {error}") from None
    if name in stored and not _continues(home, archive, name):
        raise InputError(
            f"This home has another study called {name}, with other data or learners. Nothing was changed. "
            f"Import {archive.path} under a name of its own, such as with --name {name}-2."
        )
    return name


def _continues(home: Home, archive: ArchiveReader, name: str) -> bool:
    """Whether the archive's runs belong to the lineage of this home's study of that name."""
    with duckdb.connect() as database:
        for table in ("runs", "run_datasets", "run_pipelines"):
            database.register(table, pa.concat_tables(archive.table(run, table) for run in archive.runs))
        arriving = signatures_of_runs(database, archive.study).values()
    return any(
        new.surely_continues(old) for old in stored_signatures(home, name).values() for new in arriving
    )


def _store_run(home: Home, run: str, tables: dict[str, pa.Table]) -> bool:
    """Store an imported run's tables, and return whether anything changed. Newer local ones are kept."""
    if Run(home, run).was_planned_here or _is_further_here(home, run, tables["runs"]):
        changed = [name for name in MANIFEST if not len(read_run_table(home, run, name, missing_ok=True))]
    else:
        changed = [
            name
            for name, table in tables.items()
            if not run_table_path(home, run, name).exists()
            or not read_run_table(home, run, name, missing_ok=True).equals(table)
        ]
    # The table `runs` comes last, as it makes a run known.
    for name in sorted(changed, key=lambda name: name == "runs"):
        write_run_table(home, run, name, tables[name])
    return bool(changed)


def _is_further_here(home: Home, run: str, arriving: pa.Table) -> bool:
    """Whether this home has a later state of the run than the archive does.

    The archive may have been made while the run was under way, and a later one imported since.
    """
    stored = read_run_table(home, run, "runs", missing_ok=True)["ended_at"].drop_null().to_pylist()
    ended_there = arriving["ended_at"][0].as_py()
    return bool(stored) and (ended_there is None or ended_there < stored[0])
