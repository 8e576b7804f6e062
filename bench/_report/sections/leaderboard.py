"""The leaderboard, the verdict on each pair behind it, and every pipeline against the control."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from bench._analysis.stored import StoredRun
from bench._report.formatting import (
    TEST_NAMES,
    datasets_test,
    decimals,
    describe_test,
    gain_text,
    per_row,
    verdict_text,
    whole,
    yes_no,
)
from bench._report.parts import Note, Part, ReportTable
from bench._report.sections.columns import add_pair, add_score, add_verdict
from bench._report.sentences.circumstances import left_out
from bench._store.result_rows import Comparison, ControlTest, LeaderboardRow, OverallTest
from bench._wording import counted, p_value, posterior_percent

_BAYESIAN = {"correlated_t": "Bayesian correlated t-test", "signed_rank": "Bayesian signed-rank test"}


def leaderboard(stored: StoredRun) -> Iterator[Part]:
    comparison, metric = stored.comparison(), stored.coverage.metric_label
    if comparison is None:
        return
    test = describe_test(comparison.among_best_by)
    table = ReportTable(
        "leaderboard", "Leaderboard", _caption(comparison, stored.leaderboard), stored.leaderboard, test=test
    )
    table.highlight = lambda row: row.among_best
    table.interval = lambda row: (row.score_low, row.score, row.score_high)
    if comparison.no_skill is not None:
        table.footer = LeaderboardRow(
            learner="guessing",
            variant="none",
            family="all",
            metric=metric,
            score=comparison.no_skill,
            failures=0,
            unscored=0,
        )
    _add_columns(table, stored, comparison)
    yield table
    yield from (Note(text, True) for text in left_out(comparison))
    if test:
        caption = (
            "The first of each pair against the second, on the leaderboard's data sets. A gain is the "
            f"difference in {metric}, positive where the first is ahead. Test: {test}."
        )
        rows = [row for row in stored.rows(OverallTest) if row.family == "all"]
        pairs = ReportTable("pairs", "The verdict on each pair", caption, rows, folded=True, test=test)
        add_pair(pairs)
        add_verdict(pairs)
        yield pairs


def _add_columns(table: ReportTable[LeaderboardRow], stored: StoredRun, comparison: Comparison) -> None:
    table.column("Rank", lambda row: row.rank, whole)
    table.name_by("Pipeline", lambda row: row.label)
    add_score(table, stored.coverage.metric_label)
    if comparison.among_best_by:
        table.column("Among best", lambda row: row.among_best, yes_no)
    if len(comparison.datasets) > 1:
        table.column("Mean rank", lambda row: row.mean_rank, "{:.2f}".format)
    table.column_if_any("Elo", lambda row: row.elo, "{:.0f}".format, is_minor=True)
    table.column_if_any("Elo from", lambda row: row.elo_low, "{:.0f}".format, is_minor=True)
    table.column_if_any("Elo to", lambda row: row.elo_high, "{:.0f}".format, is_minor=True)
    side: dict[str, Any] = {"number_as_text": decimals, "is_minor": True}
    if all(stored.datasets[name].classes for name in comparison.datasets):
        # The unranked have only the scores of the guesses that replace their jobs.
        if (metric := stored.coverage.metric) != "error":
            table.column("Error", lambda row: row.rank and row.error, **side)
        if metric != "f1":
            table.column("Macro F1", lambda row: row.f1, **side)
        if metric != "auc":
            table.column("AUC", lambda row: row.auc, **side)
        if metric != "cross_entropy":
            table.column("Log loss", lambda row: row.cross_entropy, **side)
    elif (
        not any(stored.datasets[name].classes for name in comparison.datasets)
        and stored.coverage.metric != "r2"
    ):
        table.column("R²", lambda row: row.r2, **side)
    side = {"unit": "s", "is_minor": any(row.failures for row in table.rows)}
    table.column("Train per row", lambda row: row.train_seconds_per_row, per_row, _fewer_sets, **side)
    table.column("Predict per row", lambda row: row.predict_seconds_per_row, per_row, _fewer_sets, **side)
    table.column_if_any("Failed", lambda row: None if row is table.footer else row.failures, whole)


def _fewer_sets(row: LeaderboardRow) -> str:
    return " †" if row.timed_datasets != row.datasets else ""


def _caption(comparison: Comparison, rows: list[LeaderboardRow]) -> str:
    fewest, most, datasets = comparison.fewest_iterations, comparison.most_iterations, comparison.datasets
    splits = counted(most, "split") if fewest == most else f"{fewest} to {most} splits"
    over = f"{splits} of {datasets[0]}"
    if len(datasets) > 1:
        over = (
            f"{len(datasets)} data sets with {splits} each, in order of the mean "
            f"{comparison.ordered_by.removeprefix('mean_')}"
        )
    sentences = [f"A pipeline is a learner with its pre-processing. Means over {over}."]
    if comparison.among_best_by:
        sentences.append(
            "Shaded rows are among the best: no other is shown to beat them. The test compares two "
            "pipelines on the same rows, so it can part two whose intervals overlap, and spare one whose "
            "scores vary much."
        )
    if rows[0].elo is not None:
        sentences.append(
            "Elo, with its 95% interval, rates wins on single splits: 400 points are odds of 10 to 1."
        )
    if any(map(_fewer_sets, rows)):
        sentences.append("† Timed on fewer data sets, as all its jobs failed on the others.")
    return " ".join(sentences)


def control(stored: StoredRun) -> Iterator[Part]:
    overall = [row for row in stored.rows(ControlTest) if row.dataset is None]
    if not overall:
        return
    first, each = overall[0], stored.rows(ControlTest)[len(overall) :]
    caption = (
        f"A gain is the difference in {stored.coverage.metric_label}, positive where the pipeline is ahead "
        f"of {first.control}. Its interval has the gains that the test allows, with at least 95% confidence."
    )
    if first.rope:
        caption += (
            f" Better and worse need a significant gain of more than the rope, {first.rope:g}, and "
            "equivalent an interval within it."
        )
    table = ReportTable(
        "control", f"Against {first.control}", caption, overall, test=describe_test(first.verdict_by)
    )
    yield _against_control(stored, table)
    if first.chances_by == "signed_rank" and each:
        title, caption = (
            f"Against {first.control} on each data set",
            "Gains are in each data set's own metric.",
        )
        table = ReportTable(
            "control-per-dataset", title, caption, each, folded=True, test=datasets_test(stored)
        )
        table.column("Data set", lambda row: row.dataset)
        yield _against_control(stored, table)
    if first.chances_by:
        test = _BAYESIAN[first.chances_by]
        caption = (
            f"By the {test}, as some papers report them. They allow for no other rival, so go by the "
            "verdicts above."
        )
        table = ReportTable("control-chances", "Bayesian chances", caption, overall, folded=True, test=test)
        table.name_by("Pipeline", lambda row: row.label)
        table.column("Chance of better", lambda row: row.chance_better, posterior_percent)
        table.column_if_any("Chance of equal", lambda row: row.chance_equal, posterior_percent)
        table.column("Chance of worse", lambda row: row.chance_worse, posterior_percent)
        yield table


def _against_control(stored: StoredRun, table: ReportTable[ControlTest]) -> Part:
    failures = {
        (name, row.pipeline): row.failures for name, rows in stored.dataset_scores.items() for row in rows
    }
    table.name_by("Pipeline", lambda row: row.label)
    table.column("Gain", lambda row: row.gain, gain_text)
    table.column("From", lambda row: row.gain_low, gain_text)
    table.column("To", lambda row: row.gain_high, gain_text)
    table.column("Verdict", lambda row: verdict_text(row.verdict))
    table.column("Adjusted p", lambda row: row.adjusted_p, p_value)
    table.column_if_any("By", lambda row: TEST_NAMES.get(row.verdict_by or ""), is_minor=True)
    table.column_if_any(
        "Failed",
        lambda row: (
            failures[row.dataset, row.pipeline] if row.dataset else stored.ranked[row.pipeline].failures
        ),
        whole,
    )
    return table
