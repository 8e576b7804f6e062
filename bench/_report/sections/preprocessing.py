"""Pre-processing as a factor: each variant against the same learner without it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from statistics import fmean
from typing import TypeVar

from bench._analysis.stored import StoredRun
from bench._report.figures.effects import heat_map
from bench._report.formatting import datasets_metric, datasets_test, gain_text, heading, whole
from bench._report.parts import Figure, Note, Part, ReportTable, grouped
from bench._report.sections.columns import add_verdict
from bench._store.result_rows import Effect, StepEffect
from bench._wording import score_text

_Effect = TypeVar("_Effect", Effect, StepEffect)


def preprocessing(stored: StoredRun) -> Iterator[Part]:
    effects, steps = _pooled(stored, stored.rows(Effect)), _pooled(stored, stored.rows(StepEffect))
    if not effects and not steps:
        return
    metric, test = stored.coverage.metric_label, datasets_test(stored)
    yield Note(
        "A variant names the steps that run before the learner, in order. A gain is the improvement in "
        f"{metric}: positive where the variant helps."
    )
    if effects:
        yield _tally(
            "variant",
            grouped(effects, lambda row: row.variant),
            "the same learner without pre-processing",
            test,
        )
    if any(row.without != "none" for row in steps):
        yield _tally("step", grouped(steps, lambda row: row.step), "the one that lacks just this step", test)
    if not effects:
        return
    caption = (
        "Blue means that the variant helps, and red that it hurts. A dot marks a significant difference."
    )
    if any(row.has_failures for row in effects):
        caption += " A cross marks one in which failed jobs take part, whether significant or not."
    yield Figure("effects", "Effects", partial(heat_map, effects, metric), caption)
    ordered = sorted(stored.rows(Effect), key=lambda row: (row.gain is None, -(row.gain or 0)))
    table = effects_table(
        "effects", "Each effect", "The largest gains first.", ordered, datasets_metric(stored), test
    )
    add_verdict(table)
    yield table


def effects_table(
    name: str, title: str, caption: str, rows: list[Effect], metric: str, test: str
) -> ReportTable[Effect]:
    table = ReportTable(name, title, caption, rows, folded=True, test=test)
    table.column("Data set", lambda row: row.dataset)
    table.column("Learner", lambda row: row.learner)
    table.name_by("Variant", lambda row: row.variant)
    table.column(f"{heading(metric)} without", lambda row: row.basic_score, score_text)
    table.column(f"{heading(metric)} with", lambda row: row.score, score_text)
    table.column_if_any("Failed without", lambda row: row.basic_failures, whole)
    table.column_if_any("Failed with", lambda row: row.failures, whole)
    return table


def _pooled(stored: StoredRun, rows: list[_Effect]) -> list[_Effect]:
    """Those with a gain, in the unit that all data sets share."""
    return [
        replace(row, gain=row.gain / stored.baselines[row.dataset].unit)
        for row in rows
        if row.gain is not None
    ]


def _tally(key: str, cases: Mapping[str, Sequence[Effect | StepEffect]], other: str, test: str) -> Part:
    gains = {name: [row.gain or 0.0 for row in own if not row.has_failures] for name, own in cases.items()}
    caption = f"Each variant is compared with {other}. A case is one such pair on one data set."
    if any(len(gains[name]) < len(own) for name, own in cases.items()):
        caption += " The mean gain leaves out the cases with failed jobs."
    table = ReportTable(f"{key}s", f"Each {key}", caption, list(cases), test=test)

    def count(verdicts: tuple[str, ...], name: str) -> int:
        return sum(row.verdict in verdicts for row in cases[name])

    table.column(key.capitalize(), str)
    table.column("Cases", lambda name: len(cases[name]), whole)
    table.column("Mean gain", lambda name: fmean(gains[name]) if gains[name] else None, gain_text)
    if test:
        table.column("Helps", partial(count, ("better",)), whole)
        table.column("No clear difference", partial(count, ("tie", "equivalent")), whole)
        table.column("Hurts", partial(count, ("worse",)), whole)
    table.column_if_any("With failed jobs", lambda name: len(cases[name]) - len(gains[name]), whole)
    return table
