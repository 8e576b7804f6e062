"""The download cache. A file enters it only once it has proved to be what was asked for."""

from __future__ import annotations

import hashlib
import json
import secrets
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlsplit

from bench._atomic import replacing, write_text
from bench._datasets.errors import UnavailableError
from bench._datasets.formats.detect import is_web_page
from bench._datasets.sources.transfer import PassingError, RefusedError, UnreachableError, download, shown
from bench._hashing import digest
from bench._home import Home

_Document = TypeVar("_Document")


@dataclass(frozen=True)
class Remote:
    url: str
    sha256: str | None = None
    md5: str | None = None
    # The catalog checks its files in other ways where it has no hash, so a cached one stays valid.
    settled: bool = False

    @property
    def key(self) -> str:
        return digest(self.url, self.sha256, self.md5, self.settled)

    @property
    def pinned(self) -> bool:
        return bool(self.sha256 or self.md5)


@dataclass(frozen=True)
class File:
    path: Path
    sha256: str
    # How messages name it.
    origin: str


def file_hash(path: Path, algorithm: str = "sha256") -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.new(algorithm, usedforsecurity=False)).hexdigest()


class Downloads:
    """The files of one data set. Those without a hash or a check wait in `scratch` until `keep` is called."""

    def __init__(self, home: Home, scratch: Path, report: Callable[[str], None], *, online: bool) -> None:
        self._home = home
        self._scratch = scratch
        self._report = report
        self._online = online
        self._at_hand: dict[Remote, File] = {}
        # The ETags of the files that are not yet in the cache.
        self._waiting: dict[Remote, str | None] = {}
        self._unreachable: dict[str, UnavailableError] = {}
        self.warnings: list[str] = []

    def get(self, remote: Remote, check: Callable[[Path], object] | None = None) -> File:
        """The file, from the cache where that will do. Each source is asked once at most."""
        if remote not in self._at_hand:
            self._at_hand[remote] = self._get(remote, check)
        return self._at_hand[remote]

    def _get(self, remote: Remote, check: Callable[[Path], object] | None) -> File:
        cached, etag = self._cached(remote)
        if cached and (remote.pinned or remote.settled or not self._online):
            return cached
        if not self._online:
            raise UnavailableError(f"{shown(remote.url)} has not been downloaded yet.")
        try:
            return self._download(remote, check, cached, etag)
        except UnavailableError as error:
            problem = f"{shown(remote.url)}: {str(error).rstrip('.')}."
            if cached is not None:
                self.warnings.append(f"{problem} The copy from an earlier download is used.")
                return cached
            if isinstance(error, RefusedError):
                raise RefusedError(problem, error.status) from None
            raise UnavailableError(problem) from None

    def document(self, url: str, parse: Callable[[bytes], _Document]) -> _Document:
        """A service's reply. `parse` raises a ValueError for one that is not as documented."""

        def parse_file(path: Path) -> _Document:
            try:
                return parse(path.read_bytes())
            except ValueError:
                raise PassingError("the reply is not the JSON that the service documents") from None

        return parse_file(self.get(Remote(url), parse_file).path)

    def keep(self) -> None:
        """Move what was downloaded into the cache: it has been read with success."""
        while self._waiting:
            remote, etag = self._waiting.popitem()
            self._at_hand[remote] = self._store(remote, self._at_hand[remote], etag)

    def discard(self) -> None:
        """Keep what was downloaded out of the cache: it could not be read."""
        self._waiting.clear()

    def _download(
        self, remote: Remote, check: Callable[[Path], object] | None, cached: File | None, etag: str | None
    ) -> File:
        host, name = urlsplit(remote.url).netloc, shown(remote.url)
        if host in self._unreachable:
            raise self._unreachable[host]

        def check_body(path: Path) -> None:
            _check_body(path, remote)
            if check:
                check(path)

        path = self._scratch / secrets.token_hex(8)
        self._report(f"{'checking' if cached else 'downloading'} {name}")
        try:
            reply = download(
                remote.url,
                path,
                check=check_body,
                report=lambda line: self._report(f"{name}: {line}"),
                etag=etag,
                # With a copy at hand, waiting out an outage is not worth the delay.
                attempts=2 if cached else None,
            )
        except UnreachableError as error:
            self._unreachable[host] = error
            raise
        if cached and not reply.changed:
            return cached
        file = File(path, remote.sha256 or file_hash(path), name)
        if remote.pinned or check:
            return self._store(remote, file, reply.etag)
        self._waiting[remote] = reply.etag
        return file

    def _blob(self, sha256: str) -> Path:
        return self._home.data / "downloads" / sha256

    def _receipt(self, remote: Remote) -> Path:
        return self._home.data / "downloads" / f"{remote.key}.json"

    def _cached(self, remote: Remote) -> tuple[File | None, str | None]:
        try:
            receipt = (
                {"sha256": remote.sha256} if remote.sha256 else json.loads(self._receipt(remote).read_bytes())
            )
            sha256 = receipt["sha256"]
            if file_hash(self._blob(sha256)) == sha256:
                return File(self._blob(sha256), sha256, shown(remote.url)), receipt.get("etag")
        except (OSError, ValueError, LookupError, TypeError):
            # A damaged cache is an empty one.
            pass
        return None, None

    def _store(self, remote: Remote, file: File, etag: str | None) -> File:
        with replacing(self._blob(file.sha256)) as draft:
            shutil.move(file.path, draft)
        write_text(
            self._receipt(remote), json.dumps({"url": file.origin, "sha256": file.sha256, "etag": etag})
        )
        return File(self._blob(file.sha256), file.sha256, file.origin)


def _check_body(path: Path, remote: Remote) -> None:
    with path.open("rb") as file:
        head = file.read(4096)
    if not head:
        raise PassingError("the server sent an empty file")
    if is_web_page(head.decode(errors="replace")):
        raise PassingError("the server sent a web page in place of the file")
    for algorithm, expected in (("sha256", remote.sha256), ("md5", remote.md5)):
        if expected and (found := file_hash(path, algorithm)) != expected:
            raise PassingError(
                f"the file's {algorithm} is {found}, not {expected}: it has changed or is cut off"
            )
