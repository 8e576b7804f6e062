"""What failed, and where results and data came from. A report is mailed, so it names no place or person."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, TypeVar

from bench._analysis.stored import StoredRun
from bench._errors import InputError
from bench._report.formatting import in_order, redacted, whole
from bench._report.parts import Listing, Part, ReportTable
from bench._store.result_rows import Cause, Costs, FailureCause, LearnerMessage
from bench._store.tables import DatasetRow
from bench._wording import duration, listed
from bench._yaml import as_yaml, parse_yaml

_Cause = TypeVar("_Cause", bound=Cause)
# The parts of a study that its results depend on, and the settings within them that say where something is.
_SETTINGS = (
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
_FILES = ("path", "url", "model", "test", "train")
_LEFT_OUT = ("connection", "sql")


def failures(stored: StoredRun) -> Iterator[Part]:
    if failed := stored.rows(FailureCause):
        caption = (
            "A failed job is scored as guessing and has no times. The command benchgrid replay, with a job's "
            "key, shows its traceback."
        )
        table = _causes(ReportTable("failures", "Failures", caption, failed))
        table.column("Status", lambda row: row.status)
        yield table
    if warned := stored.rows(LearnerMessage):
        caption = "These jobs succeeded and are scored as usual, but may not show the learner at its best."
        yield _causes(ReportTable("warnings", "Warnings", caption, warned))


def _causes(table: ReportTable[_Cause]) -> ReportTable[_Cause]:
    table.column("Learner", lambda row: row.learner)
    table.column("Jobs", lambda row: row.jobs, whole)
    table.column("Cause", lambda row: redacted(row.message[:500]))
    table.column("Data sets", lambda row: listed(row.datasets))
    table.column("Variants", lambda row: listed(row.variants, 8))
    table.column("Job key of one", lambda row: row.job_key)
    return table


def provenance(stored: StoredRun) -> Iterator[Part]:
    facts = ReportTable(
        "run", "Provenance", "How these results were made.", [each for each in _facts(stored) if each[1]]
    )
    facts.column("Fact", lambda fact: fact[0])
    facts.column("Value", lambda fact: redacted(fact[1]))
    yield facts
    table = ReportTable("datasets", "Data sets", "As they were read.", stored.rows(DatasetRow))
    table.column("Data set", lambda row: row.dataset)
    table.column("Rows", lambda row: row.rows, whole)
    table.column("Numeric", lambda row: row.numeric, whole)
    table.column("Categorical", lambda row: row.categorical, whole)
    table.column_if_any("Classes", lambda row: row.classes or None, whole)
    table.column("Missing cells", lambda row: row.missing_cells, whole)
    table.column_if_any("Notes", _notes)
    yield table
    table = ReportTable("credits", "Data credits", "Who collected and labelled the data.", table.rows)
    table.column("Data set", lambda row: row.dataset)
    table.column_if_any("Credit", lambda row: row.credit)
    table.column_if_any("Licence", lambda row: row.licence)
    # Data with a licence are public, and their address is part of the credit.
    table.column(
        "Source", lambda row: row.source if row.licence and "//" in (row.source or "") else _file(row.source)
    )
    yield table
    pipelines = ReportTable(
        "pipelines", "Pipelines", "Their settings.", in_order(stored, stored.pipelines.values()), folded=True
    )
    pipelines.name_by("Pipeline", lambda row: row.label)
    pipelines.column("Uses", lambda row: redacted(row.uses))
    pipelines.column("Fixed", lambda row: _settings(row.fixed))
    pipelines.column(
        "Tuned", lambda row: "; ".join(_search(*each) for each in json.loads(row.space or "{}").items())
    )
    yield pipelines
    with suppress(InputError):
        study = parse_yaml(stored.run.definition.encode(), "")
        if isinstance(study, dict) and (shown := {name: study[name] for name in _SETTINGS if name in study}):
            yield Listing("The study's settings", as_yaml(_without_places(shown)))


def _file(place: str | None) -> str:
    return redacted(re.split(r"[/\\]", (place or "").partition("?")[0].rstrip("/"))[-1])


def _without_places(settings: Any, name: object = None) -> Any:
    if isinstance(settings, dict):
        return {key: _without_places(value, key) for key, value in settings.items() if key not in _LEFT_OUT}
    if isinstance(settings, list):
        return [_without_places(each, name) for each in settings]
    if isinstance(settings, str):
        return _file(settings) if name in (*_FILES, "datasets") else redacted(settings)
    return settings


def _facts(stored: StoredRun) -> Iterator[tuple[str, str | None]]:
    run, coverage = stored.run, stored.coverage
    yield "Run", stored.run_id
    yield "State", run.state
    for name, at in (("Started", run.started_at), ("Ended", run.ended_at)):
        yield name, f"{at:%Y-%m-%d %H:%M:%S} UTC" if at else None
    yield "Ran on", "one machine" if run.cluster == "local" else "a cluster"
    yield "Results", f"{coverage.results:,}, of which {coverage.reused:,} were reused from other runs"
    yield "Seed", str(run.seed)
    yield "Metric", _settings(run.metric).removeprefix("name: ")
    yield "Comparison", _settings(run.compare)
    yield "Resampling", _settings(run.resampling)
    yield "Tuning, where a learner brings none", _settings(run.tuning)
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


def _notes(dataset: DatasetRow) -> str:
    skipped = [f"Skipped: {dataset.skipped}"] if dataset.skipped else []
    notes = [*skipped, *(dataset.decisions or []), *(dataset.warnings or []), *(dataset.caveats or [])]
    if dataset.copied_rows and dataset.duplicates in ("drop", "group") and not dataset.decisions:
        notes.append(
            f"{dataset.copied_rows:,} copied rows were handled by `duplicates: {dataset.duplicates}`"
        )
    return redacted(" ".join(f"{note.rstrip('.')}." for note in notes))


def _settings(text: str | None) -> str:
    settings = _without_places(json.loads(text or "{}"))
    return ", ".join(f"{name}: {value}" for name, value in settings.items() if value is not None)


def _search(name: str, search: dict[str, Any]) -> str:
    if "values" in search:
        return redacted(f"{name} among {', '.join(map(str, search['values']))}")
    return f"{name} from {search['low']:g} to {search['high']:g}{' (log)' if search.get('log') else ''}"
