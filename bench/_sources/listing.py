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
from pydantic import BaseModel, ConfigDict

from bench._errors import InputError
from bench._formats.unpack import is_documentation
from bench._sources import table_formats
from bench._sources.errors import TransientError
from bench._wording import counted, quoted

# Hidden files and Office's lock files, what Hadoop hides or leaves beside its parts, backups and settings.
_SKIPPED_NAME = re.compile(
    r"(?i)[._~].*|.*(~|\.(crc|ya?ml|bak)|_\$folder\$)|thumbs\.db|desktop\.ini|lost\+found"
)
# What Hadoop, Flink, browsers, WinSCP, rclone, gsutil and others call a file until it is whole. Dask's
# finished parts are 0.part, 1.part and so on.
_UNFINISHED = re.compile(
    r"(?i)(?!\d+\.part$)[^._~].*\.(_copying_|(file)?part|partial|(cr|op)?download|in-?progress(\.[-\da-f]+)?"
    r"|incomplete|uploading|te?mp|gstmp)"
)
# Spark and Hadoop write here, and then move the parts into place one by one.
_STAGING = re.compile(r"_temporary|\.spark-staging-.*")
# A whole file of these formats has a header, even without rows.
_NEVER_EMPTY = re.compile(r"(?i).*\.(parquet|parq|pq|gz|bz2|xz|zst|zip|xlsx|xls|ods)")
# A shorter file would be taken for text without rows. A longer one that is cut off fails in its reader.
_MAGIC_BYTES = 4
_PARALLEL_REQUESTS = 16


class Part(BaseModel):
    """One file of a table."""

    model_config = ConfigDict(frozen=True)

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
    """The files that make up a table."""

    # In natural order: part-9 comes before part-10.
    parts: list[Part] = []
    # The files and folders that are no parts, by their paths within the folder.
    skipped: list[str] = []
    # If the folder is a Delta table, where it is. Only its log then says what its parts are.
    delta_table: str | None = None


def list_parts(files: Any, path: str) -> Listing:
    """List the parts of `path`, which is a file, a folder or a glob in the file system `files`."""
    # Each file system has its own way to shorten a URL, and lists names in that form.
    inner = files._strip_protocol(path)
    info = table_formats.info(files, inner)
    if info and info["type"] != "directory":
        return Listing(parts=[_part(files, inner, PurePosixPath(inner).name)])
    if info or not has_magic(inner):
        return _FolderWalk(files, path, inner.rstrip("/"), None).listing()
    segments = inner.split("/")
    start = next(index for index in range(len(segments)) if _is_pattern(files, segments[: index + 1]))
    return _FolderWalk(files, path, "/".join(segments[:start]), "/".join(segments[start:])).listing()


def _is_pattern(files: Any, segments: list[str]) -> bool:
    """Return whether the last segment is a glob pattern. A folder may really be called `[old]`."""
    return has_magic(segments[-1]) and table_formats.info(files, "/".join(segments)) is None


def _part(files: Any, full_name: str, name: str) -> Part:
    return Part(name=name, origin=_shown(files, full_name), file=full_name)


def _shown(files: Any, full_name: str) -> str:
    """Return a file's name for messages, with its protocol unless it is local."""
    return str(full_name if getattr(files, "local_file", False) else files.unstrip_protocol(full_name))


class _FolderWalk:
    """A breadth-first walk, since fsspec's `find` and `glob` silently skip a folder that cannot be listed."""

    def __init__(self, files: Any, path: str, base: str, pattern: str | None) -> None:
        self._files = files
        self._path = path
        self._base = base
        self._segments = [] if pattern is None else pattern.split("/")
        self._sizes: dict[str, int | None] = {}
        self._skipped: list[str] = []
        # The names in each folder that was listed.
        self._folders: dict[str, list[str]] = {}
        self._real_paths: set[str] = set()

    def listing(self) -> Listing:
        """Walk the folders level by level, and check what was found."""
        level = [("", not self._segments)]
        # Stores answer many requests at once. Other clients, such as SFTP's, are not safe in threads.
        with ThreadPoolExecutor(_PARALLEL_REQUESTS if self._files.async_impl else 1) as pool:
            while level:
                listed = list(pool.map(self._entries, [folder for folder, _ in level]))
                if not self._segments and not self._folders and table_formats.DELTA_LOG in listed[0]:
                    return Listing(delta_table=self._base)
                next_level: list[tuple[str, bool]] = []
                for (folder, is_matched), entries in zip(level, listed, strict=True):
                    next_level += self._visit(folder, is_matched, entries)
                level = next_level
        names = sorted(self._sizes, key=_natural_order)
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
        """List a folder, by base name. Links come last, so that a file is met under its own name first."""
        full_name = self._full(folder)
        try:
            listed = self._files.ls(full_name, detail=True)
        except FileNotFoundError:
            if folder:
                raise
            return {}
        # A store may list a folder's own placeholder within it.
        entries = [entry for entry in listed if entry["name"].strip("/") != full_name.strip("/")]
        entries.sort(
            key=lambda entry: (bool(entry.get("islink")), entry["name"], entry["type"] == "directory")
        )
        return {PurePosixPath(entry["name"]).name: entry for entry in entries}

    def _visit(
        self, folder: str, is_matched: bool, entries: dict[str, dict[str, Any]]
    ) -> Iterable[tuple[str, bool]]:
        """Record the folder's files. Yields its subfolders, each with whether all within it is wanted."""
        self._folders[folder] = list(entries)
        for basename, info in entries.items():
            name = f"{folder}/{basename}".lstrip("/")
            is_link = info["type"] not in ("file", "directory")
            if not (is_matched or self._matches(name, is_folder=True) or self._may_lead_to_match(name)):
                continue
            kind = (is_link and table_formats.info(self._files, self._full(name))) or info
            is_folder = kind["type"] == "directory"
            is_wanted = is_matched or self._matches(name, is_folder=is_folder)
            if not (is_wanted or (is_folder and self._may_lead_to_match(name))):
                continue
            if _is_skipped(basename, is_folder=is_folder) or (is_wanted and self._is_duplicate(name)):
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
        """Return whether the glob could match something below this folder."""
        depth = name.count("/") + 1
        start = self._segments[:depth]
        if "**" in start:
            return True
        return depth < len(self._segments) and bool(re.match(glob_translate("/".join(start)), name))

    def _is_duplicate(self, name: str) -> bool:
        """Return whether a local path was met before, as through a link such as `latest`."""
        if not getattr(self._files, "local_file", False):
            return False
        real_path = os.path.realpath(self._full(name))
        is_duplicate = real_path in self._real_paths or real_path == os.path.realpath(self._base)
        self._real_paths.add(real_path)
        return is_duplicate

    def _shown(self, name: str) -> str:
        return _shown(self._files, self._full(name))

    def _require_plain_files(self, names: list[str]) -> None:
        """Refuse the files of a table format whose log or manifest says which of them are current."""
        folders = {str(folder) for name in names for folder in PurePosixPath(name).parents[:-1]}
        for folder in sorted(folders | {""}):
            table_formats.refuse(self._files, self._full(folder), self._shown(folder), self._folders[folder])
        for folder in self._folders_above(names):
            table_formats.refuse(self._files, folder, _shown(self._files, folder), None)

    def _folders_above(self, names: list[str]) -> list[str]:
        """Return the folders that hold the Parquet files and were not listed, as where a link leads."""
        paths = [self._full(name) for name in names]
        if getattr(self._files, "local_file", False):
            paths += map(os.path.realpath, list(paths))
        parents = {PurePosixPath(path).parent for path in paths if ".parquet" in PurePosixPath(path).name}
        above = {str(folder) for parent in parents for folder in (parent, *parent.parents) if folder.name}
        return sorted(above - set(map(self._full, self._folders)))

    def _require_finished(self, names: list[str]) -> None:
        """Raise TransientError if a writer is still at work in the folder."""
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
        """Return whether a file is newer than `than`.

        A job that appends leaves the last _SUCCESS in place.
        """
        finished = self._files.modified(self._full(than))
        return any(self._files.modified(self._full(name)) > finished for name in names)


def _natural_order(name: str) -> tuple[str, str]:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name), name


def is_unfinished(name: str) -> bool:
    """Return whether a path's last name is the one that a file or folder has while it is being written."""
    return bool(_UNFINISHED.fullmatch(PurePosixPath(name).name))


def _is_skipped(name: str, *, is_folder: bool) -> bool:
    """Return whether a name is that of a hidden or unfinished file, a marker, a backup or documentation."""
    if is_folder:
        # As in Spark, `_date=2026-01-05` is a partition.
        is_partition = "=" in name and not name.startswith(".")
        return not is_partition and (bool(_SKIPPED_NAME.fullmatch(name)) or is_unfinished(name))
    return bool(_SKIPPED_NAME.fullmatch(name)) or is_unfinished(name) or is_documentation(name)
