"""The download cache. A file enters it only once it has proved to be what was asked for."""

from __future__ import annotations

import hashlib
import json
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlsplit

from bench._atomic import replacing, write_text
from bench._formats.detect import is_web_page
from bench._hashing import digest
from bench._home import Home
from bench._sources.errors import SilentHostError, TransientError, UnavailableError
from bench._sources.transfer import ATTEMPTS, download, retrying, shown
from bench._wording import Say

_Document = TypeVar("_Document")
# Raises TransientError for a body that is not the file.
_Check = Callable[[Path], object]


@dataclass(frozen=True)
class Link:
    url: str
    sha256: str | None = None
    md5: str | None = None
    # What lies at this address never changes, so a cached copy stays valid without a hash.
    settled: bool = False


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

    def __init__(self, home: Home, scratch: Path, report: Say, *, online: bool) -> None:
        self._folder, self._scratch = home.data / "downloads", scratch
        self._report, self._online = report, online
        self._at_hand: dict[Link, File] = {}
        # The ETags of the files that are not yet in the cache.
        self._waiting: dict[Link, str | None] = {}
        self._silent_hosts: dict[str, str] = {}
        self.warnings: list[str] = []

    def get(self, link: Link, check: _Check | None = None) -> File:
        """The file, from the cache where that will do. Each source is asked once at most."""
        if link not in self._at_hand:
            self._at_hand[link] = self._get(link, check)
        return self._at_hand[link]

    def has(self, link: Link) -> bool:
        return self._receipt(link).exists()

    def document(self, url: str, parse: Callable[[bytes], _Document]) -> _Document:
        """A service's reply. `parse` fails on one that is not as documented."""

        def parse_file(path: Path) -> _Document:
            try:
                return parse(path.read_bytes())
            except (ValueError, LookupError, TypeError, AttributeError):
                raise TransientError("the reply is not the JSON that the service documents") from None

        return parse_file(self.get(Link(url), parse_file).path)

    def keep(self) -> None:
        """Move what was downloaded into the cache: it has been read with success."""
        while self._waiting:
            link, etag = self._waiting.popitem()
            self._at_hand[link] = self._store(link, self._at_hand[link], etag)

    def discard(self) -> None:
        """Keep what was downloaded out of the cache: it could not be read."""
        self._waiting.clear()

    def _get(self, link: Link, check: _Check | None) -> File:
        cached, etag = self._cached(link)
        if cached and (link.sha256 or link.md5 or link.settled or not self._online):
            return cached
        name, host = shown(link.url), urlsplit(link.url).netloc
        if not self._online:
            raise UnavailableError(f"{name} has not been downloaded yet.")
        # With a copy at hand, waiting out an outage is not worth the delay.
        attempts = 2 if cached else ATTEMPTS
        try:
            if host in self._silent_hosts:
                raise UnavailableError(self._silent_hosts[host])
            self._report(f"{'checking' if cached else 'downloading'} {name}")
            retry = retrying(attempts, lambda line: self._report(f"{name}: {line}"))
            return retry(self._download, link, check, cached, etag)
        except UnavailableError as error:
            if isinstance(error, SilentHostError):
                self._silent_hosts[host] = str(error)
            tried = f" ({attempts} attempts)" if isinstance(error, TransientError) else ""
            error.args = (f"{name}: {str(error).rstrip('.')}{tried}.",)
            if cached is None:
                raise
            self.warnings.append(f"{error} The copy from an earlier download is used.")
            return cached

    def _download(self, link: Link, check: _Check | None, cached: File | None, etag: str | None) -> File:
        path, name = self._scratch / self._receipt(link).stem, shown(link.url)
        reply = download(link.url, path, etag, lambda line: self._report(f"{name}: {line}"))
        if cached and reply.status_code == 304:
            return cached
        _check_body(path, link)
        if check:
            check(path)
        file = File(path, link.sha256 or file_hash(path), name)
        if link.sha256 or link.md5 or check:
            return self._store(link, file, reply.headers.get("etag"))
        self._waiting[link] = reply.headers.get("etag")
        return file

    def _receipt(self, link: Link) -> Path:
        return self._folder / f"{digest(*astuple(link))}.json"

    def _cached(self, link: Link) -> tuple[File | None, str | None]:
        # A damaged cache is an empty one.
        with suppress(OSError, ValueError, LookupError, TypeError):
            receipt = {"sha256": link.sha256} if link.sha256 else json.loads(self._receipt(link).read_bytes())
            path = self._folder / receipt["sha256"]
            if file_hash(path) == path.name:
                return File(path, path.name, shown(link.url)), receipt.get("etag")
        return None, None

    def _store(self, link: Link, file: File, etag: str | None) -> File:
        with replacing(self._folder / file.sha256) as draft:
            shutil.move(file.path, draft)
        write_text(self._receipt(link), json.dumps({"url": file.origin, "sha256": file.sha256, "etag": etag}))
        return File(self._folder / file.sha256, file.sha256, file.origin)


def _check_body(path: Path, link: Link) -> None:
    with path.open("rb") as file:
        head = file.read(4096)
    if not head:
        raise TransientError("the server sent an empty file")
    if is_web_page(head.decode(errors="replace")):
        raise TransientError("the server sent a web page in place of the file")
    for kind, expected in (("sha256", link.sha256), ("md5", link.md5)):
        if expected and (found := file_hash(path, kind)) != expected:
            raise TransientError(
                f"the file's {kind} is {found}, not {expected}: it has changed or is cut off"
            )
