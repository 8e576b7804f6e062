"""Sites' own settings, limits and habits, on a real Slurm. Tests that hold their tasks start no worker."""

import shutil
import time

import psutil
import pytest

from bench import IncompleteRunError, InputError
from bench._cluster.settings import load_cluster
from bench._runs.driving import closing, finishing, reconciling
from tests.support.processes import has_ended
from tests.support.slurm_lab import running_lab
from tests.support.studies import benchgrid, plan_run, rows, wait_for, write_study
from tests.support.trial import Trial


def step_until_stopped(trial, reason):
    with pytest.raises(IncompleteRunError, match=reason):
        reconciling.advance(trial.home, trial.run_id, 20, lambda state: None)


def squeue_saying(folder, reason):
    """Setup lines for an squeue that gives held tasks a reason which Slurm 22.05 cannot be made to show."""
    (folder / "squeue").write_text(
        f'#!/bin/bash\n{shutil.which("squeue")} "$@" | sed "s/JobHeldUser/{reason}/"\n'
    )
    (folder / "squeue").chmod(0o755)
    return [f'export PATH={folder}:"$PATH"']


def test_a_logins_defaults_neither_hide_tasks_nor_spare_them(trial, lab):
    defaults = "SQUEUE_PARTITION=short SQUEUE_NAMES=mine SCANCEL_STATE=RUNNING SCANCEL_PARTITION=short"
    trial.plan(sbatch_options=["--hold"], setup=[f"export {defaults}", "declare -rx SQUEUE_QOS=other"])
    for _ in range(3):
        state = trial.step()
        time.sleep(0.1)
    assert (state.submitted, state.message) == (1, "1 pending (jobhelduser)")
    closing.cancel(trial.home, trial.run_id)
    assert not lab.queue()


def test_tasks_that_a_site_hides_are_not_left_in_its_queue(trial, lab):
    trial.plan(sbatch_options=["--hold"], setup=["squeue() { true; }"])
    state = reconciling.advance(trial.home, trial.run_id, 120, lambda state: None)
    assert not lab.queue()
    assert "does squeue list the task?" in state.message


@pytest.mark.parametrize(
    ("settings", "memory"),
    [
        ({}, "4G"),
        ({"memory": None, "partition": "whole"}, "500M"),
        ({"sbatch_options": ["--hold", "--mem-per-cpu=700M"]}, "700M"),
        ({"sbatch_options": ["--hold", "--mem 900M"]}, "900M"),
    ],
)
def test_memory_is_asked_for_only_where_nothing_else_settles_it(trial, lab, settings, memory):
    trial.plan(**{"sbatch_options": ["--hold"]} | settings)
    trial.step()
    assert lab.queue("%m") == [memory]


def test_a_clash_over_memory_names_the_fix(trial, lab, home):
    trial.plan(partition="whole")
    step_until_stopped(trial, "--mem is not allowed here(.|\n)*`memory: null`")
    lab.write_cluster(home, memory="2G", sbatch_options=["--mem-per-cpu=1G"])
    with pytest.raises(InputError, match="Remove one"):
        load_cluster(home, "lab")


def test_too_much_memory_for_the_partition_stops_the_run(trial, lab):
    trial.plan(partition="lean")
    step_until_stopped(trial, "MaxMemPerLimit")
    assert not lab.queue()


def test_a_reason_that_may_pass_is_given_the_clusters_patience(trial, lab, tmp_path):
    settings = {"sbatch_options": ["--hold"], "setup": squeue_saying(tmp_path, "InvalidAccount")}
    trial.plan(**settings)
    trial.step()
    assert trial.step().message == "1 pending (invalidaccount)"
    closing.cancel(trial.home, trial.run_id)
    trial.plan(**settings, patience="1s")
    step_until_stopped(trial, "has started none of these jobs .*InvalidAccount")
    assert not lab.queue()


def test_a_task_that_slurm_parks_after_a_failed_launch_is_replaced(trial, lab, tmp_path):
    trial.plan(sbatch_options=["--hold"], setup=squeue_saying(tmp_path, "launch failed requeued held"))
    wait_for(lambda: trial.step().submitted == 2, 20)
    assert [name[-2:] for name in set(lab.queue("%j"))] == ["-1"]


@pytest.mark.slow_fault
def test_a_partition_that_is_short_of_nodes_for_a_while(trial, lab):
    lab.slurm("scontrol", "update", "PartitionName=lean", "MaxNodes=0")
    try:
        trial.plan(partition="lean", memory="1000M")
        wait_for(lambda: "partitionnodelimit" in trial.step().message)
    finally:
        lab.slurm("scontrol", "update", "PartitionName=lean", "MaxNodes=UNLIMITED")
    assert trial.finish().submitted == 1


@pytest.mark.slow_fault
def test_a_site_without_arrays_gets_plain_jobs(home, undisturbed):
    with running_lab(array_size=0) as lab:
        trial = Trial(home, lab, undisturbed)
        trial.plan(max_jobs_per_chunk=3)
        assert trial.step().submitted == 2
        assert trial.finish().submitted == 2


@pytest.mark.slow_fault
def test_a_whole_node_is_filled_and_check_notices_one_that_is_not(trial, lab, home):
    lab.write_cluster(home, sbatch_options=["--exclusive"])
    assert "write `workers_per_task: 2`" in benchgrid("cluster", "check", "lab").stdout
    trial.gate.close()
    trial.plan(
        partition="whole", sbatch_options=["--mem-per-cpu=2G"], workers_per_task=2, max_jobs_per_chunk=1
    )
    trial.step()
    assert lab.queue("%C") == ["2"] * 3
    wait_for(lambda: len(trial.gate.held()) == 2)
    assert len(lab.queue(states="R")) == 1
    lab.slurm("scancel", *lab.queue(states="R"))
    assert trial.finish().submitted == 2


@pytest.mark.slow_fault
def test_a_suspension_is_neither_a_time_out_nor_training_time(home, lab, gate, tmp_path):
    gate.close()
    lab.write_cluster(home)
    study = write_study(tmp_path, learners=[gate.learner], resampling={"iterations": 1}, job_timeout="10s")
    run_id = plan_run(home, study, cluster="lab")
    reconciling.advance(home, run_id, 0, lambda state: None)
    held, [task] = psutil.Process(wait_for(gate.held)[0]), lab.queue()
    lab.slurm("scontrol", "suspend", task)
    wait_for(lambda: held.status() == psutil.STATUS_STOPPED)
    time.sleep(11)
    lab.slurm("scontrol", "resume", task)
    wait_for(lambda: has_ended(held) or held.status() != psutil.STATUS_STOPPED)
    time.sleep(0.5)
    gate.open()
    reconciling.advance(home, run_id, 120, lambda state: None)
    finishing.load(home, run_id)
    assert rows("SELECT status, train_seconds < 10 FROM records") == [("ok", True)]


@pytest.mark.slow_fault
def test_a_preemption_uses_no_attempt(trial, lab):
    held = trial.start_and_hold()
    lab.slurm("sbatch", "--partition=urgent", "--cpus-per-task=2", "--output=/dev/null", "--wrap=true")
    wait_for(lambda: has_ended(held))
    state = trial.finish()
    assert state.submitted == 2
    assert not any(retry.failed_attempts for retry in state.retries.values())


def purge(folder):
    """As a site does: files go, and then the folders that have become empty."""
    for path in sorted(folder.rglob("*"), reverse=True):
        if path.name not in ("plan.json", "__init__.py") and not path.is_dir():
            path.unlink()
        elif path.is_dir() and not path.is_symlink() and not any(path.iterdir()):
            path.rmdir()


def test_a_purged_run_can_be_cancelled_though_its_setup_went_too(trial, lab, tmp_path):
    workdir = tmp_path / "scratch"
    workdir.mkdir()
    (workdir / "activate").touch()
    trial.plan(workdir=str(workdir), sbatch_options=["--hold"], setup=[f"source {workdir}/activate"])
    trial.step()
    purge(workdir)
    assert trial.step().unreachable_since is None
    state = closing.cancel(trial.home, trial.run_id)
    assert (state.message, state.is_staged) == ("The run was cancelled.", False)
    assert not lab.queue()


@pytest.mark.slow_fault
@pytest.mark.parametrize("remove", [purge, shutil.rmtree])
def test_a_purged_run_is_uploaded_again(trial, tmp_path, remove):
    workdir = tmp_path / "scratch"
    trial.start_and_hold(workdir=str(workdir))
    remove(workdir)
    assert trial.step().unreachable_since is None
    assert trial.finish().retries == {}
