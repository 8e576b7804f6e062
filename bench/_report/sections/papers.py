"""The papers' own analyses: the tests across data sets here, and the tables of Bischl et al. and Sethia."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from bench._analysis.stored import StoredRun
from bench._report.figures.critical_difference import diagram
from bench._report.formatting import integer
from bench._report.parts import Figure, Paragraph, Part, ReportTable
from bench._report.rows import grouped
from bench._report.sections.bischl import bischl_tables
from bench._report.sections.sethia import sethia_tables
from bench._report.sections.shared import add_pair, add_score
from bench._report.sentences.scope import left_out
from bench._store.result_rows import Comparison, DiagramBar, LeaderboardRow, OverallTest
from bench._wording import p_clause, p_value

_DIAGRAM_TESTS = {
    "wilcoxon": "Wilcoxon's test with Holm's adjustment over all pairs",
    "nemenyi": "Nemenyi's test",
}


def papers(stored: StoredRun) -> Iterator[Part]:
    overall = stored.comparison()
    if overall is None or not (analyses := list(_analyses(stored, overall))):
        return
    yield Paragraph(
        "This section replicates the analyses of published benchmarks, with their own tests. Those ask other "
        "questions, so a pair can come out differently here. To choose a pipeline, go by the sections above."
    )
    yield from analyses


def _analyses(stored: StoredRun, overall: Comparison) -> Iterator[Part]:
    basic = stored.comparison("basic")
    has_variants = any(pipeline.variant != "none" for pipeline in stored.pipelines)
    if basic and basic.pipelines > 1 and has_variants:
        yield _basic_leaderboard(stored, basic)
        yield from _across_datasets(stored, basic, title_suffix=": basic learners", name_suffix="-basic")
        yield from _across_datasets(stored, overall, title_suffix=": all pipelines")
    else:
        yield from _across_datasets(stored, overall)
    yield from bischl_tables(stored)
    yield from sethia_tables(stored)


def _basic_leaderboard(stored: StoredRun, basic: Comparison) -> Part:
    caption = " ".join(["The learners without pre-processing, ranked among themselves.", *left_out(basic)])
    rows = [row for row in stored.rows(LeaderboardRow) if row.family == "basic"]
    table = ReportTable("leaderboard-basic", "The basic learners alone", caption, rows, folded=True)
    table.column("Rank", lambda row: row.rank, integer)
    table.key_column("Pipeline", lambda row: row.label)
    add_score(table, stored.coverage.metric_label)
    table.column("Mean rank", lambda row: row.mean_rank, "{:.2f}".format)
    table.column("Failed", lambda row: row.failures, integer)
    return table


def _across_datasets(
    stored: StoredRun, comparison: Comparison, title_suffix: str = "", name_suffix: str = ""
) -> Iterator[Part]:
    """Yield a family's critical-difference diagram and its table of pairs, if it has several data sets."""
    if not comparison.bars_by:
        return
    test = _DIAGRAM_TESTS[comparison.bars_by]
    mean_ranks = {
        row.label: row.mean_rank
        for row in stored.rows(LeaderboardRow)
        if row.family == comparison.family and row.mean_rank
    }
    names = sorted(mean_ranks, key=lambda name: mean_ranks[name])
    members = [row for row in stored.rows(DiagramBar) if row.family == comparison.family]
    by_bar = grouped(members, lambda row: row.bar)
    bars = sorted(sorted(names.index(row.label) for row in rows) for rows in by_bar.values())
    yield Figure(
        f"critical-difference{name_suffix}",
        f"Critical differences{title_suffix}",
        partial(diagram, names, sorted(mean_ranks.values()), bars, comparison.critical_difference or 0, test),
        _diagram_caption(comparison, bars, test),
    )

    table = ReportTable(
        f"overall-tests{name_suffix}",
        f"All pairs across data sets{title_suffix}",
        "The first of each pair against the second.",
        [row for row in stored.rows(OverallTest) if row.family == comparison.family],
        folded=True,
        test=", and ".join(_DIAGRAM_TESTS.values()),
    )
    add_pair(table)
    table.column("Wins", lambda row: row.wins, integer)
    table.column("Ties", lambda row: row.ties, integer)
    table.column("Losses", lambda row: row.losses, integer)
    table.column("Wilcoxon p (Holm)", lambda row: row.wilcoxon_holm_p, p_value)
    table.column("Nemenyi p", lambda row: row.nemenyi_p, p_value)
    yield table


def _diagram_caption(comparison: Comparison, bars: list[list[int]], test: str) -> str:
    caption = (
        f"Mean ranks over {len(comparison.datasets)} data sets; lower is better. Friedman's test of no "
        f"difference at all gives {p_clause(comparison.friedman_p or 0)}, and in Iman and Davenport's form "
        f"{p_clause(comparison.iman_davenport_p or 0)}. A blue bar joins pipelines that cannot be told apart "
        f"by {test}."
    )
    skips_a_pipeline = any(bar[-1] - bar[0] >= len(bar) for bar in bars)
    if skips_a_pipeline:
        caption += " It joins only those on which it has a dot."
    if comparison.bars_by == "nemenyi":
        caption += (
            " Wilcoxon's test of all pairs has too few data sets to decide; needs "
            f"{comparison.datasets_needed}. Nemenyi's verdict on a pair depends on who else takes part, "
            "and a shared bar is no evidence that two are equal."
        )
    return caption
