"""The study's pipelines among the published methods of its `external_scores`."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from bench._analysis.stored import StoredRun
from bench._report.figures.ranks import mean_ranks
from bench._report.formatting import capitalised, integer, yes_no
from bench._report.parts import Figure, Paragraph, Part, ReportTable, crosstab
from bench._report.sentences.external import left_out, shared_splits
from bench._store.research_rows import ExternalDatasetScore
from bench._wording import counted, score_text

_MAX_EXTERNAL_IN_FIGURE = 15


def among_published(stored: StoredRun) -> Iterator[Part]:
    rows = stored.with_external
    if not rows:
        return
    ranked = [row for row in rows if row.rank]
    extent = f"{shared_splits(stored)} of {counted(len(stored.external_datasets), 'data set')}"
    leaders = [row for row in ranked if row.is_external][:_MAX_EXTERNAL_IN_FIGURE]
    shown = [row for row in ranked if not row.is_external or row in leaders]
    yield Figure(
        "published-ranks",
        "Mean ranks",
        partial(mean_ranks, shown, len(ranked)),
        f"The study's pipelines in blue and the best published methods in grey, by {extent}.",
    )
    caption = (
        f"By {extent}, so the study's pipelines, which are shaded, may score otherwise than in its own "
        f"leaderboard. Published methods ran elsewhere, with their own budgets. No test stands behind this "
        f"order."
    )
    table = ReportTable(
        "leaderboard-published", "With the published methods", caption, rows, folded=len(rows) > len(shown)
    )
    table.highlight = lambda row: not row.is_external
    table.column("Rank", lambda row: row.rank, integer)
    table.key_column("Pipeline", lambda row: row.label)
    table.column("Published", lambda row: row.is_external, yes_no)
    table.column("Mean rank", lambda row: row.mean_rank, "{:.2f}".format)
    table.column(capitalised(stored.coverage.metric_label), lambda row: row.score, score_text)
    table.column_if_any("Elo", lambda row: row.elo, "{:.0f}".format)
    table.column("Data sets", lambda row: row.datasets, integer)
    yield table
    for text in left_out(stored):
        yield Paragraph(text, is_caveat=True)
    order = {row.pipeline: position for position, row in enumerate(rows)}
    scores = sorted(stored.rows(ExternalDatasetScore), key=lambda row: order[row.pipeline])
    yield crosstab(
        "scores-published",
        "Own and published scores on each data set",
        "Each by its data set's metric, on the shared splits. \N{DAGGER} marks published ones.",
        "Pipeline",
        ((row.label + " \N{DAGGER}" * row.is_external, row.dataset, row.score) for row in scores),
        number_as_text=score_text,
    )
