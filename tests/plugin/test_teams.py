"""A team's weeks with a real scheduler, and the example that goes from a warehouse to a model registry.

Both share one Airflow. Every server is on loopback, and every password is made up.
"""

import json
import pickle
import shutil
import subprocess
import sys
from contextlib import ExitStack

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from bench._home import Home
from bench._runs.state import run_states
from tests.support.airflow_up import Up, eventually, run_path
from tests.support.needs import ROOT
from tests.support.postgres import running_postgres
from tests.support.slurm_lab import free_port
from tests.support.studies import rows, write_study

pytestmark = pytest.mark.slow_fault

EXAMPLE = ROOT / "examples" / "warehouse"
PASSWORD = "made-up-pass-5120"
SLACK = "airflow.providers.slack.notifications.slack_webhook.SlackWebhookNotifier"
WEEKLY = {
    "name": "weekly",
    "datasets": [{"path": "customers.csv", "target": "left"}],
    "learners": [{"name": "champion", "model": "churn.model", "trained_until": "2026-02-01"}, "logistic"],
    "metric": "auc",
    "resampling": {"kind": "time", "column": "day", "period": "7d", "last": 3, "train_window": "2w"},
    "compare": {"control": "champion", "rope": 0.005},
    "schedule": {"assets": ["customers"]},
    "fail_on_regression": True,
    "publish": {"path": "churn.model"},
    "notify": [{"use": SLACK, "params": {"slack_webhook_conn_id": "team"}}],
}


def week(number, cause="spent"):
    """Who leaves depends on the column `cause`."""
    random = np.random.default_rng(number)
    table = pd.DataFrame(random.normal(size=(350, 3)).round(3), columns=["spent", "calls", "age"])
    table["left"] = 1.5 * table[cause] + random.normal(size=350) > 0
    monday = pd.Timestamp("2026-01-05") + pd.Timedelta(weeks=number)
    return table.assign(day=pd.date_range(monday, periods=7).repeat(50))


@pytest.fixture(scope="module")
def up(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("teams"), free_port()
    up = Up(Home.open(folder / "home"))
    write_study(up.home.studies, **WEEKLY)
    (up.home.airflow / "dags").mkdir(parents=True)
    shutil.copy(EXAMPLE / "churn.yaml", up.home.studies)
    shutil.copy(EXAMPLE / "team_dags.py", up.home.airflow / "dags")
    with ExitStack() as stack:
        chat = stack.enter_context((folder / "chat").open("w"))
        webhook = subprocess.Popen([sys.executable, EXAMPLE / "webhook.py", str(port)], stdout=chat)
        stack.enter_context(webhook)
        stack.callback(webhook.terminate)
        up.chat = stack.enter_context((folder / "chat").open())
        hook = {"conn_type": "slackwebhook", "password": f"http://127.0.0.1:{port}/{PASSWORD}"}
        up.environment |= {
            "AIRFLOW_CONN_WAREHOUSE": stack.enter_context(running_postgres(PASSWORD)),
            "AIRFLOW_CONN_TEAM": json.dumps(hook),
            "MLFLOW_TRACKING_URI": f"sqlite:///{folder}/mlflow.db",
            "MLFLOW_DISABLE_TELEMETRY": "true",
        }
        stack.callback(up.stop)
        up.start()
        yield up


def test_the_example_goes_from_postgresql_to_the_chat_the_registry_and_a_waiting_dag(up):
    for dag_id in ("churn", "deploy"):
        up.wait_for_dag(dag_id)
    assert up.outcome(up.trigger("fill_warehouse")) == "success"
    [run] = eventually(lambda: up.runs("churn"))
    assert (run["run_type"], up.outcome(run_path(run))) == ("asset_triggered", "success")
    message = up.chat.read()
    for text in ("churn has a new answer", "mean AUC", "models:/churn/1", f"{up.url}/benchgrid/runs/"):
        assert text in message
    [woken] = map(run_path, eventually(lambda: up.runs("deploy")))
    assert up.outcome(woken) == "success"
    returned = up.api.get(f"{woken}/taskInstances/roll_out/xcomEntries/return_value")
    assert returned.json()["value"] == "models:/churn/1"

    predict = (
        "import mlflow, pandas; customers = pandas.DataFrame({'months': [1.0, 59.0], 'calls': [8.0, 0.0]});"
        "print(*mlflow.pyfunc.load_model('models:/churn/1').predict(customers))"
    )
    predicted = subprocess.check_output([sys.executable, "-c", predict], env=up.environment, text=True)
    assert predicted.lower().split() == ["true", "false"]
    stored = (path for path in up.home.root.parent.rglob("*") if path.is_file())
    assert not [path for path in stored if PASSWORD.encode() in path.read_bytes()]


def test_each_week_has_the_right_colour_message_and_model(up):
    weeks, model = [week(number) for number in range(8)], up.home.studies / "churn.model"
    early = pd.concat(weeks[:4])
    old = pickle.dumps(LogisticRegression().fit(early[["spent", "calls"]], early["left"]))
    model.write_bytes(old)
    up.wait_for_dag("weekly")
    [asset] = up.api.get("/assets", params={"name_pattern": "customers"}).json()["assets"]

    def after(*new_weeks, colour):
        """The DAG run that the new rows bring about, its message, and the jobs that it computed."""
        weeks.extend(new_weeks)
        pd.concat(weeks).to_csv(up.home.studies / "customers.csv", index=False)
        earlier = len(up.runs("weekly"))
        up.api.post("/assets/events", json={"asset_id": asset["id"]}).raise_for_status()
        [run] = map(run_path, eventually(lambda: up.runs("weekly")[earlier:]))
        assert up.outcome(run) == colour, up.api.get(run).json()["note"]
        return run, up.chat.read(), run_states(up.home)[-1].to_compute

    assert "keep champion" in after(colour="success")[1]
    assert after(week(8), colour="success")[1:] == ("", 2)

    run, message, _ = after(week(9).assign(age=np.nan), colour="failed")
    assert "Nothing was published, as an alarm about the data is open" in message
    views = (up.log(run, "report"), up.api.get(run).json()["note"], up.pages.get("/").text)
    for text in (message, *views, up.command("status").stdout):
        assert "is blank in 100% of the period from 2026-03-09" in text
    assert rows("SELECT kind, feature FROM alarms", up.home) == [("blank", "age")]

    weeks[-1] = week(9)
    assert "the alarms of weekly have ended" in after(week(10), colour="success")[1]

    assert "champion got worse" in after(week(11, "calls"), colour="failed")[1]
    assert model.read_bytes() == old

    _, message, _ = after(*(week(number, "calls") for number in range(12, 16)), colour="failed")
    for text in ("champion got worse", "Use logistic", f"Published logistic as {model}"):
        assert text in message
    assert model.with_name("churn.previous.model").read_bytes() == old

    assert "Closed: champion got worse" in up.command("accept", "weekly").stdout
    _, message, computed = after(week(16, "calls"), colour="success")
    assert ("keep champion" in message, computed) == (True, 2)
    # The promoted model is scored on the one week that it has not seen.
    champion = "SELECT period_start::DATE::TEXT, auc > 0.85 FROM results WHERE learner = 'champion'"
    assert rows(champion, up.home) == [("2026-04-27", True)]
