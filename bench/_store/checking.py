"""Finding damaged files without reading the whole home at every command."""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from bench._atomic import replacing
from bench._home import Home

# A disk can spoil a file and leave its times as they were, so a check is good for one day only.
_SECONDS_PER_DAY = 86400


def damaged_among(
    home: Home, kind: str, paths: Iterable[Path], is_sound: Callable[[Path], bool], *, are_all: bool = True
) -> list[Path]:
    """A file that passed today and is untouched since is not read.

    What passes is remembered if `paths` are all the files of this `kind`.
    """
    memory = home.scratch / "checked" / f"{kind}.json"
    try:
        before = set(json.loads(memory.read_bytes()))
    except (OSError, ValueError, TypeError):
        before = set()
    today = int(time.time() // _SECONDS_PER_DAY)
    passed, damaged = set(), []
    for path in paths:
        # Another process may have pruned it meanwhile.
        with suppress(FileNotFoundError):
            status = path.stat()
            signature = f"{today}:{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
            if signature in before or is_sound(path):
                passed.add(signature)
            else:
                damaged.append(path)
    if are_all and passed != before:
        # A home that is full or read-only can still be queried.
        with suppress(OSError), replacing(memory, durable=False) as draft:
            draft.write_text(json.dumps(list(passed)))
    return damaged
