"""What newer releases of Slurm say, from a script in front of the lab's sbatch."""

import shlex
import shutil
from contextlib import closing

import pytest

from bench._cluster.backend import Hardware, RefusedError, Resources, SubmitRequest
from bench._cluster.settings import Cluster
from bench._cluster.sites import load_site
from bench._cluster.slurm_commands import trial_sbatch
from bench._runs.driving import submitting
from bench._runs.state import Run

SBATCH = """#!/bin/bash
if [[ $* == *--cpus-per-gpu* && $* == *--cpus-per-task* ]]; then
    echo 'sbatch: fatal: --cpus-per-task, --tres-per-task=cpu:#, and --cpus-per-gpu are mutually exclusive'
elif [ -e "$0.full" ]; then
    echo >>"$0.full"
    echo 'sbatch: error: Batch job submission failed: MaxJobCount limit reached'
else
    exec {real} "$@" >&3
fi 3>&1 >&2
exit 1
"""


@pytest.fixture
def newer(lab, tmp_path):
    """The cluster settings for that script. The queue is full while the file `sbatch.full` exists."""
    (tmp_path / "sbatch").write_text(SBATCH.format(real=shutil.which("sbatch")))
    (tmp_path / "sbatch").chmod(0o755)
    return {"setup": [f'export PATH={tmp_path}:"$PATH"']}


def has_gpus(home, lab, **settings):
    lab.write_cluster(home, **settings)
    with closing(load_site(home, "lab").connect(Run(home, "").workspace, "", None)) as backend:
        return backend.has_gpus()


@pytest.mark.parametrize(
    ("usual", "for_gpus", "hardware", "asked"),
    [
        ([], ["--cpus-per-gpu=4"], Hardware(1, 1), ["--cpus-per-gpu=4"]),
        (["-c 2"], ["--cpus-per-gpu 2"], Hardware(5, 2), ["--cpus-per-gpu=3"]),
        ([], ["--cpus-per-gpu=2", "--gpus=a100:1"], Hardware(5, 2), ["--cpus-per-gpu=5"]),
        (["--cpus-per-gpu=4"], [], Hardware(2, 0), ["--cpus-per-task=2"]),
        (["-c8"], ["--cpus-per-gpu=4"], Hardware(2, 0), ["--cpus-per-task=8"]),
        (["--tres-per-task=cpu=1,license/x=1"], [], Hardware(2, 0), ["--tres-per-task=cpu=2,license/x=1"]),
        (
            ["--mem-per-cpu=1G"],
            ["--mem-per-gpu=8G"],
            Hardware(1, 1),
            ["--mem-per-gpu=8G", "--cpus-per-task=1"],
        ),
    ],
)
def test_cores_and_memory_are_each_asked_for_in_one_way(usual, for_gpus, hardware, asked):
    cluster = Cluster(workdir="/work", sbatch_options=usual, gpu_sbatch_options=for_gpus)
    order = SubmitRequest("benchgrid-a", 1, 1, Resources(60, float("inf")), hardware)
    options = shlex.split(trial_sbatch(cluster, order).splitlines()[-1])
    assert [each for each in options if each.startswith(("--cpus", "-c", "--tres", "--mem"))] == asked


def test_cpus_per_gpu_is_not_taken_for_a_site_without_gpus(home, lab, newer):
    assert has_gpus(home, lab, gpu_sbatch_options=["--cpus-per-gpu=2"], **newer)


@pytest.mark.parametrize("partition", [None, "short"])
def test_a_full_queue_is_not_taken_for_a_site_without_gpus(home, lab, newer, tmp_path, partition):
    (tmp_path / "sbatch.full").touch()
    assert has_gpus(home, lab, partition=partition, **newer)


def test_only_a_site_without_gpu_options_may_turn_out_to_have_none(home, lab):
    assert not has_gpus(home, lab, sbatch_options=["--gres=gpu:unknown:1"])
    with pytest.raises(RefusedError, match=r"gpu_sbatch_options(.|\n)*[Ii]nvalid partition"):
        has_gpus(home, lab, gpu_sbatch_options=["--partition=gup"])


def test_a_full_queue_is_waited_for_and_tried_once_in_each_poll(trial, lab, newer, tmp_path, monkeypatch):
    monkeypatch.setattr(submitting, "_SLOW_REFUSAL_SECONDS", 0)
    full = tmp_path / "sbatch.full"
    full.touch()
    trial.plan(sbatch_options=["--hold"], max_jobs_per_chunk=1, **newer)
    state = trial.step()
    assert (state.state, "MaxJobCount" in state.message, full.read_text()) == ("running", True, "\n")
    full.unlink()
    trial.step()
    assert len(lab.queue()) == 6
