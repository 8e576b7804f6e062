"""What each data set's leaders predicted: curves and confusion matrices."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from functools import partial

from bench._analysis.names import Row, label
from bench._analysis.stored import StoredRun
from bench._report.figures.predictions import curves
from bench._report.parts import PIPELINE, Figure, Gallery, Part, ReportTable, TableColumn, grouped, whole
from bench._report.sections.datasets import MOST_FIGURES_FOR_PRINT, figure_name
from bench._wording import counted, percent, shortened

_MOST_CLASSES = 30
_MOST_OPEN = 3


def predictions(stored: StoredRun) -> Iterator[Part]:
    lines, confusions = (
        grouped(stored.rows("run_curves"), "dataset"),
        grouped(stored.rows("run_confusions"), "dataset"),
    )
    titles = dict(zip(confusions, shortened(list(confusions), 40), strict=True))
    figures = [
        Figure(
            figure_name("curves", number, name),
            f"Curves on {name}",
            "",
            partial(curves, titles[name], lines[name]),
            has_pdf=len(lines) <= MOST_FIGURES_FOR_PRINT,
        )
        for number, name in enumerate(confusions, start=1)
        if name in lines
    ]
    if figures:
        caption = (
            "The best variant of each data set's first three learners, where it gives probabilities, with "
            "the test rows of several splits together. In the first two panels, higher is better and the "
            "dashed line is guessing. In the third, probabilities on the dashed line mean what they say."
        )
        yield Gallery("Curves of the leaders", caption, figures, most_open=_MOST_OPEN)
    for number, (name, cells) in enumerate(confusions.items(), start=1):
        yield _confusion(figure_name("confusion", number, name), name, cells, folded=len(confusions) > 1)


def _confusion(name: str, dataset: str, cells: list[Row], *, folded: bool) -> ReportTable:
    labels = sorted({cell[key] for cell in cells for key in ("truth", "predicted")})
    title = f"Confusion matrix on {dataset}"
    caption = (
        f"Test rows, summed over up to {counted(max(cell['iterations'] for cell in cells), 'split')}: a row "
        "counts once for each split that tests it."
    )
    names = [PIPELINE, TableColumn("True class", "truth")]
    if len(labels) > _MOST_CLASSES:
        mistakes = sorted(
            (cell for cell in cells if cell["truth"] != cell["predicted"]), key=lambda cell: -cell["rows"]
        )
        columns = [*names, TableColumn("Predicted", "predicted"), TableColumn("Rows", "rows", whole)]
        caption += f" With {len(labels)} classes, the mistakes are listed, the commonest first."
        return ReportTable(
            name, title, caption, columns, mistakes, folded=True, most_rows=30, naming_columns=2
        )
    rows: dict[tuple[str, str], Row] = {}
    for cell in cells:
        rows.setdefault((label(cell), cell["truth"]), cell | {"said": Counter()})["said"][
            cell["predicted"]
        ] = cell["rows"]
    columns = [
        *names,
        *(
            TableColumn(f"Predicted {each}", partial(_said, each), whole, is_bold=partial(_is_truth, each))
            for each in labels
        ),
        TableColumn("Found", lambda row: row["said"][row["truth"]] / row["said"].total(), percent),
    ]
    return ReportTable(
        name,
        title,
        f"{caption} Right answers are bold.",
        columns,
        list(rows.values()),
        folded=folded,
        naming_columns=2,
    )


def _said(predicted: str, row: Row) -> int:
    return int(row["said"][predicted])


def _is_truth(predicted: str, row: Row) -> bool:
    return bool(row["truth"] == predicted)
