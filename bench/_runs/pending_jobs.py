"""The jobs that a run must compute, with their forecast times."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
from pydantic import ValidationError

from bench._checksums import read_checksummed, write_checksummed
from bench._cluster.backend import Hardware, Limits
from bench._cluster.packing import pack
from bench._errors import DamagedFileError
from bench._runs.state import Run
from bench._secrets import masked_settings
from bench._study.protocol import Pipeline
from bench._worker.plan import Job, Plan


@dataclass(frozen=True)
class PendingJobs:
    jobs: Sequence[Job]
    forecast_seconds: Sequence[float]
    pipelines: Sequence[Pipeline]

    def __post_init__(self) -> None:
        # Whoever drives the run must know its secrets, to mask them in what it quotes from workers' logs.
        masked_settings([each.fixed for each in self.pipelines], are_parameters=True)

    def write(self, run: Run) -> None:
        columns = {name: [job[place] for job in self.jobs] for place, name in enumerate(Job._fields)}
        write_checksummed(
            run.pending_jobs_path, pa.table(columns | {"forecast_seconds": self.forecast_seconds})
        )

    @classmethod
    def read(cls, run: Run) -> PendingJobs:
        table = (
            read_checksummed(run.pending_jobs_path.read_bytes()) if run.pending_jobs_path.exists() else None
        )
        if table is None or not set(Job._fields) <= set(table.column_names):
            raise _unreadable(run, run.pending_jobs_path)
        columns = table.to_pydict()
        jobs = list(map(Job, *(columns[name] for name in Job._fields)))
        return cls(jobs, columns["forecast_seconds"], read_plan(run).pipelines)

    def estimates(self, measured: Mapping[str, float]) -> list[float]:
        """Each job's CPU time: as measured, or its forecast corrected by similar jobs that are done."""
        sums: dict[object, list[float]] = defaultdict(lambda: [0.0, 0.0])
        for job, forecast in zip(self.jobs, self.forecast_seconds, strict=True):
            for kind in ((job.pipeline, job.view), job.pipeline) if job.key in measured else ():
                sums[kind][0] += measured[job.key]
                sums[kind][1] += forecast

        def estimate(job: Job, forecast: float) -> float:
            taken, expected = sums.get((job.pipeline, job.view)) or sums.get(job.pipeline) or (1, 1)
            return measured.get(job.key, forecast * taken / expected if expected else taken)

        return list(map(estimate, self.jobs, self.forecast_seconds))

    def hardware(self, job: Job) -> Hardware:
        pipeline = self.pipelines[job.pipeline]
        return Hardware(pipeline.cores, pipeline.gpus or pipeline.spare_gpus)

    def pack(
        self, places: Iterable[int], limits: Limits, time_limit: float, max_jobs: int
    ) -> list[list[Job]]:
        """Chunks whose jobs need the same hardware."""
        alike = defaultdict(list)
        for place in places:
            alike[self.hardware(self.jobs[place])].append(place)
        return [chunk for each in alike.values() for chunk in self._pack(each, limits, time_limit, max_jobs)]

    def _pack(self, places: list[int], limits: Limits, time_limit: float, max_jobs: int) -> list[list[Job]]:
        jobs = [self.jobs[place] for place in places]
        # What is worth sharing is the tuning of steps on one split's inner folds.
        shares = [pipeline.is_tuned and pipeline.variant != "none" for pipeline in self.pipelines]
        groups = [(job.table, job.iteration) if shares[job.pipeline] else job.key for job in jobs]
        seconds = [self.forecast_seconds[place] for place in places]
        return [
            [jobs[index] for index in chunk] for chunk in pack(seconds, groups, limits, time_limit, max_jobs)
        ]


def read_plan(run: Run) -> Plan:
    try:
        return Plan.model_validate_json(run.workspace.plan.read_bytes())
    except (FileNotFoundError, ValidationError):
        raise _unreadable(run, run.workspace.plan) from None


def _unreadable(run: Run, path: Path) -> DamagedFileError:
    return DamagedFileError(
        f"{path} is damaged, missing or of an older release, so the jobs of run {run.run_id} cannot be run. "
        "A new run of its study reuses what is finished."
    )
