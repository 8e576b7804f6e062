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
    feature: OneOrMore[dict[str, Any]]


class OpenmlTask(BaseModel):
    task_type: str
    data_id: int = Field(validation_alias=AliasPath("data_set", "data_set_id"))
    targets: OneOrMore[str] = Field([], validation_alias=AliasPath("data_set", "target_feature"))
    estimation_procedure: dict[str, Any] = {}

    @model_validator(mode="before")
    @classmethod
    def _merge_inputs(cls, given: dict[str, Any]) -> dict[str, Any]:
        return given | {key: value for each in given["input"] for key, value in each.items()}

    @property
    def refusal(self) -> str | None:
        if self.task_type in _TASKS:
            return None
        return f"its task on OpenML is {self.task_type}, and benchgrid does classification and regression"


class OpenmlSuite(BaseModel):
    data_ids: OneOrMore[int] = Field(validation_alias=AliasPath("data", "data_id"))
    task_ids: OneOrMore[int] = Field([], validation_alias=AliasPath("tasks", "task_id"))


def ask(route: str, model: type[_Reply], downloads: Downloads) -> _Reply:
    def parse(body: bytes) -> _Reply:
        # Every reply is wrapped in one outer element.
        [content] = json.loads(body).values()
        return model.model_validate(content)

    try:
        return downloads.document(f"https://www.openml.org/api/v1/json/{route}", parse)
    except DownloadRefusedError as error:
        if error.status == 412 and re.search("(?i)unknown|not exist", str(error)):
            raise InputError(f"{error} Check the id on openml.org.") from None
        raise


def suite_members(spec: DatasetSpec, downloads: Downloads) -> list[tuple[DatasetSpec, str | None]]:
    """Each member under OpenML's name for its data, and the reason to leave it out, if there is one."""
    suite = ask(f"study/{spec.openml_suite}", OpenmlSuite, downloads)
    # What cannot be described now is reported with the other members, when its turn comes.
    tasks, names = {}, {}
    for number in suite.task_ids:
        with suppress(UnavailableError, InputError):
            tasks[number] = ask(f"task/{number}", OpenmlTask, downloads)
    for number in suite.data_ids:
        with suppress(UnavailableError, InputError):
            names[number] = plain_name(ask(f"data/{number}", OpenmlSet, downloads).name).lower()
    if spec.splits == "official" and not suite.task_ids:
        raise InputError(f"{spec.name} has no tasks, and so no official splits. Remove `splits`.")
    if spec.splits != "study" and suite.task_ids:
        key, numbers = "openml_task", suite.task_ids
        names = {number: names[task.data_id] for number, task in tasks.items() if task.data_id in names}
        refusals = {number: task.refusal for number, task in tasks.items()}
    else:
        key, numbers = "openml", suite.data_ids
        usable = {task.data_id for task in tasks.values() if task.refusal is None}
        refusals = {task.data_id: task.refusal for task in tasks.values() if task.data_id not in usable}
    uses, members = Counter(names.values()), []
    for number in dict.fromkeys(numbers):
        name = names.get(number)
        if name and uses[name] > 1:
            name = f"{name[:80]}-{number}"
        member = DatasetSpec.model_validate({"name": name, key: number, "duplicates": spec.duplicates})
        kinds = {task.task_type for task in tasks.values() if task.data_id == member.openml}
        if kinds == {"Supervised Regression"}:
            member = member.model_copy(update={"task": "regression"})
        members.append((member, refusals.get(number)))
    return members


def openml_source(spec: DatasetSpec, downloads: Downloads) -> Source:
    task = ask(f"task/{spec.openml_task}", OpenmlTask, downloads) if spec.openml_task else None
    if task and task.refusal:
        raise InputError(f"{spec.name}: {task.refusal}.")
    number = task.data_id if task else spec.openml
    about = ask(f"data/{number}", OpenmlSet, downloads)
    targets = task.targets if task else _names(about.default_target_attribute)
    roles = Roles(targets, _names(about.row_id_attribute + about.ignore_attribute))
    if task and spec.target is None and not spec.classes:
        spec = spec.model_copy(update={"task": spec.task or _TASKS[task.task_type]})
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
    credit = ", ".join([*about.creator, about.name, "OpenML"])
    caveats = () if about.status == "active" else (f"OpenML lists this version as {about.status}.",)
    return replace(source, provenance={"credit": credit, "licence": about.licence or "", "caveats": caveats})


def _with_splits(source: Source, file: File) -> Source:
    def load(scratch: Path, diagnostics: Diagnostics) -> RawTable:
        try:
            splits = _read_splits(file)
        except (InputError, LookupError, ValueError) as error:
            raise UnavailableError(f"{file.origin} does not hold the task's splits: {error}.") from None
        return replace(source.load(scratch, diagnostics), splits=splits)

    return replace(source, fingerprint=[source.fingerprint, file.sha256], load=load)


def _read_splits(file: File) -> tuple[tuple[Ints, Ints], ...]:
    cells = read_unpacked(file.path, file.origin, ReadOptions(), Diagnostics())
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
