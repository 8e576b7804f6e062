"""Who made a decision that overrides a run, such as accepting its alarms, and why."""

from __future__ import annotations

import getpass
import os
from typing import NamedTuple

from bench._errors import InputError
from bench._secrets import masked

MAX_COMMENT_LENGTH = 1000


class SignOff(NamedTuple):
    """A user's name, and their comment if they gave one."""

    by: str
    comment: str | None

    @classmethod
    def of(cls, comment: str | None = None, by: str | None = None) -> SignOff:
        """Check a comment and mask its secrets. By default, the user is the one who runs this process."""
        text = (comment or "").strip().encode(errors="replace").decode()
        if len(text) > MAX_COMMENT_LENGTH:
            raise InputError(
                f"The comment has {len(text):,} characters. The limit is {MAX_COMMENT_LENGTH:,}."
            )
        return cls(by or _system_user(), masked(text) or None)


def _system_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        # A container may run under an id that has no name.
        return f"uid {os.getuid()}"
