"""Mean ranks of the study's pipelines among published methods."""

from __future__ import annotations

from bench._report.figures.canvas import BLUE, GREY, Canvas, footnote, label_inches, new_canvas
from bench._store.result_rows import LeaderboardRow
from bench._wording import shortened


def mean_ranks(rows: list[LeaderboardRow], methods: int) -> Canvas:
    """Plot these rows' mean ranks, the best at the top. `methods` is how many were ranked."""
    names = shortened([row.label for row in rows], 32)
    labels = [
        f"{row.rank}. {name}" + " \N{DAGGER}" * row.is_external for name, row in zip(names, rows, strict=True)
    ]
    canvas, axes = new_canvas(
        6.0, 0.85 + 0.17 * len(rows), left=label_inches(labels), bottom=0.7, right=0.15, top=0.1
    )
    colours = [GREY if row.is_external else BLUE for row in rows]
    axes.barh(range(len(rows)), [row.mean_rank for row in rows], color=colours, height=0.7)
    axes.set_yticks(range(len(rows)), labels)
    axes.set(xlabel=f"mean rank among {methods} methods (lower is better)", ylim=(len(rows) - 0.4, -0.6))
    footnote(canvas, "\N{DAGGER} Published scores")
    return canvas
