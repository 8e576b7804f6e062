"""One HTTP download, with the mirror, redirects, retries and the size limit."""

from __future__ import annotations

import json
import os
import random
import re
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import httpx

from bench._datasets import limits
from bench._datasets.errors import UnavailableError
from bench._errors import InputError

ATTEMPTS = 4
FIRST_PAUSE_SECONDS = 1.0
# Silence, not total time: UCI can take an hour over a large file.
STALL_SECONDS = 30.0
PROGRESS_SECONDS = 2.0
_LONGEST_PAUSE_SECONDS = 60
_MOST_REDIRECTS = 10
_PASSING_STATUSES = (408, 425, 429, 500, 502, 503, 504)


class PassingError(UnavailableError):
    """A failure that another attempt may not meet."""

    def __init__(self, problem: str, pause_seconds: float = 0) -> None:
        super().__init__(problem)
        self.pause_seconds = pause_seconds


class UnreachableError(PassingError):
    """The host does not answer at all."""


class RefusedError(UnavailableError):
    """The server says that it has no such thing, or will not give it."""

    def __init__(self, problem: str, status: int) -> None:
        super().__init__(problem)
        self.status = status


@dataclass(frozen=True)
class Reply:
    # False if the server says that the cached copy is still current.
    changed: bool
    etag: str | None


def mirrored(url: str) -> str:
    mirror = os.environ.get("BENCHGRID_MIRROR", "").rstrip("/")
    if not mirror or url.startswith(f"{mirror}/"):
        return url
    return f"{mirror}/{url.split('://', 1)[-1]}"


def shown(url: str) -> str:
    """`url` without a password or a query, which may hold a token and would end up in reports."""
    return re.sub(r"(?<=://)[^/]*@|\?(?!id=\d+$).*", "", url)


def download(
    url: str,
    into: Path,
    *,
    check: Callable[[Path], None],
    report: Callable[[str], None],
    etag: str | None = None,
    attempts: int | None = None,
) -> Reply:
    """Write `url` to `into`. `check` raises a PassingError for a body that is not the file."""
    attempts, attempt = attempts or ATTEMPTS, 1
    while True:
        try:
            reply = _attempt(url, into, {"If-None-Match": etag} if etag else {}, report)
            if reply.changed:
                check(into)
            return reply
        except PassingError as error:
            if attempt == attempts:
                raise type(error)(f"{error} ({attempt} attempts)" if attempt > 1 else str(error)) from None
            # The jitter keeps parallel fetches from returning all at once.
            backoff = FIRST_PAUSE_SECONDS * 2 ** (attempt - 1) * random.uniform(1, 1.25)
            pause = min(max(backoff, error.pause_seconds), _LONGEST_PAUSE_SECONDS)
            report(f"{error}; trying again in {pause:.0f} s")
            time.sleep(pause)
            attempt += 1


def _attempt(url: str, into: Path, headers: Mapping[str, str], report: Callable[[str], None]) -> Reply:
    address = mirrored(url)
    if _is_gzip(url):
        headers = {**headers, "Accept-Encoding": "identity"}
    try:
        with httpx.Client(timeout=STALL_SECONDS, headers={"User-Agent": "benchgrid", **headers}) as client:
            # Followed by hand, so that a redirect to another host goes through the mirror too.
            for _ in range(_MOST_REDIRECTS + 1):
                with client.stream("GET", address) as response:
                    if not response.has_redirect_location:
                        return _receive(response, url, into, report)
                    location = response.headers["location"]
                    address = str(response.url.join(location))
                    if not location.startswith("/") or location.startswith("//"):
                        address = mirrored(address)
    except (httpx.UnsupportedProtocol, httpx.InvalidURL):
        raise UnavailableError(f"{shown(address)} is not an http or https address") from None
    except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
        raise UnreachableError(f"no connection: {error}") from None
    except httpx.TimeoutException:
        raise UnreachableError(f"the server sent nothing for {STALL_SECONDS:g} s") from None
    except httpx.HTTPError as error:
        raise PassingError(f"the transfer was cut off: {error}") from None
    raise UnavailableError(f"the server redirects more than {_MOST_REDIRECTS} times")


def _receive(response: httpx.Response, url: str, into: Path, report: Callable[[str], None]) -> Reply:
    status = response.status_code
    if status == 304 and "if-none-match" in response.request.headers:
        return Reply(changed=False, etag=response.request.headers["if-none-match"])
    if status != 200:
        problem = f"the server answered {status} {response.reason_phrase}"
        if status in _PASSING_STATUSES:
            wait = response.headers.get("retry-after", "")
            raise PassingError(problem, int(wait) if wait.isdecimal() else 0)
        raise RefusedError(problem + _explanation(response), status)
    total = int(response.headers.get("content-length", 0))
    reported = time.monotonic()
    _require_fits(total, url)
    with into.open("wb") as file:
        for block in response.iter_raw() if _is_gzip(url) else response.iter_bytes():
            _require_fits(file.tell() + len(block), url)
            file.write(block)
            if time.monotonic() - reported >= PROGRESS_SECONDS:
                reported = time.monotonic()
                of_total = f" of {limits.size(total)}" if total else ""
                report(f"{limits.size(response.num_bytes_downloaded)}{of_total}")
    return Reply(changed=True, etag=response.headers.get("etag"))


def _is_gzip(url: str) -> bool:
    """Some servers call such a file's compression a content encoding; undoing it would change the hash."""
    return url.partition("?")[0].endswith((".gz", ".tgz"))


def _require_fits(size: int, url: str) -> None:
    if size > limits.DOWNLOAD_BYTES:
        raise InputError(
            f"{shown(url)} is larger than {limits.size(limits.DOWNLOAD_BYTES)}, the limit for a download. "
            "Download it yourself and give its `path`."
        )


def _explanation(response: httpx.Response) -> str:
    """The message in the error bodies of OpenML and UCI."""
    try:
        body = json.loads(next(response.iter_bytes(4096), b""))
        return f": {body.get('error', body)['message']}"
    except (ValueError, LookupError, TypeError, AttributeError):
        return ""
