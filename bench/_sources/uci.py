"""A set of the UCI Machine Learning Repository by its id: the API's description, then its data.csv."""

from __future__ import annotations

import json
from dataclasses import replace

from pydantic import BaseModel

from bench._errors import InputError
from bench._formats.options import ReadOptions
from bench._sources.catalog import load_catalog
from bench._sources.downloads import Downloads, Link
from bench._sources.errors import DownloadRefusedError, TransientError
from bench._sources.source import OneOrMore, Roles, Source, file_source
from bench._sources.spec import DatasetSpec

# UCI writes its standard files with NaN for a missing value of any type.
_STANDARD_CSV = ReadOptions(separator=",", header=True, missing=("NaN",))


class _UciVariable(BaseModel):
    """The API's description of a column."""

    name: str
    role: str | None = None
    type: str | None = None


class _UciSet(BaseModel):
    """The API's description of a data set."""

    name: str
    data_url: str | None = None
    target_col: OneOrMore[str] = []
    variables: OneOrMore[_UciVariable] = []
    creators: OneOrMore[str] = []


def uci_source(spec: DatasetSpec, downloads: Downloads) -> Source:
    """Return the source of a UCI set, with the column roles that its description gives."""
    try:
        description = downloads.document(
            f"https://archive.ics.uci.edu/api/dataset?id={spec.uci}", _parse_description
        )
    except DownloadRefusedError as error:
        if error.status not in (400, 404):
            raise
        raise InputError(f"{spec.name}: {error} Check `uci` against the address of the set's page.") from None
    if not description.data_url:
        named = [name for name, entry in load_catalog().items() if entry.uci == spec.uci]
        hint = f"Use the catalog's {named[0]}" if named else "Give its zip file as {url: ..., member: ...}"
        raise InputError(f"{spec.name}: UCI has no standard CSV of {description.name!r}. {hint}.")
    roles = Roles(
        targets=description.target_col
        or [variable.name for variable in description.variables if variable.role == "Target"],
        ignored=[variable.name for variable in description.variables if variable.role in ("ID", "Other")],
        nominal=[
            variable.name for variable in description.variables if variable.type in ("Categorical", "Binary")
        ],
    )
    spec = roles.with_target(spec.model_copy(update=dict(_STANDARD_CSV.overridden_by(spec))))
    source = file_source(spec, downloads.get(Link(description.data_url)), roles)
    credit = ", ".join([*description.creators, description.name, "UCI Machine Learning Repository"])
    return replace(source, provenance={"credit": credit})


def _parse_description(body: bytes) -> _UciSet:
    # The API has a status of its own, inside a reply whose HTTP status is 200.
    reply = json.loads(body)
    if (status := int(reply["status"])) != 200:
        problem = f"UCI answered {status}: {reply.get('message') or 'no such data set'}"
        raise TransientError(problem) if status >= 500 else DownloadRefusedError(problem, status)
    return _UciSet.model_validate(reply["data"])
