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
    """An address, with the hashes that its file must have."""

    url: str
    sha256: str | None = None
    md5: str | None = None
    # What lies at this address never changes, so a cached copy stays valid without a hash.
    is_immutable: bool = False


@dataclass(frozen=True)
class File:
    """A file on this machine."""

    path: Path
    sha256: str
    # How messages name it.
    origin: str


def file_hash(path: Path, algorithm: str = "sha256") -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.new(algorithm, usedforsecurity=False)).hexdigest()


class Downloads:
    """Downloads the files of one data set.

    A file without a hash or a check stays in `scratch`, and enters the cache only when `keep` is called.
    """

    def __init__(self, home: Home, scratch: Path, report: Say, *, online: bool) -> None:
        self._folder = home.data / "downloads"
        self._scratch = scratch
        self._report = report
        self._online = online
        self._files: dict[Link, File] = {}
        # The ETags of the files that are not yet in the cache.
        self._pending: dict[Link, str | None] = {}
        self._unreachable_hosts: dict[str, str] = {}
        self.warnings: list[str] = []

    def get(self, link: Link, check: _Check | None = None) -> File:
        """Return the file, from the cache where that is current. Each link is requested once at most."""
        if link not in self._files:
            self._files[link] = self._get(link, check)
        return self._files[link]

    def has(self, link: Link) -> bool:
        """Return whether the link has been downloaded into the cache before."""
        return self._metadata_path(link).exists()

    def document(self, url: str, parse: Callable[[bytes], _Document]) -> _Document:
        """Download and parse a service's reply. `parse` must fail on one that is not as documented."""

        def parse_file(path: Path) -> _Document:
            try:
                return parse(path.read_bytes())
            except (ValueError, LookupError, TypeError, AttributeError):
                raise TransientError("the reply is not the JSON that the service documents") from None

        return parse_file(self.get(Link(url), parse_file).path)

    def keep(self) -> None:
        """Move what was downloaded into the cache: it has been read with success."""
        while self._pending:
            link, etag = self._pending.popitem()
            self._files[link] = self._store(link, self._files[link], etag)

    def discard(self) -> None:
        """Keep what was downloaded out of the cache: it could not be read."""
        self._pending.clear()

    def _get(self, link: Link, check: _Check | None) -> File:
        """Take the file from the cache or download it, falling back on a cached copy if that fails."""
        cached, etag = self._cached(link)
        if cached and (link.sha256 or link.md5 or link.is_immutable or not self._online):
            return cached
        name, host = shown(link.url), urlsplit(link.url).netloc
        if not self._online:
            raise UnavailableError(f"{name} has not been downloaded yet.")
        # With a copy at hand, waiting out an outage is not worth the delay.
        attempts = 2 if cached else ATTEMPTS
        try:
            if host in self._unreachable_hosts:
                raise UnavailableError(self._unreachable_hosts[host])
            self._report(f"{'checking' if cached else 'downloading'} {name}")
            retry = retrying(attempts, lambda line: self._report(f"{name}: {line}"))
            return retry(self._download, link, check, cached, etag)
        except UnavailableError as error:
            if isinstance(error, SilentHostError):
                self._unreachable_hosts[host] = str(error)
            tried = f" ({attempts} attempts)" if isinstance(error, TransientError) else ""
            error.args = (f"{name}: {str(error).rstrip('.')}{tried}.",)
            if cached is None:
                raise
            self._report(str(error))
            # This goes into the report, which names no host.
            self.warnings.append("The download failed. The copy from an earlier download is used.")
            return cached

    def _download(self, link: Link, check: _Check | None, cached: File | None, etag: str | None) -> File:
        """Make one attempt at downloading and checking the file."""
        path = self._scratch / self._metadata_path(link).stem
        name = shown(link.url)
        reply = download(link.url, path, etag, lambda line: self._report(f"{name}: {line}"))
        if cached and reply.status_code == 304:
            return cached
        _check_body(path, link)
        if check:
            check(path)
        file = File(path, link.sha256 or file_hash(path), name)
        if link.sha256 or link.md5 or check:
            return self._store(link, file, reply.headers.get("etag"))
        self._pending[link] = reply.headers.get("etag")
        return file

    def _metadata_path(self, link: Link) -> Path:
        """Return the path of the JSON file that holds a cached link's hash and ETag."""
        return self._folder / f"{digest(*astuple(link))}.json"

    def _cached(self, link: Link) -> tuple[File | None, str | None]:
        """Return the cached file and its ETag, or None for both if there is no intact copy."""
        # A damaged cache is an empty one.
        with suppress(OSError, ValueError, LookupError, TypeError):
            metadata = (
                {"sha256": link.sha256} if link.sha256 else json.loads(self._metadata_path(link).read_bytes())
            )
            path = self._folder / metadata["sha256"]
            if file_hash(path) == path.name:
                return File(path, path.name, shown(link.url)), metadata.get("etag")
        return None, None

    def _store(self, link: Link, file: File, etag: str | None) -> File:
        """Move a file into the cache, under its hash."""
        with replacing(self._folder / file.sha256) as draft:
            shutil.move(file.path, draft)
        write_text(
            self._metadata_path(link), json.dumps({"url": file.origin, "sha256": file.sha256, "etag": etag})
        )
        return File(self._folder / file.sha256, file.sha256, file.origin)


def _check_body(path: Path, link: Link) -> None:
    """Raise TransientError if the download is empty, is a web page, or has another hash than stated."""
    with path.open("rb") as file:
        head = file.read(4096)
    if not head:
        raise TransientError("the server sent an empty file")
    if is_web_page(head.decode(errors="replace")):
        raise TransientError("the server sent a web page in place of the file")
    for kind, expected in (("sha256", link.sha256), ("md5", link.md5)):
        if expected and (actual := file_hash(path, kind)) != expected:
            raise TransientError(
                f"the file's {kind} is {actual}, not {expected}: it has changed or is cut off"
            )
