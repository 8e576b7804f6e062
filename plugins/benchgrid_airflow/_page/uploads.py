"""Receives an uploaded file, up to a limit. Nothing in the API server looks inside it."""

from __future__ import annotations

from airflow.configuration import conf
from fastapi import Request
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from bench._atomic import replacing
from bench._home import Home
from bench._limits import size
from benchgrid_airflow._actions.store import Upload
from benchgrid_airflow._page.visitor import Refusal

_DEFAULT_MIB = 200
_MAX_NAME_LENGTH = 100


def max_upload_bytes() -> int:
    return int(conf.getint("benchgrid", "max_upload_mib", fallback=_DEFAULT_MIB)) * 2**20


async def receive_upload(request: Request, home: Home) -> Upload:
    """Store the request's body under a random name."""
    limit, received = max_upload_bytes(), 0
    too_large = Refusal(413, f"The file is larger than {size(limit)}, the limit for an upload.")
    if int(request.headers.get("Content-Length", 0)) > limit:
        raise too_large
    upload = Upload(name=request.query_params.get("filename", "")[:_MAX_NAME_LENGTH] or "the file")
    try:
        with replacing(upload.path(home), durable=False) as draft, draft.open("wb") as file:
            async for chunk in request.stream():
                received += len(chunk)
                if received > limit:
                    raise too_large
                await run_in_threadpool(file.write, chunk)
            if not received:
                raise Refusal(400, "The file is empty.")
    except ClientDisconnect:
        raise Refusal(400, "The upload was cut off.") from None
    except OSError as error:
        raise Refusal(507, f"The file could not be stored: {error.strerror}.") from None
    return upload
