"""What the answer says of the baseline, failures, metrics, the control and special splits."""

import math

import numpy as np
import pandas as pd
import pytest

import bench
from bench._analysis_stages import analysed_run
from bench._report.answer import answer
from tests.support.studies import write_study
from tests.support.synthetic import Learner, Study, failure, leaderboard

THREE = {"poor": Learner(0.4), "good": Learner(0.1), "twin": Learner(0.1, seconds=0.005)}


def board(runs, run, *columns):
    return [tuple(row[name] for name in ("learner", *columns)) for row in leaderboard(runs.home, run)]


def choice(runs):
    [row] = runs.query("SELECT learner, reason FROM choices WHERE {study}")
    return row


def with_errors(wobble=0.01, **errors):
    """Each learner's error varies in a pattern of its own, and has the given mean."""

    def adjust(job):
        turn = job["iteration"] + 2 * list(errors).index(job["learner"])
        return {"error": errors[job["learner"]] + wobble * (turn % 5 - 2)}

    return adjust


def test_only_a_clear_winner_gets_use(runs):
    run = runs.analysed(Study(THREE, adjust=with_errors(good=0.1, twin=0.2, poor=0.4)))
    assert answer(runs.home, run)[0].text == "Use good: it is the clear winner of 3 on iris."
    assert choice(runs) == ("good", "clear_winner")
    assert "against 0.500 for the baseline (a constant prediction)" in runs.said(run)
    assert not {"Wilcoxon's", "t-test", "paper", "Holm", "expect"} & set(runs.said(run).split())


@pytest.mark.parametrize(
    ("rival", "rope", "sentences"),
    [
        (0.25, None, ["error of good is 0.050 worse than that of twin (96.6% confidence interval: from 0.0"]),
        (0.15, 0.01, ["0.050 better than", "corrected t-test). That difference is real, and larger than"]),
        (0.195, 0.01, ["0.0050 better than", "That difference is real, but within the rope"]),
    ],
)
def test_a_difference_to_the_control_is_called_better_or_worse(runs, rival, rope, sentences):
    def adjust(job):
        return {"error": (rival if job["learner"] == "good" else 0.2) + 0.001 * (job["iteration"] % 3 - 1)}

    learners = {"good": Learner(), "twin": Learner()}
    said = runs.said(runs.analysed(Study(learners, compare={"control": "twin", "rope": rope}, adjust=adjust)))
    assert [sentence for sentence in sentences if sentence not in said] == []


def test_a_control_that_is_beaten_on_some_data_sets_is_not_simply_kept(runs):
    def adjust(job):
        gain = 0.1 if job["dataset"] in "abcde" else -0.001
        sign = 1 if job["learner"] == "good" else 0
        return {"error": 0.3 - sign * (gain + 0.02 * (-1) ** job["iteration"])}

    learners = {"good": Learner(), "twin": Learner()}
    run = runs.analysed(Study(learners, tuple("abcdefghij"), compare={"control": "twin"}, adjust=adjust))
    said = runs.said(run)
    assert "keep" not in said.lower()
    assert "better than twin on 5 data sets (a, b, c, d and e), and significantly worse on none" in said


def test_each_failed_learner_has_its_own_cause(runs):
    def adjust(job):
        causes = {"poor": "MemoryError: too large", "twin": "ValueError: a gap"}
        return failure(causes[job["learner"]]) if job["learner"] in causes else {}

    said = runs.said(runs.analysed(Study(THREE, adjust=adjust)))
    assert "The cause for poor: MemoryError: too large." in said
    assert "The cause for twin: ValueError: a gap." in said


def test_a_rope_does_not_decide_who_beats_the_baseline(runs):
    study = Study({"good": Learner()}, compare={"rope": 0.2}, adjust=with_errors(good=0.4))
    assert board(runs, runs.analysed(study), "beats_no_skill") == [("good", True)]


def test_of_tied_pipelines_the_cheaper_is_taken_and_less_is_promised(runs):
    run = runs.analysed(Study(THREE, adjust=with_errors(good=0.1, twin=0.102, poor=0.4)))
    first, why = (finding.text for finding in answer(runs.home, run)[:2])
    assert first.startswith("No clear winner on iris: good and twin are statistically tied")
    assert why.startswith("benchgrid would take twin, the cheaper")
    assert choice(runs) == ("twin", "no_clear_winner")
    assert "poor is ruled out: good is significantly better by error." in runs.said(run)


@pytest.mark.parametrize(
    ("rival", "rope", "verdict", "taken"),
    [
        (0.15, 0.01, "better", ("good", "clear_winner")),
        (0.195, None, "better", ("good", "clear_winner")),
        (0.195, 0.01, "equivalent", ("twin", "control_stays")),
        (0.191, 0.01, "tie", ("twin", "control_stays")),
        (0.25, 0.01, "worse", ("twin", "control_stays")),
    ],
)
def test_the_control_stays_unless_it_is_beaten_by_more_than_the_rope(runs, rival, rope, verdict, taken):
    adjust = with_errors(0.0005, good=rival, twin=0.2, poor=0.4)
    run = runs.analysed(Study(THREE, compare={"control": "twin", "rope": rope}, adjust=adjust))
    assert runs.rows(run, "run_control_tests", learner="good")[0]["verdict"] == verdict
    assert choice(runs) == taken


def test_the_baseline_has_one_verdict(home, tmp_path):
    random = np.random.default_rng(0)
    for shift in (0.7, 2.0):
        classes = random.integers(2, size=150)
        frame = pd.DataFrame({"x": random.normal(shift * classes), "y": classes})
        study = {
            "name": f"s{shift * 10:.0f}",
            "datasets": [{"frame": frame, "target": "y"}],
            "metric": "pr_auc",
        }
        study |= {"learners": ["lda", "baseline"], "resampling": {"kind": "cv", "folds": 3, "stratify": True}}
        board = bench.run(study, workers=1).leaderboard.set_index("learner")
        assert board.beats_no_skill["lda"] == (not board.among_best["baseline"])
    assert board.beats_no_skill["lda"]


def test_a_learner_that_never_fits_is_not_ranked_even_where_the_baseline_wins(runs):
    study = Study({"broken": Learner(), "weak": Learner(0.6)})
    study.adjust = lambda job: failure() if job["learner"] == "broken" else None
    run = runs.analysed(study)
    assert board(runs, run, "rank", "among_best") == [("weak", 1, True), ("broken", None, False)]
    assert board(runs, run, "score", "error")[1] == ("broken", None, 0.5)
    assert answer(runs.home, run)[0].text.startswith("On iris, no pipeline beats the baseline")
    assert "broken failed in every job, and is not ranked" in runs.said(run)
    assert "Use " not in runs.said(run)


def test_failures_do_not_carry_a_pipeline_to_first_place(runs):
    def adjust(job):
        if job["learner"] == "flaky":
            return failure() if job["iteration"] else {"error": 0.7}
        return {"error": 0.6}

    run = runs.analysed(Study({"flaky": Learner(), "steady": Learner()}, adjust=adjust))
    assert board(runs, run, "rank", "among_best") == [("steady", 1, True), ("flaky", 2, True)]
    assert "does not put flaky [9 failed jobs] first" in runs.said(run)


def test_a_run_without_a_success_says_just_that(runs):
    run = runs.analysed(Study(THREE, variants=("none", "pca"), adjust=lambda job: failure("No luck")))
    assert runs.said(run) == (
        "No job succeeded: 60 jobs failed, so nothing is ranked. The cause for good, poor and twin: No luck."
    )
    assert {row[1:] for row in board(runs, run, "rank", "among_best")} == {(None, False)}


def test_a_gain_that_comes_from_crashes_says_so(runs):
    study = Study({"a": Learner(0.1)}, variants=("none", "pca"), iterations=30)
    study.adjust = lambda job: failure() if job["variant"] == "none" and job["iteration"] > 2 else None
    said = runs.said(runs.analysed(study))
    assert "In 1 of these, failed jobs are part of the difference" in said
    assert "largest gain" not in said


def test_each_step_is_judged_by_the_variants_that_differ_in_it_alone(runs):
    learners = {"a": Learner(0.4, effects={"pca": -0.25})}
    run = runs.analysed(Study(learners, variants=("ro", "ro+pca", "fil", "pca+fil")))
    effects = [(row["step"], row["without"], row["verdict"]) for row in runs.rows(run, "run_step_effects")]
    assert effects == [("pca", "ro", "better"), ("pca", "fil", "better")]
    assert "Adding pca helped significantly in 2 of 2 cases, and hurt in 0." in runs.said(run)


def test_error_on_imbalanced_classes_gets_a_warning_first(runs):
    study = Study({"a": Learner(0.01), "b": Learner(0.04)}, class_rows=(950, 50), has_predictions=True)
    run = runs.analysed(study)
    first, _, command = answer(runs.home, run)[:3]
    assert (first.is_warning, "5% of the rows are 'yes'" in first.text) == (True, True)
    assert command.text.endswith(f"benchgrid report {runs.name}made-up --metric balanced_accuracy")
    assert not analysed_run(runs.home, run, "auc").baselines["iris"].hides_rare_class


def test_warnings_about_the_data_stand_before_the_answer(runs):
    run = runs.analysed(Study(THREE, doubts={"iris": ["180 of 240 rows are copies."]}))
    assert answer(runs.home, run)[0] == ("Data warnings", "iris: 180 of 240 rows are copies.", True)
    assert runs.said(run).count("copies") == 1
    assert "Use " not in runs.said(run)


def test_the_studys_metric_ranks_and_the_old_columns_keep_their_meaning(runs):
    def adjust(job):
        return {"auc": {"poor": 0.9, "good": 0.7, "twin": 0.69}[job["learner"]] + job["iteration"] % 2 / 100}

    run = runs.analysed(Study(THREE, metric="auc", adjust=adjust))
    top = leaderboard(runs.home, run)[0]
    assert board(runs, run, "among_best") == [("poor", True), ("good", False), ("twin", False)]
    assert (top["metric"], top["score"], top["error"]) == ("auc", top["auc"], pytest.approx(0.4, abs=0.03))
    assert top["score_low"] < top["score"] < top["score_high"]
    assert "higher is better" in runs.said(run)


def test_where_a_metric_is_undefined_no_pipeline_profits(runs):
    def adjust(job):
        learner, split = job["learner"], job["iteration"]
        return {"auc": None if split == 0 or learner == "poor" or (learner, split) == ("twin", 1) else 0.95}

    run = runs.analysed(Study(THREE, metric="auc", adjust=adjust))
    assert board(runs, run, "score", "unscored") == [
        ("good", pytest.approx(0.95), 0),
        ("twin", pytest.approx(0.9), 1),
        ("poor", None, 10),
    ]
    for part in ("1 split of iris gave no value for AUC", "any value for AUC: poor", "Some jobs of twin"):
        assert part in runs.said(run)


def test_the_control_gets_verdicts_chances_and_elo(runs):
    study = Study(THREE, tuple(f"set{n}" for n in range(9)), compare={"control": "twin", "rope": 0.02})
    run = runs.analysed(study)
    good, poor = runs.rows(run, "run_control_tests", dataset=None)
    assert (good["verdict"], poor["verdict"], poor["chances_by"]) == ("equivalent", "worse", "signed_rank")
    assert poor["adjusted_p"] == pytest.approx(3 / 2**9)
    assert -0.02 < good["gain_low"] < good["gain"] < good["gain_high"] < 0.02
    assert min(good["chance_equal"], poor["chance_worse"]) > 0.99
    assert {row["chances_by"] for row in runs.rows(run, "run_control_tests", dataset="set0")} == {
        "correlated_t"
    }
    assert "Worse than twin: poor." in runs.said(run)
    *_, second, last = leaderboard(runs.home, run)
    assert last["elo_high"] < 1000 < second["elo_low"]


def test_a_log_loss_that_is_the_same_for_every_row_has_a_narrow_interval(home):
    one_split = {"iterations": 1, "stratify": True}
    study = write_study(home.studies, learners=["baseline"], metric="log_loss", resampling=one_split)
    [row] = bench.run(study, workers=1).leaderboard.to_dict("records")
    assert row["score"] == pytest.approx(math.log(3))
    assert 0 < row["score_high"] - row["score"] < 0.3


def test_splits_in_time_say_what_the_test_assumes(runs):
    said = runs.said(runs.analysed(Study(THREE, iterations=4, resampling={"kind": "time", "folds": 4})))
    assert "go forward in time" in said
    assert "From period to period" in said


def test_learner_messages_and_searches_cut_short_are_named(runs):
    def adjust(job):
        if job["learner"] == "good":
            return {"warnings": [f"ConvergenceWarning: stopped after {job['iteration']} steps"]}
        return {"cut_short": job["learner"] == "twin" and job["iteration"] < 3}

    said = runs.said(runs.analysed(Study(THREE, adjust=adjust)))
    assert "10 jobs of good reported: ConvergenceWarning" in said
    assert "cut searches short (3 of twin)" in said


def test_a_narrowed_run_names_what_is_missing_and_a_skipped_set_is_no_narrowing(runs):
    study = Study(THREE, ("a", "b", "gone"), skipped={"gone": "no source"})
    run = runs.analysed(study, selected=lambda job: job["dataset"] == "a" and job["learner"] != "poor")
    assert "narrowed, and 40 jobs never ran: all on b; all of poor." in runs.said(run)
    assert choice(runs) == (None, "no_clear_winner")
    assert "recommends nothing" in runs.said(run)
    assert "narrowed" not in runs.said(runs.analysed(study))


def test_the_leaders_predictions_are_stored(runs):
    run = runs.analysed(Study(THREE, has_predictions=True))
    for row in leaderboard(runs.home, run):
        cells = runs.rows(run, "run_confusions", learner=row["learner"])
        wrong = sum(cell["rows"] for cell in cells if cell["truth"] != cell["predicted"])
        assert wrong / sum(cell["rows"] for cell in cells) == pytest.approx(row["error"])
        curves = [curve["curve"] for curve in runs.rows(run, "run_curves", learner=row["learner"])]
        assert curves == ["roc", "precision_recall", "calibration"]
