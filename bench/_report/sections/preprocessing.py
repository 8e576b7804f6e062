"""Pre-processing as a factor: each variant against the same learner without it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from statistics import fmean
from typing import TypeVar

from bench._analysis.stored import StoredRun
from bench._report.figures.effects import heat_map
from bench._report.formatting import (
    capitalised,
    dataset_metric_label,
    describe_dataset_tests,
    gain_text,
    integer,
)
from bench._report.parts import Figure, Paragraph, Part, ReportTable
from bench._report.rows import grouped
from bench._report.sections.shared import add_verdict
from bench._store.result_rows import Effect, StepEffect
from bench._wording import score_text

_Effect = TypeVar("_Effect", Effect, StepEffect)


def preprocessing(stored: StoredRun) -> Iterator[Part]:
    effects = _in_common_unit(stored, stored.rows(Effect))
    step_effects = _in_common_unit(stored, stored.rows(StepEffect))
    if not effects and not step_effects:
        return
    metric = stored.coverage.metric_label
    test = describe_dataset_tests(stored)
    yield Paragraph(
        "A variant names the steps that run before the learner, in order. A gain is the improvement in "
        f"{metric}: positive where the variant helps."
    )
    if effects:
        by_variant = grouped(effects, lambda row: row.variant)
        yield _counts_table("variant", by_variant, "the same learner without pre-processing", test)
    if any(row.without != "none" for row in step_effects):
        by_step = grouped(step_effects, lambda row: row.step)
        yield _counts_table("step", by_step, "the one that lacks just this step", test)
    if effects:
        yield _heat_map(effects, metric)
        yield _all_effects_table(stored, test)


def _heat_map(effects: list[Effect], metric: str) -> Part:
    caption = (
        "Blue means that the variant helps, and red that it hurts. A dot marks a significant difference."
    )
    if any(row.has_failures for row in effects):
        caption += " A cross marks one in which failed jobs take part, whether significant or not."
    return Figure("effects", "Effects", partial(heat_map, effects, metric), caption)


def _all_effects_table(stored: StoredRun, test: str) -> Part:
    rows = sorted(stored.rows(Effect), key=lambda row: (row.gain is None, -(row.gain or 0)))
    metric = dataset_metric_label(stored)
    table = effects_table("effects", "Each effect", "The largest gains first.", rows, metric, test)
    add_verdict(table)
    return table


def effects_table(
    name: str, title: str, caption: str, rows: list[Effect], metric: str, test: str
) -> ReportTable[Effect]:
    """Build a table of the scores with and without each variant, to which the caller adds the verdicts."""
    table = ReportTable(name, title, caption, rows, folded=True, test=test)
    table.column("Data set", lambda row: row.dataset)
    table.column("Learner", lambda row: row.learner)
    table.key_column("Variant", lambda row: row.variant)
    table.column(f"{capitalised(metric)} without", lambda row: row.basic_score, score_text)
    table.column(f"{capitalised(metric)} with", lambda row: row.score, score_text)
    table.column_if_any("Failed without", lambda row: row.basic_failures, integer)
    table.column_if_any("Failed with", lambda row: row.failures, integer)
    return table


def _in_common_unit(stored: StoredRun, rows: list[_Effect]) -> list[_Effect]:
    """Return the effects that have a gain, with it in the unit that all data sets share."""
    return [
        replace(row, gain=row.gain / stored.baselines[row.dataset].unit)
        for row in rows
        if row.gain is not None
    ]


def _counts_table(
    noun: str, cases: Mapping[str, Sequence[Effect | StepEffect]], compared_with: str, test: str
) -> Part:
    """Count how often each variant, or each step, helps and hurts."""
    gains = {name: [row.gain or 0.0 for row in rows if not row.has_failures] for name, rows in cases.items()}
    with_failures = {name: len(cases[name]) - len(gains[name]) for name in cases}
    caption = f"Each variant is compared with {compared_with}. A case is one such pair on one data set."
    if any(with_failures.values()):
        caption += " The mean gain leaves out the cases with failed jobs."

    def count(verdicts: tuple[str, ...], name: str) -> int:
        return sum(row.verdict in verdicts for row in cases[name])

    table = ReportTable(f"{noun}s", f"Each {noun}", caption, list(cases), test=test)
    table.column(capitalised(noun), str)
    table.column("Cases", lambda name: len(cases[name]), integer)
    table.column("Mean gain", lambda name: fmean(gains[name]) if gains[name] else None, gain_text)
    if test:
        table.column("Helps", partial(count, ("better",)), integer)
        table.column("No clear difference", partial(count, ("tie", "equivalent")), integer)
        table.column("Hurts", partial(count, ("worse",)), integer)
    table.column_if_any("With failed jobs", with_failures.get, integer)
    return table
