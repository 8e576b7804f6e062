"""Learners that ask for several cores or for GPUs."""

import json
import shutil
from itertools import combinations

import pytest

import bench
from bench._cluster.local import available_cores
from bench._runs.driving import reconciling
from tests.support import sprawling
from tests.support.jobs import PRESETS
from tests.support.studies import compute, plan_run, rows, write_study


def study_of(folder, iterations, **needs):
    shutil.copy(sprawling.__file__, folder)
    learners = [
        {
            "name": tag,
            "use": "sprawling.Witness",
            "params": {"folder": str(folder), "tag": tag},
            "resources": each,
        }
        for tag, each in needs.items()
    ]
    return write_study(folder, learners=learners, resampling={"iterations": iterations})


def fits(folder):
    return [json.loads(path.read_text()) for path in folder.glob("seen.*")]


def test_local_jobs_get_their_threads_and_never_share_a_core_or_gpu(home, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    # Without this, jobs that are forecast to be short would all be put in one chunk.
    monkeypatch.setattr(
        "bench._runs.pending_jobs.pack", lambda seconds, *rest: [[at] for at in range(len(seconds))]
    )
    compute(home, study_of(tmp_path, 3, wide={"cores": 2}, gpu={"gpus": 1}), workers=3)

    seen = fits(tmp_path)
    assert {(fit["tag"], *fit["threads"]) for fit in seen} == {
        ("wide", min(2, available_cores())),
        ("gpu", 1),
    }
    assert {fit["gpus"] for fit in seen if fit["tag"] == "gpu"} == {"3", "5"}
    together = [(a, b) for a, b in combinations(seen, 2) if a["start"] < b["end"] and b["start"] < a["end"]]
    assert all((a["tag"], b["tag"]) == ("gpu", "gpu") and a["gpus"] != b["gpus"] for a, b in together)
    assert rows("SELECT DISTINCT cores, gpus FROM records ORDER BY 1") == [(1, 1), (2, 0)]


@pytest.mark.parametrize(
    ("needs", "message"),
    [({"cores": 500}, "asks for 500 cores, and this machine has"), ({"gpus": 1}, "this machine shows none")],
)
def test_more_than_this_machine_has_is_refused_before_any_job(home, tmp_path, monkeypatch, needs, message):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    study = study_of(tmp_path, 1, large=needs)
    assert message in bench.plan(study).warnings[-1]
    with pytest.raises(bench.InputError, match=f"learner large .*{message}"):
        plan_run(home, study)


@pytest.mark.parametrize(
    ("settings", "asked"),
    [
        ({}, ["1|gres:gpu:2|main", "1|N/A|main", "2|N/A|main"]),
        (
            {"workers_per_task": 2, "gpu_sbatch_options": ["--partition=urgent", "--gres=gpu:1"]},
            ["2|N/A|main", "2|N/A|main", "1|gres:gpu:2|urgent"],
        ),
    ],
)
def test_each_kind_of_job_has_its_own_array(home, lab, tmp_path, settings, asked):
    lab.write_cluster(home, sbatch_options=["--hold", "--cpus-per-task=1"], **settings)
    run_id = plan_run(
        home, study_of(tmp_path, 2, plain={}, wide={"cores": 2}, gpu={"gpus": 2}), cluster="lab"
    )
    reconciling.advance(home, run_id, 0, lambda state: None)
    assert sorted(lab.queue("%C|%b|%P")) == sorted(asked)


@pytest.mark.slow_fault
def test_a_task_gives_its_job_the_cores_and_gpu_that_slurm_granted(home, lab, tmp_path):
    lab.write_cluster(home)
    compute(home, study_of(tmp_path, 1, large={"cores": 2, "gpus": 1}), cluster="lab")
    seen = {(*fit["threads"], fit["cpus"], fit["gpus"]) for fit in fits(tmp_path)}
    assert seen == {(min(2, available_cores()), "2", "0")}


@pytest.mark.slow_fault
def test_presets_with_two_cores_on_slurm_score_as_with_one_core_here(home, lab, tmp_path):
    lab.write_cluster(home)
    settings = {"datasets": ["sklearn-wdbc"], "metric": "log_loss", "resampling": {"iterations": 1}}
    for name, cores, cluster in [("here", 1, None), ("there", 2, "lab")]:
        learners = [{"use": preset, "resources": {"cores": cores}} for preset in PRESETS]
        study = write_study(tmp_path, name=name, learners=learners, tuning={"evaluations": 3}, **settings)
        compute(home, study, cluster=cluster, fresh=True)
    assert rows("SELECT cores, count(*) FROM records WHERE status = 'ok' GROUP BY 1 ORDER BY 1") == [
        (1, len(PRESETS)),
        (2, len(PRESETS)),
    ]
    here, there = (
        dict(rows(f"SELECT learner, cross_entropy FROM results WHERE study = '{name}'"))
        for name in ("here", "there")
    )
    assert there == pytest.approx(here, rel=1e-4)
