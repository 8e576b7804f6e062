"""What OpenML's API says of data sets, tasks and suites."""

from __future__ import annotations

import json
import re
from typing import Any, TypeVar

from pydantic import AliasPath, BaseModel, Field, model_validator

from bench._datasets.errors import DownloadRefusedError
from bench._datasets.sources.downloads import Downloads
from bench._datasets.sources.source import OneOrMore
from bench._errors import InputError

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
        if self.task_type == "Supervised Classification":
            return None
        return f"its task on OpenML is {self.task_type}, and benchgrid compares classifiers"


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
