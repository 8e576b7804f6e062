"""The tests within data sets, and Tables 4 and 5, of Bischl, Schiffner and Weihs."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from bench._analysis.names import Row
from bench._analysis.stored import StoredRun
from bench._report.parts import DATASET, Note, Part, ReportTable, TableColumn, crosstab, distinct, grouped
from bench._report.sections.datasets import MOST_PAIRS, count_pairs
from bench._report.sections.leaderboard import PAIR
from bench._report.sections.preprocessing import EFFECT_FAILURES, EFFECT_NAMES, effect_scores, has_failures
from bench._report.spelling import gain_text, named
from bench._stats.ranks import rank_rows
from bench._wording import p_value

_PAPER = "Friedman's test with Hollander and Wolfe's all-pairs procedure, as in Bischl et al."
_HOLM = "corrected t-test with Holm's adjustment over all pairs of a group"
_BOTH = f"{_HOLM}; {_PAPER}".rstrip(".")
_TESTS = (
    TableColumn("Corrected verdict", "holm_verdict"),
    TableColumn("Corrected p (Holm)", "corrected_holm_p", p_value),
    TableColumn("Paper's verdict", "paper_verdict"),
    TableColumn("Paper's p", "paper_p", p_value),
)


def bischl_tables(stored: StoredRun) -> Iterator[Part]:
    basic = [
        row for row in stored.rows("run_dataset_scores", family="basic") if row["friedman_p"] is not None
    ]
    if basic:
        yield _basic_verdicts(basic)
    effects = stored.rows("run_effects")
    if any(row["holm_verdict"] for row in effects):
        counts = stored.rows("run_effect_counts")
        yield _table_4(counts, by_paper=False)
        yield _table_4(counts, by_paper=True)
        yield table_5(effects, effect_scores(stored))
    if count_pairs(stored) <= MOST_PAIRS and (
        pairs := [row for row in stored.rows("run_dataset_tests", family="all") if row["holm_verdict"]]
    ):
        caption = (
            "The first of each pair against the second, with all pipelines of the data set as the group."
        )
        title, columns = "All pairs within each data set", [DATASET, *PAIR, *_TESTS]
        yield ReportTable(
            "bischl-pairs", title, caption, columns, pairs, folded=True, test=_BOTH, naming_columns=3
        )


def _basic_verdicts(scores: list[Row]) -> ReportTable:
    rows = [
        own[0] | {key: named([row for row in own if row[key]]) for key in ("among_best", "paper_among_best")}
        for own in grouped(scores, "dataset").values()
    ]
    columns = [
        DATASET,
        TableColumn("Unbeaten (corrected)", "among_best"),
        TableColumn("Unbeaten (paper)", "paper_among_best"),
        TableColumn("Friedman p", "friedman_p", p_value),
    ]
    caption = (
        "The learners without pre-processing, when all pairs are tested. The paper's test takes overlapping "
        "splits to be independent, and so finds differences that are not there."
    )
    title = "Bischl et al.: the basic learners on each data set"
    return ReportTable("verdicts-basic", title, caption, columns, rows, folded=True, test=_BOTH)


def _table_4(counts: list[Row], *, by_paper: bool) -> ReportTable:
    prefix = "paper_" if by_paper else ""
    variants = [variant for variant in distinct(counts, "variant") if variant not in ("none", "any")]
    # The paper shows single steps, and leaves their combinations to the last row.
    steps = [variant for variant in variants if "+" not in variant] or variants

    def cell(row: Row) -> str:
        if row["variant"] == "none":
            return str(row[f"{prefix}among_best"])
        improved = str(row[f"{prefix}improved"])
        return improved if row["variant"] == "any" else f"{improved} ({row[f'{prefix}worsened']})"

    headings = {"none": "basic: among the best", **{step: step for step in steps}, "any": "best variant"}
    cells = (
        (heading, row["learner"], cell(row))
        for variant, heading in headings.items()
        for row in counts
        if row["variant"] == variant
    )
    table = crosstab("Pre-processing", cells, centred=True)
    caption = (
        "Numbers of data sets: where the basic learner is among the best basic ones, where a step improves "
        "it significantly (in brackets: worsens it), and where its best variant improves it. Failed jobs "
        "count as guessing."
    )
    name, by, test = (
        ("paper", "paper's test", _PAPER) if by_paper else ("corrected", "corrected t-test", _HOLM)
    )
    title = f"Bischl et al.'s Table 4, by the {by}"
    return ReportTable(f"bischl-table-4-{name}", title, caption, *table, folded=True, test=test.rstrip("."))


def table_5(effects: list[Row], scores: list[TableColumn]) -> Part:
    gains = [
        row
        for row in effects
        if row["gain"] and row["gain"] > 0 and "better" in (row["holm_verdict"], row["paper_verdict"])
    ]
    if not gains:
        return Note("Bischl et al.'s Table 5 is empty: no variant brings a significant gain, by either test.")
    best: dict[tuple[str, str], Row] = {}
    ranked = zip(rank_rows(np.array([-row["gain"] for row in gains])), gains, strict=True)
    # Among equal gains, a confirmed one comes first.
    for _, row in sorted(ranked, key=lambda pair: (pair[0], pair[1]["holm_verdict"] != "better")):
        best.setdefault((row["dataset"], row["learner"]), row | {"sound": row["holm_verdict"] == "better"})
    columns = [*EFFECT_NAMES, *scores, TableColumn("Gain", "gain", gain_text), *_TESTS]
    if any(map(has_failures, best.values())):
        columns += EFFECT_FAILURES
    caption = (
        "Each learner's largest gain on a data set that either test finds significant. The corrected t-test "
        "confirms the shaded rows."
    )
    title, rows = "Bischl et al.'s Table 5: the largest gains", list(best.values())
    return ReportTable(
        "bischl-table-5", title, caption, columns, rows, "sound", folded=True, test=_BOTH, naming_columns=3
    )
