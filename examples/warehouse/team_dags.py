"""A team's own DAGs: one fills the training table, and one acts on the study's answer."""

from airflow.sdk import DAG, Asset, task

ANSWER = Asset("benchgrid-churn-answer")
MADE_UP_CUSTOMERS = """
    DROP TABLE IF EXISTS customers;
    CREATE TABLE customers AS
    SELECT months, calls, random() < 1 / (1 + exp(months / 10.0 - calls / 2.0)) AS "left"
    FROM (
        SELECT floor(random() * 60) AS months, round((random() * 8)::numeric, 2) AS calls
        FROM generate_series(1, 600)
    ) AS made_up
"""

with DAG("fill_warehouse"):

    @task(outlets=[Asset("training_table")])
    def fill():
        from airflow.providers.postgres.hooks.postgres import PostgresHook

        PostgresHook("warehouse").run(MADE_UP_CUSTOMERS)

    fill()

with DAG("deploy", schedule=[ANSWER]):

    @task
    def roll_out(triggering_asset_events):
        answer = triggering_asset_events[ANSWER][-1].extra
        print(answer["answer"])
        return answer["model"]

    roll_out()
