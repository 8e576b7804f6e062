"""The Airflow DAG that does what users ask for on benchgrid's pages."""

from airflow.sdk import DAG, Param, get_current_context, task

from bench._home import Home
from benchgrid_airflow._actions.store import ACTIONS_DAG, ID_PATTERN

with DAG(
    ACTIONS_DAG,
    description="Accepts, rolls back, reads, fits and predicts for benchgrid's pages, which start its runs.",
    params={"action": Param(None, type=["string", "null"], pattern=f"^{ID_PATTERN}$", title="Action's id")},
    is_paused_upon_creation=False,
):
    # Somebody is waiting for it.
    @task(retries=0, priority_weight=1000)
    def perform() -> None:
        """Carry out the action that a page has stored."""
        from benchgrid_airflow._actions import performing

        performing.perform(Home.open(), str(get_current_context()["params"]["action"]))

    perform()
