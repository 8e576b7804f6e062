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
from bench._sources.text_codes import keep_codes_apart
from bench._sources.transfer import shown
from bench._wording import quoted

_PAGES = {
    "uci": "https://archive.ics.uci.edu/dataset",
    "openml": "https://www.openml.org/d",
    "openml_task": "https://www.openml.org/t",
    "openml_suite": "https://www.openml.org/s",
}
_Item = TypeVar("_Item")


def _as_list(given: object) -> object:
    """Wrap a single item in a list, since the services write a list of one as just its item."""
    if isinstance(given, list):
        return given
    return [given] if given else []


OneOrMore = Annotated[list[_Item], BeforeValidator(_as_list)]


@dataclass(frozen=True)
class Source:
    """A data set that is ready to be read: its cache key, its read options and its loader."""

    # JSON that changes whenever `load` would give other values under the same `options`.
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
    """What a service says of a file's columns. The user's settings take precedence."""

    targets: Sequence[str] = ()
    # Ids, and whatever else the donors say is no feature.
    ignored: Sequence[str] = ()
    nominal: Sequence[str] = ()

    def with_target(self, spec: DatasetSpec) -> DatasetSpec:
        """Fill in the target, if the user names none and the service names exactly one."""
        if spec.target is None and len(self.targets) != 1:
            targets = f"the targets {quoted(self.targets, 20)}" if self.targets else "no target"
            raise InputError(f"{spec.name}: the service names {targets}. Set `target` to the one to predict.")
        return spec.model_copy(update={"target": spec.target or self.targets[0]})


def file_source(spec: DatasetSpec, file: File, roles: Roles) -> Source:
    """Return the source of a single file, with the roles that a service gives its columns."""

    def load(scratch: Path, diagnostics: Diagnostics) -> RawTable:
        raw = read_unpacked(*unpack(file.path, file.origin, spec.member, scratch), spec, diagnostics)
        raw.nominal |= raw.find_present(roles.nominal)
        raw.ignored |= raw.find_present(roles.ignored)
        # Alternative targets usually leak each other.
        if len(roles.targets) > 1:
            raw.ignored |= raw.find_present(roles.targets)
        keep_codes_apart([raw], spec, diagnostics)
        return raw

    return Source([file.sha256, asdict(roles)], spec, load)


def is_public_address(address: str) -> bool:
    """Return whether an `address_of` is that of a set in the catalog, or of a public repository's page."""
    is_page = address.rpartition("/")[0] in _PAGES.values()
    return is_page or any(entry.source == address for entry in load_catalog().values())


def address_of(spec: DatasetSpec) -> str:
    """Describe where a data set comes from, without secrets. Empty for a catalog set without a source."""
    if spec.catalog_name is not None:
        return load_catalog()[spec.catalog_name].source
    if spec.sql is not None:
        return masked(f"{spec.connection}: {' '.join(spec.sql.split())}")
    for key, page in _PAGES.items():
        if getattr(spec, key):
            return f"{page}/{getattr(spec, key)}"
    return shown(spec.url) if spec.url else masked(str(spec.path))
