"""Writes a run's report: one offline page, with its tables and figures as files beside it."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

import jinja2

from bench._analysis_stages import analysed_run
from bench._errors import InputError
from bench._home import Home
from bench._methods import registry
from bench._report.answer import Finding, findings, store_answer
from bench._report.figures.canvas import drawn
from bench._report.folder import by_metric, write_report
from bench._report.formatting import redacted
from bench._report.parts import Figure, Gallery, Part, ReportTable, TableColumn
from bench._report.sections import (
    changes,
    costs,
    datasets,
    leaderboard,
    papers,
    predictions,
    preprocessing,
    provenance,
    reasons,
)
from bench._report.table_files import as_csv, as_latex, bands, column_width

SECTIONS = (
    ("leaderboard", "Leaderboard", leaderboard.leaderboard),
    ("control", "Against the control", leaderboard.control),
    ("periods", "By period", datasets.periods),
    ("why", "Why", reasons.why),
    ("decisions", "Decisions", reasons.decisions),
    ("datasets", "Per data set", datasets.per_dataset),
    ("predictions", "Predictions", predictions.predictions),
    ("preprocessing", "Pre-processing", preprocessing.preprocessing),
    ("time", "Time", costs.times),
    ("tuning", "Tuning", costs.tuning),
    ("changes", "Changes", changes.changes),
    ("failures", "Failures and warnings", provenance.failures),
    ("papers", "Replicating the papers", papers.papers),
    ("provenance", "Provenance", provenance.provenance),
)
# What a printed A4 page holds, in the units of `bands`.
_PRINTED_WIDTH = 480.0


def build_report(home: Home, run_id: str, metric: str | None = None) -> tuple[Path, list[Finding]]:
    """Write the report of an analysed run, store its answer, and return the page's path with that answer.

    A report by another metric than the study's goes into a folder of its own, and stores nothing.
    """
    stored = analysed_run(home, run_id, metric)
    coverage, found, report = stored.coverage, findings(stored), home.report(stored.study, run_id)
    earlier = [home.report(stored.study, each).parent for each in (run_id, coverage.previous_run_id) if each]
    if metric and stored.is_by_another_metric:
        if stored.comparison() is None and coverage.results > coverage.failures:
            raise InputError(found[0].text)
        report = by_metric(report, registry.metric(metric).name)
    elif not stored.is_reanalysed:
        store_answer(stored, found)
    sections = [(anchor, title, parts) for anchor, title, make in SECTIONS if (parts := list(make(stored)))]
    files = dict(_files([part for *_, parts in sections for part in parts], [report.parent, *earlier]))
    answer = [list(group) for _, group in groupby(found, key=lambda finding: finding.topic)]
    page = _template().render(stored=stored, answer=answer, sections=sections, files=files)
    with home.lock(f"report-{run_id}"):
        write_report(report, page, files)
    return report, found


def _files(parts: list[Part], earlier: list[Path]) -> Iterator[tuple[str, bytes]]:
    for whole in parts:
        for part in whole.figures if isinstance(whole, Gallery) else [whole]:
            if isinstance(part, ReportTable):
                yield f"tables/{part.name}.csv", as_csv(part)
                yield f"tables/{part.name}.tex", as_latex(part)
            elif isinstance(part, Figure):
                files = drawn(part, [folder / "figures" for folder in earlier])
                yield from ((f"figures/{part.name}.{suffix}", file) for suffix, file in files.items())


def _printed_bands(table: ReportTable[Any]) -> list[list[TableColumn[Any]]]:
    widths = [column_width(column, table.rows[: table.most_rows]) for column in table.columns]
    # A browser wraps text more tightly than LaTeX, where it has to.
    widths = [min(width, 80.0) for width in widths]
    return [
        [table.columns[place] for place in band]
        for band in bands(widths, table.naming_columns, _PRINTED_WIDTH)
    ]


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("page")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["kind"] = lambda part: type(part).__name__
    environment.filters["mailable"] = redacted
    environment.filters["printed_bands"] = _printed_bands
    return environment.get_template("report.html.jinja")
