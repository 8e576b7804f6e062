"""The tables of verdicts across data sets, and the answer."""

from __future__ import annotations

from bench._store.analysis_tables.columns import (
    ERROR,
    FAILURES,
    FAMILY,
    ONE_VERDICT,
    PAIR,
    PER_ROW,
    SCORE,
    SECONDS,
    TIME_SCORES,
    run_table,
)
from bench._store.tables import PIPELINE

COMPARISONS = run_table(
    "run_comparisons",
    "The complete block of data sets by pipelines that each ranking rests on, with its overall tests.",
    {
        **FAMILY,
        "datasets": ("VARCHAR[]", "The block's data sets"),
        "pipelines": ("BIGINT", "Pipelines in the block"),
        "fewest_iterations": ("BIGINT", "Fewest splits used on a data set"),
        "most_iterations": ("BIGINT", "Most splits used on a data set"),
        "left_out_datasets": ("VARCHAR[]", "Data sets with results that are outside the block"),
        "left_out_pipelines": ("VARCHAR[]", "Pipelines with results that are outside the block"),
        "left_out_jobs": ("BIGINT", "Results within the block on splits that some pipeline lacks"),
        "friedman_statistic": ("DOUBLE", "Friedman statistic over the data sets' mean scores"),
        "friedman_p": ("DOUBLE", "Its p-value"),
        "iman_davenport_statistic": ("DOUBLE", "Its F form; infinite if all data sets rank alike"),
        "iman_davenport_p": ("DOUBLE", "The p-value of the F form"),
        "critical_difference": ("DOUBLE", "Nemenyi's smallest significant gap between mean ranks"),
        "wilcoxon_floor": ("DOUBLE", "The smallest wilcoxon_holm_p that so many data sets can give"),
        "datasets_needed": ("BIGINT", "Data sets with which that floor is below 0.05"),
        "bars_by": ("VARCHAR", "The test behind run_bars: wilcoxon, or nemenyi with too few data sets"),
        "among_best_by": (
            "VARCHAR",
            "The test behind among_best: wilcoxon or corrected_t (nemenyi in format 1)",
        ),
        "datasets_to_generalise": ("BIGINT", "Data sets from which wilcoxon takes over from corrected_t"),
        "no_skill": ("DOUBLE", "The mean score of guessing on the block"),
    },
)
RANKINGS = run_table(
    "run_rankings",
    "The pipelines in order, with means over the data sets of a complete block.",
    {
        **FAMILY,
        "rank": (
            "BIGINT",
            "Place by mean_rank, then by score; 1 is never ruled out; NULL if all jobs failed",
        ),
        **PIPELINE,
        "mean_rank": ("DOUBLE", "Mean over the data sets of the rank by mean score"),
        **ERROR,
        "accuracy": ("DOUBLE", "1 - error"),
        "f1": ("DOUBLE", "Mean macro F1, where defined"),
        "auc": ("DOUBLE", "Mean AUC, where defined"),
        "cross_entropy": ("DOUBLE", "Mean cross entropy, where defined"),
        **SECONDS,
        "tuning_seconds": ("DOUBLE", "Mean tuning time of the jobs that did not fail"),
        "accuracy_by_train": TIME_SCORES["accuracy_by_train"],
        "accuracy_by_predict": TIME_SCORES["accuracy_by_predict"],
        "datasets": ("BIGINT", "Data sets in the means"),
        **FAILURES,
        "among_best": ("BOOLEAN", "No other is found better, see run_comparisons; NULL without a test"),
        **SCORE,
        "elo": ("DOUBLE", "Bradley-Terry rating with mean 1000; NULL with fewer than eight data sets"),
        "elo_low": ("DOUBLE", "Lower limit of its 95% interval, from resampling the data sets"),
        "elo_high": ("DOUBLE", "Upper limit of that interval"),
        **PER_ROW,
        "timed_datasets": ("BIGINT", "Data sets in the mean times: those with a successful job"),
        "cores": ("BIGINT", "The most cores that one of its jobs had"),
        "on_train_front": ("BOOLEAN", "None is both better and faster to train; never with a failure"),
        "on_predict_front": ("BOOLEAN", "The same for prediction"),
    },
)
OVERALL_TESTS = run_table(
    "run_overall_tests",
    "The tests of each pair of pipelines across data sets; a is the one that ranks higher.",
    {
        **FAMILY,
        **PAIR,
        "wins": ("BIGINT", "Data sets on which a has the better mean score"),
        "ties": ("BIGINT", "Data sets on which both have the same"),
        "losses": ("BIGINT", "Data sets on which a has the worse"),
        "significant_wins": ("BIGINT", "Data sets on which a is better by verdict"),
        "significant_losses": ("BIGINT", "Data sets on which a is worse by verdict"),
        "nemenyi_p": ("DOUBLE", "p-value of Nemenyi's test on the mean ranks"),
        "wilcoxon_p": ("DOUBLE", "p-value of Wilcoxon's signed-rank test on the mean scores"),
        "wilcoxon_holm_p": ("DOUBLE", "wilcoxon_p with Holm's adjustment over the family's pairs"),
        "verdict": ("VARCHAR", "a is better, worse or a tie on the leaderboard; NULL without a test"),
        **ONE_VERDICT,
    },
)
BARS = run_table(
    "run_bars",
    "The bars of the critical-difference diagram. Two pipelines share one exactly if they do not differ.",
    {**FAMILY, "bar": ("BIGINT", "Number of the bar, from 0"), **PIPELINE},
)
CONTROL_TESTS = run_table(
    "run_control_tests",
    "Each pipeline against the study's control, on each data set and over all.",
    {
        "dataset": ("VARCHAR", "The data set; NULL for the leaderboard's data sets together"),
        **PIPELINE,
        "control": ("VARCHAR", "The control; the leader if the study gives only a rope"),
        "rope": ("DOUBLE", "The largest difference in score that counts as equal"),
        **ONE_VERDICT,
        "verdict": (
            "VARCHAR",
            "The pipeline is better than the control, worse or a tie; NULL without a test",
        ),
        "verdict_by": ("VARCHAR", "wilcoxon or corrected_t"),
        "chance_better": ("DOUBLE", "Posterior chance that it is better by more than the rope"),
        "chance_equal": ("DOUBLE", "Posterior chance that the difference lies within the rope"),
        "chance_worse": ("DOUBLE", "Posterior chance that it is worse by more than the rope"),
        "chances_by": ("VARCHAR", "The Bayesian test: correlated_t on one data set, signed_rank on several"),
    },
)
ANSWERS = run_table(
    "run_answers",
    "The sentences that a run's report opens with.",
    {
        "position": ("BIGINT", "Place in the answer, from 0"),
        "topic": ("VARCHAR", "The heading that it stands under"),
        "text": ("VARCHAR", "The sentence"),
        "is_warning": ("BOOLEAN", "Whether it casts doubt on the answer, or raises an alarm"),
    },
)

TABLES = (COMPARISONS, RANKINGS, OVERALL_TESTS, BARS, CONTROL_TESTS, ANSWERS)
