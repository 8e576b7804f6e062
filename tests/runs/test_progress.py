import time

import pytest

from bench._runs.state import Run
from tests.support.studies import plan_run, write_study


@pytest.mark.parametrize(("since_last_result", "eta"), [(0, 3000), (1000, 2000), (3500, 500)])
def test_the_eta_counts_down_while_a_long_job_runs(home, tmp_path, since_last_result, eta):
    state = Run(home, plan_run(home, write_study(tmp_path))).read()
    assert state.eta_seconds is None
    state.last_result_at = time.time() - since_last_result
    state.started_at = state.last_result_at - 1000
    state.missing_forecast_seconds = 0.75 * state.forecast_seconds
    assert state.eta_seconds == pytest.approx(eta, abs=60)
