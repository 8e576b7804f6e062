import sys
import time
from types import SimpleNamespace

import pytest

from bench._runs.progress_bar import progress_callbacks
from bench._runs.state import Run
from bench._wording import WarningLine
from tests.support.studies import plan_run, write_study


@pytest.mark.parametrize(("since_last_result", "eta"), [(0, 3000), (1000, 2000), (3500, 500)])
def test_the_eta_counts_down_while_a_long_job_runs(home, tmp_path, since_last_result, eta):
    state = Run(home, plan_run(home, write_study(tmp_path))).read()
    assert state.eta_seconds is None
    state.last_result_at = time.time() - since_last_result
    state.started_at = state.last_result_at - 1000
    state.missing_forecast_seconds = 0.75 * state.forecast_seconds
    assert state.eta_seconds == pytest.approx(eta, abs=60)


def test_a_notebook_keeps_warnings_and_shows_other_lines_in_its_bar(monkeypatch, capsys):
    shown = []
    handle = SimpleNamespace(update=lambda content, raw: shown.append(content["text/plain"]))
    ipython = SimpleNamespace(
        get_ipython=lambda: SimpleNamespace(kernel=None),
        display=SimpleNamespace(display=lambda *arguments, **options: handle),
    )
    monkeypatch.setitem(sys.modules, "IPython", ipython)
    with progress_callbacks(is_wanted=True) as callbacks:
        callbacks.say("Warnings.csv is being fetched")
        callbacks.say(WarningLine("the table leaks"))
    assert (shown[0], capsys.readouterr().err) == (
        "Warnings.csv is being fetched",
        "Warning: the table leaks\n",
    )
