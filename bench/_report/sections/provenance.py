"""What failed, and where results and data came from."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from bench._analysis.names import Row
from bench._analysis.stored import StoredRun
from bench._report.parts import DATASET, PIPELINE, Listing, Part, ReportTable, TableColumn, whole
from bench._wording import duration, listed


def failures(stored: StoredRun) -> Iterator[Part]:
    if causes := stored.rows("run_failures"):
        caption = (
            "A failed job is scored as the majority guess and has no times. The command benchgrid replay, "
            "with a job's key, shows its traceback."
        )
        yield ReportTable(
            "failures", "Failures", caption, _cause_columns(TableColumn("Status", "status")), causes
        )
    if causes := stored.rows("run_warnings"):
        caption = "These jobs succeeded and are scored as usual, but may not show the learner at its best."
        yield ReportTable("warnings", "Warnings", caption, _cause_columns(), causes)


def _cause_columns(*further: TableColumn) -> list[TableColumn]:
    return [
        TableColumn("Learner", "learner"),
        TableColumn("Jobs", "jobs", whole),
        *further,
        TableColumn("Cause", lambda row: row["message"][:500]),
        TableColumn("Data sets", lambda row: listed(row["datasets"])),
        TableColumn("Variants", lambda row: listed(row["variants"], 8)),
        TableColumn("Job key of one", "job_key"),
    ]


def provenance(stored: StoredRun) -> Iterator[Part]:
    facts = [{"name": name, "value": value} for name, value in _facts(stored) if value not in (None, "")]
    columns = [TableColumn("Fact", "name"), TableColumn("Value", "value")]
    yield ReportTable("run", "Provenance", "How these results were made.", columns, facts)
    datasets = stored.rows("run_datasets")
    columns = [
        DATASET,
        *(
            TableColumn(name.capitalize(), name, whole)
            for name in ("rows", "numeric", "categorical", "classes")
        ),
        TableColumn("Missing cells", "missing_cells", whole),
        TableColumn("Notes", _notes),
    ]
    yield ReportTable("datasets", "Data sets", "As they were read.", columns, datasets)
    columns = [DATASET, *(TableColumn(name.capitalize(), name) for name in ("credit", "licence", "source"))]
    yield ReportTable("credits", "Data credits", "Who collected and labelled the data.", columns, datasets)
    columns = [
        PIPELINE,
        TableColumn("Uses", "uses"),
        TableColumn("Fixed", lambda row: _settings(row["fixed"])),
        TableColumn("Tuned", lambda row: "; ".join(map(_search, json.loads(row["space"] or "{}").items()))),
    ]
    yield ReportTable(
        "pipelines", "Pipelines", "Their settings.", columns, stored.rows("run_pipelines"), folded=True
    )
    if stored.run["definition"]:
        yield Listing("The study file", stored.run["definition"])


def _facts(stored: StoredRun) -> Iterator[tuple[str, Any]]:
    run, coverage = stored.run, stored.coverage()
    yield "Run", run["run_id"]
    yield "State", ": ".join(filter(None, [run["state"], run["message"]]))
    for name in ("started", "ended"):
        yield name.capitalize(), run[f"{name}_at"] and f"{run[f'{name}_at']:%Y-%m-%d %H:%M:%S} UTC"
    yield "Ran on", run["cluster"]
    yield "Results", f"{coverage['results']:,}, of which {coverage['reused']:,} were reused from other runs"
    yield "Seed", run["seed"]
    yield "Metric", _settings(run["metric"]).removeprefix("name: ") or "error"
    yield "Comparison", _settings(run["compare"])
    yield "Resampling", _settings(run["resampling"])
    yield "Tuning", _settings(run["tuning"])
    for costs in stored.rows("run_costs"):
        seconds = costs["cpu_seconds"]
        yield "CPU time", f"{seconds / 3600:,.1f} hours" if seconds >= 3600 else duration(seconds)
        yield "Processors", "; ".join(costs["processors"])
        versions = {pair for text in costs["environments"] for pair in json.loads(text).items()}
        yield "Libraries", ", ".join(f"{name} {version}" for name, version in sorted(versions))
    yield "benchgrid", run["benchgrid_version"]
    yield (
        "Methods",
        "Bischl, Schiffner and Weihs, Benchmarking Classification Algorithms on High-Performance Computing "
        "Clusters; Sethia, Time Dependent Analysis of Machine Learning Algorithms (2018)",
    )


def _notes(dataset: Row) -> str:
    notes = [*(dataset["warnings"] or []), *(dataset["caveats"] or [])]
    if dataset["skipped"]:
        notes.insert(0, f"Skipped: {dataset['skipped']}")
    if dataset["copied_rows"] and dataset["duplicates"] != "keep":
        notes.append(
            f"{dataset['copied_rows']:,} copied rows were handled by `duplicates: {dataset['duplicates']}`"
        )
    return " ".join(f"{note.rstrip('.')}." for note in notes)


def _settings(text: str | None) -> str:
    return ", ".join(
        f"{name}: {value}" for name, value in json.loads(text or "{}").items() if value is not None
    )


def _search(entry: tuple[str, Row]) -> str:
    name, search = entry
    if "values" in search:
        return f"{name} among {', '.join(map(str, search['values']))}"
    return f"{name} from {search['low']:g} to {search['high']:g}{' (log)' if search.get('log') else ''}"
