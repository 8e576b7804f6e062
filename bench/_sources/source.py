"""A data set whose files are at hand, wherever they came from."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Annotated, TypeVar

from pydantic import BeforeValidator

from bench._diagnostics import Diagnostics
from bench._errors import InputError
from bench._formats.detect import read_unpacked
from bench._formats.options import ReadOptions
from bench._formats.raw_table import RawTable
from bench._formats.unpack import unpack
from bench._secrets import masked
from bench._sources.catalog import TableShape, load_catalog
from bench._sources.downloads import File
from bench._sources.spec import DatasetSpec
from bench._sources.transfer import shown
from bench._wording import quoted

_PAGES = {
    "uci": "https://archive.ics.uci.edu/dataset",
    "openml": "https://www.openml.org/d",
    "openml_task": "https://www.openml.org/t",
    "openml_suite": "https://www.openml.org/s",
}
_Item = TypeVar("_Item")
# The services write a list of one as just its item.
OneOrMore = Annotated[
    list[_Item], BeforeValidator(lambda given: given if isinstance(given, list) else [given] if given else [])
]


@dataclass(frozen=True)
class Source:
    # JSON that changes whenever `load` would give other cells under the same `reading`.
    fingerprint: object
    options: ReadOptions
    # Takes a scratch folder. It is not called when the prepared table is in the cache.
    load: Callable[[Path, Diagnostics], RawTable]
    # What its summary says of where it comes from, beyond what the study's entry tells.
    provenance: dict[str, object] = field(default_factory=dict)
    # What a catalog set must come to when it is read by the catalog's recipe alone.
    shape: TableShape | None = None


@dataclass(frozen=True)
class Roles:
    """What a service says of a file's columns. The user's settings go before it."""

    targets: Sequence[str] = ()
    # Ids, and whatever else the donors say is no feature.
    ignored: Sequence[str] = ()
    nominal: Sequence[str] = ()

    def with_target(self, spec: DatasetSpec) -> DatasetSpec:
        if spec.target is None and len(self.targets) != 1:
            found = f"the targets {quoted(self.targets, 20)}" if self.targets else "no target"
            raise InputError(f"{spec.name}: the service names {found}. Set `target` to the one to predict.")
        return spec.model_copy(update={"target": spec.target or self.targets[0]})


def file_source(spec: DatasetSpec, file: File, roles: Roles) -> Source:
    def load(scratch: Path, diagnostics: Diagnostics) -> RawTable:
        cells = read_unpacked(*unpack(file.path, file.origin, spec.member, scratch), spec, diagnostics)
        cells.nominal |= cells.find_present(roles.nominal)
        cells.ignored |= cells.find_present(roles.ignored)
        # Alternative targets usually give each other away.
        if len(roles.targets) > 1:
            cells.ignored |= cells.find_present(roles.targets)
        return cells

    return Source([file.sha256, asdict(roles)], spec, load)


def address_of(spec: DatasetSpec) -> str:
    """Where the entry comes from; empty for a catalog set without a source."""
    if spec.catalog_name is not None:
        return load_catalog()[spec.catalog_name].source
    if spec.sql is not None:
        return masked(f"{spec.connection}: {' '.join(spec.sql.split())}")
    pages = (f"{page}/{getattr(spec, key)}" for key, page in _PAGES.items() if getattr(spec, key))
    return next(pages, shown(spec.url) if spec.url else masked(str(spec.path)))
