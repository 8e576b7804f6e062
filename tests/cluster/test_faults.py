"""Faults caused for real, against Slurm and sshd. Each run must end as an undisturbed one does."""

import os
import shutil
from contextlib import contextmanager, suppress

import pytest

from bench import IncompleteRunError
from bench._home import Home
from bench._runs.driving import reconciling
from bench._runs.state import Run
from tests.support.processes import supervisor_of
from tests.support.relay import relay_to
from tests.support.studies import (
    benchgrid,
    compute,
    rows,
    scores,
    troubled,
    wait_for,
    write_study,
)

pytestmark = pytest.mark.slow_fault


def wrapped_sbatch(folder, once):
    """Setup lines that put an sbatch first on the PATH, which runs `once` the first time."""
    wrapper = folder / "sbatch"
    real = shutil.which("sbatch")
    wrapper.write_text(
        f'#!/bin/bash\nreal={real}\nmkdir {folder}/done 2>/dev/null || exec $real "$@"\n{once}\n'
    )
    wrapper.chmod(0o755)
    return [f'export PATH={folder}:"$PATH"']


def test_a_task_killed_with_signal_9(trial):
    supervisor_of(trial.start_and_hold()).kill()
    assert trial.finish().submitted == 2


def test_a_job_killed_once_from_outside_is_not_scored(trial):
    trial.start_and_hold().kill()
    assert trial.finish().submitted == 1


def test_scancel_from_outside(trial, lab):
    trial.start_and_hold()
    lab.drain()
    assert trial.finish().submitted == 2


def test_the_controller_down_during_a_poll(trial, lab):
    trial.start_and_hold()
    lab.stop("slurmctld")
    state = trial.step()
    assert (state.state, state.submitted) == ("running", 1)
    assert "Unable to contact slurm controller" in state.message
    lab.start("slurmctld")
    assert trial.finish().submitted == 1


def test_the_controller_down_during_submit(trial, lab, tmp_path):
    pid = lab.daemons["slurmctld"].pid
    trial.plan(setup=wrapped_sbatch(tmp_path, f'kill {pid}; sleep 2; exec $real "$@"'))
    assert "Unable to contact slurm controller" in trial.step().message
    lab.stop("slurmctld")
    lab.start("slurmctld")
    assert not trial.finish().retries
    assert len(trial.arrays()) == 1


def test_sbatch_times_out_though_the_job_is_queued(trial, lab, tmp_path):
    pid = lab.daemons["slurmctld"].pid
    stall = f'kill -STOP {pid}; $real "$@"; code=$?; kill -CONT {pid}; exit $code'
    trial.plan(setup=wrapped_sbatch(tmp_path, stall), result_delay="30s")
    assert "Socket timed out" in trial.step().message
    assert trial.finish().submitted == 1
    assert len(trial.arrays()) == 1


def test_the_connection_drops_in_mid_transfer(trial, lab):
    with relay_to(lab.ssh_port) as relay:
        trial.plan(ssh=lab.ssh(relay.port))
        relay.cut_after["up"] = 30_000
        assert "no answer" in trial.step().message
        trial.step()
        wait_for(lambda: not lab.queue())
        # Ballast that compression cannot shrink puts the cut well inside the archive of results.
        (trial.folder / "results" / "ballast.parquet").write_bytes(os.urandom(200_000))
        relay.cut_after["down"] = 100_000
        assert "no answer" in trial.step().message
        assert relay.cuts == 2
        assert trial.finish().submitted == 1


def test_a_login_banner_and_a_talkative_sbatch(trial, lab, tmp_path):
    scripts = [lab.folder / "home" / name for name in (".bashrc", ".bash_profile")]
    for script in scripts:
        script.write_text("echo 'Welcome! 42'; echo 'Quota: 3%' >&2; printf 'no line end'\n")
    try:
        trial.plan(
            setup=["echo loading modules", *wrapped_sbatch(tmp_path, 'echo This job will cost 5; $real "$@"')]
        )
        assert trial.finish().submitted == 1
    finally:
        for script in scripts:
            script.unlink()


def test_a_cut_off_parquet_file(trial):
    trial.run_tasks_to_their_end()
    merged = next((trial.folder / "results").iterdir())
    os.truncate(merged, merged.stat().st_size // 2)
    assert trial.finish().submitted == 2


@contextmanager
def results_hidden(trial, folder):
    hidden = [shutil.move(path, folder) for path in list((trial.folder / "results").iterdir())]
    yield
    for path in hidden:
        shutil.move(path, trial.folder / "results")


def test_a_result_that_appears_late(trial, tmp_path):
    trial.run_tasks_to_their_end(result_delay="5m")
    with results_hidden(trial, tmp_path):
        assert trial.step().missing == 6
    assert trial.finish().submitted == 1


def test_a_result_that_appears_after_its_job_went_back(trial, lab, tmp_path):
    trial.run_tasks_to_their_end()
    with results_hidden(trial, tmp_path):
        wait_for(lambda: trial.step().submitted == 2)
        wait_for(lambda: not lab.queue())
    trial.finish()


def test_a_time_out_brings_more_time_which_is_taken_back_if_the_partition_forbids_it(trial, lab):
    trial.start_and_hold(time_limit="1m", partition="short")
    wait_for(lambda: not lab.queue())
    state = wait_for(lambda: (state := trial.step()).submitted == 2 and state)
    assert [(each.seconds, len(each.open_chunks)) for each in state.submissions] == [(120, 2)]
    assert lab.queue("%l") == ["2:00"] * 2
    assert trial.finish().max_doublings[0] == 0


def test_a_requeue(trial, lab):
    held = trial.start_and_hold()
    lab.slurm("scontrol", "requeue", lab.queue()[0])
    wait_for(lambda: not held.is_running())
    assert trial.finish().submitted == 1


def test_a_memory_kill_brings_more_memory(home, lab, tmp_path):
    lab.write_cluster(home, memory="900M")
    study = write_study(tmp_path, learners=["gaussian_nb", troubled("hog")], resampling={"iterations": 1})
    state = compute(home, study, cluster="lab")
    assert [each.memory_doublings for each in state.retries.values()] == [1]
    assert rows("SELECT status FROM results") == [("ok",)] * 2


def test_a_job_that_keeps_killing_its_chunk_is_isolated(home, lab, tmp_path):
    lab.write_cluster(home)
    learners = ["gaussian_nb", troubled("kill-task"), "lda_svd"]
    state = compute(
        home, write_study(tmp_path, learners=learners, resampling={"iterations": 1}), cluster="lab"
    )
    assert state.state == "incomplete"
    assert "(sklearn-iris, kill-task, none, split 0)" in state.message
    assert "about to take the task down" in state.message
    assert rows("SELECT learner, status FROM results ORDER BY 1") == [
        ("gaussian_nb", "ok"),
        ("lda_svd", "ok"),
    ]


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"partition": "nowhere"}, "Invalid partition name"),
        ({"partition": "short", "time_limit": "1h"}, "PartitionTimeLimit"),
        ({"memory": "1T"}, "node configuration is not available"),
    ],
)
def test_a_request_that_can_never_start_stops_the_run(trial, lab, settings, reason):
    trial.plan(**settings)
    with pytest.raises(IncompleteRunError, match=reason):
        reconciling.advance(trial.home, trial.run_id, 120, lambda state: None)
    assert Run(trial.home, trial.run_id).read().state == "incomplete"
    assert not lab.queue()


def fill(folder):
    with suppress(OSError), (folder / "ballast").open("wb", buffering=0) as ballast:
        while ballast.write(bytes(4096)):
            pass


def test_a_full_disk_on_the_cluster(trial, small_disk):
    held = trial.start_and_hold(workdir=str(small_disk))
    fill(small_disk)
    trial.gate.open()
    wait_for(lambda: not held.is_running())
    with pytest.raises(IncompleteRunError, match="disk is full"):
        reconciling.advance(trial.home, trial.run_id, 120, lambda state: None)
    (small_disk / "ballast").unlink()
    trial.plan(workdir=str(small_disk))
    assert trial.finish().to_compute == 3


def test_a_full_disk_at_home(lab, undisturbed, small_disk, monkeypatch):
    monkeypatch.setenv("BENCHGRID_HOME", str(small_disk))
    home, (study, _, expected) = Home.open(), undisturbed
    lab.write_cluster(home)
    benchgrid("run", study, "--cluster", "lab", "--detach")
    wait_for(lambda: not lab.queue())
    fill(small_disk)
    failed = benchgrid("run", study, "--cluster", "lab", "--no-airflow", expect=1)
    assert "disk is full" in failed.stderr
    assert "Traceback" not in failed.stderr
    (small_disk / "ballast").unlink()
    assert "Attached to run" in benchgrid("run", study, "--cluster", "lab", "--no-airflow").stderr
    assert scores(home) == expected
