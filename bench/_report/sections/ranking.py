"""The leaderboard and the comparisons across data sets."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from bench._analysis.names import Row, label
from bench._analysis.stored import StoredRun
from bench._report.figures.canvas import draw
from bench._report.figures.critical_difference import diagram
from bench._report.parts import (
    PIPELINE,
    Note,
    Part,
    ReportTable,
    TableColumn,
    crosstab,
    decimals,
    signed,
    whole,
    yes_no,
)
from bench._report.sentences import left_out
from bench._report.winners import too_few_datasets
from bench._wording import counted, duration, p_clause, p_value

_MOST_IN_MATRIX = 12
_LEADERS_IN_MATRIX = 8
_AMONG_BEST = {
    "wilcoxon": "Shaded rows are not significantly worse than the first, by Wilcoxon's test with Holm.",
    "corrected_t": "Shaded rows lose no more often than they win against the first, by the corrected t-test.",
    "nemenyi": "Shaded rows cannot be told apart from the first by Nemenyi's test.",
    None: "",
}


def leaderboard(stored: StoredRun) -> Iterator[Part]:
    if comparison := stored.comparison("all"):
        yield _board(stored, comparison, "leaderboard", "Leaderboard")
        yield from (Note(text, True) for text in left_out(comparison))
    if basic := _separate_basic(stored):
        yield _board(stored, basic, "leaderboard-basic", "The basic learners alone")


def across_datasets(stored: StoredRun) -> Iterator[Part]:
    basic = _separate_basic(stored)
    for comparison, who, suffix in (
        (basic, ": basic learners", "-basic"),
        (stored.comparison("all"), ": all pipelines" if basic else "", ""),
    ):
        if comparison and comparison["bars_by"]:
            yield from _comparison(stored, comparison, who, suffix)


def _separate_basic(stored: StoredRun) -> Row | None:
    """The basic learners' comparison, unless it says the same as that of all pipelines."""
    basic, everything = stored.comparison("basic"), stored.comparison("all")
    if not basic or not everything or basic["pipelines"] < 2:
        return None
    same = all(basic[key] == everything[key] for key in ("datasets", "pipelines"))
    only_basic = all(row["variant"] == "none" for row in stored.rows("run_rankings", family="all"))
    return None if same and only_basic else basic


def _board(stored: StoredRun, comparison: Row, name: str, title: str) -> ReportTable:
    rows = stored.rows("run_rankings", family=comparison["family"])
    several = len(comparison["datasets"]) > 1
    columns = [
        TableColumn("Rank", "rank", whole),
        PIPELINE,
        *([TableColumn("Mean rank", "mean_rank", "{:.2f}".format)] if several else []),
        TableColumn("Error", "error", decimals),
        TableColumn("95% from", "error_low", decimals),
        TableColumn("95% to", "error_high", decimals),
        TableColumn("Among best", "among_best", yes_no),
        TableColumn("F1", "f1", decimals),
        TableColumn("AUC", "auc", decimals),
        TableColumn("Cross entropy", "cross_entropy", decimals),
        TableColumn("Train", "train_seconds", duration, "s"),
        TableColumn("Predict", "predict_seconds", duration, "s"),
        TableColumn("Failed", "failures", whole),
    ]
    fewest, most = comparison["fewest_iterations"], comparison["most_iterations"]
    splits = counted(most, "split") if fewest == most else f"{fewest} to {most} splits"
    shading = _AMONG_BEST[comparison["among_best_by"]]
    if shading and not several:
        shading = "Shaded rows are not significantly worse than the first, by the corrected t-test."
    if shading:
        shading += " That is no proof of being as good: errors that vary much are hard to tell apart."
    caption = (
        f"Means over {counted(len(comparison['datasets']), 'data set')} with {splits}"
        f"{' each, ordered by mean rank' if several else ''}. {shading} "
        "The intervals cover the luck of the splits; two may overlap and still differ. "
        "Click a heading to sort."
    )
    is_basic = comparison["family"] == "basic"
    if is_basic:
        caption = " ".join([caption, *left_out(comparison)])
    return ReportTable(
        name, title, caption, columns, rows, highlight="among_best", intervals=True, folded=is_basic
    )


def _comparison(stored: StoredRun, comparison: Row, who: str, suffix: str) -> Iterator[Part]:
    family = comparison["family"]
    board = stored.rows("run_rankings", family=family)
    names = [label(row) for row in board]
    bars: dict[int, list[int]] = {}
    for row in stored.rows("run_bars", family=family):
        bars.setdefault(row["bar"], []).append(names.index(label(row)))
    test = "Wilcoxon's test with Holm's adjustment"
    if comparison["bars_by"] == "nemenyi":
        test = "Nemenyi's test, whose verdict on a pair depends on who else takes part"
    caption = (
        f"Mean ranks over {len(comparison['datasets'])} data sets; lower is better. Friedman's test of no "
        f"difference at all gives {p_clause(comparison['friedman_p'])}, and in Iman and Davenport's form "
        f"{p_clause(comparison['iman_davenport_p'])}. A blue bar joins pipelines that cannot be told apart "
        f"by {test}."
    )
    if any(bar[-1] - bar[0] >= len(bar) for bar in bars.values()):
        caption += " It joins only those on which it has a dot."
    ranks = [row["mean_rank"] for row in board]
    paint = partial(diagram, names, ranks, list(bars.values()), comparison["critical_difference"])
    yield draw(f"critical-difference{suffix}", f"Critical differences{who}", caption, paint)
    if comparison["bars_by"] == "nemenyi":
        yield Note(f"{too_few_datasets(comparison)} A shared bar is no evidence that two are equal.", True)
    pairs = stored.rows("run_overall_tests", family=family)
    yield from _matrices(names, pairs, who, suffix)
    yield _pair_tests(pairs, who, suffix)


def _matrices(names: list[str], pairs: list[Row], who: str, suffix: str) -> Iterator[ReportTable]:
    shown = names if len(names) <= _MOST_IN_MATRIX else names[:_LEADERS_IN_MATRIX]
    cut = f" These are the first {len(shown)} of {len(names)}." if len(names) > len(shown) else ""
    has_verdicts = pairs[0]["significant_wins"] is not None
    kinds = [("significant_", "Significant wins, ties and losses", "by the corrected t-test")] * has_verdicts
    for prefix, title, basis in [
        *kinds,
        ("", "Wins, ties and losses", "by mean error, however small the gap"),
    ]:
        records = {}
        for row in pairs:
            wins, losses = row[f"{prefix}wins"], row[f"{prefix}losses"]
            ties = row["wins"] + row["ties"] + row["losses"] - wins - losses
            # Letters, because a spreadsheet would take 3/1/2 for a date.
            records[label(row, "_a"), label(row, "_b")] = f"{wins}W {ties}T {losses}L"
            records[label(row, "_b"), label(row, "_a")] = f"{losses}W {ties}T {wins}L"
        yield ReportTable(
            f"{prefix.replace('_', '-')}win-tie-loss{suffix}",
            f"{title}{who}",
            f"Data sets on which the row wins, ties and loses against the column, {basis}.{cut}",
            *crosstab(
                "Pipeline",
                ((a, b, records.get((a, b))) for a in shown for b in shown),
                centred=True,
                tone=_tone,
            ),
            folded=has_verdicts and not prefix,
        )


def _tone(record: str) -> str:
    wins, _, losses = (int(count[:-1]) for count in record.split())
    return "good" if wins > losses else "bad" if wins < losses else "even"


def _pair_tests(pairs: list[Row], who: str, suffix: str) -> ReportTable:
    columns = [
        TableColumn("First", partial(label, suffix="_a")),
        TableColumn("Second", partial(label, suffix="_b")),
        TableColumn("Error difference", "error_difference", signed),
        *(TableColumn(name.capitalize(), name, whole) for name in ("wins", "ties", "losses")),
        TableColumn("Significant wins", "significant_wins", whole),
        TableColumn("Significant losses", "significant_losses", whole),
        TableColumn("Wilcoxon p (Holm)", "wilcoxon_holm_p", p_value),
        TableColumn("Nemenyi p", "nemenyi_p", p_value),
    ]
    caption = "The first of each pair against the second, across data sets."
    return ReportTable(
        f"overall-tests{suffix}", f"p-values of each pair{who}", caption, columns, pairs, folded=True
    )
