"""Rebuilds a run's state from its other files, after state.json was damaged."""

from __future__ import annotations

from datetime import UTC
from typing import Any

import pyarrow.compute as pc

from bench._cluster.sites import load_site
from bench._errors import InputError
from bench._home import Home
from bench._store.records import read_index
from bench._store.run_tables import read_run_table
from bench._worker.workspace import Workspace
from bench._yaml import parse_yaml


def rebuilt_state(home: Home, run_id: str, workspace: Workspace) -> dict[str, Any]:
    """Return the fields of RunState. A run under way can then be collected and cancelled as usual."""
    [run_row] = read_run_table(home, run_id, "runs").to_pylist()
    jobs = read_run_table(home, run_id, "run_jobs")
    computed_keys = jobs.filter(pc.equal(jobs["computed_by"], run_id))["job_key"].unique()
    index = read_index(home, ["run_id", "status"])
    statuses = index.filter(pc.equal(index["run_id"], run_id))["status"].to_pylist()
    # These files stay until the run has been cleaned up.
    submitted = len(list(workspace.chunks("").parent.glob("*.jsonl")))
    return {
        "run_id": run_id,
        "study": run_row["study"],
        "driver": None,
        # No command attaches to it, as what its tasks are doing is forgotten.
        "fingerprint": "",
        "cluster_name": run_row["cluster"],
        "cluster": _cluster_settings(home, run_row["cluster"]),
        "workers": None,
        "fail_on_regression": bool(
            parse_yaml(run_row["definition"].encode(), run_id).get("fail_on_regression")
        ),
        "started_at": run_row["started_at"].replace(tzinfo=UTC).timestamp(),
        "state": run_row["state"],
        "message": run_row["message"] or "",
        "is_staged": submitted > 0,
        "submitted": submitted,
        "jobs": pc.sum(jobs["selected"]).as_py(),
        "to_compute": len(computed_keys),
        "missing": len(computed_keys) - len(statuses),
        "failed": sum(status != "ok" for status in statuses),
        "forecast_seconds": 0,
        "missing_forecast_seconds": 0,
    }


def _cluster_settings(home: Home, name: str) -> dict[str, Any] | None:
    try:
        return load_site(home, name).settings
    except InputError:
        # Without its file the cluster is out of reach, and only the run's files here can be cleaned up.
        return None
