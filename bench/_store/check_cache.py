"""A cache of the files that have passed a check, so that no command has to read the whole home."""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from bench._atomic import replacing
from bench._home import Home

# A disk can corrupt a file and leave its times as they were, so a check is good for one day only.
_SECONDS_PER_DAY = 86400


def failing_files(
    home: Home, check_name: str, paths: Iterable[Path], passes: Callable[[Path], bool], *, update: bool = True
) -> list[Path]:
    """Return the files that fail a check. One that passed today and is untouched since is not read.

    With `update`, the check's cache is replaced, so `paths` should then be all the files that it is about.
    """
    cache = home.scratch / "checked" / f"{check_name}.json"
    try:
        passed_before = set(json.loads(cache.read_bytes()))
    except (OSError, ValueError, TypeError):
        passed_before = set()
    today = int(time.time() // _SECONDS_PER_DAY)
    passed = set()
    failing = []
    for path in paths:
        # Another process may have pruned it meanwhile.
        with suppress(FileNotFoundError):
            status = path.stat()
            signature = f"{today}:{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
            if signature in passed_before or passes(path):
                passed.add(signature)
            else:
                failing.append(path)
    if update and passed != passed_before:
        # A home that is full or read-only can still be queried.
        with suppress(OSError), replacing(cache, durable=False) as draft:
            draft.write_text(json.dumps(list(passed)))
    return failing
