import re
from dataclasses import dataclass, replace

import pytest

from bench._analysis.stages import statistics
from bench._analysis.stored import open_run
from bench._home import Home
from bench._report.answer import regressions, summary
from tests.support.synthetic import Learner, Study, add_run, failure

STUDY = Study({"mine": Learner(0.1, fixed={"depth": 5}), "other": Learner(0.2)}, ("iris", "wine"))


@pytest.fixture(scope="module")
def shared_home(tmp_path_factory):
    return Home.open(tmp_path_factory.mktemp("changes"))


@pytest.fixture
def runs(shared_home, request):
    """Each test has a study of its own in one home, since a new database takes long."""
    return Runs(shared_home, re.sub(r"\W", "-", request.node.name))


@dataclass
class Runs:
    home: Home
    name: str

    def earlier(self, study, **options):
        return add_run(self.home, replace(study, name=self.name + study.name), stages=(), **options)

    def analysed(self, study, **options):
        return add_run(self.home, replace(study, name=self.name + study.name), stages=[statistics], **options)


def with_mine(study, **changes):
    return replace(study, learners=study.learners | {"mine": replace(study.learners["mine"], **changes)})


def slowed(wall, cpu):
    def adjust(job):
        jitter = 1 + job["iteration"] / 100
        return {"train_seconds": 0.05 * wall * jitter, "train_cpu_seconds": 0.05 * cpu * jitter}

    return adjust


def test_an_unchanged_study_raises_no_alarm(runs):
    assert regressions(runs.home, runs.analysed(STUDY)) == []
    run = runs.analysed(STUDY)
    assert regressions(runs.home, run) == []
    assert summary(runs.home, run)[-1] == "Nothing changed since the run before."


def test_a_run_that_fills_in_a_narrowed_one_says_so(runs):
    study = replace(STUDY, datasets=("first", "second"))
    runs.earlier(study, selected=lambda job: job["dataset"] == "first")
    last = summary(runs.home, runs.analysed(study))[-1]
    assert last == f"This run computed {2 * study.iterations} results, and no earlier one changed."


def test_fresh_timings_raise_no_alarm_however_busy_the_machine(runs):
    runs.earlier(STUDY)
    run = runs.analysed(replace(STUDY, adjust=slowed(20, 20)), fresh=True)
    assert regressions(runs.home, run) == []
    with open_run(runs.home, run) as stored:
        changes = stored.rows("run_changes", measure="train_seconds")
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
    found = regressions(runs.home, runs.analysed(replace(with_mine(STUDY, error=0.4, **learner), **study)))
    assert [text.split(":")[0] for text in found] == ["mine got worse on iris", "mine got worse on wine"]
    assert all(cause in text and text.count("changed") == 1 for text in found)


@pytest.mark.parametrize("iterations", [1, 2, 5])
def test_a_broken_learner_is_noticed_with_few_splits(runs, iterations):
    study = replace(STUDY, iterations=iterations, rows=150, datasets=("iris",))
    runs.earlier(with_mine(study, error=0.05))
    broken = replace(with_mine(study, code="2"), adjust=lambda job: failure())
    [text] = regressions(runs.home, runs.analysed(broken))
    assert text.startswith("mine got worse on iris")
    assert "failed" in text


def test_an_edit_that_changes_only_the_luck_raises_no_alarm(runs):
    runs.earlier(STUDY)
    run = runs.analysed(replace(STUDY, seed=2))
    assert regressions(runs.home, run) == []
    assert summary(runs.home, run)[-1] == "No score or time got significantly worse since the run before."


@pytest.mark.parametrize(
    ("wall", "cpu", "iterations", "processor", "alarms"),
    [
        (3, 3, 10, "Made-up CPU", 2),
        (10, 10, 1, "Made-up CPU", 2),
        (20, 1, 10, "Made-up CPU", 2),
        (1.4, 1.4, 10, "Made-up CPU", 0),
        (3, 1, 10, "Made-up CPU", 0),
        (10, 10, 10, "Older CPU", 0),
    ],
    ids=["slower", "one split", "waits", "drift", "busy machine", "other processor"],
)
def test_times_count_beyond_a_margin(runs, wall, cpu, iterations, processor, alarms):
    study = replace(STUDY, iterations=iterations)
    runs.earlier(study)
    run = runs.analysed(replace(with_mine(study, code="2"), adjust=slowed(wall, cpu), processor=processor))
    found = regressions(runs.home, run)
    assert len(found) == alarms
    assert all(text.startswith("mine got slower") and "training time" in text for text in found)


def test_only_finished_runs_of_the_same_study_are_compared_and_trends_keep_their_data_sets(runs):
    first = runs.earlier(with_mine(STUDY, error=0.4))
    runs.earlier(replace(with_mine(STUDY, error=0.0, code="2"), name="another"))
    runs.earlier(with_mine(STUDY, error=0.0, code="2"), state="cancelled")
    run = runs.analysed(replace(with_mine(STUDY, code="3"), datasets=("iris", "wine", "new")))
    assert regressions(runs.home, run) == []
    assert summary(runs.home, run)[-1].endswith("and 2 got better.")
    with open_run(runs.home, run) as stored:
        edits = [(row["kind"], row["dataset"], row["pipelines"]) for row in stored.rows("run_edits")]
        trend = stored.rows("run_trends", learner="other")
    assert edits == [("added", "new", []), ("code", None, ["mine"])]
    assert [row["past_run_id"] for row in trend] == [first, run]
    assert trend[0]["error"] == pytest.approx(trend[1]["error"])
