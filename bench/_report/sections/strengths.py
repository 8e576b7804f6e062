"""Where each pipeline is strong: its mean rank on kinds of data sets, and its spread between seeds."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from bench._analysis.stored import StoredRun
from bench._report.formatting import integer
from bench._report.parts import Part, ReportTable
from bench._report.rows import grouped, in_leaderboard_order
from bench._report.sections.shared import MAX_UNFOLDED_ROWS, add_dataset_and_pipeline
from bench._stats.ranks import rank_rows
from bench._store.research_rows import SeedSpread
from bench._store.tables import DatasetRow
from bench._wording import listed, score_text

_MIN_DATASETS = 2
_MAX_PIPELINES = 12


def strengths(stored: StoredRun) -> Iterator[Part]:
    yield from _by_kind_of_dataset(stored)
    if rows := stored.rows(SeedSpread):
        yield _seeds_table(stored, rows)


def _kinds(dataset: DatasetRow) -> Iterator[str]:
    rows, columns = dataset.rows or 0, (dataset.numeric or 0) + (dataset.categorical or 0)
    yield {0: "regression", 2: "two classes"}.get(dataset.classes or 0, "three classes or more")
    yield (
        "under 1,000 rows"
        if rows < 1000
        else "1,000 to 9,999 rows"
        if rows < 10_000
        else "10,000 rows or more"
    )
    yield "under 20 columns" if columns < 20 else "20 columns or more"
    yield "with categories" if dataset.categorical else "numbers only"
    yield "with missing values" if dataset.missing_cells else "no missing values"


def _by_kind_of_dataset(stored: StoredRun) -> Iterator[Part]:
    comparison = stored.comparison()
    if comparison is None or len(stored.ranked) < 2:
        return
    pipelines = list(stored.ranked)
    datasets = [name for name in comparison.datasets if name in stored.dataset_scores]
    by_kind: dict[str, list[str]] = {}
    # Kinds of one sort stay together.
    for kinds in zip(*(_kinds(stored.datasets[name]) for name in datasets), strict=True):
        by_kind |= grouped(datasets, dict(zip(datasets, kinds, strict=True)).__getitem__)
    ranks = {}
    for name in datasets:
        scores = {row.pipeline: row.score for row in stored.dataset_scores[name]}
        baseline = stored.baselines.get(name)
        losses = [baseline.loss(scores.get(pipeline)) if baseline else 0.0 for pipeline in pipelines]
        ranks[name] = rank_rows(np.nan_to_num(losses, posinf=1e300))
    rows = [
        (kind, len(names), np.mean([ranks[name] for name in names], axis=0))
        for kind, names in by_kind.items()
        if _MIN_DATASETS <= len(names) < len(datasets)
    ]
    if not rows:
        return
    caption = (
        "Mean ranks on the data sets of each kind; lower is better. The kinds overlap and were not tested, "
        "so take a lead on a few data sets as a guess to check."
    )
    table = ReportTable("kinds", "On which kinds of data sets each pipeline wins", caption, rows)
    table.column("Kind", lambda row: row[0])
    table.column("Data sets", lambda row: row[1], integer)
    table.column(
        "Best", lambda row: listed([str(pipelines[at]) for at in np.flatnonzero(row[2] == row[2].min())], 2)
    )
    for position, pipeline in enumerate(pipelines[:_MAX_PIPELINES]):
        table.column(str(pipeline), lambda row, at=position: float(row[2][at]), "{:.2f}".format)  # type: ignore[misc]
    yield table


def _seeds_table(stored: StoredRun, spreads: list[SeedSpread]) -> Part:
    by_dataset = grouped(spreads, lambda row: row.dataset)
    rows = [row for name in stored.datasets for row in in_leaderboard_order(stored, by_dataset.get(name, []))]
    caption = (
        "Every score in this report is a mean over the learner's seeds. These are standard deviations: "
        "between the seeds on one split, and between the splits."
    )
    table = ReportTable("seeds", "Spread between seeds", caption, rows, folded=len(rows) > MAX_UNFOLDED_ROWS)
    add_dataset_and_pipeline(table)
    table.column("Seeds", lambda row: row.seeds, integer)
    table.column("Score", lambda row: row.score, score_text)
    table.column("Between seeds", lambda row: row.seed_sd, score_text)
    table.column_if_any("Between splits", lambda row: row.split_sd, score_text)
    return table
