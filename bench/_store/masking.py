"""Taking secrets out of runs that an earlier release stored or exported with them."""

from __future__ import annotations

import json
from contextlib import suppress
from pathlib import Path

import pyarrow as pa

from bench._checksums import read_checksummed, write_checksummed
from bench._errors import InputError, warn
from bench._home import Home
from bench._secrets import masked, masked_settings
from bench._store.checking import damaged_among
from bench._store.records import read_records, record_files, write_records
from bench._store.run_tables import planned_runs, run_table_path
from bench._yaml import as_yaml, parse_yaml

_JSON_COLUMNS = ("fixed", "space")


def mask_stored_secrets(home: Home) -> bool:
    """True if any file was changed. A run is looked at only when its table `runs` is new."""
    paths = [run_table_path(home, run_id, "runs") for run_id in planned_runs(home)]
    leaking = damaged_among(home, "secrets", paths, _has_no_secret)
    if not leaking:
        return False
    with home.lock("records"):
        for path in record_files(home):
            records = read_records(path)
            if records is not None and not (cleaned := _masked_table(records)).equals(records):
                write_records(path, cleaned)
    # A later run may quote the secret as a setting that changed. `runs` comes last, so that a masking that
    # was interrupted is taken up again.
    for path in sorted(home.runs.glob("*/tables/*.parquet"), key=lambda path: path.stem == "runs"):
        table = read_checksummed(path.read_bytes())
        if table is not None and not (cleaned := _masked_table(table)).equals(table):
            _remove_pages(home, path.parents[1].name)
            write_checksummed(path, cleaned)
    warn(
        f"Runs from {leaking[0].parents[1].name} on were stored with a password or a token, which is now "
        "masked. `benchgrid report` writes their reports again. If you have shared any, change the secret."
    )
    return True


def _remove_pages(home: Home, run_id: str) -> None:
    """Those parts of a report that quote settings and messages. A user's own files beside them stay."""
    for name in ("report.html", "pipelines.*", "failures.*", "warnings.*", "changes.*", "edits.*", "run.*"):
        folder = "" if name == "report.html" else "tables/"
        for path in list(home.reports.glob(f"*/{run_id}/**/{folder}{name}")):
            path.unlink()


def _has_no_secret(path: Path) -> bool:
    table = read_checksummed(path.read_bytes())
    definitions = [] if table is None else table["definition"].drop_null().to_pylist()
    return all(_masked_definition(each) == each for each in definitions)


def _masked_definition(text: str) -> str:
    with suppress(InputError):
        settings = parse_yaml(text.encode(), "")
        without = masked_settings(settings)
        return text if without == settings else as_yaml(without)
    return masked(text)


def _masked_table(table: pa.Table) -> pa.Table:
    def masked_cell(cell: str | list[str] | None, column: str) -> object:
        if cell is None or isinstance(cell, list):
            return cell and [masked_cell(part, column) for part in cell]
        if column in _JSON_COLUMNS:
            return json.dumps(masked_settings(json.loads(cell), are_parameters=True), sort_keys=True)
        return _masked_definition(cell) if column == "definition" else masked(cell)

    prose = ("definition", "message", "notes", "warnings", "params", "trace_params", "description", "cause")
    for place, field in enumerate(table.schema):
        is_text = field.type in (pa.string(), pa.list_(pa.string()))
        if is_text and field.name in (*prose, *_JSON_COLUMNS, "metric", "options", "detail"):
            cells = [masked_cell(cell, field.name) for cell in table[place].to_pylist()]
            table = table.set_column(place, field, pa.array(cells, field.type))
    return table
