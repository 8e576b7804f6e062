"""The contract of `Backend`, which reconciling relies on. Every back end passes it, and so does the fake."""

from importlib import metadata

import psutil
import pytest

from bench._atomic import write_text
from bench._cluster.backend import ArrayTask, Hardware, SubmitRequest
from bench._runs.driving.closing import submission_name
from bench._runs.pending_jobs import PendingJobs
from bench._runs.state import Run
from bench._store.records import read_records
from bench._worker.journal import interrupted_job
from bench._worker.plan import chunks_to_text
from tests.support.fake_backend import FakeCluster
from tests.support.processes import supervisor_of
from tests.support.studies import plan_run, wait_for, write_study


class Subject:
    """A staged run with two jobs, the second of which does not end until the test lets it."""

    def __init__(self, home, folder, learner, cluster):
        study = write_study(folder, learners=["gaussian_nb", learner], resampling={"iterations": 1})
        self.run = Run(home, plan_run(home, study, cluster=cluster))
        self.quick, self.slow = PendingJobs.read(self.run).jobs
        self._submitted = 0
        self.call("stage", {self.quick.table})

    def call(self, verb, *arguments):
        """Over a new connection each time, as every poll may come from another process."""
        with self.run.backend() as backend:
            return getattr(backend, verb)(*arguments)

    def submit(self, *chunks):
        name = submission_name(self.run, self._submitted)
        self._submitted += 1
        write_text(self.run.workspace.chunks(name), chunks_to_text(chunks))
        with self.run.backend() as backend:
            backend.submit(SubmitRequest(name, len(chunks), 1, backend.limits.usual, Hardware()))
        return name

    def live(self):
        return {task for task in self.call("poll").live if self.run.run_id in task.submission}

    def collected(self):
        return sorted(
            key for path in self.call("collect") for key in read_records(path)["job_key"].to_pylist()
        )


class Real(Subject):
    def __init__(self, home, folder, gate, cluster):
        self._gate = gate
        gate.close()
        super().__init__(home, folder, gate.learner, cluster)

    def let_tasks_finish(self):
        self._gate.open()

    def kill_task_in_slow_job(self):
        supervisor_of(psutil.Process(wait_for(self._gate.held)[0])).kill()


class Fake(Subject):
    def __init__(self, home, folder, cluster):
        self._cluster = cluster
        super().__init__(home, folder, "lda", None)

    def let_tasks_finish(self):
        self._cluster.run_tasks()

    def kill_task_in_slow_job(self):
        self._cluster.run_tasks(crash_at=lambda job: job == self.slow)


@pytest.fixture(params=["local", "slurm", "fake"])
def subject(request, home, gate, tmp_path, monkeypatch):
    if request.param == "fake":
        return Fake(home, tmp_path, FakeCluster(tmp_path / "cluster").install(monkeypatch))
    if request.param == "slurm":
        request.getfixturevalue("lab").write_cluster(home)
    return Real(home, tmp_path, gate, "lab" if request.param == "slurm" else None)


def test_every_verb_is_safe_with_nothing_submitted_and_can_be_repeated(subject):
    assert subject.call("versions", ["numpy", "not-installed"]) == {"numpy": metadata.version("numpy")}
    subject.call("stage", {subject.quick.table})
    for _ in range(2):
        subject.call("cancel", [submission_name(subject.run, 7)])
        assert (subject.live(), subject.collected()) == (set(), [])
        subject.call("clean")


def test_a_task_is_live_until_its_results_are_there_and_they_come_until_acknowledged(subject):
    name = subject.submit([subject.slow], [subject.quick])
    assert ArrayTask(name, 0) in subject.live()
    subject.let_tasks_finish()
    wait_for(lambda: not subject.live())
    for _ in range(2):
        assert subject.collected() == sorted([subject.quick.key, subject.slow.key])
    subject.call("acknowledge")
    assert subject.collected() == []


def test_cancel_ends_the_named_submissions_only(subject):
    first, second = subject.submit([subject.slow]), subject.submit([subject.slow])
    subject.call("cancel", [first])
    wait_for(lambda: subject.live() == {ArrayTask(second, 0)}, 30)
    subject.call("cancel", [first, second])
    wait_for(lambda: not subject.live(), 30)
    assert subject.collected() == []


def test_a_killed_task_keeps_its_results_and_names_the_job_that_it_was_in(subject):
    task = ArrayTask(subject.submit([subject.quick, subject.slow]), 0)
    subject.kill_task_in_slow_job()
    wait_for(lambda: not subject.live())
    assert subject.collected() == [subject.quick.key]
    [exit_info] = subject.call("examine", [(task, 0)], subject.call("poll"))
    assert interrupted_job(exit_info.journal) == subject.slow.key
