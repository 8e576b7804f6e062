"""A site with two nodes, accounting, limits on submissions and a second cluster."""

from contextlib import suppress

import psutil
import pytest

from bench import IncompleteRunError
from bench._home import Home
from bench._runs.driving import closing, finishing, reconciling
from tests.support.accounting_lab import MAX_SUBMITTED, AccountingLab
from tests.support.slurm_lab import running_lab
from tests.support.studies import compute, plan_run, rows, scores, wait_for, write_study

pytestmark = pytest.mark.slow_fault


@pytest.fixture(scope="module")
def lab():
    with running_lab(cpus=1, kind=AccountingLab) as lab:
        yield lab


@pytest.mark.parametrize(
    "settings",
    [
        {"sbatch_options": ["--hold", "--clusters=other"]},
        {"sbatch_options": ["--hold", "-M other"]},
        {"sbatch_options": ["--hold"], "setup": ["export SBATCH_CLUSTERS=other"]},
    ],
)
def test_tasks_on_another_cluster_are_seen_and_cancelled(trial, lab, settings):
    def queued_there():
        return lab.slurm("squeue", "--clusters=other", "-h", "-o", "%j").count(trial.run_id)

    trial.plan(**settings)
    trial.step()
    assert trial.step().message == "1 pending (jobhelduser)"
    assert queued_there() == 1
    closing.cancel(trial.home, trial.run_id)
    assert queued_there() == 0


def test_a_limit_of_no_submissions_ends_the_run(trial):
    trial.plan(qos="closed", patience="1s")
    with pytest.raises(IncompleteRunError, match=r"has taken no task .*QOSMaxSubmitJobPerUserLimit"):
        reconciling.advance(trial.home, trial.run_id, 15, lambda state: None)


def lose_node(lab, daemon, worker):
    """As a power cut does: the node's daemon and its task are gone, and nobody is told."""
    step = next(each for each in worker.parents() if each.name() == "slurmstepd")
    task = [step, *step.children(recursive=True)]
    lost = lab.daemons.pop(daemon)
    lost.kill()
    lost.wait()
    for process in task:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def test_a_study_within_a_submit_limit_survives_the_loss_of_a_node(home, lab, gate, tmp_path):
    study = write_study(tmp_path, learners=["gaussian_nb", gate.learner], resampling={"iterations": 6})
    calm = Home.open(tmp_path / "calm")
    compute(calm, study)
    gate.close()
    lab.write_cluster(home, qos="capped", max_jobs_per_chunk=3, sbatch_options=["--no-requeue"])
    run_id = plan_run(home, study, cluster="lab")
    queued = []

    def step():
        state = reconciling.advance(home, run_id, 0, lambda state: None)
        queued.append(len(lab.queue()))
        return state

    assert "takes no more tasks for now" in step().message
    wait_for(lambda: step() and len(gate.held()) == 2)
    held = [psutil.Process(pid) for pid in gate.held()]
    [on_node2] = [worker for worker in held if worker.environ()["SLURMD_NODENAME"] == "node2"]
    lose_node(lab, "node2", on_node2)
    gate.open()

    state = reconciling.advance(home, run_id, 400, lambda state: queued.append(len(lab.queue())))
    finishing.load(home, run_id)
    assert state.state == "finished", state.message
    assert scores(home) == scores(calm)
    assert rows("SELECT count(*), count(DISTINCT job_key) FROM records") == [(12, 12)]
    assert [(each.interruptions, each.failed_attempts) for each in state.retries.values()] == [(1, 0)]
    assert max(queued) == MAX_SUBMITTED
    assert lab.node_states()[1].startswith("down")
    ends = wait_for(lambda: "NODE_FAIL" in (ends := lab.slurm("sacct", "-DXnPo", "State,NodeList")) and ends)
    assert {"NODE_FAIL|node2", "COMPLETED|node1"} <= set(ends.split())
