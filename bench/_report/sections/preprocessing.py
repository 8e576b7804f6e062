"""Pre-processing as a factor: Tables 4 and 5 of Bischl et al., and the heat map of effects."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np

from bench._analysis.names import Row
from bench._analysis.stored import StoredRun
from bench._report.figures.canvas import draw
from bench._report.figures.effects import heat_map
from bench._report.parts import (
    DATASET,
    Note,
    Part,
    ReportTable,
    TableColumn,
    crosstab,
    decimals,
    distinct,
    signed,
)
from bench._stats.ranks import rank_rows
from bench._wording import p_value

_SINGLE_STEPS = ("ro", "pca", "fil")
_EFFECT_COLUMNS = (
    DATASET,
    TableColumn("Learner", "learner"),
    TableColumn("Variant", "variant"),
    TableColumn("Error without", "basic_error", decimals),
    TableColumn("Error with", "error", decimals),
    TableColumn("Reduction", "reduction", signed),
    TableColumn("Corrected verdict", "verdict"),
    TableColumn("Corrected p (Holm)", "corrected_holm_p", p_value),
    TableColumn("Paper's verdict", "paper_verdict"),
    TableColumn("Paper's p", "paper_p", p_value),
)


def preprocessing(stored: StoredRun) -> Iterator[Part]:
    effects = stored.rows("run_effects")
    if not effects:
        return
    yield Note(
        "Each variant is compared with the same learner without pre-processing. ro removes outliers, pca "
        "rotates to principal components, fil keeps the most important variables, and auto chooses by itself."
    )
    if counts := stored.rows("run_effect_counts"):
        yield _table_4(counts, "", "corrected t-test", "corrected")
        yield _table_4(counts, "paper_", "paper's test", "paper")
        yield _table_5(effects)
    caption = (
        "Filled dots are significant by the corrected t-test, and open ones only by the paper's test. "
        "Blue means a lower error than without pre-processing, and red a higher one."
    )
    yield draw("effects", "Effects", caption, partial(heat_map, effects))
    ordered = sorted(effects, key=lambda row: -row["reduction"])
    yield ReportTable(
        "effects", "Each effect", "The largest reductions first.", _EFFECT_COLUMNS, ordered, folded=True
    )


def _table_4(counts: list[Row], prefix: str, test: str, name: str) -> ReportTable:
    variants = distinct(counts, "variant")
    steps = [step for step in _SINGLE_STEPS if step in variants]
    steps += [variant for variant in variants if variant not in ("none", "any", *steps) and not steps]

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
    caption = (
        "Numbers of data sets, as in Table 4 of Bischl et al.: where the basic learner is among the "
        "best basic ones, where a step improves it significantly (in brackets: worsens it), and where its "
        "best variant improves it."
    )
    if prefix:
        caption = "The same counts by the procedure of that paper, which is too eager on overlapping splits."
    table = crosstab("Pre-processing", cells, centred=True)
    return ReportTable(f"bischl-table-4-{name}", f"How often it matters, by the {test}", caption, *table)


def _table_5(effects: list[Row]) -> Part:
    best: dict[tuple[str, str], Row] = {}
    ranked = zip(rank_rows(np.array([-row["reduction"] for row in effects])), effects, strict=True)
    # Among equal reductions, a confirmed one comes first.
    for _, row in sorted(ranked, key=lambda pair: (pair[0], pair[1]["verdict"] != "better")):
        if "better" in (row["verdict"], row["paper_verdict"]):
            best.setdefault((row["dataset"], row["learner"]), row | {"sound": row["verdict"] == "better"})
    if not best:
        return Note("No variant reduces an error significantly, by either test.")
    caption = (
        "As in Table 5 of Bischl et al.: each learner's largest reduction on a data set that either "
        "test finds significant. The corrected t-test confirms the shaded rows."
    )
    rows = list(best.values())
    return ReportTable(
        "bischl-table-5", "Largest gains", caption, _EFFECT_COLUMNS, rows, "sound", most_rows=15
    )
