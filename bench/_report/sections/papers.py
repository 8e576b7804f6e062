"""The papers' own analyses: the critical-difference diagram, Bischl et al.'s tables and Sethia's."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from operator import attrgetter

import numpy as np

from bench._analysis.stored import StoredRun
from bench._report.figures.critical_difference import diagram
from bench._report.formatting import datasets_metric, decimals, gain_text, named, significant, whole, yes_no
from bench._report.parts import Figure, Note, Part, ReportTable, crosstab, grouped
from bench._report.sections.columns import add_pair, add_papers_verdicts, add_score
from bench._report.sections.costs import PHASES
from bench._report.sections.datasets import few_pairs
from bench._report.sections.preprocessing import effects_table
from bench._report.sentences.circumstances import left_out
from bench._stats.ranks import rank_rows
from bench._store.result_rows import (
    Comparison,
    DatasetScore,
    DatasetTime,
    DiagramBar,
    Effect,
    EffectCount,
    LeaderboardRow,
    OverallTest,
    TimeScore,
)
from bench._wording import duration, p_clause, p_value

_BAR_TESTS = {
    "wilcoxon": "Wilcoxon's test with Holm's adjustment over all pairs",
    "nemenyi": "Nemenyi's test",
}
_PAPER = "Friedman's test with Hollander and Wolfe's all-pairs procedure, as in Bischl et al"
_HOLM = "corrected t-test with Holm's adjustment over all pairs of a group"
_BOTH = f"{_HOLM}; {_PAPER}"
_MAX_IN_TABLE_4 = 12


def papers(stored: StoredRun) -> Iterator[Part]:
    everything, basic = stored.comparison(), stored.comparison("basic")
    if everything is None:
        return
    yield Note(
        "This section replicates the analyses of published benchmarks, with their own tests. Those ask other "
        "questions, so a pair can come out differently here. To choose a pipeline, go by the sections above."
    )
    if basic and (basic.pipelines < 2 or all(pipeline.variant == "none" for pipeline in stored.pipelines)):
        basic = None
    if basic:
        caption = " ".join(
            ["The learners without pre-processing, ranked among themselves.", *left_out(basic)]
        )
        rows = [row for row in stored.rows(LeaderboardRow) if row.family == "basic"]
        table = ReportTable("leaderboard-basic", "The basic learners alone", caption, rows, folded=True)
        table.column("Rank", lambda row: row.rank, whole)
        table.name_by("Pipeline", lambda row: row.label)
        add_score(table, stored.coverage.metric_label)
        table.column("Mean rank", lambda row: row.mean_rank, "{:.2f}".format)
        table.column("Failed", lambda row: row.failures, whole)
        yield table
        yield from _across_datasets(stored, basic, ": basic learners", "-basic")
    yield from _across_datasets(stored, everything, ": all pipelines" if basic else "", "")
    yield from _bischl(stored)
    yield from _sethia(stored)


def _across_datasets(stored: StoredRun, comparison: Comparison, who: str, suffix: str) -> Iterator[Part]:
    if not comparison.bars_by:
        return
    family, test = comparison.family, _BAR_TESTS[comparison.bars_by]
    ranks = {
        row.label: row.mean_rank
        for row in stored.rows(LeaderboardRow)
        if row.family == family and row.mean_rank
    }
    names = sorted(ranks, key=ranks.__getitem__)
    members = grouped((row for row in stored.rows(DiagramBar) if row.family == family), lambda row: row.bar)
    bars = sorted(sorted(names.index(row.label) for row in own) for own in members.values())
    caption = (
        f"Mean ranks over {len(comparison.datasets)} data sets; lower is better. Friedman's test of no "
        f"difference at all gives {p_clause(comparison.friedman_p or 0)}, and in Iman and Davenport's form "
        f"{p_clause(comparison.iman_davenport_p or 0)}. A blue bar joins pipelines that cannot be told apart "
        f"by {test}."
    )
    if any(bar[-1] - bar[0] >= len(bar) for bar in bars):
        caption += " It joins only those on which it has a dot."
    if comparison.bars_by == "nemenyi":
        caption += (
            " Wilcoxon's test of all pairs has too few data sets to decide; needs "
            f"{comparison.datasets_needed}. Nemenyi's verdict on a pair depends on who else takes part, "
            "and a shared bar is no evidence that two are equal."
        )
    paint = partial(diagram, names, sorted(ranks.values()), bars, comparison.critical_difference or 0, test)
    yield Figure(f"critical-difference{suffix}", f"Critical differences{who}", paint, caption)
    rows, caption = (
        [row for row in stored.rows(OverallTest) if row.family == family],
        "The first of each pair against the second.",
    )
    table = ReportTable(
        f"overall-tests{suffix}", f"All pairs across data sets{who}", caption, rows, folded=True
    )
    table.test = ", and ".join(_BAR_TESTS.values())
    add_pair(table)
    table.column("Wins", lambda row: row.wins, whole)
    table.column("Ties", lambda row: row.ties, whole)
    table.column("Losses", lambda row: row.losses, whole)
    table.column("Wilcoxon p (Holm)", lambda row: row.wilcoxon_holm_p, p_value)
    table.column("Nemenyi p", lambda row: row.nemenyi_p, p_value)
    yield table


def _bischl(stored: StoredRun) -> Iterator[Part]:
    tested = (
        row for row in stored.rows(DatasetScore) if row.family == "basic" and row.friedman_p is not None
    )
    if basic := list(grouped(tested, lambda row: row.dataset).values()):
        caption = (
            "The learners without pre-processing, when all pairs are tested. The paper's test takes "
            "overlapping splits to be independent, and so finds differences that are not there."
        )
        title = "Bischl et al.: the basic learners on each data set"
        table = ReportTable("verdicts-basic", title, caption, basic, folded=True, test=_BOTH)
        table.column("Data set", lambda own: own[0].dataset)
        table.column("Unbeaten (corrected)", lambda own: named([row for row in own if row.among_best]))
        table.column("Unbeaten (paper)", lambda own: named([row for row in own if row.paper_among_best]))
        table.column("Friedman p", lambda own: own[0].friedman_p, p_value)
        yield table
    if any(row.holm_verdict for row in stored.rows(Effect)):
        yield from (_table_4(stored.rows(EffectCount), by_paper=each) for each in (False, True))
        yield table_5(stored.rows(Effect), datasets_metric(stored))
    if tests := [row for row in few_pairs(stored) if row.holm_verdict]:
        caption = (
            "The first of each pair against the second, with all pipelines of the data set as the group."
        )
        pairs = ReportTable(
            "bischl-pairs", "All pairs within each data set", caption, tests, folded=True, test=_BOTH
        )
        pairs.column("Data set", lambda row: row.dataset)
        add_pair(pairs)
        add_papers_verdicts(pairs)
        yield pairs


def _table_4(counts: list[EffectCount], *, by_paper: bool) -> Part:
    variants = list(dict.fromkeys(row.variant for row in counts if row.variant not in ("none", "any")))
    # The paper shows single steps, and leaves their combinations to the last row.
    steps = [variant for variant in variants if "+" not in variant] or variants

    def cell(row: EffectCount) -> str:
        best, improved, worsened = (
            (row.paper_among_best, row.paper_improved, row.paper_worsened)
            if by_paper
            else (row.among_best, row.improved, row.worsened)
        )
        return {"none": str(best), "any": str(improved)}.get(row.variant, f"{improved} ({worsened})")

    headings = {"none": "basic: among the best", **{step: step for step in steps}, "any": "best variant"}
    cells = (
        (heading, row.learner, cell(row))
        for name, heading in headings.items()
        for row in counts
        if row.variant == name
    )
    caption = (
        "Numbers of data sets: where the basic learner is among the best basic ones, where a step improves "
        "it significantly (in brackets: worsens it), and where its best variant improves it. Failed jobs "
        "count as guessing."
    )
    name, by = ("paper", "paper's test") if by_paper else ("corrected", "corrected t-test")
    table = crosstab(
        f"bischl-table-4-{name}",
        f"Bischl et al.'s Table 4, by the {by}",
        caption,
        "Pre-processing",
        cells,
        centred=True,
    )
    table.test = _PAPER if by_paper else _HOLM
    return table


def table_5(effects: list[Effect], metric: str) -> Part:
    gains = [
        row for row in effects if (row.gain or 0) > 0 and "better" in (row.holm_verdict, row.paper_verdict)
    ]
    if not gains:
        return Note("Bischl et al.'s Table 5 is empty: no variant brings a significant gain, by either test.")
    best: dict[tuple[str, str], Effect] = {}
    ranked = zip(rank_rows(-np.array([row.gain for row in gains])), gains, strict=True)
    # Among equal gains, a confirmed one comes first.
    for _, row in sorted(ranked, key=lambda pair: (pair[0], pair[1].holm_verdict != "better")):
        best.setdefault((row.dataset, row.learner), row)
    caption = (
        "Each learner's largest gain on a data set that either test finds significant. The corrected t-test "
        "confirms the shaded rows."
    )
    table = effects_table(
        "bischl-table-5",
        "Bischl et al.'s Table 5: the largest gains",
        caption,
        list(best.values()),
        metric,
        _BOTH,
    )
    table.highlight = lambda row: row.holm_verdict == "better"
    table.column("Gain", lambda row: row.gain, gain_text)
    add_papers_verdicts(table)
    return table


def _standardised(value: float) -> str:
    """Such scores span many orders of magnitude, and their order should stay visible."""
    return f"{value:.0e}" if 0 < value < 0.0005 else decimals(value)


def _sethia(stored: StoredRun) -> Iterator[Part]:
    scores, cells = stored.rows(TimeScore), stored.rows(DatasetTime)
    if any(row.accuracy is None for row in cells) or not any(
        row.predict_seconds and row.train_seconds for row in scores
    ):
        return
    by_predict = sorted(scores, key=lambda row: -(row.score_by_predict or 0.0))
    by_train = sorted(scores, key=lambda row: -(row.score_by_train or 0.0))
    for number, (phase, noun), rows in zip((2, 3), PHASES.items(), (by_predict, by_train), strict=True):
        caption = (
            f"Each metric divided by exp(t), where t is the {noun} time in seconds per attribute and million "
            "rows. The score averages accuracy, AUC, F1 and entropy score. Shaded rows are on the front of "
            "accuracy against time. Do not rank by the paper's cross-entropy column: dividing a loss by "
            "exp(t) rewards slowness. On a data set that is too small to time, a millisecond of overhead "
            "takes a tenth or more off a score."
        )
        title, is_on_front = (
            f"Sethia's Table {number}: standardised by {noun} time",
            attrgetter(f"pareto_{phase}"),
        )
        table = ReportTable(
            f"sethia-table-{number}", title, caption, rows, highlight=is_on_front, folded=True
        )
        table.name_by("Pipeline", lambda row: row.label)
        headings = (
            "Score",
            "Std. accuracy",
            "Std. AUC",
            "Std. F1",
            "Std. entropy score",
            "Std. cross entropy (paper)",
        )
        for heading, name in zip(
            headings, ("score", "accuracy", "auc", "f1", "entropy_score", "cross_entropy"), strict=True
        ):
            table.column(heading, attrgetter(f"{name}_by_{phase}"), _standardised)
        table.column("t", attrgetter(f"t_{phase}"), significant)
        table.column("Raw accuracy", lambda row: row.accuracy, decimals)
        table.column("Raw time", attrgetter(f"{phase}_seconds"), duration, unit="s")
        table.column("On front", is_on_front, yes_no)
        table.column("Failed", lambda row: row.failures, whole)
        yield table
    names = list(dict.fromkeys(row.label for row in (*by_predict, *cells)))
    found = {(row.dataset, row.label): row.score_by_predict for row in cells}
    corner, entries = (
        "Data set",
        [(data, name, found.get((data, name))) for data in dict(list(found)) for name in names],
    )
    if len(names) > _MAX_IN_TABLE_4:
        corner, entries = "Pipeline", [(name, data, value) for data, name, value in entries]
    title, caption = "Sethia's Table 4: scores per data set", "The score by prediction time on each data set."
    yield crosstab("sethia-table-4", title, caption, corner, entries, number_as_text=_standardised)
