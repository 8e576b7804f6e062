"""A run that is still fetching shows in `status`, and `cancel` stops it."""

import json
import signal
import socket
import subprocess
import threading

import pytest

from bench._cli import control
from bench._errors import IncompleteRunError
from bench._runs.planning import fetching, planner, unplanned
from bench._runs.request import new_request
from bench._runs.state import run_states
from tests.support.studies import COMMAND, write_study

ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) AS x, 1 AS y FROM n"


@pytest.fixture
def silent_server(monkeypatch):
    """It takes a download's connection, and never answers."""
    monkeypatch.delenv("BENCHGRID_MIRROR")
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(120)
        yield server


def hanging_study(folder, server):
    url = f"http://127.0.0.1:{server.getsockname()[1]}/table.csv"
    return write_study(folder, datasets=[{"url": url, "target": "y"}])


def test_a_download_is_listed_and_cancelled_and_no_retry_follows(home, tmp_path, silent_server, capsys):
    study = hanging_study(tmp_path, silent_server)
    request = new_request(home, study, driver="airflow:tiny:manual__1")
    handler, connections = signal.getsignal(signal.SIGINT), []

    def look_and_cancel():
        connections.append(silent_server.accept())
        control.status("tiny", "json")
        control.cancel(str(study))

    thread = threading.Thread(target=look_and_cancel)
    thread.start()
    with pytest.raises(IncompleteRunError, match="cancelled before it had a plan"):
        fetching.fetch(home, request, 0, lambda line: None, has_retries_left=True)
    thread.join()
    status, cancelled = capsys.readouterr().out.splitlines()
    assert [(row["study"], row["state"]) for row in json.loads(status)] == [("tiny", "fetching")]
    assert cancelled == "Cancelled the run of tiny, which was fetching its data."
    with pytest.raises(IncompleteRunError, match="cancelled"):
        planner.plan(home, request, print)
    assert (unplanned.unplanned_runs(home), signal.getsignal(signal.SIGINT)) == ([], handler)


def test_a_cancel_that_meets_the_end_of_planning_cancels_the_run(home, tmp_path):
    request = new_request(home, write_study(tmp_path))

    def cancel_at_the_last_line(line):
        if line.startswith("Run "):
            unplanned.ask_to_cancel(home, request.driver)

    planner.plan(home, request, cancel_at_the_last_line)
    assert [state.state for state in run_states(home)] == ["cancelled"]


@pytest.mark.slow_fault
@pytest.mark.parametrize("options", [[], ["--no-airflow"]])
def test_a_command_ends_with_its_query_and_a_killed_one_is_not_listed(home, tmp_path, options):
    from tests.support.studies import benchgrid, wait_for

    (tmp_path / "empty.db").touch()
    study = write_study(
        tmp_path, datasets=[{"sql": ENDLESS, "connection": "sqlite:///empty.db", "target": "y"}]
    )
    for is_killed in (False, True):
        with subprocess.Popen([*COMMAND, "run", study, *options], stderr=subprocess.PIPE, text=True) as run:
            try:
                wait_for(lambda: list(home.scratch.glob("dataset-*")))
                assert "fetching and checking its data" in benchgrid("status").stdout
                if not is_killed:
                    benchgrid("cancel")
                    assert "cancelled before it had a plan" in run.communicate(timeout=120)[1]
                    assert run.returncode == 1
            finally:
                run.kill()
        assert benchgrid("cancel").stdout == "No run is active.\n"
