"""Masks the secrets in runs that an earlier release stored or exported with them."""

from __future__ import annotations

import json
from pathlib import Path

import pyarrow as pa

from bench._checksums import read_checksummed, write_checksummed
from bench._errors import InputError, warn
from bench._home import Home
from bench._secrets import masked, masked_settings
from bench._store.check_cache import failing_files
from bench._store.records import read_records, record_files, write_records
from bench._store.run_tables import planned_runs, run_table_path
from bench._yaml import as_yaml, parse_yaml

_JSON_COLUMNS = ("fixed", "space")
# The columns that may quote a setting or a message.
_MASKED_COLUMNS = (
    *_JSON_COLUMNS,
    "definition",
    "description",
    "metric",
    "options",
    "params",
    "trace_params",
    "message",
    "notes",
    "warnings",
    "cause",
    "detail",
)


def mask_stored_secrets(home: Home) -> bool:
    """Mask secrets in the home's Parquet files, and return whether there were any.

    A run is looked at only when its table `runs` is new.
    """
    paths = [run_table_path(home, run_id, "runs") for run_id in planned_runs(home)]
    leaking = failing_files(home, "secrets", paths, _has_no_secret)
    if not leaking:
        return False
    with home.lock("records"):
        for path in record_files(home):
            records = read_records(path)
            if records is None:
                continue
            cleaned = _masked_table(records)
            if not cleaned.equals(records):
                write_records(path, cleaned)
    # A later run may quote the secret as a setting that changed. `runs` comes last, so that a masking that
    # was interrupted is taken up again.
    for path in sorted(home.runs.glob("*/tables/*.parquet"), key=lambda path: path.stem == "runs"):
        table = read_checksummed(path.read_bytes())
        if table is None:
            continue
        cleaned = _masked_table(table)
        if not cleaned.equals(table):
            _remove_report_parts(home, path.parents[1].name)
            write_checksummed(path, cleaned)
    warn(
        f"Runs from {leaking[0].parents[1].name} on were stored with a password or a token, which is now "
        "masked. `benchgrid report` writes their reports again. If you have shared any, change the secret."
    )
    return True


def _remove_report_parts(home: Home, run_id: str) -> None:
    """Delete the report's files that quote settings and messages. A user's own files beside them stay."""
    for name in ("report.html", "pipelines.*", "failures.*", "warnings.*", "changes.*", "edits.*", "run.*"):
        folder = "" if name == "report.html" else "tables/"
        for path in list(home.reports.glob(f"*/{run_id}/**/{folder}{name}")):
            path.unlink()


def _has_no_secret(path: Path) -> bool:
    table = read_checksummed(path.read_bytes())
    definitions = [] if table is None else table["definition"].drop_null().to_pylist()
    return all(_masked_definition(text) == text for text in definitions)


def _masked_definition(text: str) -> str:
    """Mask a study file by its settings, or as plain text if it is no YAML. Without a secret it stays."""
    try:
        settings = parse_yaml(text.encode(), "")
    except InputError:
        return masked(text)
    cleaned = masked_settings(settings)
    return text if cleaned == settings else as_yaml(cleaned)


def _masked_table(table: pa.Table) -> pa.Table:
    for index, field in enumerate(table.schema):
        is_text = field.type in (pa.string(), pa.list_(pa.string()))
        if is_text and field.name in _MASKED_COLUMNS:
            values = [_masked_value(value, field.name) for value in table[index].to_pylist()]
            table = table.set_column(index, field, pa.array(values, field.type))
    return table


def _masked_value(value: str | list[str] | None, column: str) -> object:
    if value is None:
        return None
    if isinstance(value, list):
        return [_masked_value(item, column) for item in value]
    if column in _JSON_COLUMNS:
        return json.dumps(masked_settings(json.loads(value), are_parameters=True), sort_keys=True)
    return _masked_definition(value) if column == "definition" else masked(value)
