"""A back end without processes, whose tasks run, fail and wait when a test says so.

tests/cluster/test_backends.py holds it to the same contract as the real ones.
"""

import math
import shutil
from dataclasses import dataclass, field, replace
from pathlib import Path

from bench._cluster.backend import (
    ArrayTask,
    ArrayTooLargeError,
    ExitInfo,
    ExitReason,
    Limits,
    PurgedError,
    Queue,
    QueueFullError,
    RefusedError,
    Resources,
)
from bench._cluster.sites import Site
from bench._worker import journal
from bench._worker.chunk import CurrentJob, run_chunk
from bench._worker.environment import installed_versions
from bench._worker.plan import Plan, chunk_from_line
from bench._worker.workspace import Workspace

LIMITS = Limits(
    usual=Resources(3600, 1000),
    caps=Resources(4 * 3600, 4000),
    array_size=1000,
    queued=1000,
    jobs_per_chunk=1000,
    result_delay=0,
    patience=3600,
    wanted_chunks=1,
    shortest_chunk_seconds=60,
)


@dataclass
class FakeCluster:
    """What outlasts a connection: the queue, the site's rules and its files."""

    folder: Path
    limits: Limits = LIMITS
    # The site's own limits, which a back end learns only by being refused.
    max_array_size: float = math.inf
    max_queued: float = math.inf
    max_seconds: float = math.inf
    # Every order that was taken, by its submission.
    requests: dict = field(default_factory=dict)
    queue: Queue = field(default_factory=Queue)
    # Errors that the next call of a verb raises: before it takes effect, or after.
    errors: dict = field(default_factory=dict)
    lost_replies: dict = field(default_factory=dict)
    _workspaces: dict = field(default_factory=dict)
    _exit_reasons: dict = field(default_factory=dict)

    def install(self, monkeypatch):
        """From now on, it stands for every site."""
        monkeypatch.setattr(Site, "connect", lambda site, *given: FakeBackend(self, site._home, *given[:2]))
        return self

    def set_limits(self, **changes):
        self.limits = replace(self.limits, **changes)

    def accept(self, request, workspace):
        if request.tasks > self.max_array_size:
            raise ArrayTooLargeError("too many tasks in one array")
        if len(self.queue.live) + request.tasks > self.max_queued:
            raise QueueFullError("too many tasks in the queue")
        if request.resources.seconds > self.max_seconds:
            raise RefusedError("too much time")
        self.requests[request.submission], self._workspaces[request.submission] = request, workspace
        self.queue.live.update(
            {ArrayTask(request.submission, number): "PENDING" for number in range(request.tasks)}
        )

    def run_tasks(self, crash_at=None, exit_reason=ExitReason.OTHER):
        """Run every queued task to its end, or until it dies in the first job for which `crash_at` holds."""
        for task in list(self.queue.live):
            if self._run(task, crash_at or (lambda job: False)):
                self.end(task, "COMPLETED")
            else:
                self.end(task, "FAILED", exit_reason)

    def end(self, task, state, exit_reason=ExitReason.OTHER):
        del self.queue.live[task]
        self.queue.ended[task], self._exit_reasons[task] = state, exit_reason

    def exit_reason_of(self, task):
        return self._exit_reasons.get(task, ExitReason.OTHER)

    def purge(self):
        """As a site cleans its scratch space. The tasks fail for lack of their files."""
        shutil.rmtree(self.folder)
        for task in list(self.queue.live):
            self.end(task, "FAILED")

    def _run(self, task, crash_at):
        request, workspace = self.requests[task.submission], self._workspaces[task.submission]
        plan = Plan.model_validate_json(workspace.plan.read_bytes())
        lines = workspace.chunks(task.submission).read_text().splitlines()
        first = task.number * request.chunks_per_task
        for chunk, line in list(enumerate(lines))[first : first + request.chunks_per_task]:
            path = workspace.journal(task.submission, chunk)
            for job in chunk_from_line(line):
                if crash_at(job):
                    journal.note(path, journal.STARTED, job.key)
                    return False
                run_chunk(workspace, plan, [job], path, CurrentJob(), {})
        return True


class FakeBackend:
    def __init__(self, cluster, home, workspace, run_id):
        self._cluster, self._home, self._here = cluster, home, workspace
        self._there = Workspace(cluster.folder / run_id)

    @property
    def limits(self):
        return self._cluster.limits

    def versions(self, libraries):
        return installed_versions(libraries)

    def has_gpus(self):
        return False

    def stage(self, tables):
        _raise_once(self._cluster.errors, "stage")
        for folder in (self._there.results, self._there.outbox, self._there.logs, self._there.tables):
            folder.mkdir(parents=True, exist_ok=True)
        self._upload(self._here.plan)
        for name in tables:
            shutil.copy(self._home.table(name), self._there.table(name))

    def submit(self, request):
        _raise_once(self._cluster.errors, "submit")
        self._upload(self._here.chunks(request.submission), *request.files)
        self._cluster.accept(request, self._there)
        _raise_once(self._cluster.lost_replies, "submit")

    def poll(self):
        _raise_once(self._cluster.errors, "poll")
        queue = self._cluster.queue
        return replace(queue, live=dict(queue.live), ended=dict(queue.ended))

    def collect(self):
        _raise_once(self._cluster.errors, "collect")
        for path in self._there.results.glob("*.parquet"):
            path.replace(self._there.outbox / path.name)
        return sorted(self._there.outbox.glob("*.parquet"))

    def acknowledge(self):
        _raise_once(self._cluster.errors, "acknowledge")
        for path in self._there.outbox.iterdir():
            path.unlink()

    def examine(self, lost, queue):
        _raise_once(self._cluster.errors, "examine")
        if not self._there.plan.exists():
            raise PurgedError("the run's files are gone")
        journals = [self._there.journal(task.submission, chunk) for task, chunk in lost]
        return [
            ExitInfo(self._cluster.exit_reason_of(task), path.read_text() if path.exists() else "", "")
            for (task, _), path in zip(lost, journals, strict=True)
        ]

    def cancel(self, submissions):
        _raise_once(self._cluster.errors, "cancel")
        for task in [task for task in self._cluster.queue.live if task.submission in submissions]:
            self._cluster.end(task, "CANCELLED")

    def clean(self):
        shutil.rmtree(self._there.root, ignore_errors=True)

    def pause(self, seconds):
        """Nothing happens unless the test makes it."""

    def close(self):
        """Nothing is held open."""

    def _upload(self, *paths):
        for path in paths:
            copy = self._there.root / path.relative_to(self._here.root)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, copy)


def _raise_once(errors, verb):
    if verb in errors:
        raise errors.pop(verb)
