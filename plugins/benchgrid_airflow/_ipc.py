"""The folder through which `benchgrid run` and the DAG that it started communicate."""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from bench._errors import BenchgridError, IncompleteRunError, InputError, RegressionError
from bench._runs.request import Request

# The errors that the command tells apart. Any other means that the run is incomplete.
_ERROR_TYPES = {"input": InputError, "regression": RegressionError}


@dataclass(frozen=True)
class IpcFolder:
    """Holds the command's request, and the DAG's messages and first error."""

    folder: Path

    @property
    def request(self) -> Path:
        return self.folder / "request.json"

    @property
    def messages(self) -> Path:
        return self.folder / "messages.txt"

    @property
    def database(self) -> Path:
        """A copy of Airflow's database, for its connections. The scheduler of `up` never sees it."""
        return self.folder / "airflow.db"

    @property
    def _error(self) -> Path:
        return self.folder / "error.json"

    def read_request(self) -> Request:
        return Request.model_validate_json(self.request.read_bytes())

    def post_error(self, error: BenchgridError) -> None:
        """Hand an error to the command. Only the first is kept, as the others follow from it."""
        kind = next((name for name, base in _ERROR_TYPES.items() if isinstance(error, base)), None)
        if not self._error.exists():
            with suppress(OSError):
                self._error.write_text(json.dumps([str(error), kind]))

    def read_error(self) -> BenchgridError | None:
        try:
            message, kind = json.loads(self._error.read_text())
        except (OSError, ValueError):
            return None
        return _ERROR_TYPES.get(kind, IncompleteRunError)(message)
