"""What a task concludes from where it runs. A pod's settings are from the Kubernetes provider's source."""

import json
import math
import os
import subprocess
import sys

import pytest

from bench._host import host_id
from tests.support.studies import write_study

# Airflow takes its settings from the environment at each look-up, so one process serves all cases.
IN_TASKS = """
import json, os, pathlib, sys
from unittest import mock
from bench import InputError
from bench._home import Home
from benchgrid_airflow._executors import seconds_to_stay_with_workers
from benchgrid_airflow._model_path import require_lasting_model_path

def outcome(environment, study):
    with mock.patch.dict(os.environ, environment):
        if study is None:
            return seconds_to_stay_with_workers()
        try:
            require_lasting_model_path(Home.open(), pathlib.Path(study))
        except InputError as error:
            return str(error)

print(json.dumps([outcome(*case) for case in json.loads(sys.argv[1])]))
"""
SCHEDULER = {"AIRFLOW__CORE__EXECUTOR": "LocalExecutor", "BENCHGRID_SCHEDULER_HOST": host_id()}
POD = {"AIRFLOW__CORE__EXECUTOR": "LocalExecutor", "AIRFLOW_IS_K8S_EXECUTOR_POD": "True"}
CELERY = {"AIRFLOW__CORE__EXECUTOR": "CeleryExecutor"}


def outcomes(cases):
    printed = subprocess.check_output([sys.executable, "-c", IN_TASKS, json.dumps(cases, default=str)])
    return json.loads(printed.splitlines()[-1])


def test_a_task_stays_with_its_workers_unless_the_scheduler_started_it():
    cases = [
        (SCHEDULER, 0),
        (POD, math.inf),
        (POD | {"BENCHGRID_SCHEDULER_HOST": "another"}, math.inf),
        (POD | {"AIRFLOW__CORE__EXECUTOR": "CeleryExecutor,KubernetesExecutor"}, math.inf),
        (CELERY, 3 * 3600),
        (CELERY | {"AIRFLOW__CELERY_BROKER_TRANSPORT_OPTIONS__VISIBILITY_TIMEOUT": "600"}, 300),
    ]
    assert outcomes([(environment, None) for environment, _ in cases]) == [seconds for _, seconds in cases]


def test_a_model_is_never_published_where_it_would_be_lost(home, tmp_path, monkeypatch):
    if os.stat("/dev/shm").st_dev == home.root.stat().st_dev:  # noqa: PTH116
        pytest.skip("there is no second file system")
    monkeypatch.setenv("AIRFLOW__DAG_PROCESSOR__DAG_BUNDLE_STORAGE_PATH", str(tmp_path / "bundles"))
    monkeypatch.setenv("MODELS", "/dev/shm")
    clone, own_disk = tmp_path / "bundles" / "team" / "versions" / "1f3a", {"HOME": "/dev/shm"}
    cases = [
        (SCHEDULER, clone, "models/a.model", "a copy of the DAG bundle"),
        (CELERY, clone, "${MODELS}/a.model", None),
        (CELERY, home.studies, "a.model", None),
        (CELERY, tmp_path / "dags", "a.model", None),
        (CELERY | own_disk, home.studies, "~/a.model", "may be this worker's alone"),
        (SCHEDULER | own_disk, home.studies, "~/a.model", None),
    ]
    found = outcomes(
        [
            (environment, write_study(folder, name=f"s{number}", publish={"path": path}))
            for number, (environment, folder, path, _) in enumerate(cases)
        ]
    )
    for (*case, refusal), message in zip(cases, found, strict=True):
        assert refusal in message if refusal else message is None, case
