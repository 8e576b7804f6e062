"""OpenML's data sets, tasks and suites by their ids."""

from __future__ import annotations

import json
import re
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import pyarrow as pa
from pydantic import AliasPath, BaseModel, Field, model_validator

from bench._arrays import Ints
from bench._diagnostics import Diagnostics
from bench._errors import InputError
from bench._formats.detect import read_unpacked
from bench._formats.options import ReadOptions
from bench._formats.raw_table import RawTable
from bench._settings import TaskName
from bench._sources.downloads import Downloads, File, Link
from bench._sources.errors import DownloadRefusedError, UnavailableError
from bench._sources.source import OneOrMore, Roles, Source, file_source
from bench._sources.spec import DatasetSpec, plain_name

_TASKS: dict[str, TaskName] = {
    "Supervised Classification": "classification",
    "Supervised Regression": "regression",
}
_Reply = TypeVar("_Reply", bound=BaseModel)


class OpenmlSet(BaseModel):
    """The API's description of a data set."""

    name: str
    url: str | None = None
    parquet_url: str | None = None
    md5_checksum: str | None = None
    default_target_attribute: OneOrMore[str] = []
    row_id_attribute: OneOrMore[str] = []
    ignore_attribute: OneOrMore[str] = []
    creator: OneOrMore[str] = []
    licence: str | None = None
    status: str = "active"


class OpenmlFeatures(BaseModel):
    """The API's list of a data set's columns."""

    feature: OneOrMore[dict[str, Any]]


class OpenmlTask(BaseModel):
    """The API's description of a task: a data set, a target and splits."""

    task_type: str
    data_id: int = Field(validation_alias=AliasPath("data_set", "data_set_id"))
    targets: OneOrMore[str] = Field([], validation_alias=AliasPath("data_set", "target_feature"))
    estimation_procedure: dict[str, Any] = {}

    @model_validator(mode="before")
    @classmethod
    def _merge_inputs(cls, given: dict[str, Any]) -> dict[str, Any]:
        """Lift the entries of the list `input` to the top level."""
        return given | {key: value for entry in given["input"] for key, value in entry.items()}

    @property
    def unsupported_reason(self) -> str | None:
        if self.task_type in _TASKS:
            return None
        return f"its task on OpenML is {self.task_type}, and benchgrid does classification and regression"


class OpenmlSuite(BaseModel):
    """The API's description of a benchmark suite."""

    data_ids: OneOrMore[int] = Field(validation_alias=AliasPath("data", "data_id"))
    task_ids: OneOrMore[int] = Field([], validation_alias=AliasPath("tasks", "task_id"))


def _request(route: str, model: type[_Reply], downloads: Downloads) -> _Reply:
    """Request a route of OpenML's API, and validate the reply."""

    def parse(body: bytes) -> _Reply:
        # Every reply is wrapped in one outer element.
        [content] = json.loads(body).values()
        return model.model_validate(content)

    try:
        return downloads.document(f"https://www.openml.org/api/v1/json/{route}", parse)
    except DownloadRefusedError as error:
        # OpenML answers every error with 412, and its codes differ by route, so only its words tell this one.
        if error.status == 412 and re.search("(?i)unknown|not exist", error.explanation):
            raise InputError(f"{error} Check the id on openml.org.") from None
        raise


def suite_members(spec: DatasetSpec, downloads: Downloads) -> list[tuple[DatasetSpec, str | None]]:
    """List a suite's members under OpenML's names, each with the reason to leave it out, if any."""
    suite = _request(f"study/{spec.openml_suite}", OpenmlSuite, downloads)
    # What cannot be described now is reported with the other members, when its turn comes.
    tasks, names = {}, {}
    for number in suite.task_ids:
        with suppress(UnavailableError, InputError):
            tasks[number] = _request(f"task/{number}", OpenmlTask, downloads)
    for number in suite.data_ids:
        with suppress(UnavailableError, InputError):
            names[number] = plain_name(_request(f"data/{number}", OpenmlSet, downloads).name).lower()
    if spec.splits == "official" and not suite.task_ids:
        raise InputError(f"{spec.name} has no tasks, and so no official splits. Remove `splits`.")
    if spec.splits != "study" and suite.task_ids:
        key, numbers = "openml_task", suite.task_ids
        names = {number: names[task.data_id] for number, task in tasks.items() if task.data_id in names}
        reasons = {number: task.unsupported_reason for number, task in tasks.items()}
    else:
        key, numbers = "openml", suite.data_ids
        usable = {task.data_id for task in tasks.values() if task.unsupported_reason is None}
        reasons = {
            task.data_id: task.unsupported_reason for task in tasks.values() if task.data_id not in usable
        }
    name_counts = Counter(names.values())
    members = []
    for number in dict.fromkeys(numbers):
        name = names.get(number)
        if name and name_counts[name] > 1:
            name = f"{name[:80]}-{number}"
        member = DatasetSpec.model_validate({"name": name, key: number, "duplicates": spec.duplicates})
        kinds = {task.task_type for task in tasks.values() if task.data_id == member.openml}
        if kinds == {"Supervised Regression"}:
            member = member.model_copy(update={"task": "regression"})
        members.append((member, reasons.get(number)))
    return members


def openml_source(spec: DatasetSpec, downloads: Downloads) -> Source:
    """Return the source of an OpenML data set or task: its ARFF file, or else its Parquet copy."""
    task = _request(f"task/{spec.openml_task}", OpenmlTask, downloads) if spec.openml_task else None
    if task and task.unsupported_reason:
        raise InputError(f"{spec.name}: {task.unsupported_reason}.")
    number = task.data_id if task else spec.openml
    description = _request(f"data/{number}", OpenmlSet, downloads)
    targets = task.targets if task else _names(description.default_target_attribute)
    roles = Roles(targets, _names(description.row_id_attribute + description.ignore_attribute))
    if task and spec.target is None and not spec.classes:
        spec = spec.model_copy(update={"task": spec.task or _TASKS[task.task_type]})
    spec = roles.with_target(spec)
    try:
        file = downloads.get(Link(_current_url(description.url), md5=description.md5_checksum))
    except UnavailableError as arff_error:
        # The second copy has no checksum and does not always mark its categories.
        try:
            file = downloads.get(Link(_current_url(description.parquet_url)))
            features = _request(f"data/features/{number}", OpenmlFeatures, downloads).feature
        except UnavailableError as error:
            raise UnavailableError(f"{arff_error} Nor can the Parquet copy be had: {error}") from None
        nominal = [feature["name"] for feature in features if feature["data_type"] != "numeric"]
        roles = replace(roles, nominal=[*roles.nominal, *nominal])
    source = file_source(spec, file, roles)
    if task and spec.splits != "study":
        url = _current_url(task.estimation_procedure.get("data_splits_url"))
        source = _with_splits(source, downloads.get(Link(url, is_immutable=True)))
    credit = ", ".join([*description.creator, description.name, "OpenML"])
    caveats = (
        () if description.status == "active" else (f"OpenML lists this version as {description.status}.",)
    )
    return replace(
        source, provenance={"credit": credit, "licence": description.licence or "", "caveats": caveats}
    )


def _with_splits(source: Source, file: File) -> Source:
    """Add a task's official splits to its source."""

    def load(scratch: Path, diagnostics: Diagnostics) -> RawTable:
        try:
            splits = _read_splits(file)
        except (InputError, LookupError, ValueError) as error:
            raise UnavailableError(f"{file.origin} does not hold the task's splits: {error}.") from None
        return replace(source.load(scratch, diagnostics), splits=splits)

    return replace(source, fingerprint=[source.fingerprint, file.sha256], load=load)


def _read_splits(file: File) -> tuple[tuple[Ints, Ints], ...]:
    """Read the training and test rows of each repeat and fold, from OpenML's file of splits."""
    raw = read_unpacked(file.path, file.origin, ReadOptions(), Diagnostics())
    rows = pa.table(raw.columns, raw.names).to_pandas().astype({"rowid": int})
    splits = rows.set_index("type").groupby(["repeat", "fold"])["rowid"]
    # The file has no checksum, but all its splits divide the same rows.
    if splits.size().nunique() > 1:
        raise ValueError("they differ in size, so the file may be cut off")
    return tuple((split[["TRAIN"]].to_numpy(), split[["TEST"]].to_numpy()) for _, split in splits)


def _current_url(url: str | None) -> str:
    if not url:
        raise UnavailableError("OpenML gives no address for the file.")
    # OpenML's own descriptions still name a host that has stopped working.
    return url.replace("://api.openml.org/", "://www.openml.org/")


def _names(fields: list[str]) -> list[str]:
    """Split fields that list several column names, with commas and perhaps quotes."""
    names = [part.strip("\"' ") for field in fields for part in field.split(",")]
    return [name for name in names if name]
