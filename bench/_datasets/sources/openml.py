"""OpenML's data sets and benchmark suites by their ids."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Annotated, TypeVar

from pydantic import AliasPath, BaseModel, BeforeValidator, Field

from bench._datasets.errors import UnavailableError
from bench._datasets.sources.downloads import Downloads, File, Remote
from bench._datasets.sources.roles import Roles
from bench._datasets.sources.source import Source, file_source
from bench._datasets.sources.transfer import RefusedError
from bench._datasets.spec import DatasetSpec, plain_name
from bench._errors import InputError

_SITE = "https://www.openml.org"
_API = f"{_SITE}/api/v1/json"
# OpenML answers every error of its own with this status.
_API_ERROR = 412

_Item = TypeVar("_Item")
# The JSON is made from XML, where a list of one is just its item.
_OneOrMore = Annotated[
    list[_Item], BeforeValidator(lambda given: given if isinstance(given, list) else [given] if given else [])
]


class _Description(BaseModel):
    name: str
    url: str | None = None
    parquet_url: str | None = None
    md5_checksum: str | None = None
    default_target_attribute: str | None = None
    row_id_attribute: _OneOrMore[str] = Field(default_factory=list)
    ignore_attribute: _OneOrMore[str] = Field(default_factory=list)
    creator: _OneOrMore[str] = Field(default_factory=list)
    licence: str | None = None
    status: str = "active"


class _DescriptionReply(BaseModel):
    data_set_description: _Description


class _Feature(BaseModel):
    name: str
    data_type: str


class _FeaturesReply(BaseModel):
    features: _OneOrMore[_Feature] = Field(validation_alias=AliasPath("data_features", "feature"))


class _SuiteReply(BaseModel):
    ids: _OneOrMore[int] = Field(validation_alias=AliasPath("study", "data", "data_id"))


def openml_address(spec: DatasetSpec) -> str:
    return f"{_SITE}/d/{spec.openml}" if spec.openml else f"{_SITE}/s/{spec.openml_suite}"


def suite_members(spec: DatasetSpec, downloads: Downloads) -> list[DatasetSpec]:
    """The suite's sets, under OpenML's names for them."""
    suite = _ask(f"study/{spec.openml_suite}", _SuiteReply.model_validate_json, spec, downloads)
    names = {number: f"openml-{number}" for number in suite.ids}
    for number in names:
        # A set that cannot be described is reported with the others, when its turn comes.
        with suppress(UnavailableError, InputError):
            names[number] = plain_name(_describe(number, spec, downloads).name).lower()
    uses = Counter(names.values())
    return [
        DatasetSpec(name=name if uses[name] == 1 else f"{name[:80]}-{number}", openml=number)
        for number, name in names.items()
    ]


def openml_source(number: int, spec: DatasetSpec, downloads: Downloads) -> Source:
    about = _describe(number, spec, downloads)
    ignored = _names(about.row_id_attribute + about.ignore_attribute)
    roles = Roles(_names([about.default_target_attribute or ""]), ignored, nominal=[])
    roles.require_target(spec.target, spec.name)
    try:
        file = _get(about.url, about.md5_checksum, downloads)
    except UnavailableError as error:
        file, nominal = _parquet_instead(number, about, downloads, error)
        roles = replace(roles, nominal=nominal)
    return replace(
        roles.applied_to(file_source(spec.name, file, spec)),
        address=f"{_SITE}/d/{number}",
        credit=", ".join([*about.creator, about.name, "OpenML"]),
        licence=about.licence or "",
        caveats=() if about.status == "active" else (f"OpenML lists this version as {about.status}.",),
    )


def _parquet_instead(
    number: int, about: _Description, downloads: Downloads, arff_error: UnavailableError
) -> tuple[File, list[str]]:
    """The second copy has no checksum and does not always mark its categories, so it is the second choice."""
    try:
        file = _get(about.parquet_url, None, downloads)
        reply = downloads.document(f"{_API}/data/features/{number}", _FeaturesReply.model_validate_json)
    except UnavailableError as error:
        raise UnavailableError(f"{arff_error} Nor can the Parquet copy be had: {error}") from None
    return file, [feature.name for feature in reply.features if feature.data_type != "numeric"]


def _get(url: str | None, md5: str | None, downloads: Downloads) -> File:
    if not url:
        raise UnavailableError("OpenML gives no address for the file.")
    # OpenML's own descriptions still name a host that has stopped working.
    return downloads.get(Remote(url.replace("://api.openml.org/", "://www.openml.org/"), md5=md5))


def _describe(number: int, spec: DatasetSpec, downloads: Downloads) -> _Description:
    return _ask(f"data/{number}", _DescriptionReply.model_validate_json, spec, downloads).data_set_description


def _ask(route: str, parse: Callable[[bytes], _Item], spec: DatasetSpec, downloads: Downloads) -> _Item:
    try:
        return downloads.document(f"{_API}/{route}", parse)
    except RefusedError as error:
        if error.status == _API_ERROR and any(
            word in str(error).lower() for word in ("unknown", "not exist")
        ):
            raise InputError(f"{spec.name}: {error} Check the id on {_SITE}.") from None
        raise


def _names(fields: list[str]) -> list[str]:
    return [name for field in fields for part in field.split(",") if (name := part.strip("\"' "))]
