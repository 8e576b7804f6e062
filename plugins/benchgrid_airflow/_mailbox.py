"""The files through which `benchgrid run` and the DAG that it started talk."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Mailbox:
    folder: Path

    @property
    def request(self) -> Path:
        return self.folder / "request.json"

    @property
    def messages(self) -> Path:
        return self.folder / "messages.txt"

    @property
    def error(self) -> Path:
        """The first error's message and exit code."""
        return self.folder / "error.json"
