"""Which files of a folder or glob are a table's parts, on any file system of fsspec."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from glob import has_magic
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import unquote

from fsspec.utils import glob_translate
from pydantic import BaseModel

from bench._errors import InputError
from bench._formats.unpack import is_documentation
from bench._sources import table_formats
from bench._sources.errors import TransientError
from bench._wording import counted, quoted

# Hidden files and Office's lock files, what Hadoop hides or leaves beside its parts, backups and settings.
_NO_PART = re.compile(
    r"(?i)[._~].*|.*(~|\.(crc|ya?ml|tmp|bak)|_\$folder\$)|thumbs\.db|desktop\.ini|lost\+found"
)
# Spark and Hadoop write here, and then move the parts into place one by one.
_STAGING = re.compile(r"_temporary|\.spark-staging-.*")
# A whole file of these formats has a header, even without rows.
_NEVER_EMPTY = re.compile(r"(?i).*\.(parquet|parq|pq|gz|bz2|xz|zst|zip|xlsx|xls|ods)")
# A shorter file would be taken for text without rows. A longer one that is cut off fails in its reader.
_MAGIC_BYTES = 4
_PARALLEL_REQUESTS = 16


class Part(BaseModel):
    # Its path within the folder.
    name: str
    # How messages name it.
    origin: str
    # Where it is: at first in its own file system, and in a snapshot on this machine.
    file: str

    @property
    def partitions(self) -> list[tuple[str, str]]:
        """The columns and values that Hive keeps in the names of folders, such as `day=2026-01-05`."""
        pairs = (folder.partition("=") for folder in self.name.split("/")[:-1])
        return [
            (unquote(column), "" if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value).strip())
            for column, sign, value in pairs
            if column and sign
        ]


class Listing(BaseModel):
    # In the order that people number them: part-9 comes before part-10.
    parts: list[Part] = []
    # The files and folders that are no parts, by their paths within the folder.
    skipped: list[str] = []
    # If the folder is a Delta table, where it is. Only its log then says what its parts are.
    delta_table: str | None = None


def list_parts(files: Any, path: str) -> Listing:
    """`path` is a file, a folder or a glob in the file system `files`."""
    # Each file system has its own way to shorten a URL, and lists names in that form.
    inner = files._strip_protocol(path)
    about = table_formats.info(files, inner)
    if about and about["type"] != "directory":
        return Listing(parts=[_part(files, inner, PurePosixPath(inner).name)])
    if about or not has_magic(inner):
        return _Search(files, path, inner.rstrip("/"), None).listing()
    segments = inner.split("/")
    start = next(at for at in range(len(segments)) if _is_pattern(files, segments[: at + 1]))
    return _Search(files, path, "/".join(segments[:start]), "/".join(segments[start:])).listing()


def _is_pattern(files: Any, segments: list[str]) -> bool:
    """Of the last segment. A folder may really be called `[old]`."""
    return has_magic(segments[-1]) and table_formats.info(files, "/".join(segments)) is None


def _part(files: Any, full_name: str, name: str) -> Part:
    return Part(name=name, origin=_shown(files, full_name), file=full_name)


def _shown(files: Any, full_name: str) -> str:
    return str(full_name if getattr(files, "local_file", False) else files.unstrip_protocol(full_name))


class _Search:
    """Goes down folder by folder, since fsspec's `find` and `glob` pass over one that cannot be listed."""

    def __init__(self, files: Any, path: str, base: str, pattern: str | None) -> None:
        self._files, self._path, self._base = files, path, base
        self._segments = [] if pattern is None else pattern.split("/")
        self._sizes: dict[str, int | None] = {}
        self._skipped: list[str] = []
        # The names in each folder that was listed.
        self._folders: dict[str, list[str]] = {}
        self._real_paths: set[str] = set()

    def listing(self) -> Listing:
        level = [("", not self._segments)]
        # Stores answer many requests at once. Other clients, such as SFTP's, are not safe in threads.
        with ThreadPoolExecutor(_PARALLEL_REQUESTS if self._files.async_impl else 1) as pool:
            while level:
                listed = list(pool.map(self._entries, [folder for folder, _ in level]))
                if not self._segments and not self._folders and table_formats.DELTA_LOG in listed[0]:
                    return Listing(delta_table=self._base)
                level = [
                    deeper
                    for (folder, is_matched), entries in zip(level, listed, strict=True)
                    for deeper in self._visit(folder, is_matched, entries)
                ]
        names = sorted(
            self._sizes, key=lambda name: (re.sub(r"\d+", lambda run: run[0].zfill(20), name), name)
        )
        self._require_plain_files(names)
        self._require_finished(names)
        if not names:
            skipped = f" These are skipped: {quoted(self._skipped)}." if self._skipped else ""
            verb = "matches" if self._segments else "holds"
            raise InputError(f"{self._path} {verb} no file with data. Check `path`.{skipped}")
        parts = [_part(self._files, self._full(name), name) for name in names]
        return Listing(parts=parts, skipped=sorted(self._skipped))

    def _full(self, name: str) -> str:
        return f"{self._base}/{name}".rstrip("/") or "/"

    def _entries(self, folder: str) -> dict[str, dict[str, Any]]:
        full_name = self._full(folder)
        try:
            listed = self._files.ls(full_name, detail=True)
        except FileNotFoundError:
            if folder:
                raise
            return {}
        # A store may list a folder's own placeholder within it.
        entries = [each for each in listed if each["name"].strip("/") != full_name.strip("/")]
        entries.sort(key=lambda each: (bool(each.get("islink")), each["name"], each["type"] == "directory"))
        return {PurePosixPath(each["name"]).name: each for each in entries}

    def _visit(
        self, folder: str, is_matched: bool, entries: dict[str, dict[str, Any]]
    ) -> Iterable[tuple[str, bool]]:
        """Takes note of the folder's files. Gives its folders, each with whether all within it is wanted."""
        self._folders[folder] = list(entries)
        for last, about in entries.items():
            name = f"{folder}/{last}".lstrip("/")
            is_link = about["type"] not in ("file", "directory")
            if not (is_matched or self._matches(name, is_folder=True) or self._may_lead_to_match(name)):
                continue
            kind = (is_link and table_formats.info(self._files, self._full(name))) or about
            is_folder = kind["type"] == "directory"
            is_wanted = is_matched or self._matches(name, is_folder=is_folder)
            if not (is_wanted or (is_folder and self._may_lead_to_match(name))):
                continue
            if _is_no_part(last, is_folder=is_folder) or (is_wanted and self._was_met(name)):
                self._skipped.append(f"{name}/" if is_folder else name)
            elif is_folder:
                yield name, is_wanted
            elif kind["type"] == "file":
                self._sizes[name] = kind.get("size")
            else:
                raise InputError(f"{self._shown(name)} is a broken link, or no regular file. Remove it.")

    def _matches(self, name: str, *, is_folder: bool) -> bool:
        pattern = glob_translate("/".join(self._segments))
        return bool(re.match(pattern, name) or (is_folder and re.match(pattern, f"{name}/")))

    def _may_lead_to_match(self, name: str) -> bool:
        depth = name.count("/") + 1
        start = self._segments[:depth]
        if "**" in start:
            return True
        return depth < len(self._segments) and bool(re.match(glob_translate("/".join(start)), name))

    def _was_met(self, name: str) -> bool:
        """A link such as `latest` leads to rows that are read under their own name."""
        if not getattr(self._files, "local_file", False):
            return False
        real_path = os.path.realpath(self._full(name))
        was_met = real_path in self._real_paths or real_path == os.path.realpath(self._base)
        self._real_paths.add(real_path)
        return was_met

    def _shown(self, name: str) -> str:
        return _shown(self._files, self._full(name))

    def _require_plain_files(self, names: list[str]) -> None:
        """Refuses the files of a table whose log or manifest says which of them count."""
        holding = {str(folder) for name in names for folder in PurePosixPath(name).parents[:-1]}
        for folder in sorted(holding | {""}):
            table_formats.refuse(self._files, self._full(folder), self._shown(folder), self._folders[folder])
        if any(".parquet" in name for name in names):
            for folder in map(str, PurePosixPath(self._base).parents[:-1]):
                table_formats.refuse(self._files, folder, _shown(self._files, folder), None)

    def _require_finished(self, names: list[str]) -> None:
        for folder, entries in self._folders.items():
            prefix = f"{folder}/".lstrip("/")
            if staging := next(filter(_STAGING.fullmatch, entries), None):
                below = [name for name in names if name.startswith(prefix)]
                if "_SUCCESS" not in entries or self._has_newer(below, than=f"{prefix}_SUCCESS"):
                    raise TransientError(
                        f"{self._shown(folder)} is still being written, as it holds {staging}. If its writer "
                        "has died, write the folder again."
                    )
        for name in names:
            size = self._sizes[name]
            if size is not None and size < _MAGIC_BYTES and _NEVER_EMPTY.fullmatch(name):
                raise TransientError(
                    f"{self._shown(name)} has {counted(size, 'byte')}, so it is still being written or "
                    "was cut off. If its writer has died, write it again or remove it."
                )

    def _has_newer(self, names: list[str], than: str) -> bool:
        """A job that appends leaves the last job's _SUCCESS in place."""
        finished = self._files.modified(self._full(than))
        return any(self._files.modified(self._full(name)) > finished for name in names)


def _is_no_part(name: str, *, is_folder: bool) -> bool:
    if is_folder:
        # As in Spark, `_date=2026-01-05` is a partition.
        is_partition = "=" in name and not name.startswith(".")
        return not is_partition and bool(_NO_PART.fullmatch(name))
    return bool(_NO_PART.fullmatch(name)) or is_documentation(name)
