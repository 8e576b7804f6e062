"""Recovery from a cluster's faults, on the fake back end. tests/cluster causes them for real."""

import json
import random

import pytest

from bench import IncompleteRunError
from bench._cluster.backend import ExitReason, Resources, UnreachableError
from bench._runs.driving import closing, reconciling
from bench._runs.driving.recovery import MAX_ATTEMPTS, MAX_INTERRUPTIONS
from bench._runs.pending_jobs import PendingJobs
from bench._runs.state import Run
from bench._store.records import read_index
from bench._store.run_tables import read_run
from tests.support.fake_backend import FakeCluster
from tests.support.studies import plan_run, write_study

JOBS = 6


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    return FakeCluster(tmp_path / "cluster").install(monkeypatch)


@pytest.fixture
def run(home, cluster, tmp_path):
    study = write_study(tmp_path, learners=["gaussian_nb"], resampling={"iterations": JOBS})
    return Run(home, plan_run(home, study))


@pytest.fixture
def is_third(run):
    third = PendingJobs.read(run).jobs[2].key
    return lambda job: job.key == third


def poll(run):
    return reconciling.advance(run.home, run.run_id, 0, lambda state: None)


def run_to_end(run, cluster, **fault):
    for _ in range(100):
        if (state := poll(run)).state != "running":
            assert (cluster.queue.live, state.is_staged) == ({}, False)
            assert read_run(run.home, run.run_id).state == state.state
            return state
        cluster.run_tasks(**fault)
    pytest.fail(f"the run does not end: {state.message}")


def assert_finishes(run, cluster):
    state = run_to_end(run, cluster)
    keys = read_index(run.home, ["job_key"])["job_key"].to_pylist()
    assert (state.state, len(keys), len(set(keys))) == ("finished", JOBS, JOBS)
    return state


def test_the_jobs_of_a_lost_task_go_back_in_smaller_chunks_and_the_one_at_work_alone(run, cluster, is_third):
    poll(run)
    cluster.run_tasks(crash_at=is_third)
    state = poll(run)
    assert state.done == 2
    assert [(each.max_jobs, each.failed_attempts) for each in state.retries.values()] == [
        (1, 1),
        *[(2, 0)] * 3,
    ]
    assert_finishes(run, cluster)


def test_retries_are_stored_under_the_names_that_released_versions_use(run, cluster, is_third):
    poll(run)
    cluster.run_tasks(crash_at=is_third)
    state = poll(run)
    stored = json.loads(run.state_path.read_text())
    assert {(retry["most_jobs"], retry["strikes"]) for retry in stored["setbacks"].values()} == {
        (1, 1),
        (2, 0),
    }
    assert stored["most_doublings"] == [64, 64]
    assert run.read() == state


def test_a_job_that_keeps_killing_its_task_is_given_up_until_the_run_is_polled_again(run, cluster, is_third):
    state = run_to_end(run, cluster, crash_at=is_third)
    assert (state.state, state.missing, state.submitted) == ("incomplete", 1, MAX_ATTEMPTS)
    assert "split 2" in state.message
    assert_finishes(run, cluster)


@pytest.mark.parametrize(
    ("exit_reason", "most"),
    [(ExitReason.OUT_OF_TIME, Resources(14400, 1000)), (ExitReason.OUT_OF_MEMORY, Resources(3600, 4000))],
)
def test_what_ran_out_is_doubled_up_to_its_cap(run, cluster, is_third, exit_reason, most):
    state = run_to_end(run, cluster, crash_at=is_third, exit_reason=exit_reason)
    asked = [order.resources for order in cluster.requests.values()]
    assert (len(set(asked)), max(asked), state.missing) == (3, most, 1)


def test_more_time_than_the_site_allows_is_taken_back(run, cluster, is_third):
    cluster.max_seconds = 3600
    poll(run)
    cluster.run_tasks(crash_at=is_third, exit_reason=ExitReason.OUT_OF_TIME)
    assert assert_finishes(run, cluster).max_doublings[0] == 0


def test_preemption_uses_no_attempt_but_has_its_own_limit(run, cluster, is_third):
    state = run_to_end(run, cluster, crash_at=is_third, exit_reason=ExitReason.INTERRUPTED)
    [retry] = state.retries.values()
    assert (state.missing, retry.failed_attempts, retry.interruptions) == (1, 0, MAX_INTERRUPTIONS)


def test_a_submission_whose_reply_is_lost_is_not_made_twice(run, cluster):
    cluster.lost_replies["submit"] = UnreachableError("timed out")
    assert "no answer" in poll(run).message
    assert assert_finishes(run, cluster).submitted == 1


def test_a_submission_that_never_arrived_is_not_held_against_its_jobs(run, cluster):
    cluster.errors["submit"] = UnreachableError("timed out")
    assert not assert_finishes(run, cluster).retries


def test_a_failed_poll_is_no_empty_queue_until_patience_runs_out(run, cluster):
    poll(run)
    cluster.errors["poll"] = UnreachableError("down")
    state = poll(run)
    assert (state.state, state.submitted, state.retries) == ("running", 1, {})
    cluster.set_limits(patience=0)
    cluster.errors["poll"] = UnreachableError("down")
    with pytest.raises(IncompleteRunError, match="down"):
        poll(run)
    assert (run.read().state, cluster.queue.live) == ("incomplete", {})


def test_a_late_result_is_waited_for(run, cluster):
    cluster.set_limits(result_delay=3600)
    poll(run)
    [task] = cluster.queue.live
    cluster.end(task, "COMPLETED")
    assert (poll(run).submitted, run.read().retries) == (1, {})


@pytest.mark.parametrize("rule", ["max_array_size", "max_queued"])
def test_arrays_shrink_to_what_the_site_takes(run, cluster, rule):
    cluster.set_limits(jobs_per_chunk=1)
    setattr(cluster, rule, 2)
    assert not assert_finishes(run, cluster).retries
    assert sum(order.tasks for order in cluster.requests.values()) == JOBS


def test_a_task_that_can_never_start_ends_the_run(run, cluster):
    poll(run)
    cluster.queue.blocked.update(dict.fromkeys(cluster.queue.live, "PartitionTimeLimit"))
    with pytest.raises(IncompleteRunError, match=r"will never start.*PartitionTimeLimit"):
        poll(run)
    assert not cluster.queue.live


def test_purged_files_are_uploaded_again(run, cluster):
    poll(run)
    cluster.purge()
    state = assert_finishes(run, cluster)
    assert (state.purges, state.retries) == (1, {})


def test_a_cancel_that_does_not_get_through_is_tried_again(run, cluster):
    poll(run)
    for _ in range(2):
        cluster.errors["cancel"] = UnreachableError("down")
        state = closing.cancel(run.home, run.run_id)
        assert (state.is_staged, state.message.count("not cleaned up")) == (True, 1)
    state = closing.cancel(run.home, run.run_id)
    assert state.message == "The run was cancelled."
    assert (state.state, state.is_staged, cluster.queue.live) == ("cancelled", False, {})
    with pytest.raises(IncompleteRunError, match="was cancelled"):
        poll(run)


@pytest.mark.parametrize("seed", range(10))
def test_after_any_transient_faults_each_job_has_one_record(run, cluster, seed):
    chance = random.Random(seed)
    cluster.set_limits(jobs_per_chunk=chance.choice([1, 2, JOBS]))
    cluster.max_queued = chance.choice([1, 3, 100])
    verbs = ("stage", "submit", "poll", "collect", "acknowledge", "examine", "cancel")
    for _ in range(8):
        cluster.errors = {verb: UnreachableError("down") for verb in verbs if chance.random() < 0.15}
        cluster.lost_replies = {"submit": UnreachableError("down")} if chance.random() < 0.3 else {}
        if poll(run).state != "running":
            break
        cluster.run_tasks(crash_at=lambda job: chance.random() < 0.5, exit_reason=ExitReason.INTERRUPTED)
    cluster.errors, cluster.lost_replies = {}, {}
    closing.release(run.home, run.run_id)
    assert_finishes(run, cluster)


def test_a_reason_that_the_scheduler_may_revise_ends_the_run_only_if_it_lasts(run, cluster, monkeypatch):
    poll(run)
    cluster.queue.doubtful.update(dict.fromkeys(cluster.queue.live, "PartitionConfig"))
    cluster.queue.unsettled.update(cluster.queue.live)
    poll(run)
    monkeypatch.setattr("bench._runs.driving.recovery._SECONDS_TO_SETTLE", 0)
    with pytest.raises(IncompleteRunError, match="PartitionConfig"):
        poll(run)
