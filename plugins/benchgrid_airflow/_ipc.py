"""The files through which `benchgrid run` and the DAG that it started talk."""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from bench._errors import BenchgridError, IncompleteRunError, InputError, RegressionError
from bench._runs.request import Request


@dataclass(frozen=True)
class IpcFolder:
    folder: Path

    @property
    def request(self) -> Path:
        return self.folder / "request.json"

    @property
    def messages(self) -> Path:
        return self.folder / "messages.txt"

    @property
    def database(self) -> Path:
        """A copy of Airflow's database has the connections, and keeps the run from the scheduler of `up`."""
        return self.folder / "airflow.db"

    @property
    def _error(self) -> Path:
        return self.folder / "error.json"

    def read_request(self) -> Request:
        return Request.model_validate_json(self.request.read_bytes())

    def post_error(self, error: BenchgridError) -> None:
        """Only the first error is kept, as the others follow from it."""
        if not self._error.exists():
            with suppress(OSError):
                self._error.write_text(json.dumps([str(error), type(error).__name__]))

    def read_error(self) -> BenchgridError | None:
        try:
            message, kind = json.loads(self._error.read_text())
        except (OSError, ValueError):
            return None
        kinds = {each.__name__: each for each in (InputError, RegressionError)}
        return kinds.get(kind, IncompleteRunError)(message)
