"""OpenML's data sets and tasks by their ids."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from bench._arrays import Ints
from bench._datasets.cells import Cells, Remarks
from bench._datasets.errors import UnavailableError
from bench._datasets.formats.detect import read_cells
from bench._datasets.reading import Reading
from bench._datasets.sources.downloads import Downloads, File, Link
from bench._datasets.sources.openml_api import OpenmlFeatures, OpenmlSet, OpenmlTask, ask
from bench._datasets.sources.source import Roles, Source, file_source
from bench._datasets.spec import DatasetSpec
from bench._errors import InputError


def openml_source(spec: DatasetSpec, downloads: Downloads) -> Source:
    task = ask(f"task/{spec.openml_task}", OpenmlTask, downloads) if spec.openml_task else None
    if task and task.refusal:
        raise InputError(f"{spec.name}: {task.refusal}.")
    number = task.data_id if task else spec.openml
    about = ask(f"data/{number}", OpenmlSet, downloads)
    targets = task.targets if task else _names(about.default_target_attribute)
    # A task's type vouches for its classes, however many they are.
    roles = Roles(targets, _names(about.row_id_attribute + about.ignore_attribute), targets if task else [])
    spec = roles.with_target(spec)
    try:
        file = downloads.get(Link(_working(about.url), md5=about.md5_checksum))
    except UnavailableError as arff_error:
        # The second copy has no checksum and does not always mark its categories.
        try:
            file = downloads.get(Link(_working(about.parquet_url)))
            features = ask(f"data/features/{number}", OpenmlFeatures, downloads).feature
        except UnavailableError as error:
            raise UnavailableError(f"{arff_error} Nor can the Parquet copy be had: {error}") from None
        nominal = [each["name"] for each in features if each["data_type"] != "numeric"]
        roles = replace(roles, nominal=[*roles.nominal, *nominal])
    source = file_source(spec, file, roles)
    if task and spec.splits != "study":
        url = _working(task.estimation_procedure.get("data_splits_url"))
        source = _with_splits(source, downloads.get(Link(url, settled=True)))
    return replace(
        source,
        credit=", ".join([*about.creator, about.name, "OpenML"]),
        licence=about.licence or "",
        caveats=() if about.status == "active" else (f"OpenML lists this version as {about.status}.",),
    )


def _with_splits(source: Source, file: File) -> Source:
    def load(scratch: Path, remarks: Remarks) -> Cells:
        try:
            splits = _read_splits(file)
        except (InputError, LookupError, ValueError) as error:
            raise UnavailableError(f"{file.origin} does not hold the task's splits: {error}.") from None
        return replace(source.load(scratch, remarks), splits=splits)

    return replace(source, fingerprint=[source.fingerprint, file.sha256], load=load)


def _read_splits(file: File) -> tuple[tuple[Ints, Ints], ...]:
    cells = read_cells(file.path, file.origin, Reading(), Remarks())
    rows = pa.table(cells.columns, cells.names).to_pandas().astype({"rowid": int})
    splits = rows.set_index("type").groupby(["repeat", "fold"])["rowid"]
    # The file has no checksum, but all its splits divide the same rows.
    if splits.size().nunique() > 1:
        raise ValueError("they differ in size, so the file may be cut off")
    return tuple((split[["TRAIN"]].to_numpy(), split[["TEST"]].to_numpy()) for _, split in splits)


def _working(url: str | None) -> str:
    if not url:
        raise UnavailableError("OpenML gives no address for the file.")
    # OpenML's own descriptions still name a host that has stopped working.
    return url.replace("://api.openml.org/", "://www.openml.org/")


def _names(fields: list[str]) -> list[str]:
    return [name for field in fields for part in field.split(",") if (name := part.strip("\"' "))]
