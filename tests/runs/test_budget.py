"""A budget ends a run with equal splits, and a larger one goes on from there."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import bench
from bench._runs.budget import Budget
from bench._runs.driving import finishing, reconciling
from bench._runs.state import Run
from tests.support.studies import compute, plan_run, rows, write_study

# Its forecast is that of any unknown learner, far from what it takes.
BURNER = """
import time
from sklearn.naive_bayes import GaussianNB

class Burner(GaussianNB):
    fits = 0

    def __init__(self, seconds=0.0, free_fits=0, var_smoothing=1e-9, priors=None):
        self.seconds, self.free_fits = seconds, free_fits
        self.var_smoothing, self.priors = var_smoothing, priors

    def fit(self, X, y):
        Burner.fits += 1
        end = time.process_time() + self.seconds * (Burner.fits > self.free_fits)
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


def test_a_budget_far_below_one_split_is_refused_with_the_costly_learner(tmp_path):
    study = write_study(tmp_path, datasets=["sklearn-digits"], learners=["lda", "rbfsvm"], budget="0.2s")
    with pytest.raises(bench.InputError, match=r"a single split .* mostly for rbfsvm \([^)]*\)\. Raise"):
        bench.plan(study)


def test_an_own_learner_is_timed_before_a_budget_goes_by_its_cost(home, tmp_path):
    settings = {"datasets": ["sklearn-digits"], "resampling": {"iterations": 3}}
    guessed = bench.plan(burning(tmp_path, 0.1, **settings))
    assert any("The CPU time of Burner is a guess" in note for note in guessed.notes)
    too_little = f"{guessed.cpu_hours * 3600 / 3:.3f}s"
    assert (
        "One split will be timed" in bench.plan(burning(tmp_path, 0.1, budget=too_little, **settings)).budget
    )

    compute(home, burning(tmp_path, 0.1, **settings), iterations=1)
    measured = bench.plan(burning(tmp_path, 0.1, **settings))
    assert not any("guess" in note for note in measured.notes)
    # The first job has also made a call that was not timed, which later ones do not.
    [(first, cold)] = rows("SELECT sum(job_cpu_seconds), sum(cold_cpu_seconds) FROM records")
    assert cold > 0.1
    assert measured.cpu_hours * 3600 == pytest.approx(2 * (first - cold))
    with pytest.raises(bench.InputError, match="mostly for Burner"):
        bench.plan(burning(tmp_path, 0.1, budget="0.1s", seed=7, **settings))


def test_only_one_split_goes_out_on_a_guess(home, tmp_path):
    assert Run(home, plan_run(home, burning(tmp_path, 0, budget="1h"))).read().budget.released == 1
    known = burning(tmp_path, 0, learners=["gaussian_nb"], budget="1h")
    assert Run(home, plan_run(home, known)).read().budget.released == 50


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


def test_the_last_ensembles_get_their_time_however_late_the_jobs_were_stopped():
    budget = Budget(seconds=100, is_newest_first=False, jobs=[1] * 9, stored_seconds=[0] * 9, released=9)
    assert budget.is_overrun(150)
    budget.stop_at(3, 150)
    assert [budget.is_overrun(seconds) for seconds in (154, 156)] == [False, True]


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
    learners = ["lda", {"use": "burner.Burner", "params": {"seconds": 0.2, "free_fits": 15}}, "ensemble"]
    # The first split is quick, so that all others go out on estimates that are far too low.
    study = burning(tmp_path, 0, learners=learners, budget="6s", resampling={"iterations": 50})
    state = compute(home, study, workers=1)
    [(splits,)] = rows(SPLITS)
    assert (state.state, state.jobs, state.failed) == ("finished", 3 * len(splits), 0)
    assert 1 < len(splits) < 50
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
