"""What each data set's leaders predicted: curves and confusion matrices, or residuals."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from bench._analysis.stored import StoredRun
from bench._report.figures.predictions import curves, residuals
from bench._report.formatting import gain_text, integer
from bench._report.parts import Gallery, Part, ReportTable
from bench._report.rows import grouped, of_the_choice
from bench._report.sections.shared import add_dataset_and_pipeline, file_name, gallery
from bench._store.prediction_rows import Confusion, Curve, Residuals
from bench._wording import counted, percent, score_text

_MAX_CLASSES = 30
_MAX_LISTED_MISTAKES = 30


def predictions(stored: StoredRun) -> Iterator[Part]:
    yield from _curves(stored)
    matrices = grouped(stored.rows(Confusion), lambda row: row.dataset)
    for dataset, entries in matrices.items():
        yield _confusion_table(file_name(stored, "confusion", dataset), entries, folded=len(matrices) > 1)
    if stored.rows(Residuals):
        yield from _residuals(stored)


def _curves(stored: StoredRun) -> Iterator[Gallery]:
    caption = (
        "The best variant of each data set's first three learners, where it gives probabilities, with "
        "the test rows of several splits together. In the first two panels, higher is better and the "
        "dashed line is the baseline. In the third, probabilities on the dashed line are calibrated: they "
        "mean what they say."
    )
    by_dataset = grouped(stored.rows(Curve), lambda row: row.dataset)
    plots = {dataset: partial(curves, rows) for dataset, rows in by_dataset.items()}
    return gallery(stored, "curves", "Curves of the leaders", caption, plots)


def _residuals(stored: StoredRun) -> Iterator[Part]:
    plots = {
        dataset: partial(residuals, row, stored.datasets[dataset].target or "value")
        for dataset, [row] in of_the_choice(stored, Residuals).items()
    }
    caption = (
        "A sample of each data set's test rows. A perfect prediction lies on the dashed line. "
        "Residuals that fan out or bend show where the model is less sure, or wrong in a steady way."
    )
    yield from gallery(stored, "residuals", "Predicted against true values", caption, plots)

    caption = (
        "In the target's own unit, for each data set's first three learners. MAE is the mean absolute "
        "error. A bias above 0 predicts too much."
    )
    rows = stored.rows(Residuals)
    table = ReportTable("prediction-errors", "Prediction errors", caption, rows, folded=len(plots) > 1)
    add_dataset_and_pipeline(table)
    table.column("MAE", lambda row: row.mean_miss, score_text)
    table.column("MAE of the median", lambda row: row.guessing_miss, score_text)
    table.column("9 in 10 rows within", lambda row: row.usual_miss, score_text)
    table.column("Bias", lambda row: row.bias, gain_text)
    yield table


def _confusion_table(name: str, entries: list[Confusion], *, folded: bool) -> Part:
    """Build the confusion matrices of one data set, or with many classes a list of the mistakes."""
    splits = counted(max(entry.iterations for entry in entries), "split")
    caption = f"Test rows, summed over up to {splits}: a row counts once for each split that tests it."
    table = ReportTable(name, f"Confusion matrix on {entries[0].dataset}", caption, entries, folded=folded)
    table.key_column("Pipeline", lambda row: row.label)
    table.key_column("True class", lambda row: row.truth)
    labels = sorted({label for entry in entries for label in (entry.truth, entry.predicted)})
    if len(labels) > _MAX_CLASSES:
        _fill_with_mistakes(table, len(labels))
    else:
        _fill_as_matrix(table, labels)
    return table


def _fill_with_mistakes(table: ReportTable[Confusion], classes: int) -> None:
    mistakes = [entry for entry in table.rows if entry.truth != entry.predicted]
    table.rows = sorted(mistakes, key=lambda entry: -entry.rows)
    table.caption += f" With {classes} classes, the mistakes are listed, the commonest first."
    table.folded = True
    table.max_rows = _MAX_LISTED_MISTAKES
    table.column("Predicted", lambda row: row.predicted)
    table.column("Rows", lambda row: row.rows, integer)


def _fill_as_matrix(table: ReportTable[Confusion], labels: list[str]) -> None:
    """Give each pipeline and true class one row, and each predicted class a column."""
    by_true_class = grouped(table.rows, lambda entry: (entry.pipeline, entry.truth))

    def predicted_as(label: str, row: Confusion) -> int:
        return sum(entry.rows for entry in by_true_class[row.pipeline, row.truth] if entry.predicted == label)

    def is_correct(label: str, row: Confusion) -> bool:
        return row.truth == label

    def recall(row: Confusion) -> float:
        return predicted_as(row.truth, row) / sum(predicted_as(label, row) for label in labels)

    table.rows = [entries[0] for entries in by_true_class.values()]
    table.caption += " Right answers are bold, and recall is their share of the true class."
    for label in labels:
        count = partial(predicted_as, label)
        table.column(f"Predicted {label}", count, integer, is_bold=partial(is_correct, label))
    table.column("Recall", recall, percent)
