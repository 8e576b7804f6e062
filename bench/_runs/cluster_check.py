"""`cluster check`: tests each link to a cluster, and last runs a real job in a one-task array."""

from __future__ import annotations

import tempfile
from dataclasses import dataclass
from pathlib import Path

from bench._cluster.backend import ClusterError
from bench._cluster.settings import LOCAL, Cluster, load_cluster
from bench._cluster.setup import check_links, link, note_idle_cores
from bench._errors import IncompleteRunError, InputError
from bench._home import Home
from bench._runs.driving import closing, reconciling
from bench._runs.planning import planner
from bench._runs.request import new_request
from bench._runs.state import Run
from bench._wording import Say

_CHECK_STUDY = """name: cluster-check
datasets: [sklearn-iris]
learners: [lda]
resampling: {iterations: 1}
"""
_MAX_WAIT_SECONDS = 900


@dataclass(frozen=True)
class _TemporaryHome(Home):
    """Keeps the check's result out of the user's database, and uses their clusters and connections."""

    real: Home

    @property
    def clusters(self) -> Path:
        return self.real.clusters

    @property
    def airflow(self) -> Path:
        return self.real.airflow


def slurm_cluster(home: Home, name: str) -> Cluster:
    if name == LOCAL:
        raise InputError(f"`{name}` is this machine, which needs no set-up. Name a file in {home.clusters}.")
    return load_cluster(home, name)


def check_cluster(home: Home, name: str, say: Say) -> None:
    """Test each link to the cluster, and raise ClusterError for the first that is broken."""
    cluster = slurm_cluster(home, name)
    check_links(home, cluster, say)
    with tempfile.TemporaryDirectory(dir=home.scratch) as folder, link("a one-job array", say):
        temporary = _TemporaryHome(Path(folder), home)
        (temporary.root / "check.yaml").write_text(_CHECK_STUDY)
        run_id = planner.plan(
            temporary, new_request(temporary, temporary.root / "check.yaml", cluster=name), lambda line: None
        )
        try:
            state = reconciling.advance(temporary, run_id, _MAX_WAIT_SECONDS, lambda state: None)
        except IncompleteRunError as error:
            raise ClusterError(str(error)) from None
        finally:
            closing.release(temporary, run_id)
        if state.state == "running":
            raise ClusterError(f"not done after {_MAX_WAIT_SECONDS // 60} minutes: {state.message}")
        if state.state != "finished":
            raise ClusterError(state.message)
        note_idle_cores(
            home, cluster, closing.submission_name(Run(temporary, run_id), state.submitted - 1), say
        )
