"""Writes a run's report: one offline page, with its tables and figures as files beside it."""

from __future__ import annotations

from itertools import groupby
from pathlib import Path

import jinja2

from bench._analysis_stages import analysed_run
from bench._errors import InputError
from bench._home import Home
from bench._methods import registry
from bench._report.answer import Finding, findings, store_answer
from bench._report.figures.canvas import figure_files
from bench._report.folder import path_by_metric, write_report
from bench._report.latex import as_latex
from bench._report.paper.files import paper_files
from bench._report.parts import Figure, Gallery, Part, ReportTable
from bench._report.printing import printed_bands
from bench._report.privacy import MailableRun
from bench._report.sections import (
    changes,
    control,
    datasets,
    decisions,
    explanations,
    external,
    failures,
    leaderboard,
    papers,
    periods,
    predictions,
    preprocessing,
    provenance,
    strengths,
    times,
    tuning,
)
from bench._report.table_files import as_csv

# Each section's anchor, its title, and what builds its parts.
SECTIONS = (
    ("leaderboard", "Leaderboard", leaderboard.leaderboard),
    ("control", "Against the control", control.control),
    ("published", "Among published methods", external.among_published),
    ("periods", "By period", periods.periods),
    ("why", "Why", explanations.why),
    ("decisions", "Decisions", decisions.decisions),
    ("datasets", "Per data set", datasets.per_dataset),
    ("strengths", "Strengths and spread", strengths.strengths),
    ("predictions", "Predictions", predictions.predictions),
    ("preprocessing", "Pre-processing", preprocessing.preprocessing),
    ("time", "Time", times.times),
    ("tuning", "Tuning", tuning.tuning),
    ("changes", "Changes", changes.changes),
    ("failures", "Failures and messages", failures.failures),
    ("papers", "Replicating the papers", papers.papers),
    ("provenance", "Provenance", provenance.provenance),
)


def build_report(home: Home, run_id: str, metric: str | None = None) -> tuple[Path, list[Finding]]:
    """Write the report of an analysed run, store its answer, and return the page's path with that answer.

    A report by another metric than the study's goes into a folder of its own, and stores nothing.
    """
    stored = analysed_run(home, run_id, metric)
    coverage = stored.coverage
    answer = findings(stored)
    path = home.report(stored.study, run_id)
    if metric and stored.is_by_another_metric:
        if stored.comparison() is None and coverage.results > coverage.failures:
            raise InputError(answer[0].text)
        path = path_by_metric(path, registry.metric(metric).name)
    elif not stored.is_reanalysed:
        store_answer(stored, answer)

    mailable = MailableRun(stored)
    sections = []
    for anchor, title, build_section in SECTIONS:
        if parts := list(build_section(mailable)):
            sections.append((anchor, title, parts))
    # A figure that has not changed is copied from an earlier report.
    runs = [run_id, coverage.previous_run_id] if coverage.previous_run_id else [run_id]
    reports = [path, *(home.report(stored.study, run) for run in runs)]
    figure_folders = [report.parent / "figures" for report in reports]
    files = paper_files(mailable)
    for _, _, parts in sections:
        for part in parts:
            files.update(_files(part, figure_folders))

    topics = [list(group) for _, group in groupby(findings(mailable), key=lambda finding: finding.topic)]
    page = _template().render(stored=mailable, answer=topics, sections=sections, files=files)
    with home.lock(f"report-{run_id}"):
        write_report(path, page, files)
    return path, answer


def _files(part: Part, figure_folders: list[Path]) -> dict[str, bytes]:
    """Return a part's files by their paths below the report's folder."""
    files: dict[str, bytes] = {}
    if isinstance(part, ReportTable):
        files[f"tables/{part.name}.csv"] = as_csv(part)
        files[f"tables/{part.name}.tex"] = as_latex(part)
    elif isinstance(part, Figure):
        for suffix, content in figure_files(part, figure_folders).items():
            files[f"figures/{part.name}.{suffix}"] = content
    elif isinstance(part, Gallery):
        for figure in part.figures:
            files.update(_files(figure, figure_folders))
    return files


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("page")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["kind"] = lambda part: type(part).__name__
    environment.filters["printed_bands"] = printed_bands
    return environment.get_template("report.html.jinja")
