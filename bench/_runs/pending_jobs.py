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
    """The jobs that a run set out to compute. The list never changes; the records say which are done."""

    jobs: Sequence[Job]
    forecast_seconds: Sequence[float]
    pipelines: Sequence[Pipeline]

    def __post_init__(self) -> None:
        # Whoever drives the run must know its secrets, to mask them in what it quotes from workers' logs.
        masked_settings([pipeline.fixed for pipeline in self.pipelines], are_parameters=True)

    def write(self, run: Run) -> None:
        columns = {name: [job[position] for job in self.jobs] for position, name in enumerate(Job._fields)}
        write_checksummed(
            run.pending_jobs_path, pa.table(columns | {"forecast_seconds": self.forecast_seconds})
        )

    @classmethod
    def read(cls, run: Run) -> PendingJobs:
        """Read a run's jobs and plan, or raise DamagedFileError."""
        table = (
            read_checksummed(run.pending_jobs_path.read_bytes()) if run.pending_jobs_path.exists() else None
        )
        if table is None or not set(Job._fields) <= set(table.column_names):
            raise _unreadable(run, run.pending_jobs_path)
        columns = table.to_pydict()
        jobs = list(map(Job, *(columns[name] for name in Job._fields)))
        return cls(jobs, columns["forecast_seconds"], read_plan(run).pipelines)

    def estimates(self, measured: Mapping[str, float], cold: Mapping[str, float]) -> list[float]:
        """Return each job's CPU time: as measured, or its forecast scaled by how similar jobs met theirs.

        Similar jobs are those of its pipeline on its data set, or else those of its pipeline. `cold` has the
        part of a measured time that only a worker's first job takes.
        """
        # The measured and the forecast seconds of each group's finished jobs.
        sums: dict[object, list[float]] = defaultdict(lambda: [0.0, 0.0])
        for job, forecast in zip(self.jobs, self.forecast_seconds, strict=True):
            if job.key in measured:
                for group in ((job.pipeline, job.view), job.pipeline):
                    sums[group][0] += measured[job.key] - cold[job.key]
                    sums[group][1] += forecast

        def estimate(job: Job, forecast: float) -> float:
            taken, expected = sums.get((job.pipeline, job.view)) or sums.get(job.pipeline) or (1, 1)
            return measured.get(job.key, forecast * taken / expected if expected else taken)

        return list(map(estimate, self.jobs, self.forecast_seconds))

    def hardware(self, job: Job) -> Hardware:
        pipeline = self.pipelines[job.pipeline]
        return Hardware(pipeline.cores, pipeline.gpus or pipeline.spare_gpus)

    def pack(
        self, positions: Iterable[int], limits: Limits, time_limit: float, max_jobs: int
    ) -> list[list[Job]]:
        """Pack the jobs at these positions into chunks, each of jobs that need the same hardware."""
        by_hardware = defaultdict(list)
        for position in positions:
            by_hardware[self.hardware(self.jobs[position])].append(position)
        return [
            chunk
            for group in by_hardware.values()
            for chunk in self._pack(group, limits, time_limit, max_jobs)
        ]

    def _pack(
        self, positions: list[int], limits: Limits, time_limit: float, max_jobs: int
    ) -> list[list[Job]]:
        """Pack jobs that need the same hardware, keeping together those that share work."""
        jobs = [self.jobs[position] for position in positions]
        # What is worth sharing is the tuning of steps on one split's inner folds.
        shares = [pipeline.is_tuned and pipeline.variant != "none" for pipeline in self.pipelines]
        groups = [(job.table, job.iteration) if shares[job.pipeline] else job.key for job in jobs]
        seconds = [self.forecast_seconds[position] for position in positions]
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
