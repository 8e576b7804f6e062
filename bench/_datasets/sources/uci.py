"""A set of the UCI Machine Learning Repository by its id: the API's description, then its data.csv."""

from __future__ import annotations

from dataclasses import replace

from pydantic import BaseModel, field_validator

from bench._datasets.catalog import load_catalog
from bench._datasets.errors import DownloadRefusedError, PassingError
from bench._datasets.reading import Reading
from bench._datasets.sources.downloads import Downloads, Link
from bench._datasets.sources.roles import Roles
from bench._datasets.sources.source import Source, file_source
from bench._datasets.spec import DatasetSpec
from bench._errors import InputError

_HOST = "https://archive.ics.uci.edu"
# UCI writes its standard files with NaN for a missing cell of any type.
_STANDARD_CSV = Reading(separator=",", header=True, missing=("NaN",))


class _Variable(BaseModel):
    name: str
    role: str | None = None
    type: str | None = None


class _UciDescription(BaseModel):
    name: str
    data_url: str | None = None
    target_col: list[str] | None = None
    variables: list[_Variable] | None = None
    creators: list[str] | None = None

    @field_validator("target_col", "creators", mode="before")
    @classmethod
    def _as_list(cls, given: object) -> object:
        return [given] if given and isinstance(given, str) else given or None


class _UciReply(BaseModel):
    """The API has a status of its own, inside a reply whose HTTP status is 200."""

    status: int
    message: str | None = None
    data: _UciDescription | None = None


def uci_address(number: int) -> str:
    return f"{_HOST}/dataset/{number}"


def uci_source(number: int, spec: DatasetSpec, downloads: Downloads) -> Source:
    try:
        about = downloads.document(f"{_HOST}/api/dataset?id={number}", _description)
    except DownloadRefusedError as error:
        if error.status not in (400, 404):
            raise
        raise InputError(
            f"{spec.name}: {error} Check `uci`: the id is in the address of the set's page."
        ) from None
    if not about.data_url:
        named = [name for name, entry in load_catalog().items() if entry.uci == number]
        mend = f"Use the catalog's {named[0]}" if named else "Give its zip file as {url: ..., member: ...}"
        raise InputError(f"{spec.name}: UCI has no standard CSV of {about.name!r}. {mend}.")
    variables = about.variables or []
    roles = Roles(
        targets=about.target_col or [each.name for each in variables if each.role == "Target"],
        ignored=[each.name for each in variables if each.role in ("ID", "Other")],
        nominal=[each.name for each in variables if each.type in ("Categorical", "Binary")],
    )
    roles.require_target(spec.target, spec.name)
    source = file_source(spec.name, downloads.get(Link(about.data_url)), _STANDARD_CSV.amended(spec))
    credit = ", ".join([*(about.creators or []), about.name, "UCI Machine Learning Repository"])
    return replace(roles.applied_to(source), address=uci_address(number), credit=credit)


def _description(body: bytes) -> _UciDescription:
    reply = _UciReply.model_validate_json(body)
    if reply.status != 200:
        problem = f"UCI answered {reply.status}: {reply.message or 'no such data set'}"
        raise PassingError(problem) if reply.status >= 500 else DownloadRefusedError(problem, reply.status)
    if reply.data is None:
        raise ValueError("no data")
    return reply.data
