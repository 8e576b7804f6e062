"""Where the results and the data came from. A report is mailed, so it names no folder, host or person."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

from bench._analysis.stored import StoredRun
from bench._errors import InputError
from bench._report.formatting import integer, redacted
from bench._report.parts import Listing, Part, ReportTable
from bench._report.rows import in_leaderboard_order
from bench._store.result_rows import Costs
from bench._store.tables import DatasetRow, PipelineRow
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
    "seed",
)
# The keys whose text is a path or an address, and those that are left out wherever they stand.
_LOCATION_KEYS = ("datasets", "path", "url", "model", "test", "train")
_PRIVATE_KEYS = ("connection", "sql")


def provenance(stored: StoredRun) -> Iterator[Part]:
    yield _run_table(stored)
    yield _datasets_table(stored.rows(DatasetRow))
    yield _credits_table(stored.rows(DatasetRow))
    yield _pipelines_table(in_leaderboard_order(stored, stored.pipelines.values()))
    yield from _study_settings(stored.run.definition)


def _run_table(stored: StoredRun) -> Part:
    facts = [(name, value) for name, value in _facts(stored) if value]
    table = ReportTable("run", "Provenance", "How these results were made.", facts)
    table.column("Fact", lambda fact: fact[0])
    table.column("Value", lambda fact: redacted(fact[1]))
    return table


def _facts(stored: StoredRun) -> Iterator[tuple[str, str | None]]:
    run = stored.run
    coverage = stored.coverage
    yield "Run", stored.run_id
    yield "State", run.state
    for name, moment in (("Started", run.started_at), ("Ended", run.ended_at)):
        yield name, f"{moment:%Y-%m-%d %H:%M:%S} UTC" if moment else None
    yield "Ran on", "one machine" if run.cluster == "local" else "a cluster"
    yield "Results", f"{coverage.results:,}, of which {coverage.reused:,} were reused from other runs"
    yield "Seed", str(run.seed)
    yield "Metric", _settings_text(run.metric).removeprefix("name: ")
    yield "Comparison", _settings_text(run.compare)
    yield "Resampling", _settings_text(run.resampling)
    yield "Tuning, where a learner brings none", _settings_text(run.tuning)
    for costs in stored.rows(Costs):
        seconds = costs.cpu_seconds
        yield "CPU time", f"{seconds / 3600:,.1f} hours" if seconds >= 3600 else duration(seconds)
        yield "Processors", "; ".join(costs.processors)
        versions = {pair for text in costs.environments for pair in json.loads(text).items()}
        yield "Libraries", ", ".join(f"{name} {version}" for name, version in sorted(versions))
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
    return redacted(" ".join(f"{text.rstrip('.')}." for text in texts))


def _credits_table(datasets: list[DatasetRow]) -> Part:
    table = ReportTable("credits", "Data credits", "Who collected and labelled the data.", datasets)
    table.column("Data set", lambda row: row.dataset)
    table.column_if_any("Credit", lambda row: row.credit)
    table.column_if_any("Licence", lambda row: row.licence)
    table.column("Source", _source)
    return table


def _source(dataset: DatasetRow) -> str:
    source = dataset.source or ""
    # Data with a licence are public, and their address is part of the credit.
    return source if dataset.licence and "//" in source else _file_name(source)


def _pipelines_table(pipelines: list[PipelineRow]) -> Part:
    table = ReportTable("pipelines", "Pipelines", "Their hyperparameters.", pipelines, folded=True)
    table.key_column("Pipeline", lambda row: row.label)
    table.column("Uses", lambda row: redacted(row.uses))
    table.column("Fixed", lambda row: _settings_text(row.fixed))
    table.column("Tuned", lambda row: _search_space_text(row.space))
    return table


def _search_space_text(space: str | None) -> str:
    texts = []
    for name, search in json.loads(space or "{}").items():
        if "values" in search:
            texts.append(redacted(f"{name} among {', '.join(map(str, search['values']))}"))
        else:
            scale = " (log)" if search.get("log") else ""
            texts.append(f"{name} from {search['low']:g} to {search['high']:g}{scale}")
    return "; ".join(texts)


def _study_settings(definition: str) -> Iterator[Listing]:
    """Show the study file without its comments and its locations, if it is a mapping in YAML."""
    try:
        study = parse_yaml(definition.encode(), "")
    except InputError:
        return
    if not isinstance(study, dict):
        return
    if shown := {key: study[key] for key in _SHOWN_KEYS if key in study}:
        yield Listing("The study's settings", as_yaml(_without_locations(shown)))


def _settings_text(json_object: str | None) -> str:
    settings = _without_locations(json.loads(json_object or "{}"))
    return ", ".join(f"{name}: {value}" for name, value in settings.items() if value is not None)


def _without_locations(settings: Any, parent_key: object = None) -> Any:
    """Drop connections and queries from nested settings, and reduce each path or address to its file name."""
    if isinstance(settings, dict):
        return {
            key: _without_locations(value, key) for key, value in settings.items() if key not in _PRIVATE_KEYS
        }
    if isinstance(settings, list):
        return [_without_locations(item, parent_key) for item in settings]
    if isinstance(settings, str):
        return _file_name(settings) if parent_key in _LOCATION_KEYS else redacted(settings)
    return settings


def _file_name(location: str) -> str:
    without_query = location.partition("?")[0].rstrip("/")
    return redacted(re.split(r"[/\\]", without_query)[-1])
