"""Writes a run's report: one offline page, with its tables and figures as files beside it."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import jinja2

from bench._analysis.stages import judged
from bench._analysis.stored import StoredRun
from bench._errors import InputError
from bench._home import Home
from bench._report.answer import store_answer
from bench._report.bands import bands, column_width
from bench._report.figures.drawing import drawn
from bench._report.folder import by_metric, write_report
from bench._report.parts import Figure, Gallery, ReportTable, Section, TableColumn
from bench._report.sections import (
    changes,
    control,
    datasets,
    leaderboard,
    papers,
    predictions,
    preprocessing,
    provenance,
    times,
    tuning,
)
from bench._report.sentences.findings import Finding, findings
from bench._report.table_files import as_csv, as_latex

SECTIONS = (
    ("leaderboard", "Leaderboard", leaderboard.leaderboard),
    ("control", "Against the control", control.control),
    ("datasets", "Per data set", datasets.per_dataset),
    ("predictions", "Predictions", predictions.predictions),
    ("preprocessing", "Pre-processing", preprocessing.preprocessing),
    ("time", "Time", times.times),
    ("tuning", "Tuning", tuning.tuning),
    ("changes", "Changes", changes.changes),
    ("failures", "Failures and warnings", provenance.failures),
    ("papers", "Replicating the papers", papers.papers),
    ("provenance", "Provenance", provenance.provenance),
)
# What a printed A4 page holds, in the units of `bands`.
_PRINTED_WIDTH = 480.0


def build_report(home: Home, run_id: str) -> Path:
    """Write the report of an analysed run, store its answer, and return the path of its page."""
    return report_and_answer(judged(home, run_id))[0]


def report_and_answer(stored: StoredRun) -> tuple[Path, list[Finding]]:
    """A report by another metric than the study's goes into a folder of its own, and stores nothing."""
    home, found = stored.home, findings(stored)
    report = home.report(stored.run["study"], stored.run_id)
    earlier = [report.parent]
    if stored.is_by_another_metric:
        if stored.comparison("all") is None and stored.coverage()["results"] > stored.coverage()["failures"]:
            raise InputError(found[0].text)
        report = by_metric(report, stored.coverage()["metric"])
    else:
        store_answer(stored, found)
    if previous := stored.coverage()["previous_run_id"]:
        earlier.append(home.report(stored.run["study"], previous).parent)
    sections = [
        Section(anchor, title, parts) for anchor, title, make in SECTIONS if (parts := list(make(stored)))
    ]
    files = dict(_files(sections, stored.run_id, [report.parent, *earlier]))
    page = _template().render(
        run=stored.run,
        coverage=stored.coverage(),
        answer=[list(group) for _, group in groupby(found, key=lambda finding: finding.topic)],
        sections=sections,
        files=files,
    )
    with home.lock(f"report-{stored.run_id}"):
        write_report(report, page, files)
    return report, found


def _files(sections: list[Section], run_id: str, earlier: list[Path]) -> Iterator[tuple[str, bytes]]:
    for section in sections:
        for whole in section.parts:
            for part in whole.figures if isinstance(whole, Gallery) else [whole]:
                if isinstance(part, ReportTable):
                    yield f"tables/{part.name}.csv", as_csv(part)
                    yield f"tables/{part.name}.tex", as_latex(part)
                elif isinstance(part, Figure):
                    files = drawn(part, run_id, [folder / "figures" for folder in earlier])
                    yield from ((f"figures/{part.name}.{suffix}", file) for suffix, file in files.items())


def _printed_bands(table: ReportTable) -> list[list[TableColumn]]:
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
    environment.filters["printed_bands"] = _printed_bands
    return environment.get_template("report.html.jinja")
