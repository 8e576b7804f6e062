"""The papers' own analyses: the critical-difference diagram, and the tables of both papers."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from bench._analysis.names import Row, label
from bench._analysis.stored import StoredRun
from bench._report.figures.critical_difference import diagram
from bench._report.parts import FAILED, PIPELINE, Figure, Note, Part, ReportTable, TableColumn, whole
from bench._report.sections.bischl import bischl_tables
from bench._report.sections.leaderboard import PAIR, score_columns
from bench._report.sections.sethia import sethia_tables
from bench._report.sentences.circumstances import left_out
from bench._wording import p_clause, p_value

_BAR_TESTS = {
    "wilcoxon": "Wilcoxon's test with Holm's adjustment over all pairs",
    "nemenyi": "Nemenyi's test",
}


def papers(stored: StoredRun) -> Iterator[Part]:
    everything, basic = stored.comparison("all"), _separate_basic(stored)
    if everything is None:
        return
    yield Note(
        "This section replicates the analyses of published benchmarks, with their own tests. Those ask other "
        "questions, so a pair can come out differently here. To choose a pipeline, go by the sections above."
    )
    if basic:
        yield _basic_board(stored, basic)
        yield from _across_datasets(stored, basic, ": basic learners", "-basic")
    yield from _across_datasets(stored, everything, ": all pipelines" if basic else "", "")
    yield from bischl_tables(stored)
    yield from sethia_tables(stored)


def _separate_basic(stored: StoredRun) -> Row | None:
    """The basic learners' comparison, unless it says the same as that of all pipelines."""
    basic, everything = stored.comparison("basic"), stored.comparison("all")
    if not basic or not everything or basic["pipelines"] < 2:
        return None
    same = all(basic[key] == everything[key] for key in ("datasets", "pipelines"))
    only_basic = all(row["variant"] == "none" for row in stored.rows("run_rankings", family="all"))
    return None if same and only_basic else basic


def _basic_board(stored: StoredRun, comparison: Row) -> ReportTable:
    columns = [
        TableColumn("Rank", "rank", whole),
        PIPELINE,
        *score_columns(stored),
        TableColumn("Mean rank", "mean_rank", "{:.2f}".format),
        FAILED,
    ]
    caption = " ".join(
        ["The learners without pre-processing, ranked among themselves.", *left_out(comparison)]
    )
    rows = stored.rows("run_rankings", family="basic")
    return ReportTable(
        "leaderboard-basic", "The basic learners alone", caption, columns, rows, folded=True, naming_columns=2
    )


def _across_datasets(stored: StoredRun, comparison: Row, who: str, suffix: str) -> Iterator[Part]:
    if not comparison["bars_by"]:
        return
    family, test = comparison["family"], _BAR_TESTS[comparison["bars_by"]]
    board = sorted(
        (row for row in stored.rows("run_rankings", family=family) if row["rank"]),
        key=lambda row: row["mean_rank"],
    )
    names = [label(row) for row in board]
    members: dict[int, list[int]] = {}
    for row in stored.rows("run_bars", family=family):
        members.setdefault(row["bar"], []).append(names.index(label(row)))
    bars = sorted(map(sorted, members.values()))
    caption = (
        f"Mean ranks over {len(comparison['datasets'])} data sets; lower is better. Friedman's test of no "
        f"difference at all gives {p_clause(comparison['friedman_p'])}, and in Iman and Davenport's form "
        f"{p_clause(comparison['iman_davenport_p'])}. A blue bar joins pipelines that cannot be told apart "
        f"by {test}."
    )
    if any(bar[-1] - bar[0] >= len(bar) for bar in bars):
        caption += " It joins only those on which it has a dot."
    if comparison["bars_by"] == "nemenyi":
        caption += (
            " Wilcoxon's test of all pairs has too few data sets to decide; needs "
            f"{comparison['datasets_needed']}. Nemenyi's verdict on a pair depends on who else takes part, "
            "and a shared bar is no evidence that two are equal."
        )
    paint = partial(
        diagram, names, [row["mean_rank"] for row in board], bars, comparison["critical_difference"], test
    )
    yield Figure(f"critical-difference{suffix}", f"Critical differences{who}", caption, paint)
    columns = [
        *PAIR,
        *(TableColumn(name.capitalize(), name, whole) for name in ("wins", "ties", "losses")),
        TableColumn("Wilcoxon p (Holm)", "wilcoxon_holm_p", p_value),
        TableColumn("Nemenyi p", "nemenyi_p", p_value),
    ]
    yield ReportTable(
        f"overall-tests{suffix}",
        f"All pairs across data sets{who}",
        "The first of each pair against the second.",
        columns,
        stored.rows("run_overall_tests", family=family),
        folded=True,
        test=f"{_BAR_TESTS['wilcoxon']}, and {_BAR_TESTS['nemenyi']}",
        naming_columns=2,
    )
