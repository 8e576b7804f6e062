"""The one place that names the files which a run and its workers exchange."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Workspace:
    """A run's folder where its jobs run. Each chunk of a submission has a log and a journal."""

    root: Path

    @property
    def plan(self) -> Path:
        return self.root / "plan.json"

    @property
    def user_code(self) -> Path:
        return self.root / "code"

    @property
    def tables(self) -> Path:
        return self.root / "tables"

    @property
    def results(self) -> Path:
        return self.root / "results"

    @property
    def outbox(self) -> Path:
        """Results that are on their way home."""
        return self.root / "outbox"

    @property
    def logs(self) -> Path:
        return self.root / "logs"

    def table(self, content_hash: str) -> Path:
        return self.tables / f"{content_hash}.parquet"

    def chunks(self, submission: str) -> Path:
        return self.root / "submissions" / f"{submission}.jsonl"

    def member_records(self, key: str) -> Path:
        return self.root / "submissions" / f"{key}.parquet"

    def log(self, submission: str, index: int | str) -> Path:
        return self.logs / f"{submission}-{index}.log"

    def heartbeat(self, submission: str, index: int) -> Path:
        return self.logs / f"{submission}-{index}.alive"

    def journal(self, submission: str, index: int) -> Path:
        return self.logs / f"{submission}-{index}.journal"
