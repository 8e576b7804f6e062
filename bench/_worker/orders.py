"""What a run tells its workers, and the one place that names the files they exchange."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict

from bench._columns.schema import Schema
from bench._study.metric import ERROR, ResolvedMetric
from bench._study.protocol import Explain, Pipeline
from bench._study.resampling import Resampling

# What an ensemble's job reads of its members' records.
OF_MEMBERS = (
    *("job_key", "run_id", "status", "message", "params", "probabilities", "predicted_values", "out_of_fold"),
    *("tuning_seconds", "train_seconds", "train_cpu_seconds", "predict_seconds", "predict_cpu_seconds"),
)


class TableView(BaseModel):
    """What a study says of a table beyond its content, which several data sets can share."""

    model_config = ConfigDict(frozen=True)

    table_schema: Schema | None = None
    positive: str | None = None


class Plan(BaseModel):
    """All that the jobs of a run have in common."""

    model_config = ConfigDict(frozen=True)

    run_id: str
    seed: int
    resampling: Resampling
    pipelines: tuple[Pipeline, ...]
    job_timeout: float | None
    outputs: tuple[str, ...]
    # By task.
    metrics: dict[str, ResolvedMetric] = {"classification": ERROR}
    explain: Explain = Explain()
    # One for each of the study's data sets.
    views: tuple[TableView, ...] = (TableView(),)

    @cached_property
    def ensembles(self) -> list[Pipeline]:
        return [each for each in self.pipelines if each.members]

    def to_json(self) -> str:
        return json.dumps(self.model_dump(mode="json") | {"resampling": self.resampling.describe()})


class Job(NamedTuple):
    key: str
    # The data set's content hash.
    table: str
    iteration: int
    # Place in the plan's pipelines.
    pipeline: int
    modelled_seconds: float
    # Place in the plan's views.
    view: int = 0
    # For an ensemble, the keys of its members' jobs, in their order. It runs after them.
    members: Sequence[str] = ()


def chunks_to_text(chunks: Iterable[Sequence[Job]]) -> str:
    """A line per chunk, so that an array task parses only its own."""
    return "".join(json.dumps(chunk) + "\n" for chunk in chunks)


def chunk_from_line(line: str) -> list[Job]:
    return [Job(*fields) for fields in json.loads(line)]


@dataclass(frozen=True)
class Workspace:
    """A run's folder where its jobs run. A task is one chunk of one submission."""

    root: Path

    @property
    def plan(self) -> Path:
        return self.root / "plan.json"

    @property
    def own_code(self) -> Path:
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

    def sign_of_life(self, submission: str, index: int) -> Path:
        return self.logs / f"{submission}-{index}.alive"

    def journal(self, submission: str, index: int) -> Path:
        return self.logs / f"{submission}-{index}.journal"
