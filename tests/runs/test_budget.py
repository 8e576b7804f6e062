"""A budget ends a run with equal splits, and a larger one goes on from there."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import bench
from bench._runs.budget import Budget
from bench._runs.driving import finishing, reconciling
from tests.support.studies import compute, plan_run, rows, write_study

# Its forecast is that of any unknown learner, far from what it takes.
BURNER = """
import time
from sklearn.naive_bayes import GaussianNB

class Burner(GaussianNB):
    def __init__(self, seconds=0.0, var_smoothing=1e-9, priors=None):
        self.seconds, self.var_smoothing, self.priors = seconds, var_smoothing, priors

    def fit(self, X, y):
        end = time.process_time() + self.seconds
        while time.process_time() < end:
            pass
        return super().fit(X, y)
"""
SPLITS = "SELECT DISTINCT list(iteration ORDER BY iteration) FROM results GROUP BY dataset, learner"


def burning(folder, seconds, **settings):
    (folder / "burner.py").write_text(BURNER)
    learners = ["gaussian_nb", {"use": "burner.Burner", "params": {"seconds": seconds}}]
    return write_study(folder, **{"learners": learners, "resampling": {"iterations": 50}} | settings)


def test_a_budget_ends_with_equal_splits_and_a_larger_one_goes_on(home, tmp_path):
    first = compute(home, burning(tmp_path, 0.12, budget="1.5s"))
    [(splits,)] = rows(SPLITS)
    assert (first.state, first.missing, first.jobs) == ("finished", 0, 2 * len(splits))
    assert list(splits) == list(range(len(splits)))
    assert f"The budget of 1.5 s paid for {len(splits)} of 50 splits." in first.message
    assert compute(home, burning(tmp_path, 0.12, budget="1.5s")).to_compute == 0

    larger = burning(tmp_path, 0.12, budget="3s")
    assert bench.plan(larger).finished == first.jobs
    second = compute(home, larger)
    assert second.jobs > first.jobs
    assert rows("SELECT count(*), count(DISTINCT job_key) FROM records") == [(second.jobs, second.jobs)]


def test_a_budget_below_one_split_is_refused_with_the_costly_learner(tmp_path):
    study = write_study(tmp_path, datasets=["sklearn-digits"], learners=["lda", "rbfsvm"], budget="1s")
    with pytest.raises(bench.InputError, match=r"a single split .* mostly for rbfsvm \([^)]*\)\. Raise"):
        bench.plan(study)


@given(st.lists(st.floats(0.01, 20), min_size=1, max_size=60), st.floats(30, 1000))
def test_known_costs_never_pass_the_budget_and_leave_little_of_it(costs, seconds):
    budget = Budget(
        seconds=seconds, is_newest_first=False, jobs=[1] * len(costs), stored_seconds=[0] * len(costs)
    )
    complete = -1
    while complete < budget.released:
        complete = budget.released
        budget.revise(dict(enumerate(costs)), complete, is_measured=complete > 0)
    assert sum(costs[:complete]) <= budget.for_jobs + 1e-9
    assert complete == len(costs) or sum(costs[: complete + 1]) > 0.9 * budget.for_jobs


@pytest.mark.slow_fault
def test_a_job_that_outlasts_the_budget_shows_that_it_lives_and_is_stopped_unscored(home, lab, tmp_path):
    lab.write_cluster(home)
    run_id = plan_run(home, burning(tmp_path, 600, budget="15s"), cluster="lab")
    lines = []
    state = reconciling.advance(home, run_id, 300, lambda state: lines.append(state.progress_line()))
    assert any("Burner has worked on sklearn-iris for 1" in line for line in lines)
    assert state.state == "incomplete"
    assert "ran out before the first split was done, mostly for Burner" in state.message
    finishing.load(home, run_id)
    assert rows("SELECT count(*) FROM records WHERE status != 'ok'") == [(0,)]


@pytest.mark.slow_fault
def test_when_the_time_is_up_the_whole_splits_still_get_their_ensemble(home, tmp_path):
    learners = ["lda", {"use": "burner.Burner", "params": {"seconds": 0.2}}, "ensemble"]
    # The first jobs go out on forecasts, which are far too low for these 150.
    study = burning(tmp_path, 0, learners=learners, budget="6s", resampling={"iterations": 50})
    state = compute(home, study, workers=1)
    [(splits,)] = rows(SPLITS)
    assert (state.state, state.jobs, state.failed) == ("finished", 3 * len(splits), 0)
    assert rows("SELECT sum(job_cpu_seconds) FROM records")[0][0] < 1.2 * 6


@pytest.mark.slow_fault
def test_on_slurm_the_newest_splits_in_time_are_paid_for_and_the_answer_says_so(home, lab, tmp_path):
    lab.write_cluster(home)
    (tmp_path / "t.csv").write_text(
        "x,y\n" + "".join(f"{row % 7 + row % 2},{row % 2}\n" for row in range(999))
    )
    settings = {"datasets": [{"path": "t.csv", "target": "y"}], "resampling": {"kind": "time", "folds": 30}}
    learners = ["lda", {"use": "burner.Burner", "params": {"seconds": 0.04}}, "ensemble"]
    result = bench.run(burning(tmp_path, 0, learners=learners, budget="3s", **settings), cluster="lab")
    [(splits,)] = rows(SPLITS)
    assert list(splits) == list(range(30 - len(splits), 30))
    assert f"paid for the newest {len(splits)} of 30 splits" in " ".join(result.answer)
