"""Every path under BENCHGRID_HOME."""

from __future__ import annotations

import os
import stat
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from bench._atomic import write_text
from bench._errors import InputError

if TYPE_CHECKING:
    from filelock import BaseFileLock

FORMAT_VERSION = 4


def require_known_format(version: int, what: object) -> None:
    """Raise InputError for a home or export that a newer release wrote."""
    if version > FORMAT_VERSION:
        raise InputError(
            f"{what} has format version {version}, and this benchgrid reads up to version "
            f"{FORMAT_VERSION}. Upgrade benchgrid; nothing was changed."
        )


@dataclass(frozen=True)
class Home:
    """The folder that holds everything that benchgrid stores."""

    root: Path

    @classmethod
    def locate(cls, root: str | os.PathLike[str] | None = None) -> Home:
        """Return the home at `root`, else at BENCHGRID_HOME, else at ~/.benchgrid, creating nothing."""
        return cls(Path(root or os.environ.get("BENCHGRID_HOME") or "~/.benchgrid").expanduser().resolve())

    @classmethod
    def open(cls, root: str | os.PathLike[str] | None = None) -> Home:
        """Locate the home, create it if it is new, and refuse one from a newer release."""
        home = cls.locate(root)
        stamp = home.root / "format-version"
        if home.root.exists() and not home.root.is_dir():
            raise InputError(f"{home.root} is a file. Set BENCHGRID_HOME to a folder.")
        if not stamp.exists():
            _make_private(home.root)
            write_text(stamp, f"{FORMAT_VERSION}\n")
        version = stamp.read_text(errors="replace").strip()
        if not version.isdecimal():
            raise InputError(f"{stamp} should hold a format version such as 1, but holds {version!r}.")
        require_known_format(int(version), home.root)
        if int(version) < FORMAT_VERSION:
            # Older files are read as they are. The stamp keeps an older release away from the newer ones.
            with suppress(OSError):
                write_text(stamp, f"{FORMAT_VERSION}\n")
        return home

    @property
    def database(self) -> Path:
        return self.root / "results.duckdb"

    @property
    def dashboard(self) -> Path:
        """The dashboard's folder, or a link to it. It exists only if the user has asked for it."""
        return self.root / "dashboard"

    @property
    def studies(self) -> Path:
        return self.root / "studies"

    @property
    def clusters(self) -> Path:
        return self.root / "clusters"

    @property
    def imported(self) -> Path:
        return self.root / "imported"

    @property
    def data(self) -> Path:
        return self.root / "data"

    @property
    def records(self) -> Path:
        return self.root / "records"

    @property
    def runs(self) -> Path:
        return self.root / "runs"

    @property
    def reports(self) -> Path:
        return self.root / "reports"

    def run_state(self, run_id: str) -> Path:
        """Return the path of a run's state. An imported run has none."""
        return self.runs / run_id / "state.json"

    def report(self, study: str, run_id: str) -> Path:
        return self.reports / study / run_id / "report.html"

    @property
    def from_python(self) -> Path:
        """Studies that were given as dicts, with their frames and objects."""
        return self.root / "from-python"

    @property
    def uploads(self) -> Path:
        """The tables of studies that were made in the browser."""
        return self.root / "uploads"

    @property
    def airflow(self) -> Path:
        return self.root / "airflow"

    @property
    def scratch(self) -> Path:
        return self.root / "scratch"

    def table(self, content_hash: str) -> Path:
        """Return the path of the prepared table with this content."""
        return self.data / "tables" / f"{content_hash}.parquet"

    def cluster_versions(self, cluster: str) -> Path:
        """Return the path of a cluster's cached library versions, which spare `plan` a connection."""
        return self.scratch / "clusters" / f"{cluster}.json"

    def lock(self, name: str) -> BaseFileLock:
        """Return a lock between processes, which the system releases when its holder dies."""
        from filelock import FileLock

        (self.root / "locks").mkdir(parents=True, exist_ok=True)
        return FileLock(self.root / "locks" / f"{name}.lock")


def _make_private(root: Path) -> None:
    """Create the home, readable only by its owner, since it holds users' data.

    A folder that has other uses, or is set up for a group, keeps its mode.
    """
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    is_only_a_home = {path.name for path in root.iterdir()} <= {"studies", "clusters"}
    if is_only_a_home and not root.stat().st_mode & (stat.S_ISGID | stat.S_ISVTX):
        with suppress(PermissionError):
            root.chmod(0o700)
