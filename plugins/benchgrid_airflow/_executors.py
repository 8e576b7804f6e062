"""Where a task runs, and what that means for the local workers that it starts.

`[core] executor` does not tell: the pod templates of the KubernetesExecutor set it to LocalExecutor.
"""

from __future__ import annotations

import math
import os

from airflow.configuration import conf

from bench._host import host_id

_SCHEDULER_HOST_VARIABLE = "BENCHGRID_SCHEDULER_HOST"
# The lowest default that a release of the Celery provider has had.
_DEFAULT_VISIBILITY_SECONDS = 6 * 3600


def mark_as_scheduler() -> None:
    """Leave a mark in the environment, which only the tasks that this process starts itself inherit."""
    os.environ[_SCHEDULER_HOST_VARIABLE] = host_id()


def is_on_scheduler_host() -> bool:
    return os.environ.get(_SCHEDULER_HOST_VARIABLE) == host_id()


def seconds_to_stay_with_workers() -> float:
    """Return how long a task waits for its local workers, before it leaves them to the sensor's next poke.

    A pod ends with its task, and an idle Celery worker may be scaled away, with all their processes.
    """
    if is_on_scheduler_host():
        return 0
    if "AIRFLOW_IS_K8S_EXECUTOR_POD" in os.environ or "Celery" not in conf.get("core", "executor"):
        return math.inf
    # After its visibility timeout, the broker hands a task out again, and Airflow ends the first one.
    timeout = conf.get("celery_broker_transport_options", "visibility_timeout", fallback=None)
    return float(timeout or _DEFAULT_VISIBILITY_SECONDS) / 2
