"""One Airflow DAG per benchgrid study."""

from typing import Any

from airflow.sdk import DAG

from benchgrid_airflow import _tasks as tasks
from benchgrid_airflow._discovery import KnownStudy, discover


def study_dag(study: KnownStudy) -> DAG:
    with DAG(study.dag_id, **study.dag_options()) as dag:
        fetched = tasks.fetch.expand(place=tasks.choose_datasets())
        run_id: Any = tasks.plan()
        waited = tasks.WaitForJobs(task_id="wait", benchgrid_run=run_id)
        loaded = tasks.load.override(outlets=[study.asset])(run_id)

        fetched >> run_id >> tasks.submit(run_id) >> waited >> loaded
        loaded >> [tasks.statistics(run_id), tasks.time_analysis(run_id)] >> tasks.report(run_id)
        waited >> tasks.cancel_leftovers()
    return dag


for found in discover():
    globals()[f"study:{found.dag_id}"] = study_dag(found)
