"""What each data set's leaders predicted: curves and confusion matrices, or residuals."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from bench._analysis.stored import StoredRun
from bench._report.figures.lines import curves, residuals
from bench._report.formatting import gain_text, whole
from bench._report.parts import Part, ReportTable, grouped
from bench._report.sections.columns import add_names, file_name, gallery
from bench._report.sentences.reasons import of_the_choice
from bench._store.result_rows import Confusion, Curve, Residuals
from bench._wording import counted, percent, score_text

_MAX_CLASSES = 30


def predictions(stored: StoredRun) -> Iterator[Part]:
    lines = grouped(stored.rows(Curve), lambda row: row.dataset)
    caption = (
        "The best variant of each data set's first three learners, where it gives probabilities, with "
        "the test rows of several splits together. In the first two panels, higher is better and the "
        "dashed line is guessing. In the third, probabilities on the dashed line mean what they say."
    )
    painters = {name: partial(curves, rows) for name, rows in lines.items()}
    yield from gallery(stored, "curves", "Curves of the leaders", caption, painters)
    confusions = grouped(stored.rows(Confusion), lambda row: row.dataset)
    for name, cells in confusions.items():
        yield _confusion(file_name(stored, "confusion", name), cells, folded=len(confusions) > 1)
    if misses := stored.rows(Residuals):
        yield from _residuals(stored, misses)


def _residuals(stored: StoredRun, misses: list[Residuals]) -> Iterator[Part]:
    painters = {
        name: partial(residuals, row, stored.datasets[name].target or "value")
        for name, [row] in of_the_choice(stored, Residuals).items()
    }
    caption = (
        "A sample of each data set's test rows. A perfect prediction lies on the dashed line. "
        "Residuals that fan out or bend show where the model is less sure, or wrong in a steady way."
    )
    yield from gallery(stored, "residuals", "Predicted against true values", caption, painters)
    caption = (
        "In the target's own unit, for each data set's first three learners. A bias above 0 "
        "predicts too much."
    )
    table = ReportTable("misses", "How far the predictions miss", caption, misses, folded=len(painters) > 1)
    add_names(table)
    table.column("On average", lambda row: row.mean_miss, score_text)
    table.column("Always answering the median", lambda row: row.guessing_miss, score_text)
    table.column("9 in 10 rows within", lambda row: row.usual_miss, score_text)
    table.column("Bias", lambda row: row.bias, gain_text)
    yield table


def _confusion(name: str, cells: list[Confusion], *, folded: bool) -> Part:
    labels = sorted({label for cell in cells for label in (cell.truth, cell.predicted)})
    caption = (
        f"Test rows, summed over up to {counted(max(cell.iterations for cell in cells), 'split')}: a row "
        "counts once for each split that tests it."
    )
    table = ReportTable(name, f"Confusion matrix on {cells[0].dataset}", caption, cells, folded=folded)
    table.name_by("Pipeline", lambda row: row.label)
    table.name_by("True class", lambda row: row.truth)
    if len(labels) > _MAX_CLASSES:
        table.rows = sorted(
            (cell for cell in cells if cell.truth != cell.predicted), key=lambda cell: -cell.rows
        )
        table.caption += f" With {len(labels)} classes, the mistakes are listed, the commonest first."
        table.folded, table.most_rows = True, 30
        table.column("Predicted", lambda row: row.predicted)
        table.column("Rows", lambda row: row.rows, whole)
        return table
    alike = grouped(cells, lambda cell: (cell.pipeline, cell.truth))

    def said(label: str, row: Confusion) -> int:
        return sum(cell.rows for cell in alike[row.pipeline, row.truth] if cell.predicted == label)

    table.rows = [own[0] for own in alike.values()]
    table.caption += " Right answers are bold."
    for label in labels:
        table.column(f"Predicted {label}", partial(said, label), whole, is_bold=partial(_is_truth, label))
    table.column("Found", lambda row: said(row.truth, row) / sum(said(each, row) for each in labels), percent)
    return table


def _is_truth(label: str, row: Confusion) -> bool:
    return row.truth == label
