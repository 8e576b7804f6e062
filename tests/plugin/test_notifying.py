"""Messages, through `benchgrid run` and so through the real DAG."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.support.studies import benchgrid, write_study

pytestmark = pytest.mark.slow_fault

NOTIFIERS = """
import json
from airflow.sdk import BaseNotifier

class Mail(BaseNotifier):
    template_fields = ("subject", "html_content")

    def __init__(self, path, subject=None, html_content=None, token=None):
        super().__init__()
        self.path, self.subject, self.html_content, self.token = path, subject, html_content, token

    def notify(self, context):
        if self.token:
            raise ConnectionError(f"{self.token} was refused")
        with open(self.path, "a") as file:
            print(json.dumps([self.subject, self.html_content]), file=file)
"""


def test_a_failing_notifier_loses_nothing_and_a_failed_run_is_told(home, tmp_path):
    (tmp_path / "notifiers.py").write_text(NOTIFIERS)
    sent = tmp_path / "sent"
    notify = [
        {"use": "notifiers.Mail", "params": {"path": "", "token": "made-up-token"}},
        {"use": "notifiers.Mail", "params": {"path": str(sent)}},
        {
            "use": "notifiers.Mail",
            "params": {"path": str(sent), "subject": "{{ benchgrid.study }}"},
            "when": "alarm",
        },
    ]
    learners = [{"name": "<b>{{ 6 * 7 }}", "use": "gaussian_nb"}, "baseline"]
    settings = {"notify": notify, "learners": learners, "publish": {"path": "m.model"}}
    finished = benchgrid("run", write_study(tmp_path, resampling={"iterations": 5}, **settings))
    assert "No message went through notifiers.Mail (ConnectionError)" in finished.stderr
    assert (tmp_path / "m.model").exists()
    [(subject, body)] = map(json.loads, sent.read_text().splitlines())
    assert subject == "benchgrid: tiny has a new answer"
    for text in ("Use &lt;b&gt;{{ 6 * 7 }}", "Published", finished.stdout.splitlines()[-1]):
        assert text in body
    [log] = (home.airflow / "logs" / "commands").iterdir()
    assert ("was refused" in log.read_text(), "made-up-token" in log.read_text()) == (True, False)

    sent.unlink()
    benchgrid(
        "run", write_study(tmp_path, datasets=[{"path": "gone.csv", "target": "y"}], **settings), expect=2
    )
    [(subject, body)] = map(json.loads, sent.read_text().splitlines())
    assert (subject, "gone.csv does not exist" in body) == ("benchgrid: tiny has failed", True)


def test_discord_takes_the_message_of_a_long_failure(home, tmp_path, monkeypatch):
    received = []

    class Discord(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["content"])
            self.send_response(204)
            self.end_headers()

    notify = [{"use": "airflow.providers.discord.notifications.discord.DiscordNotifier"}]
    gone = {"path": "/".join(["folder" * 20] * 20) + "/gone.csv", "target": "y"}
    with HTTPServer(("127.0.0.1", 0), Discord) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        connection = {"conn_type": "discord", "host": f"http://127.0.0.1:{server.server_port}/"}
        connection["extra"] = {"webhook_endpoint": "webhooks/1/made-up-token"}
        monkeypatch.setenv("AIRFLOW_CONN_DISCORD_WEBHOOK_DEFAULT", json.dumps(connection))
        failed = benchgrid("run", write_study(tmp_path, datasets=[gone], notify=notify), expect=2)
        server.shutdown()
    [message] = received
    assert len(failed.stderr) > 2000 >= len(message)
    assert (message.splitlines()[0], message[-1]) == ("benchgrid: tiny has failed", "…")
