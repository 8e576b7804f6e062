"""One entry of a study's `datasets:` list. Airflow imports this at every parse, so it stays light."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Self
from urllib.parse import unquote, urlsplit

from pydantic import Field, field_validator, model_validator

from bench._errors import unknown_name
from bench._formats.options import LAYOUT_SETTINGS, ReadOptions
from bench._settings import PlainName, is_name_letter
from bench._sources.catalog import load_catalog

SOURCES = ("catalog", "path", "url", "sql", "uci", "openml", "openml_task", "openml_suite")
_Id = Annotated[int, Field(gt=0)]
_InStore = Annotated[str, Field(pattern=r"^\w[\w+.-]+://")]


def plain_name(text: str) -> str:
    """Return the nearest name that is safe in paths and on command lines. Latin names lose their accents."""
    if any(letter.isalpha() and "LATIN" not in unicodedata.name(letter, "") for letter in text):
        words = re.split(r"[\s.]+", unicodedata.normalize("NFC", text))
        kept = ("".join(character for character in word if is_name_letter(character)) for word in words)
        return "-".join(filter(None, kept)).strip("-_")[:60]
    letters = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return re.sub(r"[^A-Za-z0-9_-]+", "-", letters).strip("-_")[:90] or "data"


def with_file_in(connection: str, folder: Path) -> str:
    """Resolve the relative path of a SQLite or DuckDB file in a connection's URL against `folder`."""
    match = re.fullmatch(r"((?:sqlite|duckdb)[\w+]*:///(?:file:)?+)(?![/:$]|md:)(.+)", connection)
    return f"{match[1]}{folder / match[2]}" if match else connection


def sqlite_anchored(connection: str, folder: Path) -> str:
    return with_file_in(connection, folder.absolute())


def _stem(file: str) -> str:
    name = re.sub(r"(?i)\.(gz|bz2|xz|zst|z|zip)$", "", PurePosixPath(file).name)
    return plain_name(PurePosixPath(name).stem)


def _default_name(given: Mapping[str, Any]) -> str | None:
    """Derive a data set's name from its source, or return None if it has none."""
    for key in ("uci", "openml", "openml_task", "openml_suite"):
        if given.get(key) is not None:
            return plain_name(f"{key.replace('_', '-')}-{given[key]}")
    if given.get("url") is not None:
        return _stem(unquote(re.split("[?#]", str(given["url"]))[0]))
    for key in ("path", "catalog"):
        if given.get(key) is not None:
            # A glob is called after its folder.
            return _stem(re.sub(r"/[^/]*[*?].*", "", str(given[key])))
    return None if given.get("sql") is None else "query"


class DatasetSpec(ReadOptions):
    """A source, and how to read it. With no source, `name` is a name in the catalog."""

    name: PlainName = Field(
        description="What results call it. By default, the file's name or the source's id."
    )
    catalog: str | None = Field(
        default=None, description="A data set of the catalog, to give it another name or further settings."
    )
    path: _InStore | Path | None = Field(
        default=None,
        union_mode="left_to_right",
        description="A file, folder, glob or Delta table: relative to the study file, or in an object "
        "store such as `s3://bucket/key`.",
    )
    sql: str | None = Field(default=None, description="A query that gives the rows. It needs `connection`.")
    connection: str | None = Field(
        default=None,
        description="An Airflow connection for `sql` or an object store, or a SQLAlchemy URL for `sql`.",
    )
    url: str | None = Field(default=None, description="A file to download over HTTP or HTTPS.")
    sha256: str | None = Field(
        default=None, description="The hash that the file under `url` or `path` must have."
    )
    uci: _Id | None = Field(
        default=None, description="The id of a data set at the UCI Machine Learning Repository."
    )
    openml: _Id | None = Field(default=None, description="The id of a data set at OpenML.")
    openml_task: _Id | None = Field(
        default=None, description="The id of an OpenML task, which brings its target and splits."
    )
    openml_suite: _Id | None = Field(
        default=None, description="The id of an OpenML suite, which stands for all its members."
    )
    citation: str | None = Field(
        default=None, description="Who collected the data, for the report's credits and the bibliography."
    )
    licence: str | None = Field(
        default=None, description="The data's terms of use, for the report's credits."
    )

    @model_validator(mode="before")
    @classmethod
    def _fill_in_the_name(cls, given: Any) -> Any:
        """Expand a bare catalog name to a block, and give a block without a name its default one."""
        if isinstance(given, str):
            if given not in load_catalog() and re.search(r"[./\\]", given):
                key = "url" if "://" in given else "path"
                raise ValueError(f"{given!r} is not in the catalog. Write {{{key}: {given}, target: COLUMN}}")
            _require_in_catalog(given)
            return {"name": given}
        if isinstance(given, Mapping) and given.get("name") is None and set(given) <= set(cls.model_fields):
            name = _default_name(given)
            if name is None:
                raise ValueError(f"needs a catalog name, or one of {', '.join(SOURCES)}")
            return {**given, "name": name}
        return given

    @field_validator("url")
    @classmethod
    def _web_address(cls, given: str | None) -> str | None:
        if given is None or given.startswith("${"):
            return given
        if not (re.match("(?i)https?://", given) and urlsplit(given).hostname):
            raise ValueError(f"expected http:// or https://, but got {given!r}. For a local file, use path")
        return given

    @field_validator("sha256")
    @classmethod
    def _hex_digest(cls, given: str | None) -> str | None:
        if given is not None and not re.fullmatch("[0-9a-fA-F]{64}", given):
            raise ValueError(f"expected the 64 hex digits that sha256sum prints, but got {given!r}")
        return given and given.lower()

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        """Check that there is at most one source, and that the other settings suit it."""
        sources = [key for key in SOURCES if getattr(self, key) is not None]
        if len(sources) > 1:
            raise ValueError(f"has {' and '.join(sources)}, but a data set has one source. Keep one of them")
        if self.sha256 and not (self.url or self.path):
            raise ValueError("sha256 pins a url or a path, and there is neither")
        if self.sql is not None and self.connection is None:
            raise ValueError(
                "sql needs `connection`: an Airflow connection, or a URL such as sqlite:///data.db"
            )
        if (
            self.connection
            and self.sql is None
            and ("://" in self.connection or isinstance(self.path, Path | None))
        ):
            raise ValueError(
                "connection goes with `sql`, or names the Airflow connection of a path such as s3://bucket/key"
            )
        if isinstance(self.path, str) and re.match("(?i)https?:", self.path):
            raise ValueError("a web address goes under `url`, not `path`")
        for_one_set = [key for key in self.non_defaults() if key not in ("duplicates", "splits")]
        if self.openml_suite and for_one_set:
            raise ValueError(
                f"{', '.join(for_one_set)} cannot apply to a whole suite. List the set as {{openml: ID}}"
            )
        if isinstance(self.splits, Path) and (self.openml_suite or self.sql is not None):
            raise ValueError(
                "a file of `splits` goes by the order of one table's rows, which a suite or a query lacks. "
                "For a query, select a column of folds and set `resampling: {kind: predefined, column: ...}`"
            )
        if self.catalog_name is not None:
            _require_in_catalog(self.catalog_name)
            if fixed := [key for key in LAYOUT_SETTINGS if key in self.non_defaults()]:
                raise ValueError(
                    f"the catalog sets {', '.join(fixed)} for its own files. Add `path` for yours"
                )
        return self

    @property
    def catalog_name(self) -> str | None:
        """The catalog entry that this stands for, if any."""
        return self.name if all(getattr(self, key) is None for key in SOURCES) else self.catalog

    def anchored(self, folder: Path) -> DatasetSpec:
        """Return the same entry, with its relative paths and SQLite file resolved against `folder`."""
        if self.sql is not None:
            return self.model_copy(update={"connection": sqlite_anchored(str(self.connection), folder)})
        paths = {"path": self.path, "splits": self.splits}
        return self.model_copy(
            update={key: anchored_path(path, folder) for key, path in paths.items() if isinstance(path, Path)}
        )


def anchored_path(path: Path, folder: Path) -> Path:
    """Resolve a relative path against `folder`. One that starts with a variable stays as it is."""
    if str(path).startswith("${"):
        return path
    return (folder / (path.expanduser() if path.parts[:1] == ("~",) else path)).absolute()


def _require_in_catalog(name: str) -> None:
    if name not in load_catalog():
        raise ValueError(unknown_name("data set", name, load_catalog()))
