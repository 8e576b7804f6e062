"""The verdicts and the error distributions on each data set."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial

from bench._analysis.names import Row, label
from bench._analysis.stored import StoredRun
from bench._report.figures.canvas import draw
from bench._report.figures.errors import distribution
from bench._report.parts import (
    DATASET,
    PIPELINE,
    Gallery,
    Part,
    ReportTable,
    TableColumn,
    decimals,
    signed,
    whole,
    yes_no,
)
from bench._wording import listed, p_value

_MOST_BOXES = 16
_MOST_FIGURES_FOR_PRINT = 12
# Beyond this, the pairs within data sets are a matter for SQL.
_MOST_PAIRS = 1500


def per_dataset(stored: StoredRun) -> Iterator[Part]:
    by_dataset = _by_dataset(stored, "all")
    if not by_dataset:
        return
    basic = _by_dataset(stored, "basic")
    has_variants = any(row["variant"] != "none" for rows in by_dataset.values() for row in rows)
    yield _verdicts(by_dataset, "verdicts", "Verdicts", folded=False)
    if has_variants and any(len(rows) > 1 for rows in basic.values()):
        yield _verdicts(basic, "verdicts-basic", "Verdicts among the basic learners alone", folded=True)
    yield _distributions(by_dataset)
    columns = [
        DATASET,
        PIPELINE,
        TableColumn("Rank", "rank", whole),
        TableColumn("Error", "error", decimals),
        TableColumn("95% from", "error_low", decimals),
        TableColumn("95% to", "error_high", decimals),
        TableColumn("Among best (corrected)", "among_best", yes_no),
        TableColumn("Among best (paper)", "paper_among_best", yes_no),
        TableColumn("Failed", "failures", whole),
    ]
    scores = [row for rows in by_dataset.values() for row in rows]
    caption = "Means over the splits that all pipelines of the data set have."
    yield ReportTable("errors", "Each pipeline's error", caption, columns, scores, "among_best", folded=True)
    if 0 < sum(len(rows) * (len(rows) - 1) // 2 for rows in by_dataset.values()) <= _MOST_PAIRS:
        yield from _pair_tests(stored)


def _by_dataset(stored: StoredRun, family: str) -> dict[str, list[Row]]:
    found: dict[str, list[Row]] = {}
    for row in stored.rows("run_dataset_scores", family=family):
        found.setdefault(row["dataset"], []).append(row)
    return {name: sorted(rows, key=lambda row: row["rank"]) for name, rows in found.items()}


def _verdicts(by_dataset: dict[str, list[Row]], name: str, title: str, *, folded: bool) -> ReportTable:
    def unbeaten(rows: list[Row], key: str) -> str | None:
        names = [label(row) for row in rows if row[key]]
        if rows[0][key] is None:
            return "no verdict"
        if len(names) == len(rows):
            return f"all {len(rows)}"
        return listed(names) if len(rows) <= _MOST_BOXES else f"{len(names)} of {len(rows)}"

    verdicts = [
        rows[0]
        | {
            "lowest": listed([label(row) for row in rows if row["rank"] == 1], 2),
            "corrected": unbeaten(rows, "among_best"),
            "paper": unbeaten(rows, "paper_among_best"),
        }
        for rows in by_dataset.values()
    ]
    columns = [
        DATASET,
        TableColumn("Splits", "iterations", whole),
        TableColumn("Lowest error", "lowest"),
        TableColumn("Error", "error", decimals),
    ]
    caption = "A verdict needs two pipelines and two splits."
    if any(row["friedman_p"] is not None for row in verdicts):
        columns += [
            TableColumn("Among the best (corrected)", "corrected"),
            TableColumn("Among the best (paper)", "paper"),
            TableColumn("Friedman p", "friedman_p", p_value),
        ]
        caption = (
            "Among the best means that no other is significantly better. Go by the corrected t-test. The "
            "paper's test, Friedman's with all pairs as in Bischl et al., takes overlapping splits to be "
            "independent, and so finds differences that are not there."
        )
    return ReportTable(name, title, caption, columns, verdicts, folded=folded)


def _distributions(by_dataset: dict[str, list[Row]]) -> Gallery:
    # The page holds two wide figures in a row, or three narrow ones.
    is_wide = len(by_dataset) in (1, 2, 4)
    figures = [
        # The number keeps names apart that differ only in what a file name cannot hold.
        draw(
            f"errors-{number}-{re.sub('[^A-Za-z0-9]+', '-', name)[:40]}".rstrip("-"),
            f"Errors on {name}",
            "",
            partial(distribution, name, _shown(rows), is_wide=is_wide),
            is_one_of_many=len(by_dataset) > _MOST_FIGURES_FOR_PRINT,
        )
        for number, (name, rows) in enumerate(by_dataset.items(), start=1)
    ]
    scores = [row for rows in by_dataset.values() for row in rows]
    caption = "Diamonds mark the mean error."
    if any(row["iterations"] > 1 for row in scores):
        caption += (
            " Boxes span the middle half of the splits, and lines all of them. Blue is among the best by the "
            "corrected t-test."
        )
    if any(row["failures"] for row in scores):
        caption += " † Some jobs failed and count as the majority guess."
    if any(len(rows) > _MOST_BOXES for rows in by_dataset.values()):
        caption += f" Each learner is shown as it is and with its best variant, up to {_MOST_BOXES} rows."
    return Gallery("Error distributions", caption, figures)


def _shown(ranked: list[Row]) -> list[Row]:
    if len(ranked) <= _MOST_BOXES:
        return ranked
    best = {row["learner"]: row for row in reversed(ranked)}
    return [row for row in ranked if row["variant"] == "none" or row is best[row["learner"]]][:_MOST_BOXES]


def _pair_tests(stored: StoredRun) -> Iterator[ReportTable]:
    columns = [
        DATASET,
        TableColumn("First", partial(label, suffix="_a")),
        TableColumn("Second", partial(label, suffix="_b")),
        TableColumn("Error difference", "error_difference", signed),
        TableColumn("Corrected p (Holm)", "corrected_holm_p", p_value),
        TableColumn("Corrected verdict", "verdict"),
        TableColumn("Paper's p", "paper_p", p_value),
        TableColumn("Paper's verdict", "paper_verdict"),
    ]
    if pairs := [row for row in stored.rows("run_dataset_tests", family="all") if row["verdict"]]:
        caption = "The first of each pair against the second, within a data set."
        yield ReportTable("dataset-tests", "p-values of each pair", caption, columns, pairs, folded=True)
