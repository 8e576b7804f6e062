"""One HTTP download, with the mirror, redirects, retries and the size limit."""

from __future__ import annotations

import logging
import os
import re
import time
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import httpx
import tenacity

from bench import _limits as limits
from bench._errors import InputError
from bench._secrets import masked
from bench._sources.errors import DownloadRefusedError, SilentHostError, TransientError, UnavailableError
from bench._wording import Say

ATTEMPTS = 4
FIRST_PAUSE_SECONDS = 1.0
# Silence, not total time: UCI can take an hour over a large file.
STALL_SECONDS = 30.0
PROGRESS_SECONDS = 2.0
_MAX_PAUSE_SECONDS = 60
_TRANSIENT_STATUSES = (408, 425, 429, 500, 502, 503, 504)
# OpenML sends "high server load" with status 412, like all its errors, in JSON or in XML.
_OPENML_IS_BUSY = re.compile(r"code\W+107\b")
# Loading the certificates takes longer than most of a suite's many small requests.
_certificates = cache(httpx.create_ssl_context)

# httpx logs each request's whole URL, which would reach the log of an Airflow task.
logging.getLogger("httpx").addFilter(lambda entry: masked(entry.getMessage()) == entry.getMessage())


def shown(url: str) -> str:
    """Return `url` for messages and reports, without a password or a query, which may hold a token."""
    return re.sub(r"(?<=://)[^/]*@|\?(?!id=\d+$).*", "", masked(url))


def retrying(attempts: int, report: Say) -> tenacity.Retrying:
    """Return a caller that retries on TransientError, with exponential backoff and jitter."""
    # The jitter keeps parallel fetches from returning all at once.
    backoff = tenacity.wait_exponential(FIRST_PAUSE_SECONDS) + tenacity.wait_random(0, FIRST_PAUSE_SECONDS)

    def error(state: tenacity.RetryCallState) -> Any:
        return state.outcome and state.outcome.exception()

    return tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(TransientError),
        stop=tenacity.stop_after_attempt(attempts),
        wait=lambda state: min(max(backoff(state), error(state).pause_seconds), _MAX_PAUSE_SECONDS),
        before_sleep=lambda state: report(
            f"{str(error(state)).rstrip('.')}; trying again in {state.upcoming_sleep:.0f} s"
        ),
        reraise=True,
    )


def download(url: str, into: Path, etag: str | None, report: Say) -> httpx.Response:
    """Write `url` to `into`, unless the server answers 304 because `etag` is still current."""
    # Some servers call a gzip file's compression a content encoding. Undoing it would change the hash.
    is_gzip = url.partition("?")[0].endswith((".gz", ".tgz"))
    headers = {"User-Agent": "benchgrid", "Accept-Encoding": "identity" if is_gzip else "gzip"}
    headers |= {"If-None-Match": etag} if etag else {}
    client = httpx.Client(timeout=STALL_SECONDS, verify=_certificates(), follow_redirects=True)
    client.event_hooks["request"].append(_redirect_to_mirror)
    try:
        with client, client.stream("GET", _mirrored(httpx.URL(url)), headers=headers) as reply:
            if reply.status_code == 200:
                _receive(reply, reply.iter_raw() if is_gzip else reply.iter_bytes(), url, into, report)
            elif not (etag and reply.status_code == 304):
                raise _failure(reply)
            return reply
    except (httpx.UnsupportedProtocol, httpx.InvalidURL, httpx.TooManyRedirects) as error:
        raise UnavailableError(f"the address leads nowhere: {error}") from None
    except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
        raise SilentHostError(f"no connection: {error}") from None
    except httpx.TimeoutException:
        raise SilentHostError(f"the server sent nothing for {STALL_SECONDS:g} s") from None
    except httpx.HTTPError as error:
        raise TransientError(f"the transfer was cut off: {error}") from None


def _mirrored(url: httpx.URL) -> httpx.URL:
    """Rewrite an address for BENCHGRID_MIRROR, if that is set."""
    mirror = os.environ.get("BENCHGRID_MIRROR", "").rstrip("/")
    if not mirror or url.netloc == httpx.URL(mirror).netloc:
        return url
    return httpx.URL(f"{mirror}/{url.netloc.decode()}{url.raw_path.decode()}")


def _redirect_to_mirror(request: httpx.Request) -> None:
    request.url = _mirrored(request.url)
    request.headers["Host"] = request.url.netloc.decode()


def _receive(reply: httpx.Response, blocks: Iterator[bytes], url: str, into: Path, report: Say) -> None:
    """Write the reply's body to a file, enforcing the size limit and reporting progress."""
    total = int(reply.headers.get("content-length", 0))
    reported = time.monotonic()
    with into.open("wb") as file:
        for block in blocks:
            if max(total, file.tell() + len(block)) > limits.DOWNLOAD_BYTES:
                raise InputError(
                    f"{shown(url)} is larger than {limits.size(limits.DOWNLOAD_BYTES)}, the limit for a "
                    "download. Download it yourself and give its `path`."
                )
            file.write(block)
            if time.monotonic() - reported >= PROGRESS_SECONDS:
                reported = time.monotonic()
                of_total = f" of {limits.size(total)}" if total else ""
                report(f"{limits.size(reply.num_bytes_downloaded)}{of_total}")


def _failure(reply: httpx.Response) -> UnavailableError:
    """Turn an error reply into a transient or a permanent error."""
    body = next(reply.iter_text(4096), "")
    # OpenML and UCI explain their errors in a field of this name.
    message = re.search(r'message(?:"\s*:\s*"|>)([^"<]+)', body)
    problem = f"the server answered {reply.status_code} {reply.reason_phrase}"
    problem += f": {message[1]}" if message else ""
    if reply.status_code in _TRANSIENT_STATUSES or _OPENML_IS_BUSY.search(body):
        wait = reply.headers.get("retry-after", "")
        return TransientError(problem, int(wait) if wait.isdecimal() else 0)
    return DownloadRefusedError(problem, reply.status_code, message[1] if message else "")
