"""A study's stages as tasks: in the study's own DAG, or as a group in a user's."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path
from typing import Any
from urllib.parse import quote

from airflow.sdk import Asset, TaskGroup

from bench._home import Home
from bench._runs.stages import Stage, stage_graph
from benchgrid_airflow import _tasks as tasks
from benchgrid_airflow._context import TASK_SCOPES, TaskScope, command_request
from benchgrid_airflow._study_summaries import StudySummary, dag_id_of, summary_of


def retrying() -> dict[str, Any]:
    """Return the tasks' retry settings.

    Every task can be repeated safely. A command has a user watching, who should hear of an error at once.
    """
    return {"retries": 0 if command_request() else 3, "retry_delay": timedelta(seconds=20)}


def add_stages(group: TaskGroup, study: StudySummary) -> None:
    """Add a task for each of the study's stages. `group` is the one that new tasks join at this point."""
    # Airflow stores no DAG of a file in which one asset's name is not ASCII.
    asset = f"benchgrid-{quote(dag_id_of(study.name))}"
    added: dict[Stage, Any] = {}
    for stage, upstream in stage_graph(publishes=study.publishes, notifies=bool(study.notify)).items():
        added[stage] = _new_task(stage, added, asset)
        for earlier in upstream:
            added[earlier] >> added[stage]
    for task in group:
        TASK_SCOPES[group.dag.dag_id, task.node_id] = TaskScope(study, group.group_id)


def _new_task(stage: Stage, added: dict[Stage, Any], asset: str) -> Any:
    """Create a stage's task, with the results of the `added` tasks that it takes as arguments."""
    run_id: Any = added.get(Stage.PLAN)
    factories: dict[Stage, Callable[[], Any]] = {
        Stage.CHOOSE_DATASETS: tasks.choose_datasets,
        Stage.FETCH: lambda: tasks.fetch.expand(position=added[Stage.CHOOSE_DATASETS]),
        Stage.PLAN: tasks.plan,
        Stage.SUBMIT: lambda: tasks.submit(run_id),
        Stage.WAIT: lambda: tasks.WaitForJobs(task_id=Stage.WAIT.value, benchgrid_run=run_id),
        Stage.CANCEL_LEFTOVERS: tasks.cancel_leftovers,
        Stage.LOAD: lambda: tasks.load.override(outlets=[Asset(asset)])(run_id),
        Stage.STATISTICS: lambda: tasks.statistics(run_id),
        Stage.TIME_ANALYSIS: lambda: tasks.time_analysis(run_id),
        Stage.PUBLISH: lambda: tasks.publish(run_id),
        Stage.ANSWER: lambda: tasks.answer.override(outlets=[Asset(f"{asset}-answer")])(),
        Stage.REPORT: lambda: tasks.report(run_id),
        Stage.NOTIFY: tasks.notify,
    }
    return factories[stage]()


class StudyTaskGroup(TaskGroup):
    """A study's stages inside your own DAG. Tasks that follow it run if the study has succeeded.

    `study` is a built-in name, a name in the home's `studies/`, or a file. A relative path is taken from the
    DAG file's folder. `group_id` defaults to the study's name, and other options are those of `TaskGroup`.
    An error in the study's file fails the group's first task, and leaves the DAG as it is.
    """

    def __init__(self, study: str | os.PathLike[str], group_id: str | None = None, **options: Any) -> None:
        caller = Path(inspect.stack(0)[1].filename)
        summary = summary_of(Home.locate(), study, caller.parent)
        options["default_args"] = retrying() | options.get("default_args", {})
        super().__init__(group_id=group_id or dag_id_of(summary.name).replace(".", "_"), **options)
        with self.dag, self:
            add_stages(self, summary)
