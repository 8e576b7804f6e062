"""A study's stages as tasks: in the study's own DAG, or as a group in a user's."""

from __future__ import annotations

import inspect
import os
from datetime import timedelta
from pathlib import Path
from typing import Any
from urllib.parse import quote

from airflow.sdk import Asset, TaskGroup

from bench._home import Home
from benchgrid_airflow import _tasks as tasks
from benchgrid_airflow._context import TASK_SCOPES, TaskScope, command_request
from benchgrid_airflow._study_summaries import StudySummary, dag_id_of, summary_of


def retrying() -> dict[str, Any]:
    """Every task can be repeated safely. A command has a user watching, who should hear at once."""
    return {"retries": 0 if command_request() else 3, "retry_delay": timedelta(seconds=20)}


def add_stages(group: TaskGroup, study: StudySummary) -> None:
    """`group` is the one that new tasks join by now."""
    # Airflow stores no DAG of a file in which one asset's name is not ASCII.
    asset = f"benchgrid-{quote(dag_id_of(study.name))}"
    chosen = tasks.choose_datasets()
    fetched = tasks.fetch.expand(place=chosen)
    run_id: Any = tasks.plan()
    waited = tasks.WaitForJobs(task_id="wait", benchgrid_run=run_id)
    loaded: Any = tasks.load.override(outlets=[Asset(asset)])(run_id)

    [chosen, fetched] >> run_id >> tasks.submit(run_id) >> waited >> loaded
    before_answer = loaded >> [tasks.statistics(run_id), tasks.time_analysis(run_id)]
    if study.publishes:
        before_answer = [before_answer >> tasks.publish(run_id)]
    answered = tasks.answer.override(outlets=[Asset(f"{asset}-answer")])()
    before_answer >> answered
    # It is the last task that can fail, and so decides the DAG run's state. `notify` must not follow it.
    [*before_answer, answered] >> tasks.report(run_id)
    if study.notify:
        answered >> tasks.notify()
    waited >> tasks.cancel_leftovers()
    for task in group:
        TASK_SCOPES[group.dag.dag_id, task.node_id] = TaskScope(study, group.group_id)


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
