"""Sethia's Tables 2 to 4: scores that are standardised by prediction time and by training time."""

from __future__ import annotations

from collections.abc import Iterator
from operator import attrgetter

from bench._analysis.stored import StoredRun
from bench._report.formatting import integer, three_decimals, three_digits, yes_no
from bench._report.parts import Part, ReportTable, crosstab
from bench._report.rows import distinct
from bench._report.sections.shared import PHASE_NOUNS
from bench._store.row_parts import Phase
from bench._store.time_rows import DatasetTime, TimeScore
from bench._wording import duration

# With more pipelines, Table 4 has them as its rows.
_MAX_PIPELINE_COLUMNS = 12
_HEADINGS = {
    "score": "Score",
    "accuracy": "Std. accuracy",
    "auc": "Std. AUC",
    "f1": "Std. F1",
    "entropy_score": "Std. entropy score",
    "cross_entropy": "Std. cross entropy (paper)",
}


def sethia_tables(stored: StoredRun) -> Iterator[Part]:
    """Yield the three tables, for a study of classification that has times."""
    means = stored.rows(TimeScore)
    per_dataset = stored.rows(DatasetTime)
    has_accuracy = all(row.accuracy is not None for row in per_dataset)
    if not has_accuracy or not any(row.predict_seconds and row.train_seconds for row in means):
        return
    by_predict = sorted(means, key=lambda row: -(row.score_by_predict or 0.0))
    by_train = sorted(means, key=lambda row: -(row.score_by_train or 0.0))
    yield _means_table(2, "predict", by_predict)
    yield _means_table(3, "train", by_train)
    yield _table_4(per_dataset, distinct(row.label for row in (*by_predict, *per_dataset)))


def _means_table(number: int, phase: Phase, rows: list[TimeScore]) -> Part:
    noun = PHASE_NOUNS[phase]
    title = f"Sethia's Table {number}: standardised by {noun} time"
    caption = (
        f"Each metric divided by exp(t), where t is the {noun} time in seconds per attribute and million "
        "rows. The score averages accuracy, AUC, F1 and entropy score. Shaded rows are on the Pareto front "
        "of accuracy against time. Do not rank by the paper's cross-entropy column: dividing a loss by "
        "exp(t) rewards slowness. On a data set that is too small to time, a millisecond of overhead "
        "takes a tenth or more off a score."
    )
    is_on_front = attrgetter(f"pareto_{phase}")
    table = ReportTable(f"sethia-table-{number}", title, caption, rows, highlight=is_on_front, folded=True)
    table.key_column("Pipeline", lambda row: row.label)
    for name, heading in _HEADINGS.items():
        table.column(heading, attrgetter(f"{name}_by_{phase}"), _standardised_text)
    table.column("t", attrgetter(f"t_{phase}"), three_digits)
    table.column("Raw accuracy", lambda row: row.accuracy, three_decimals)
    table.column("Raw time", attrgetter(f"{phase}_seconds"), duration, unit="s")
    table.column("On front", is_on_front, yes_no)
    table.column("Failed", lambda row: row.failures, integer)
    return table


def _table_4(rows: list[DatasetTime], pipelines: list[str]) -> Part:
    scores = {(row.dataset, row.label): row.score_by_predict for row in rows}
    datasets = distinct(row.dataset for row in rows)
    corner = "Data set"
    entries = [(dataset, name, scores.get((dataset, name))) for dataset in datasets for name in pipelines]
    if len(pipelines) > _MAX_PIPELINE_COLUMNS:
        corner = "Pipeline"
        entries = [(name, dataset, score) for dataset, name, score in entries]
    title = "Sethia's Table 4: scores per data set"
    caption = "The score by prediction time on each data set."
    return crosstab("sethia-table-4", title, caption, corner, entries, number_as_text=_standardised_text)


def _standardised_text(value: float) -> str:
    """Format a score that may be many orders of magnitude below 1, so that their order stays visible."""
    return f"{value:.0e}" if 0 < value < 0.0005 else three_decimals(value)
