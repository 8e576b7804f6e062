"""Every use of Airflow that is outside its public interface.

The bound on Airflow's version in pyproject.toml is for this file, and the tests in tests/plugin show
whether it can be raised. Each function imports late, since most processes need none of them.
"""

from __future__ import annotations

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from collections.abc import Callable

# Outside a task, only this switch in the environment lets a hook read connections from Airflow's database.
SERVER_CONTEXT = {"_AIRFLOW_PROCESS_CONTEXT": "server"}


@dataclass(frozen=True)
class DagRunStatus:
    """The state of a DAG run, and of its DAG."""

    state: str
    is_paused: bool
    # The DAG is no longer defined, so the scheduler leaves its runs as they are.
    is_stale: bool

    @property
    def has_ended(self) -> bool:
        return self.state in ("success", "failed")


def dag_run_status(dag_id: str, dag_run_id: str) -> DagRunStatus | None:
    """Read a DAG run's status from Airflow's database, or return None if there is no such run.

    The public way, the REST API, would need a user's credentials.
    """
    from airflow.models.dag import DagModel
    from airflow.models.dagrun import DagRun
    from airflow.utils.session import create_session
    from sqlalchemy import select

    query = (
        select(DagRun.state, DagModel.is_paused, DagModel.is_stale)
        .join(DagModel, DagModel.dag_id == DagRun.dag_id)
        .where(DagRun.dag_id == dag_id, DagRun.run_id == dag_run_id)
    )
    with create_session(scoped=False) as session:
        row = session.execute(query).first()
    return None if row is None else DagRunStatus(*row)


@dataclass(frozen=True)
class DagStatus:
    """Whether a DAG is paused, and whether one of its runs is queued or running."""

    is_paused: bool
    is_active: bool


def dag_status(dag_id: str) -> DagStatus | None:
    """Read a DAG's status from Airflow's database, or return None if it has never had such a DAG."""
    from airflow.models.dag import DagModel
    from airflow.models.dagrun import DagRun
    from airflow.utils.session import create_session
    from sqlalchemy import select

    active = select(DagRun.id).where(DagRun.dag_id == dag_id, DagRun.state.in_(["queued", "running"]))
    with create_session(scoped=False) as session:
        row = session.execute(select(DagModel.is_paused, active.exists()).filter_by(dag_id=dag_id)).first()
    return None if row is None else DagStatus(*row)


def trigger_dag_run(dag_id: str, dag_run_id: str, user: str, conf: dict[str, str], unpauses: bool) -> bool:
    """Do what "Trigger" does in the UI, unless that run exists. Returns False if the DAG does not yet."""
    from airflow.api.common.trigger_dag import trigger_dag
    from airflow.exceptions import DagNotFound, DagRunAlreadyExists
    from airflow.models.dag import DagModel
    from airflow.utils.session import create_session
    from airflow.utils.types import DagRunTriggeredByType
    from sqlalchemy import update

    try:
        with create_session(scoped=False) as session:
            trigger_dag(
                dag_id,
                triggered_by=DagRunTriggeredByType.UI,
                triggering_user_name=user,
                run_id=dag_run_id,
                conf=conf,
                session=session,
            )
            if unpauses:
                session.execute(update(DagModel).filter_by(dag_id=dag_id).values(is_paused=False))
    except DagNotFound:
        return False
    except DagRunAlreadyExists:
        pass
    return True


def task_states(dag_id: str, dag_run_id: str) -> set[tuple[str, str | None]]:
    """Return the id and the state of each task of the DAG run."""
    from airflow.models.taskinstance import TaskInstance
    from airflow.utils.session import create_session
    from sqlalchemy import select

    query = select(TaskInstance.task_id, TaskInstance.state).filter_by(dag_id=dag_id, run_id=dag_run_id)
    with create_session(scoped=False) as session:
        return {(task_id, state) for task_id, state in session.execute(query)}


def fail_dag_run(dag_id: str, dag_run_id: str) -> None:
    """Do what "Mark as failed" does in the UI."""
    from airflow.api.common.mark_tasks import set_dag_run_state_to_failed
    from airflow.models.serialized_dag import SerializedDagModel
    from airflow.utils.session import create_session

    with create_session(scoped=False) as session:
        dag = SerializedDagModel.get_dag(dag_id, session=session)
        if dag is not None:
            set_dag_run_state_to_failed(dag=dag, run_id=dag_run_id, commit=True, session=session)


def bundle_storage_folder() -> Path:
    """Return where this host keeps its copies of remote DAG bundles, such as Git clones."""
    from airflow.dag_processing.bundles.base import get_bundle_storage_root_path

    return Path(get_bundle_storage_root_path())  # type: ignore[no-untyped-call]


def login_dependency() -> Callable[..., Any]:
    """Return a FastAPI dependency that gives the logged-in user, and refuses a request without one."""
    from airflow.api_fastapi.core_api.security import get_user

    return get_user


def may_access_runs(user: Any, method: Literal["GET", "PUT", "POST"], dag_id: str) -> bool:
    """Ask Airflow's auth manager whether the user may read, change or start this DAG's runs."""
    from airflow.api_fastapi.app import get_auth_manager
    from airflow.api_fastapi.auth.managers.models.resource_details import DagAccessEntity, DagDetails
    from airflow.models.dag import DagModel

    details = DagDetails(id=dag_id, team_name=DagModel.get_team_name(dag_id))
    return get_auth_manager().is_authorized_dag(
        method=method, access_entity=DagAccessEntity.RUN, details=details, user=user
    )


def may_edit_every_dag(user: Any) -> bool:
    """Ask Airflow's auth manager whether the user may edit DAGs in general, and not only named ones."""
    from airflow.api_fastapi.app import get_auth_manager

    return get_auth_manager().is_authorized_dag(method="PUT", user=user)


def serve_only_the_newest_task_api() -> None:
    """Spare `DAG.test` the seconds in which it builds the task API once for each older client."""
    from airflow.api_fastapi.execution_api import versions
    from airflow.api_fastapi.execution_api.routes import execution_api_router as router
    from airflow.sdk.api.datamodels._generated import API_VERSION
    from cadwyn import HeadVersion, Version, VersionBundle
    from cadwyn.route_generation import _DELETED_ROUTE_TAG as RETIRED

    if versions.bundle.versions[0].value == API_VERSION:
        versions.bundle = VersionBundle(HeadVersion(), Version(API_VERSION))
        router.routes = [route for route in router.routes if RETIRED not in getattr(route, "tags", ())]


def mask_secrets_in_logs() -> None:
    """Mask secrets in the logs of `DAG.test`, as a scheduler does for its tasks."""
    import structlog
    from airflow.sdk._shared.secrets_masker import _secrets_masker
    from airflow.sdk.log import mask_logs

    structlog.get_config()["processors"].insert(-1, mask_logs)
    for handler in logging.getLogger().handlers:
        handler.addFilter(_secrets_masker())
