"""The tables of Bischl, Schiffner and Weihs, by the paper's test and by the corrected t-test."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TypeVar

import numpy as np

from bench._analysis.stored import StoredRun
from bench._report.formatting import dataset_metric_label, gain_text, pipeline_list
from bench._report.parts import Paragraph, Part, ReportTable, crosstab
from bench._report.rows import distinct, grouped
from bench._report.sections.datasets import pairs_to_show
from bench._report.sections.preprocessing import effects_table
from bench._report.sections.shared import add_pair
from bench._stats.ranks import rank_rows
from bench._store.result_rows import DatasetScore, DatasetTest, Effect, EffectCount, PapersVerdicts
from bench._wording import p_value

_PAPER_TEST = "Friedman's test with Hollander and Wolfe's all-pairs procedure, as in Bischl et al"
_CORRECTED_TEST = "corrected t-test with Holm's adjustment over all pairs of a group"
_BOTH_TESTS = f"{_CORRECTED_TEST}; {_PAPER_TEST}"
_Tested = TypeVar("_Tested", bound=PapersVerdicts)


def bischl_tables(stored: StoredRun) -> Iterator[Part]:
    if basic := [
        row for row in stored.rows(DatasetScore) if row.family == "basic" and row.friedman_p is not None
    ]:
        yield _basic_learners_table(basic)
    if any(row.holm_verdict for row in stored.rows(Effect)):
        yield _table_4(stored.rows(EffectCount), by_paper=False)
        yield _table_4(stored.rows(EffectCount), by_paper=True)
        yield table_5(stored.rows(Effect), dataset_metric_label(stored))
    if pairs := [row for row in pairs_to_show(stored) if row.holm_verdict]:
        yield _pairs_table(pairs)


def _basic_learners_table(scores: list[DatasetScore]) -> Part:
    title = "Bischl et al.: the basic learners on each data set"
    caption = (
        "The learners without pre-processing, when all pairs are tested. The paper's test takes "
        "overlapping splits to be independent, and so finds differences that are not there."
    )
    datasets = list(grouped(scores, lambda row: row.dataset).values())
    table = ReportTable("verdicts-basic", title, caption, datasets, folded=True, test=_BOTH_TESTS)
    table.column("Data set", lambda rows: rows[0].dataset)
    table.column("Unbeaten (corrected)", lambda rows: pipeline_list([row for row in rows if row.among_best]))
    table.column(
        "Unbeaten (paper)", lambda rows: pipeline_list([row for row in rows if row.paper_among_best])
    )
    table.column("Friedman p", lambda rows: rows[0].friedman_p, p_value)
    return table


def _pairs_table(pairs: list[DatasetTest]) -> Part:
    title = "All pairs within each data set"
    caption = "The first of each pair against the second, with all pipelines of the data set as the group."
    table = ReportTable("bischl-pairs", title, caption, pairs, folded=True, test=_BOTH_TESTS)
    table.column("Data set", lambda row: row.dataset)
    add_pair(table)
    _add_both_verdicts(table)
    return table


def _add_both_verdicts(table: ReportTable[_Tested]) -> None:
    table.column("Corrected verdict", lambda row: row.holm_verdict)
    table.column("Corrected p (Holm)", lambda row: row.corrected_holm_p, p_value)
    table.column("Paper's verdict", lambda row: row.paper_verdict)
    table.column("Paper's p", lambda row: row.paper_p, p_value)


def _table_4(counts: list[EffectCount], *, by_paper: bool) -> Part:
    """Count, for each learner, the data sets on which it is among the best, and on which each step helps."""
    variants = distinct(row.variant for row in counts if row.variant not in ("none", "any"))
    # The paper shows single steps, and leaves their combinations to the last row.
    steps = [variant for variant in variants if "+" not in variant] or variants
    headings = {"none": "basic: among the best", **{step: step for step in steps}, "any": "best variant"}
    entries = [
        (heading, row.learner, _count_text(row, by_paper=by_paper))
        for variant, heading in headings.items()
        for row in counts
        if row.variant == variant
    ]
    name = f"bischl-table-4-{'paper' if by_paper else 'corrected'}"
    title = "Bischl et al.'s Table 4, by the " + ("paper's test" if by_paper else "corrected t-test")
    caption = (
        "Numbers of data sets: where the basic learner is among the best basic ones, where a step improves "
        "it significantly (in brackets: worsens it), and where its best variant improves it. Failed jobs "
        "are scored as the baseline."
    )
    table = crosstab(name, title, caption, "Pre-processing", entries, centred=True)
    table.test = _PAPER_TEST if by_paper else _CORRECTED_TEST
    return table


def _count_text(row: EffectCount, *, by_paper: bool) -> str:
    if row.variant == "none":
        return str(row.paper_among_best if by_paper else row.among_best)
    improved = row.paper_improved if by_paper else row.improved
    worsened = row.paper_worsened if by_paper else row.worsened
    return str(improved) if row.variant == "any" else f"{improved} ({worsened})"


def table_5(effects: list[Effect], metric: str) -> Part:
    """List each learner's largest significant gain on each data set."""
    gains = [
        row for row in effects if (row.gain or 0) > 0 and "better" in (row.holm_verdict, row.paper_verdict)
    ]
    if not gains:
        return Paragraph(
            "Bischl et al.'s Table 5 is empty: no variant brings a significant gain, by either test."
        )
    ranked = zip(rank_rows(-np.array([row.gain for row in gains])), gains, strict=True)
    largest: dict[tuple[str, str], Effect] = {}
    # Among equal gains, a confirmed one comes first.
    for _, row in sorted(ranked, key=lambda pair: (pair[0], pair[1].holm_verdict != "better")):
        largest.setdefault((row.dataset, row.learner), row)
    title = "Bischl et al.'s Table 5: the largest gains"
    caption = (
        "Each learner's largest gain on a data set that either test finds significant. The corrected t-test "
        "confirms the shaded rows."
    )
    table = effects_table("bischl-table-5", title, caption, list(largest.values()), metric, _BOTH_TESTS)
    table.highlight = lambda row: row.holm_verdict == "better"
    table.column("Gain", lambda row: row.gain, gain_text)
    _add_both_verdicts(table)
    return table
