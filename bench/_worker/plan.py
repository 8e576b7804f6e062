"""What a run tells its workers: the plan, and the jobs of each chunk."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict, field_serializer

from bench._columns.schema import Schema
from bench._study.metric import ERROR, ProblemType, ResolvedMetric, problem_type_of
from bench._study.protocol import Explain, Pipeline
from bench._study.resampling import Resampling
from bench._task.base import Task

# What an ensemble's job reads of its members' records.
MEMBER_COLUMNS = (
    *("job_key", "run_id", "status", "message", "params", "probabilities", "predicted_values", "out_of_fold"),
    *("tuning_seconds", "train_seconds", "train_cpu_seconds", "predict_seconds", "predict_cpu_seconds"),
    *("model_bytes", "evaluations", "cut_short", "selected_trials", "selected_out_of_fold"),
)


class TableView(BaseModel):
    """What a study says of a table beyond its content, which several data sets can share."""

    model_config = ConfigDict(frozen=True)

    table_schema: Schema | None = None
    positive: str | None = None
    # The study's, with what it leaves to the data set. None stands for the plan's.
    resampling: Resampling | None = None

    @field_serializer("resampling")
    def _only_keys_of_its_kind(self, resampling: Resampling | None) -> dict[str, Any] | None:
        return None if resampling is None else resampling.describe()


class Plan(BaseModel):
    """All that the jobs of a run have in common."""

    model_config = ConfigDict(frozen=True)

    run_id: str
    seed: int
    resampling: Resampling
    pipelines: tuple[Pipeline, ...]
    job_timeout: float | None
    outputs: tuple[str, ...]
    metrics: dict[ProblemType, ResolvedMetric] = {"classification": ERROR}
    explain: Explain = Explain()
    # One for each of the study's data sets.
    views: tuple[TableView, ...] = (TableView(),)

    @cached_property
    def ensembles(self) -> list[Pipeline]:
        return [pipeline for pipeline in self.pipelines if pipeline.members]

    def metric_for(self, task: Task) -> ResolvedMetric:
        return self.metrics[problem_type_of(task.name, len(task.labels), self.metrics)]

    def to_json(self) -> str:
        return json.dumps(self.model_dump(mode="json") | {"resampling": self.resampling.describe()})


class Job(NamedTuple):
    """One pipeline on one split, as a worker gets it."""

    key: str
    # The data set's content hash.
    table: str
    iteration: int
    # Position in the plan's pipelines.
    pipeline: int
    modelled_seconds: float
    # Position in the plan's views.
    view: int = 0
    # For an ensemble, the keys of the jobs whose records it reads, in their order. It runs after them.
    members: Sequence[str] = ()
    # Which of the study's `seeds` the learner has, from 0.
    seed: int = 0

    @property
    def split(self) -> tuple[str, int, int]:
        """Identifies its split. Jobs of one split share a cache."""
        return self.table, self.view, self.iteration


def chunks_to_text(chunks: Iterable[Sequence[Job]]) -> str:
    """Serialise chunks as JSON lines, so that an array task parses only its own."""
    return "".join(json.dumps(chunk) + "\n" for chunk in chunks)


def chunk_from_line(line: str) -> list[Job]:
    return [Job(*fields) for fields in json.loads(line)]
