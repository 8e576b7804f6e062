"""A small study on a real Slurm, whose result without any fault is known."""

import psutil

from bench._runs.driving import finishing, reconciling
from tests.support.studies import plan_run, rows, scores, wait_for


class Trial:
    """A run on the lab, one reconciling step at a time."""

    def __init__(self, home, lab, undisturbed):
        self.home, self.lab = home, lab
        self.study, self.gate, self.expected = undisturbed

    def plan(self, **cluster):
        self.lab.write_cluster(self.home, **cluster)
        self.run_id = plan_run(self.home, self.study, cluster="lab")
        self.folder = self.lab.workdir / "runs" / self.run_id

    def step(self):
        return reconciling.advance(self.home, self.run_id, 0, lambda state: None)

    def start_and_hold(self, **cluster):
        """Returns the process that stands at the gate, after the task's three other jobs."""
        self.gate.close()
        self.plan(**cluster)
        self.step()
        return psutil.Process(wait_for(self.gate.held)[0])

    def run_tasks_to_their_end(self, **cluster):
        self.plan(**cluster)
        self.step()
        wait_for(lambda: not self.lab.queue())

    def finish(self):
        self.gate.open()
        state = reconciling.advance(self.home, self.run_id, 400, lambda state: None)
        finishing.load(self.home, self.run_id)
        assert state.state == "finished", state.message
        assert scores(self.home) == self.expected
        assert rows("SELECT count(*), count(DISTINCT job_key) FROM records") == [(6, 6)]
        assert not self.folder.exists()
        return state

    def arrays(self):
        return {name for name in self.lab.queue("%j|%F", "all") if self.run_id in name}
