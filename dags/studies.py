"""One Airflow DAG per benchgrid study."""

from airflow.sdk import DAG

from benchgrid_airflow._discovery import KnownStudy, discover
from benchgrid_airflow._task_group import add_stages


def study_dag(study: KnownStudy) -> DAG:
    with DAG(study.dag_id, **study.dag_options()) as dag:
        add_stages(dag.task_group, study.summary)
    return dag


for known in discover():
    try:
        globals()[f"study:{known.dag_id}"] = study_dag(known)
    except Exception as error:
        # What Airflow refuses in one study must not take the others' DAGs away.
        globals()[f"study:{known.dag_id}"] = study_dag(known.refused(error))
