"""The leaderboard, and the verdict on each pair behind it."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from bench._analysis.stored import StoredRun
from bench._report.formatting import describe_test, integer, short_duration, three_decimals, yes_no
from bench._report.parts import Paragraph, Part, ReportTable
from bench._report.sections.shared import add_pair, add_score, add_verdict
from bench._report.sentences.scope import left_out
from bench._store.research_rows import Effort
from bench._store.result_rows import Comparison, LeaderboardRow, OverallTest
from bench._wording import counted, listed


def leaderboard(stored: StoredRun) -> Iterator[Part]:
    comparison = stored.comparison()
    if comparison is None:
        return
    test = describe_test(comparison.among_best_by)
    yield _leaderboard_table(stored, comparison, test)
    for text in left_out(comparison):
        yield Paragraph(text, is_caveat=True)
    if calibrated := [row for row in stored.rows(Effort) if row.calibrated]:
        counts = [f"{row.label} ({row.calibrated:,} of {counted(row.jobs, 'job')})" for row in calibrated]
        yield Paragraph(
            f"Probabilities were calibrated on the inner folds for {listed(counts, 10)}. `calibrate: false` "
            "scores a learner's own."
        )
    if test:
        yield _pairs_table(stored, test)


def _leaderboard_table(stored: StoredRun, comparison: Comparison, test: str) -> Part:
    rows = stored.leaderboard
    table = ReportTable("leaderboard", "Leaderboard", _caption(comparison, rows), rows, test=test)
    table.highlight = lambda row: row.among_best
    table.interval = lambda row: (row.score_low, row.score, row.score_high)
    if comparison.no_skill is not None:
        table.footer = LeaderboardRow(
            # A study may have the learner `baseline` too.
            learner="constant baseline",
            variant="none",
            family="all",
            metric=stored.coverage.metric,
            score=comparison.no_skill,
            failures=0,
            unscored=0,
        )
    table.column("Rank", lambda row: row.rank, integer)
    table.key_column("Pipeline", lambda row: row.label)
    add_score(table, stored.coverage.metric_label)
    if comparison.among_best_by:
        table.column("Among best", lambda row: row.among_best, yes_no)
    if len(comparison.datasets) > 1:
        table.column("Mean rank", lambda row: row.mean_rank, "{:.2f}".format)
    table.column_if_any("Elo", lambda row: row.elo, "{:.0f}".format, is_minor=True)
    table.column_if_any("Elo from", lambda row: row.elo_low, "{:.0f}".format, is_minor=True)
    table.column_if_any("Elo to", lambda row: row.elo_high, "{:.0f}".format, is_minor=True)
    _add_other_metrics(table, stored, comparison)

    # In LaTeX, the times make room for the failed jobs.
    add_time = partial(table.column, unit="s", is_minor=any(row.failures for row in rows))
    add_time("Train per row", lambda row: row.train_seconds_per_row, short_duration, _timing_footnote)
    add_time("Predict per row", lambda row: row.predict_seconds_per_row, short_duration, _timing_footnote)
    table.column_if_any("Failed", lambda row: None if row is table.footer else row.failures, integer)
    return table


def _add_other_metrics(table: ReportTable[LeaderboardRow], stored: StoredRun, comparison: Comparison) -> None:
    """Add the usual metrics of the task that all data sets share, but for the one that ranks."""
    metric = stored.coverage.metric
    has_classes = [bool(stored.datasets[name].classes) for name in comparison.datasets]
    add = partial(table.column, number_as_text=three_decimals, is_minor=True)
    if all(has_classes):
        if metric != "error":
            # An unranked pipeline has only imputed errors.
            add("Error", lambda row: row.error if row.rank else None)
        if metric != "f1":
            add("Macro F1", lambda row: row.f1)
        if metric != "auc":
            add("AUC", lambda row: row.auc)
        if metric != "cross_entropy":
            add("Log loss", lambda row: row.cross_entropy)
    elif not any(has_classes) and metric != "r2":
        add("R²", lambda row: row.r2)


def _timing_footnote(row: LeaderboardRow) -> str:
    return " †" if row.timed_datasets != row.datasets else ""


def _caption(comparison: Comparison, rows: list[LeaderboardRow]) -> str:
    sentences = [
        f"A pipeline is a learner with its pre-processing. Means over {_extent(comparison)}, with their 95% "
        "confidence intervals."
    ]
    if len(comparison.datasets) > 1:
        sentences.append(f"The order is that of the mean {comparison.ordered_by.removeprefix('mean_')}.")
    if comparison.among_best_by:
        sentences.append(
            "Shaded rows are among the best: no other is shown to beat them. The test compares two "
            "pipelines on the same rows, so it can part two whose intervals overlap, and spare one whose "
            "scores vary much."
        )
    if rows[0].elo is not None:
        sentences.append("Elo rates wins on single splits: a lead of 400 means odds of 10 to 1.")
    if any(map(_timing_footnote, rows)):
        sentences.append("† Timed on fewer data sets, as all its jobs failed on the others.")
    return " ".join(sentences)


def _extent(comparison: Comparison) -> str:
    fewest, most = comparison.fewest_iterations, comparison.most_iterations
    splits = counted(most, "split") if fewest == most else f"{fewest} to {most} splits"
    if len(comparison.datasets) == 1:
        return f"{splits} of {comparison.datasets[0]}"
    return f"{len(comparison.datasets)} data sets of {splits} each"


def _pairs_table(stored: StoredRun, test: str) -> Part:
    caption = (
        "The first of each pair against the second, on the leaderboard's data sets. A gain is the "
        f"difference in {stored.coverage.metric_label}, positive where the first is ahead. Test: {test}."
    )
    rows = [row for row in stored.rows(OverallTest) if row.family == "all"]
    table = ReportTable("pairs", "The verdict on each pair", caption, rows, folded=True, test=test)
    add_pair(table)
    add_verdict(table)
    return table
