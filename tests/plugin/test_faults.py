"""Whatever is done to a DAG run, Airflow, benchgrid and the workers soon agree, locally and on Slurm.

The scenarios spend most of their time waiting, so they run side by side in one real Airflow. Each has a
study of its name, and is reported as a test of its own.
"""

import json
import signal
import sqlite3
import threading
import time
import zlib
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from http.server import BaseHTTPRequestHandler

import psutil
import pytest

from bench._home import Home
from bench._runs.state import run_states
from benchgrid_airflow._environment import database_file
from tests.support.airflow_up import Up, eventually, run_path
from tests.support.mirror import serve
from tests.support.slurm_lab import free_port, running_lab
from tests.support.studies import SCORES, Gate, compute, rows, write_study

pytestmark = pytest.mark.slow_fault

MY_LEARNER = """
from sklearn.naive_bayes import GaussianNB

class Mine(GaussianNB):
    def predict(self, X):
        return super().predict(X) {}
"""
# While the file `slow` exists, Airflow gives a parse next to no time.
IMPATIENCE = """
import os

def get_dagbag_import_timeout(dag_file_path):
    return 0.001 if os.path.exists(os.path.join(os.environ["AIRFLOW_HOME"], "slow")) else 120
"""
SCENARIOS = {}


def scenario(play):
    SCENARIOS[play.__name__] = play
    return play


class Scene:
    """One study in the shared Airflow."""

    def __init__(self, name, up, lab):
        self.name, self.up, self.lab = name, up, lab
        self.gate = Gate(up.home.root.parent / f"gate-{name}")

    def write(self, **settings):
        """Each study has a seed of its own, so that none reuses another's results."""
        seed = zlib.crc32(self.name.encode()) % 10**6
        # Written aside and moved, so that no task of another scenario reads half a file.
        draft = write_study(self.gate.folder, name=self.name, seed=seed, **settings)
        for path in (draft.with_name("troubled.py"), draft):
            path.replace(self.up.home.studies / path.name)
        return self.up.home.studies / draft.name

    def hold(self, cluster="local"):
        """A DAG run whose sensor waits for a worker that stands at the gate."""
        self.gate.close()
        self.study = self.write(learners=["gaussian_nb", self.gate.learner])
        self.run = self.up.trigger(self.name, cluster=cluster)
        eventually(self.gate.held)
        eventually(lambda: self.up.state(f"{self.run}/taskInstances/wait") == "up_for_reschedule")

    def states(self):
        return [state for state in run_states(self.up.home) if state.study == self.name]

    def status(self):
        return json.loads(self.up.command("status", self.states()[-1].run_id, "--format=json").stdout)[0]

    def rows(self, columns, table):
        return rows(f"SELECT {columns} FROM {table} WHERE study = '{self.name}' ORDER BY ALL", self.up.home)

    def assert_no_worker_is_left(self):
        """Neither a process that names one of the runs, nor a task in Slurm's queue."""
        run_ids = [state.run_id for state in self.states()]

        def left():
            commands = [" ".join(each.info["cmdline"] or ()) for each in psutil.process_iter(["cmdline"])]
            workers = [command for command in commands if "bench._worker" in command]
            return [text for text in workers + self.lab.queue("%j") if any(each in text for each in run_ids)]

        eventually(lambda: not left())

    def assert_stopped(self, message):
        eventually(lambda: [state.state for state in self.states()] == ["cancelled"])
        self.assert_no_worker_is_left()
        eventually(lambda: self.rows("state", "runs") == [("cancelled",)])
        assert message in self.states()[0].message
        assert not self.states()[0].is_staged


@scenario
def marked_as_failed(scene):
    scene.hold()
    scene.up.mark(scene.run, "failed")
    scene.assert_stopped("its DAG run ended as failed")
    time.sleep(20)
    assert scene.up.state(scene.run) == "failed"
    assert "its DAG run ended as failed" in scene.up.report_tab(scene.run).text


@scenario
def marked_as_failed_while_the_scheduler_looks(scene):
    """Writes what that race leaves in Airflow's database, as it cannot be brought about at will."""
    scene.hold()
    with closing(sqlite3.connect(database_file(scene.up.home), timeout=120)) as database, database:
        for statement in (
            "UPDATE task_instance SET state = 'skipped' WHERE dag_id = ? AND state IS NULL",
            "UPDATE task_instance SET state = 'failed' WHERE dag_id = ? AND task_id = 'wait'",
            "UPDATE dag_run SET state = 'success' WHERE dag_id = ?",
        ):
            database.execute(statement, [scene.name])
    scene.assert_stopped("its DAG run ended as failed")
    assert scene.up.state(scene.run) == "failed"


@scenario
def marked_as_success(scene):
    scene.hold()
    scene.up.mark(scene.run, "success")
    scene.assert_stopped("its DAG run ended as success")
    assert scene.up.state(scene.run) == "success"


@scenario
def paused_and_marked_as_failed(scene):
    scene.hold()
    scene.up.pause(scene.name)
    eventually(lambda: "its DAG is paused" in scene.up.report_tab(scene.run).text)
    status = scene.status()
    assert (status["eta_seconds"], "paused" in status["progress"]) == (None, True)
    scene.up.mark(scene.run, "failed")
    scene.assert_stopped("its DAG run ended as failed")
    assert scene.up.state(scene.run) == "failed"


@scenario
def paused_and_stopped_from_the_page(scene):
    scene.hold()
    scene.up.pause(scene.name)
    address = f"/runs/{scene.states()[0].run_id}/stop"
    assert scene.up.pages.post(address).status_code == 403
    scene.up.pages.post(address, headers={"X-Requested-With": "test"}).raise_for_status()
    scene.assert_stopped("was cancelled")
    assert scene.up.outcome(scene.run) == "failed"


@scenario
def dag_deleted(scene):
    scene.hold()
    # Airflow refuses while the sensor is polling.
    eventually(lambda: scene.up.api.delete(f"/dags/{scene.name}").is_success)
    scene.assert_stopped("its DAG run was deleted")
    status = scene.status()
    assert (status["state"], status["eta_seconds"]) == ("cancelled", None)


@scenario
def study_file_removed(scene):
    scene.hold()
    scene.study.unlink()
    scene.assert_stopped("stopped before its jobs were done")
    assert scene.up.outcome(scene.run) == "failed"


@scenario
def typo_in_a_running_study(scene):
    scene.hold()
    scene.study.write_text(scene.study.read_text() + "learners: [lda\n")
    eventually(lambda: "is broken" in scene.up.wait_for_dag(scene.name)["dag_display_name"])
    second = scene.up.trigger(scene.name)
    scene.gate.open()
    assert (scene.up.outcome(scene.run), scene.up.outcome(second)) == ("success", "failed")
    assert [(state.state, state.submitted) for state in scene.states()] == [("finished", 1)]
    assert scene.study.name in scene.up.report_tab(second).text
    scene.assert_no_worker_is_left()


@scenario
def typo_in_a_scheduled_study(scene):
    def ended():
        return [run for run in scene.up.runs(scene.name) if run["end_date"]]

    study = scene.write(schedule="60s")
    eventually(scene.states)
    study.write_text(study.read_text().replace("60s", "[60s"))
    eventually(lambda: [run["state"] for run in ended()].count("failed") >= 2)
    scene.up.pause(scene.name)
    first, *_, last = runs = ended()
    assert {run["run_type"] for run in runs} == {"scheduled"}
    assert (first["state"], last["state"]) == ("success", "failed")
    assert first["end_date"] <= runs[1]["start_date"]
    assert study.name in last["note"]
    scene.assert_no_worker_is_left()


@scenario
def cleared_after_a_regression(scene):
    up, source = scene.up, scene.up.home.studies / "mine.py"
    settings = {"learners": ["lda", "mine.Mine"], "resampling": {"iterations": 5}, "fail_on_regression": True}
    scene.write(**settings)
    source.write_text(MY_LEARNER.format(""))
    up.command("run", scene.name, "--no-airflow")
    source.write_text(MY_LEARNER.format("* 0"))
    scene.write(**settings, schedule="12h")
    up.wait_for_dag(scene.name)
    run = run_path(eventually(lambda: up.runs(scene.name))[0])
    assert up.outcome(run) == "failed"
    errors = [line["event"] for line in up.log_lines(run, "report") if line.get("level") == "error"]
    [alarm] = [text for text in errors if "worse" in text]
    assert ("Mine" in alarm, "code" in alarm, "lda" in alarm) == (True, True, False)
    before, worse = scene.states()
    assert worse.to_compute == 5

    up.api.post(f"{run}/clear", json={"dry_run": False}).raise_for_status()
    assert up.outcome(run) == "failed"
    assert up.api.get(f"{run}/taskInstances/report").json()["try_number"] == 2
    assert [state.run_id for state in scene.states()] == [before.run_id, worse.run_id]
    # The tab says what has become of the alarm, and frames the report.
    tab, framed = up.report_tab(run).text, f"/runs/{worse.run_id}/files/report.html"
    assert ("open alarm" in tab, f'<iframe src="/benchgrid{framed}"' in tab) == (True, True)
    report = up.pages.get(framed).text
    assert ("Mine got worse" in report, "Nothing changed" in report) == (True, False)
    assert "Mine got worse" in up.pages.get(f"/studies/{scene.name}").text
    scene.assert_no_worker_is_left()


@scenario
def source_down_for_longer_than_one_task_tries(scene):
    is_back = threading.Event()
    table = ("spent,left\n" + "".join(f"{row % 7 / 2},{row % 2}\n" for row in range(40))).encode()

    class Source(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if is_back.is_set() else 503)
            self.send_header("Content-Length", str(len(table)))
            self.end_headers()
            self.wfile.write(table)

    with serve(Source, scene.up.mirror_port) as url:
        scene.write(datasets=[{"url": f"{url}/churn.csv", "target": "left"}])
        run = scene.up.trigger(scene.name)
        eventually(lambda: scene.up.state(f"{run}/taskInstances/fetch/0") in ("up_for_retry", "skipped"))
        is_back.set()
        assert scene.up.outcome(run) == "success"
    assert scene.up.api.get(f"{run}/taskInstances/fetch/0").json()["try_number"] > 1


@scenario
def marked_as_failed_on_slurm(scene):
    scene.hold("lab")
    scene.up.mark(scene.run, "failed")
    scene.assert_stopped("its DAG run ended as failed")
    assert scene.up.state(scene.run) == "failed"
    assert ("gaussian_nb",) in scene.rows("learner", "results")


@scenario
def cancelled_from_a_terminal_on_slurm(scene):
    scene.hold("lab")
    scene.up.command("cancel", scene.name)
    assert scene.up.outcome(scene.run) == "failed"
    assert "was cancelled" in scene.up.log(scene.run, "wait")
    scene.assert_stopped("was cancelled")


@pytest.fixture(scope="module")
def stage(tmp_path_factory):
    up = Up(Home.open(tmp_path_factory.mktemp("faults") / "home"))
    up.mirror_port = free_port()
    up.environment["BENCHGRID_MIRROR"] = f"http://127.0.0.1:{up.mirror_port}"
    with running_lab(cpus=8) as lab:
        lab.write_cluster(up.home, ssh=None, ssh_connection="lab")
        (up.home.airflow / "config").mkdir(parents=True)
        (up.home.airflow / "config" / "airflow_local_settings.py").write_text(IMPATIENCE)
        try:
            up.start()
            extra = json.dumps({"key_file": str(lab.folder / "user_key"), "host_key": lab.host_key})
            connection = {
                "connection_id": "lab",
                "conn_type": "ssh",
                "host": "127.0.0.1",
                "port": lab.ssh_port,
            }
            up.api.post(
                "/connections", json=connection | {"login": lab.user, "extra": extra}
            ).raise_for_status()
            yield up, lab
        finally:
            up.stop()


@pytest.fixture(scope="module")
def played(stage, request):
    """The scenarios that were selected, each played to its end."""
    selected = [
        item.callspec.params["name"]
        for item in request.session.items
        if getattr(item, "function", None) is test_scenario
    ]
    with ThreadPoolExecutor(len(SCENARIOS)) as pool:
        outcomes = {name: pool.submit(SCENARIOS[name], Scene(name, *stage)) for name in selected}
        wait(outcomes.values())
    return outcomes


@pytest.mark.parametrize("name", SCENARIOS)
def test_scenario(played, name):
    played[name].result()


def test_a_parse_that_times_out_leaves_a_running_study_running(stage):
    scene = Scene("unparsed", *stage)
    up, slow = scene.up, scene.up.home.airflow / "slow"
    scene.hold()
    slow.touch()
    try:
        eventually(lambda: "cannot parse its DAG" in up.report_tab(scene.run).text)
        assert "timeout" in up.api.get("/importErrors").text.lower()
        # Longer than the watchdog waits before it believes that a study is gone.
        time.sleep(15)
    finally:
        slow.unlink()
    scene.gate.open()
    assert up.outcome(scene.run) == "success"
    assert [(state.state, state.submitted) for state in scene.states()] == [("finished", 1)]


def test_the_sensor_cleared_and_then_airflow_killed_and_restarted(stage, tmp_path):
    scene = Scene("restarted", *stage)
    up, undisturbed = scene.up, Home.open(tmp_path / "undisturbed")
    compute(undisturbed, scene.write(learners=["gaussian_nb", scene.gate.learner]))
    scene.hold("lab")
    clearing = {"dag_run_id": scene.run.rpartition("/")[2], "task_ids": ["wait"], "include_downstream": True}
    cleared = up.api.post(
        "/dags/restarted/clearTaskInstances", json=clearing | {"dry_run": False, "only_failed": False}
    )
    assert "wait" in [each["task_id"] for each in cleared.json()["task_instances"]]
    while up.state(f"{scene.run}/taskInstances/wait") not in ("running", "up_for_reschedule"):
        time.sleep(0.2)
    up.kill()
    scene.gate.open()
    up.start()
    assert up.outcome(scene.run) == "success"
    assert scene.rows(SCORES, "results") == rows(f"SELECT {SCORES} FROM results ORDER BY ALL", undisturbed)
    [state] = scene.states()
    assert state.submitted == 1
    assert rows(f"SELECT count(*) FROM records WHERE run_id = '{state.run_id}'", up.home) == [(4,)]
    scene.assert_no_worker_is_left()


def test_a_scheduler_that_crashes_is_started_again_with_one_watchdog(stage):
    up, _ = stage

    def children(parent, word):
        return [each for each in parent.children() if word in " ".join(each.cmdline())]

    command = psutil.Process(up.process.pid)
    [scheduler] = children(command, "airflow scheduler")
    [watchdog] = children(scheduler, "_watchdog")
    scheduler.kill()
    eventually(lambda: not watchdog.is_running())
    eventually(lambda: any(children(each, "_watchdog") for each in children(command, "airflow scheduler")))
    assert up.process.poll() is None


def test_no_process_is_left_after_sigint(stage):
    up, _ = stage
    assert up.stop(signal.SIGINT) == []
    assert up.process.returncode == 0
