"""Where the results and the data came from. A report is mailed, so it names no folder, host or person."""

from __future__ import annotations

import json
from collections.abc import Iterator

from bench._analysis.stored import StoredRun
from bench._errors import InputError
from bench._report.formatting import integer
from bench._report.parts import Listing, Part, ReportTable
from bench._report.privacy import shown_names
from bench._report.rows import in_leaderboard_order
from bench._store.tables import DatasetRow, PipelineRow
from bench._store.time_rows import Costs
from bench._study.safe_settings import is_library, safe_settings, safe_value
from bench._wording import duration
from bench._yaml import as_yaml, parse_yaml

# The keys of a study that its results depend on.
_SHOWN_KEYS = (
    "datasets",
    "learners",
    "variants",
    "steps",
    "metric",
    "resampling",
    "tuning",
    "compare",
    "explain",
    "external_scores",
    "threshold",
    "seed",
    "seeds",
)


def provenance(stored: StoredRun) -> Iterator[Part]:
    known = shown_names(stored)
    yield _run_table(stored, known)
    yield _datasets_table(stored.rows(DatasetRow))
    yield _credits_table(stored.rows(DatasetRow))
    yield _pipelines_table(in_leaderboard_order(stored, stored.pipelines.values()), known)
    yield from _study_settings(stored.run.definition, known)


def _run_table(stored: StoredRun, known: set[str]) -> Part:
    facts = [(name, value) for name, value in _facts(stored, known) if value]
    table = ReportTable("run", "Provenance", "How these results were made.", facts)
    table.column("Fact", lambda fact: fact[0])
    table.column("Value", lambda fact: fact[1])
    return table


def _facts(stored: StoredRun, known: set[str]) -> Iterator[tuple[str, str | None]]:
    run = stored.run
    coverage = stored.coverage
    yield "Run", stored.run_id
    yield "State", run.state
    for name, moment in (("Started", run.started_at), ("Ended", run.ended_at)):
        yield name, f"{moment:%Y-%m-%d %H:%M:%S} UTC" if moment else None
    yield "Ran on", "one machine" if run.cluster == "local" else "a cluster"
    yield "Results", f"{coverage.results:,}, of which {coverage.reused:,} were reused from other runs"
    yield "Seed", str(run.seed)
    yield "Metric", _settings_text(run.metric, known).removeprefix("name: ")
    yield "Comparison", _settings_text(run.compare, known)
    yield "Resampling", _settings_text(run.resampling, known)
    yield "Tuning, where a learner brings none", _settings_text(run.tuning, known)
    for costs in stored.rows(Costs):
        seconds = costs.cpu_seconds
        yield "CPU time", f"{seconds / 3600:,.1f} hours" if seconds >= 3600 else duration(seconds)
        yield "Processors", "; ".join(costs.processors)
        versions = {pair for text in costs.environments for pair in json.loads(text).items()}
        yield (
            "Libraries",
            ", ".join(f"{name} {version}" for name, version in sorted(versions) if is_library(name)),
        )
    yield "benchgrid", run.benchgrid_version
    yield (
        "Methods",
        "Bischl, Schiffner and Weihs, Benchmarking Classification Algorithms on High-Performance Computing "
        "Clusters; Sethia, Time Dependent Analysis of Machine Learning Algorithms (2018)",
    )


def _datasets_table(datasets: list[DatasetRow]) -> Part:
    table = ReportTable("datasets", "Data sets", "As they were read.", datasets)
    table.column("Data set", lambda row: row.dataset)
    table.column("Rows", lambda row: row.rows, integer)
    table.column("Numeric", lambda row: row.numeric, integer)
    table.column("Categorical", lambda row: row.categorical, integer)
    table.column_if_any("Classes", lambda row: row.classes or None, integer)
    table.column("Missing values", lambda row: row.missing_cells, integer)
    table.column_if_any("Warnings", lambda row: _sentences(row.warnings or []))
    table.column_if_any("Notes", lambda row: _sentences(_notes(row)))
    return table


def _notes(dataset: DatasetRow) -> list[str]:
    notes = [*(dataset.decisions or []), *(dataset.caveats or [])]
    if dataset.skipped:
        notes.insert(0, f"Skipped: {dataset.skipped}")
    if dataset.copied_rows and dataset.duplicates in ("drop", "group") and not dataset.decisions:
        notes.append(
            f"{dataset.copied_rows:,} duplicate rows were handled by `duplicates: {dataset.duplicates}`"
        )
    return notes


def _sentences(texts: list[str]) -> str:
    return " ".join(f"{text.rstrip('.')}." for text in texts)


def _credits_table(datasets: list[DatasetRow]) -> Part:
    table = ReportTable("credits", "Data credits", "Who collected and labelled the data.", datasets)
    table.column("Data set", lambda row: row.dataset)
    table.column_if_any("Credit", lambda row: row.credit)
    table.column_if_any("Licence", lambda row: row.licence)
    table.column("Source", lambda row: row.source or "the study's own")
    return table


def _pipelines_table(pipelines: list[PipelineRow], known: set[str]) -> Part:
    caption = (
        "Their hyperparameters. A text that could be private is not shown. In a learner's name, #2 stands "
        "for the second such text of its grid."
    )
    table = ReportTable("pipelines", "Pipelines", caption, pipelines, folded=True)
    table.key_column("Pipeline", lambda row: row.label)
    table.column("Uses", lambda row: row.uses)
    table.column("Fixed", lambda row: _settings_text(row.fixed, known))
    table.column("Tuned", lambda row: _search_space_text(row.space, known))
    return table


def _search_space_text(space: str | None, known: set[str]) -> str:
    texts = []
    for name, search in json.loads(space or "{}").items():
        if "values" in search:
            texts.append(f"{name} among {', '.join(map(str, safe_value(search['values'], known)))}")
        else:
            scale = " (log)" if search.get("log") else ""
            texts.append(f"{name} from {search['low']:g} to {search['high']:g}{scale}")
    return "; ".join(texts)


def _study_settings(definition: str, known: set[str]) -> Iterator[Listing]:
    """Show what is safe of the study file, if it is a mapping in YAML."""
    try:
        study = parse_yaml(definition.encode(), "")
    except InputError:
        return
    if not isinstance(study, dict):
        return
    if shown := {key: study[key] for key in _SHOWN_KEYS if key in study}:
        yield Listing("The study's settings", as_yaml(safe_settings(shown, known)))


def _settings_text(json_object: str | None, known: set[str]) -> str:
    settings = safe_settings(json.loads(json_object or "{}"), known)
    return ", ".join(f"{name}: {value}" for name, value in settings.items() if value is not None)
