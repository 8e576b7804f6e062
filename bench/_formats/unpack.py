"""Unpacking compressed files and archives, nested or not. A member's name is never used as a path."""

from __future__ import annotations

import bz2
import gzip
import lzma
import re
import secrets
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path, PurePosixPath
from typing import Any

import filetype
import pyarrow as pa
import uncompresspy

from bench import _limits as limits
from bench._errors import InputError
from bench._wording import quoted

_BLOCK_BYTES = 2**20
_CORRUPTION_ERRORS = (
    OSError,
    EOFError,
    ValueError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    tarfile.TarError,
)
_CLUTTER = re.compile(r"(?i)(^|/)(__MACOSX/|\.[^/.]|thumbs\.db$|desktop\.ini$)")
# By whole names: licensed.csv and licenses.txt are tables.
_DOCUMENTATION = re.compile(
    r"(?i)(readme([-_ ][^.]*)?|licen[cs]e(-[a-z]+)?)(\.(txt|1st))?"
    r"|index|.*\.(names|info|md|rst|pdf|html?|docx?)"
)

_STREAMS: dict[str, Callable[[Path], Any]] = {
    "gz": gzip.open,
    "bz2": bz2.open,
    "xz": lzma.open,
    "zst": lambda path: pa.input_stream(path, compression="zstd"),
    "Z": uncompresspy.open,
}


def is_documentation(file_name: str) -> bool:
    return bool(_DOCUMENTATION.fullmatch(file_name))


def unpack(path: Path, origin: str, member: str | None, scratch: Path) -> tuple[Path, str]:
    """Unpack `path` to one plain file in `scratch`. Returns that file, and how messages should name it."""
    unpacker = _Unpacker(origin, member, scratch, path.stat().st_size)
    for depth in range(limits.ARCHIVE_DEPTH + 1):
        try:
            inner = unpacker.unpack_layer(path)
        except (*_CORRUPTION_ERRORS, RuntimeError) as error:
            raise InputError(
                f"{unpacker.origin} cannot be unpacked: {error}. If it is cut off or damaged, get it again."
            ) from None
        if inner is None:
            if unpacker.member is not None:
                raise InputError(f"{unpacker.origin} is no archive, so it has no member {unpacker.member!r}.")
            return path, unpacker.origin
        if depth:
            path.unlink()
        path = inner
    raise InputError(
        f"{origin} is packed more than {limits.ARCHIVE_DEPTH} layers deep, the limit. Unpack it first."
    )


class _Unpacker:
    """Unpacks one layer at a time, within a size limit that guards against archive bombs."""

    def __init__(self, origin: str, member: str | None, scratch: Path, packed_bytes: int) -> None:
        self.origin = origin
        # What is left of the member's path, which may lead through inner archives.
        self.member = member
        self._scratch = scratch
        plausible = max(limits.EXPANSION_FREE_BYTES, limits.EXPANSION * packed_bytes)
        self._max_bytes = min(limits.UNPACKED_BYTES, plausible)

    def unpack_layer(self, path: Path) -> Path | None:
        """Return the file one layer down, or None if `path` is not packed."""
        kind = filetype.archive_match(path)
        if kind and kind.extension in _STREAMS:
            return self._copy(_STREAMS[kind.extension](path))
        if kind and kind.extension == "zip":
            return self._from_zip(path)
        # By its magic bytes alone, a table with "mustard" in the wrong place would be a tar file.
        return self._from_tar(path) if tarfile.is_tarfile(path) else None

    def _from_zip(self, path: Path) -> Path | None:
        """Extract the chosen member, or return None for a workbook."""
        with zipfile.ZipFile(path) as archive:
            files = {info.filename: info for info in archive.infolist() if not info.is_dir()}
            if {"[Content_Types].xml", "META-INF/manifest.xml"} & files.keys():
                # A workbook, which its reader unpacks in memory.
                self._require_fits(sum(info.file_size for info in files.values()))
                return None
            chosen = files[self._choose(files)]
            self._require_fits(chosen.file_size)
            return self._copy(archive.open(chosen.filename))

    def _from_tar(self, path: Path) -> Path:
        with tarfile.open(path, "r:") as archive:
            files = {info.name: info for info in archive if info.isfile()}
            chosen = files[self._choose(files)]
            self._require_fits(chosen.size)
            return self._copy(archive.extractfile(chosen))

    def _choose(self, files: Iterable[str]) -> str:
        """Choose the archive's member that `member` names or leads through, or else the only table."""
        names = [name for name in files if not _CLUTTER.search(name)]
        tables = [name for name in names if not is_documentation(PurePosixPath(name).name)] or names
        wanted = self.member
        chosen = tables
        if wanted is not None:
            on_path = [name for name in names if f"{wanted}/".startswith(f"{name.removeprefix('./')}/")]
            matches = on_path or [
                name for name in names if PurePosixPath(name).name.lower() == wanted.lower()
            ]
            if matches:
                rest = wanted[len(on_path[0].removeprefix("./")) + 1 :] if on_path else ""
                chosen = matches
                self.member = rest or None
            else:
                chosen = [name for name in names if re.search(r"(?i)\.(zip|tgz|tar(\.\w+)?)$", name)]
        if len(chosen) != 1:
            if not names:
                raise InputError(f"{self.origin} is an archive without files.")
            problem = "holds several files" if wanted is None else f"has no single member {wanted!r}"
            raise InputError(
                f"{self.origin} {problem}. Set `member` to one of {quoted(tables, 20)}. "
                "For a file in an inner archive, write inner.zip/file.csv."
            )
        self.origin = f"{self.origin}, member {chosen[0]}"
        return chosen[0]

    def _copy(self, stream: Any) -> Path:
        """Write a stream to a new scratch file, stopping at the size limit."""
        path = self._scratch / secrets.token_hex(8)
        with stream, path.open("wb") as file:
            while block := stream.read(_BLOCK_BYTES):
                self._require_fits(file.tell() + len(block))
                file.write(block)
        return path

    def _require_fits(self, size: int) -> None:
        if size > self._max_bytes:
            raise InputError(
                f"{self.origin} unpacks to more than {limits.size(self._max_bytes)}. The limit is "
                f"{limits.size(limits.UNPACKED_BYTES)}, and {limits.EXPANSION} times the packed size. "
                "Unpack it yourself, or use a sample of its rows."
            )
