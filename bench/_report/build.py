"""Writes a run's report: one offline page, with its tables and figures as files beside it."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import jinja2

from bench._analysis.stored import StoredRun, open_run
from bench._home import Home
from bench._report.folder import write_report
from bench._report.parts import Figure, Gallery, ReportTable, Section
from bench._report.sections import changes, datasets, preprocessing, provenance, ranking, times, tuning
from bench._report.sentences import findings
from bench._report.table_files import as_csv, as_latex


def build_report(home: Home, run_id: str) -> Path:
    """Write the report of an analysed run, and return the path of its page."""
    with open_run(home, run_id) as stored:
        answer = [list(group) for _, group in groupby(findings(stored), key=lambda finding: finding.topic)]
        sections = _sections(stored)
        page = _template().render(
            run=stored.run, coverage=stored.coverage(), answer=answer, sections=sections
        )
    report = home.report(stored.run["study"], run_id)
    with home.lock(f"report-{run_id}"):
        write_report(report, page, dict(_files(sections)))
    return report


def _sections(stored: StoredRun) -> list[Section]:
    across = ("across", "Across data sets", ranking.across_datasets)
    within = ("datasets", "Per data set", datasets.per_dataset)
    comparison = stored.comparison("all")
    is_decided_across = comparison and comparison["among_best_by"] != "corrected_t"
    plan = [
        ("leaderboard", "Leaderboard", ranking.leaderboard),
        *((across, within) if is_decided_across else (within, across)),
        ("preprocessing", "Pre-processing", preprocessing.preprocessing),
        ("time", "Time", times.times),
        ("tuning", "Tuning", tuning.tuning),
        ("changes", "Changes", changes.changes),
        ("failures", "Failures", provenance.failures),
        ("provenance", "Provenance", provenance.provenance),
    ]
    return [Section(anchor, title, parts) for anchor, title, make in plan if (parts := list(make(stored)))]


def _files(sections: list[Section]) -> Iterator[tuple[str, bytes]]:
    for section in sections:
        for whole in section.parts:
            for part in whole.figures if isinstance(whole, Gallery) else [whole]:
                if isinstance(part, ReportTable):
                    yield f"tables/{part.name}.csv", as_csv(part)
                    yield f"tables/{part.name}.tex", as_latex(part)
                elif isinstance(part, Figure):
                    yield f"figures/{part.name}.svg", part.svg.encode()
                    yield f"figures/{part.name}.pdf", part.pdf


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("page")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["kind"] = lambda part: type(part).__name__
    return environment.get_template("report.html.jinja")
