import subprocess
import sys

import numpy as np
import pytest

from bench._analysis.stored import StoredRun
from bench._errors import BenchgridError, InputError
from bench._report.answer import summary
from bench._store.database import connect, refresh_database
from bench._store.views import ANALYSIS_VIEWS
from tests.support.synthetic import Learner, Study, add_run, alarms, failure, leaderboard

THREE = {"poor": Learner(0.4), "good": Learner(0.1), "twin": Learner(0.1)}


def sets(count):
    return tuple(f"set{number}" for number in range(count))


def query(home, sql):
    with connect(home) as database:
        return database.execute(sql).fetchall()


def test_the_leaderboard_is_the_mean_of_the_results(runs):
    run = runs.analysed(Study(THREE, sets(9)))
    board = leaderboard(runs.home, run)
    means = dict(runs.query("SELECT learner, avg(error) FROM results WHERE {study} GROUP BY ALL"))
    assert {row["learner"]: row["error"] for row in board} == pytest.approx(means)
    assert [(row["rank"], row["among_best"]) for row in board] == [(1, True), (2, True), (3, False)]
    assert all(row["score_low"] < THREE[row["learner"]].error < row["score_high"] for row in board)
    assert runs.query("SELECT learner FROM leaderboard WHERE {study}") == [(row["learner"],) for row in board]
    assert "hold for other data sets like these 9" in runs.said(run)
    assert "poor is ruled out" in runs.said(run)
    assert {row["learner"] for row in runs.rows(run, "run_bars", family="all")} == {"good", "twin"}


def test_few_data_sets_are_pooled_and_the_claim_is_about_them(runs):
    run = runs.analysed(Study(THREE, sets(3)))
    [comparison] = runs.rows(run, "run_comparisons", family="all")
    assert (comparison["bars_by"], comparison["among_best_by"]) == ("nemenyi", "corrected_t")
    assert "these 3 data sets taken together; a claim about other data would take 9" in runs.said(run)
    assert [row["among_best"] for row in leaderboard(runs.home, run)] == [True, True, False]
    pairs = runs.rows(run, "run_overall_tests", family="all", learner_b="poor")
    assert [(row["wins"], row["significant_wins"], row["significant_losses"]) for row in pairs] == [
        (3, 3, 0)
    ] * 2


@pytest.mark.parametrize(("metric", "has_predictions"), [("error", False), ("error", True), ("auc", True)])
def test_one_split_gives_a_verdict_from_its_rows(runs, metric, has_predictions):
    run = runs.analysed(Study(THREE, iterations=1, metric=metric, has_predictions=has_predictions))
    board = leaderboard(runs.home, run)
    assert [row["among_best"] for row in board] == [True, True, False]
    assert all(0.01 < row["score"] - row["score_low"] < 0.15 for row in board)
    assert runs.rows(run, "run_comparisons")[0]["among_best_by"] == "paired_rows"
    assert "the random variation of its rows" in runs.said(run)


@pytest.mark.parametrize("datasets", [1, 7])
def test_if_all_tie_all_are_among_the_best(runs, datasets):
    def same_errors(job):
        return {"error": [0.1, 0.11, 0.12][job["iteration"]] + 1e-17 * len(job["variant"])}

    run = runs.analysed(Study({"a": Learner()}, sets(datasets), ("none", "pca"), 3, adjust=same_errors))
    assert [(row["rank"], row["among_best"]) for row in leaderboard(runs.home, run)] == [(1, True)] * 2
    tests = runs.query(
        "SELECT DISTINCT friedman_p, paper_p, corrected_holm_p, verdict FROM dataset_tests WHERE {study}"
    )
    assert tests == [(1, 1, 1, "tie")]
    assert "a and a (pca) are statistically tied" in runs.said(run)
    assert "no significant difference" in runs.said(run)


def test_first_place_does_not_go_to_a_pipeline_that_loses_head_to_head(runs):
    def errors(job):
        number = int(job["dataset"][3:])
        sharp = 0.9 if number < 10 else 0.1 - number / 1000
        return {"error": {"steady": 0.11, "sharp": sharp}.get(job["learner"], 0.5)}

    learners = {name: Learner() for name in ["steady", "sharp", *"abcdefghij"]}
    run = runs.analysed(Study(learners, sets(90), iterations=1, adjust=errors))
    assert [(row["learner"], row["among_best"]) for row in leaderboard(runs.home, run)[:3]] == [
        ("sharp", True),
        ("steady", False),
        ("a", False),
    ]
    assert "A better mean does not put steady first" in runs.said(run)


def test_tables_4_and_5_count_what_pre_processing_does(runs):
    learners = {"helped": Learner(0.4, effects={"pca": -0.25}), "hurt": Learner(0.1, effects={"ro": 0.25})}
    # With none in the middle, it is the first of some pairs and the second of others.
    run = runs.analysed(Study(learners, sets(3), ("ro", "none", "pca"), 20))
    counts = {(row["learner"], row["variant"]): row for row in runs.rows(run, "run_effect_counts")}
    assert [counts[name, "none"]["among_best"] for name in learners] == [0, 3]
    for prefix in ("", "paper_"):
        assert (
            counts["helped", "pca"][f"{prefix}improved"] == counts["helped", "any"][f"{prefix}improved"] == 3
        )
        assert counts["hurt", "ro"][f"{prefix}worsened"] == 3
    assert counts["hurt", "any"]["improved"] == counts["helped", "ro"]["worsened"] == 0
    effects = runs.rows(run, "run_effects")
    assert all(row["reduction"] == pytest.approx(row["basic_error"] - row["error"]) for row in effects)
    assert "helped significantly in 3 and hurt in 3" in runs.said(run)


def test_a_failure_counts_in_the_mean_and_is_named(runs):
    def fail(job):
        if job["learner"] == "good" and job["iteration"] < 2:
            return failure(f"class 'c{job['iteration']}' has {job['iteration']} rows")
        return {"error": 0.1}

    run = runs.analysed(Study(THREE, adjust=fail))
    last = leaderboard(runs.home, run)[-1]
    assert (last["learner"], last["failures"], last["error"]) == ("good", 2, pytest.approx(0.18))
    assert [(row["learner"], row["jobs"]) for row in runs.rows(run, "run_failures")] == [("good", 2)]
    assert "2 of 30 jobs failed" in runs.said(run)


def test_a_narrowed_run_hides_nothing(runs):
    study = Study(THREE, sets(2))
    whole = runs.analysed(study)
    narrowed = runs.analysed(study, selected=lambda job: job["learner"] == "poor" and job["iteration"] < 2)
    assert leaderboard(runs.home, narrowed) == leaderboard(runs.home, whole)


def test_a_ragged_grid_is_ranked_on_a_block_and_says_what_it_leaves_out(runs):
    study = Study(THREE, sets(5), ("none", "pca", "ro"))
    runs.analysed(study, selected=lambda job: job["variant"] == "none", stages=())
    run = runs.analysed(study, selected=lambda job: job["dataset"] == "set0")
    everything, basic = runs.rows(run, "run_comparisons")
    assert (everything["datasets"], everything["pipelines"]) == (["set0"], 9)
    assert (len(basic["datasets"]), basic["pipelines"]) == (5, 3)
    assert "leaves out 4 data sets (set1, set2, set3 and set4)" in runs.said(run)
    assert "incomplete" not in runs.said(run)
    assert runs.query("SELECT count(*) FROM dataset_scores WHERE {study}") == [(9 + 4 * 3,)]


def test_an_unfinished_run_is_incomplete_and_uses_the_common_splits(runs):
    study = Study(
        THREE, ("iris", "gone"), skipped={"gone": "no source"}, warnings={"iris": ["It has an id."]}
    )
    run = runs.analysed(study, lost=lambda job: job["learner"] == "twin" and job["iteration"] >= 4)
    means = dict(
        runs.query("SELECT learner, avg(error) FROM results WHERE {study} AND iteration < 4 GROUP BY ALL")
    )
    assert {row["learner"]: row["error"] for row in leaderboard(runs.home, run)} == pytest.approx(means)
    for part in ("incomplete: results are missing for 6 of 30", "skipped 1 data set: gone", "out 12 results"):
        assert part in runs.said(run)
    assert "iris: It has an id." in summary(runs.home, run)


def test_a_run_without_results_replaces_the_older_one_in_the_views(home):
    add_run(home, Study(THREE))
    add_run(home, Study(THREE, name="other"))
    run = add_run(home, Study(THREE, seed=2), lost=lambda job: True, state="cancelled")
    refresh_database(home)
    assert (leaderboard(home, run), alarms(home, run)) == ([], [])
    assert "no results" in summary(home, run)[0]
    assert query(home, "SELECT learner FROM choices WHERE study = 'made-up'") == [(None,)]
    for view in (view for view in ANALYSIS_VIEWS if view.name != "choices"):
        assert set(query(home, f"SELECT study FROM {view.name}")) <= {("other",)}
    assert query(home, "SELECT count(*) FROM leaderboard") == [(3,)]


def test_asking_too_early_or_for_an_unknown_run_says_so(home):
    run = add_run(home, Study(THREE), stages=())
    refresh_database(home)
    with pytest.raises(BenchgridError, match="has not been analysed"):
        summary(home, run)
    with pytest.raises(InputError, match="no run 'other'"):
        StoredRun(home, "other")


def test_both_stages_can_run_at_once(home):
    run = add_run(home, Study(THREE), stages=())
    refresh_database(home)
    code = "import bench._analysis_stages as s, bench._home as h; s.{}(h.Home.open(), {!r})"
    stages = [
        subprocess.Popen([sys.executable, "-c", code.format(name, run)])
        for name in ("statistics", "time_analysis")
    ]
    assert [stage.wait() for stage in stages] == [0, 0]
    assert query(home, "SELECT count(*) FROM leaderboard JOIN time_scores USING (learner)") == [(3,)]


def test_convergence_carries_the_best_forward_and_bounds_are_found(runs):
    span = {"low": 0.001, "high": 1000.0, "log": True, "integer": False}
    traces = [[np.nan, 0.4, 0.5, 0.2], [0.3, 0.1]]

    def searches(job):
        # On a linear scale, 1 would be at the lower edge.
        params = '{"edge": 0.0011, "middle": 1.0, "kind": "a", "fil.percentage": 1.0}'
        return {
            "params": params,
            "trace_params": [params] * len(traces[job["iteration"]]),
            "trace_score": [None if np.isnan(e) else e for e in traces[job["iteration"]]],
        }

    learner = Learner(space={"edge": span, "middle": span})
    run = runs.analysed(Study({"a": learner}, variants=("fil",), iterations=2, adjust=searches))
    assert [row["inner_score"] for row in runs.rows(run, "run_convergence")] == pytest.approx(
        [0.4, 0.25, 0.25, 0.15]
    )
    found = [(row["parameter"], row["side"], row["at_bound"]) for row in runs.rows(run, "run_bounds")]
    assert found == [("edge", "low", 2)]


def test_convergence_rises_for_a_search_that_maximises(runs):
    search = {"tuned_by": "profit", "inner_score": 7.0, "trace_score": [5.0, 3.0, 7.0]}
    run = runs.analysed(Study({"a": Learner()}, variants=("fil",), iterations=2, adjust=lambda job: search))
    curve = runs.rows(run, "run_convergence")
    assert [row["inner_score"] for row in curve] == [5, 5, 7]
    assert "The search of a (fil) tuned for profit, not for error." in runs.said(run)
