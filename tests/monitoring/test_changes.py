import re
from dataclasses import replace

import pytest

from bench._report.answer import summary
from bench._runs.driving.finishing import accept
from bench._runs.sign_off import SignOff
from tests.support.synthetic import Learner, Study, alarms, failure

STUDY = Study({"mine": Learner(0.1, fixed={"depth": 5}), "other": Learner(0.2)}, ("iris", "wine"))


def with_mine(study, **changes):
    return replace(study, learners=study.learners | {"mine": replace(study.learners["mine"], **changes)})


def slowed(wall, cpu):
    def adjust(job):
        jitter = 1 + job["iteration"] / 100
        return {"train_seconds": 0.05 * wall * jitter, "train_cpu_seconds": 0.05 * cpu * jitter}

    return adjust


def test_an_unchanged_study_raises_no_alarm(runs):
    assert alarms(runs.home, runs.analysed(STUDY)) == []
    run = runs.analysed(STUDY)
    assert alarms(runs.home, run) == []
    assert summary(runs.home, run)[-1] == "Nothing changed since the run before."


def test_a_run_that_fills_in_a_narrowed_one_says_so(runs):
    study = replace(STUDY, datasets=("first", "second"))
    runs.earlier(study, selected=lambda job: job["dataset"] == "first")
    last = summary(runs.home, runs.analysed(study))[-1]
    assert last == f"This run computed {2 * study.iterations} results, and no earlier one changed."


def test_fresh_timings_raise_no_alarm_however_busy_the_machine(runs):
    runs.earlier(STUDY)
    run = runs.analysed(replace(STUDY, adjust=slowed(20, 20)), fresh=True)
    assert alarms(runs.home, run) == []
    changes = runs.rows(run, "run_changes", measure="train_seconds")
    assert [(row["after"] > 10 * row["before"], row["verdict"]) for row in changes] == [(True, None)] * 4


@pytest.mark.parametrize(
    ("learner", "study", "cause"),
    [
        ({"code": "2"}, {}, "changed code"),
        ({"fixed": {"depth": 1}}, {}, "changed settings (depth 5 to 1)"),
        ({}, {"seed": 2}, "changed protocol (seed 1 to 2)"),
        ({}, {"data_versions": {"iris": 2, "wine": 2}}, "changed data"),
        ({}, {"environment": {"numpy": "2.1", "scikit-learn": "1.8"}}, "library version (numpy 2.0 to 2.1)"),
    ],
)
def test_a_worse_learner_is_named_with_the_cause(runs, learner, study, cause):
    runs.earlier(STUDY)
    found = alarms(runs.home, runs.analysed(replace(with_mine(STUDY, error=0.4, **learner), **study)))
    assert [text.split(":")[0] for text in found] == ["mine got worse on iris", "mine got worse on wine"]
    assert all(cause in text and text.count("changed") == 1 for text in found)


@pytest.mark.parametrize("iterations", [1, 2, 5])
def test_a_broken_learner_is_noticed_with_few_splits(runs, iterations):
    study = replace(STUDY, iterations=iterations, rows=150, datasets=("iris",))
    runs.earlier(with_mine(study, error=0.05))
    broken = replace(with_mine(study, code="2"), adjust=lambda job: failure())
    [text] = alarms(runs.home, runs.analysed(broken))
    assert text.startswith("mine got worse on iris")
    assert "failed" in text


def test_an_edit_that_changes_only_the_luck_raises_no_alarm(runs):
    runs.earlier(STUDY)
    run = runs.analysed(replace(STUDY, seed=2))
    assert alarms(runs.home, run) == []
    assert summary(runs.home, run)[-1] == "No alarm is open."


@pytest.mark.parametrize(
    ("wall", "cpu", "iterations", "processor", "count"),
    [
        (4, 4, 10, "Made-up CPU", 2),
        (10, 10, 1, "Made-up CPU", 2),
        (20, 1, 10, "Made-up CPU", 2),
        (1.4, 1.4, 10, "Made-up CPU", 0),
        (2.5, 2.5, 10, "Made-up CPU", 0),
        (3.5, 1, 10, "Made-up CPU", 0),
        (10, 10, 10, "Older CPU", 0),
    ],
    ids=["slower", "one split", "waits", "drift", "too small to matter", "busy machine", "other processor"],
)
def test_times_count_beyond_a_margin(runs, wall, cpu, iterations, processor, count):
    study = replace(STUDY, iterations=iterations)
    runs.earlier(study)
    run = runs.analysed(replace(with_mine(study, code="2"), adjust=slowed(wall, cpu), processor=processor))
    found = alarms(runs.home, run)
    assert len(found) == count
    assert all(text.startswith("mine got slower") and "training time" in text for text in found)


def test_only_finished_runs_of_the_same_study_are_compared_and_trends_keep_their_data_sets(runs):
    first = runs.earlier(with_mine(STUDY, error=0.4))
    runs.earlier(replace(with_mine(STUDY, error=0.0, code="2"), name="another"))
    runs.earlier(with_mine(STUDY, error=0.0, code="2"), state="cancelled")
    run = runs.analysed(replace(with_mine(STUDY, code="3"), datasets=("iris", "wine", "new")))
    assert alarms(runs.home, run) == []
    assert summary(runs.home, run)[-1].endswith("and 2 results got better.")
    edits = [(row["kind"], row["dataset"], row["pipelines"]) for row in runs.rows(run, "run_edits")]
    trend = runs.rows(run, "run_trends", learner="other")
    assert edits == [("added", "new", []), ("code", None, ["mine"])]
    assert [row["past_run_id"] for row in trend] == [first, run]
    assert trend[0]["score"] == pytest.approx(trend[1]["score"])


def test_new_failures_are_an_alarm_even_where_the_baseline_scores_better(runs):
    study = with_mine(replace(STUDY, datasets=("iris",)), error=0.8)
    runs.earlier(study)
    failing = replace(with_mine(study, code="2"), adjust=lambda job: failure() if job["iteration"] else None)
    run = runs.analysed(failing)
    [text] = alarms(runs.home, run)
    assert text.startswith("mine got worse on iris: 9 of its 10 jobs failed, against 0 in run")
    assert not runs.rows(run, "run_changes", verdict="better")


@pytest.mark.parametrize("narrowing", [{"learner": "other"}, {"iteration": 0}], ids=str)
def test_a_narrowed_run_in_between_hides_no_alarm(runs, narrowing):
    first, broken = runs.earlier(STUDY), with_mine(STUDY, error=0.9, code="2")
    runs.earlier(broken, selected=lambda job: narrowing.items() <= job.items())
    found = alarms(runs.home, runs.analysed(broken))
    assert [("mine got worse" in text, f"in run {first}" in text) for text in found] == [(True, True)] * 2


@pytest.mark.parametrize("iterations", [1, 10])
def test_alarms_go_by_the_studys_metric(runs, iterations):
    study = replace(STUDY, datasets=("iris",), iterations=iterations, has_predictions=True)
    runs.earlier(study)
    edited = replace(with_mine(study, code="2"), metric="recall")
    edited.adjust = lambda job: {"recall": 0.2}
    run = runs.analysed(edited)
    [text] = alarms(runs.home, run)
    assert re.match(r"mine got worse on iris: its recall fell to 0.200, from 0\.\d+", text)
    before, after = runs.rows(run, "run_trends", learner="mine")
    assert (before["score"], after["score"]) == pytest.approx((0.9, 0.2), abs=0.05)


def test_an_alarm_stays_until_its_cause_is_gone(runs):
    runs.earlier(STUDY)
    broken = with_mine(STUDY, error=0.4, code="2")
    first, second = runs.analysed(broken), runs.analysed(broken)
    assert (
        runs.query("SELECT kind, learner, run_id, since_run_id FROM alarms WHERE {study}")
        == [("score", "mine", second, first)] * 2
    )
    assert f"Open since run {first}." in summary(runs.home, second)[0]
    assert alarms(runs.home, runs.analysed(with_mine(STUDY, code="3"))) == []


def test_an_accepted_run_has_no_alarms_and_becomes_the_reference(runs):
    study = replace(STUDY, datasets=("iris",))
    first = runs.earlier(study)
    broken = with_mine(study, error=0.4, code="2")
    accepted = runs.analysed(broken)
    assert accept(runs.home, [first, accepted], SignOff.of())[0] == accepted
    assert runs.query("FROM alarms WHERE {study}") == []
    assert "got worse" not in runs.said(accepted)
    assert alarms(runs.home, runs.analysed(broken)) == []
    [text] = alarms(runs.home, runs.analysed(with_mine(study, error=0.8, code="3")))
    assert f"in run {accepted}" in text


def test_a_slow_slide_is_caught_against_the_reference(runs):
    study = replace(STUDY, datasets=("iris",))
    first = runs.earlier(study)
    for error in (0.14, 0.18, 0.22):
        runs.earlier(with_mine(study, error=error, code=str(error)))
    run = runs.analysed(with_mine(study, error=0.23, code="2"))
    [text] = alarms(runs.home, run)
    assert f"in run {first}" in text
    assert not runs.rows(run, "run_changes", verdict="worse")
