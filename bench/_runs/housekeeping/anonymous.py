"""What `export --anonymous` leaves out and adds, to make an artefact for double-blind review."""

from __future__ import annotations

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench._analysis.stored import StoredRun
from bench._errors import InputError
from bench._runs.housekeeping.exported_files import study_file_name
from bench._secrets import expanded
from bench._sources.spec import anchored_path
from bench._store.run_tables import read_run_table
from bench._store.tables import MANIFEST, SCORE_TABLES, ExternalScore, RunRow
from bench._study.splits import outer_split
from bench._wording import escape_formula
from bench._yaml import as_yaml, parse_yaml

# The tables that results and verdicts follow from. The others hold messages and sentences, and are computed
# again on the other side.
TABLES = (*MANIFEST, *sorted(SCORE_TABLES), "run_columns", ExternalScore.schema.name)
# The keys of a study that its results depend on. The others say who runs it, and where.
_KEPT_KEYS = (
    *("name", "seed", "seeds", "datasets", "learners", "metric", "threshold", "compare", "external_scores"),
    *("explain", "steps", "variants", "resampling", "tuning", "job_timeout", "budget", "store", "reuse"),
)
# Columns of free text, in which a name or a host may stand.
_EMPTIED = {
    "runs": ("message", "cluster", "description", "origin"),
    "run_datasets": ("skipped", "source", "profile"),
    "records": ("warnings", "notes"),
}
_README = """# Results of the study {study}

This archive has the study, its own code, and every job's result. It was written by benchgrid {version}.

| Path | Holds |
| --- | --- |
| `study/` | The study file, with the modules, folds and published scores that it names |
| `folds/` | For each data set and split, which rows are for training and which for the test |
| `datasets.csv` | Each data set's size, credit, licence and hash. The data themselves are not included. |
| `requirements.txt` | The versions of the libraries that the jobs used |
| `runs/`, `records/` | The jobs and their results, as Parquet |

To read the results:

    benchgrid import THIS-FILE.zip
    benchgrid report {study}

To reproduce them, install `requirements.txt`, put the data beside the imported study file, and read that
file and its modules, as they are code. This command then says whether the scores are the same:

    benchgrid run PATH/{file} --fresh

The rows in `folds/` are the table's rows that the study used, in their order.
`benchgrid datasets show` prints a table's hash.
"""


def anonymised(name: str, table: pa.Table) -> pa.Table:
    """Empty a table's free text. `name` is that of a run's table, or `records`."""
    replaced = {column: pa.nulls(len(table), table[column].type) for column in _EMPTIED.get(name, ())}
    if name == "runs":
        replaced["definition"] = pa.array([anonymous_definition(table["definition"][0].as_py())])
    if name == "records":
        # An error keeps its type.
        replaced["message"] = pc.replace_substring_regex(table["message"], r"(?s)^(\w*).*", r"\1")
    for column, values in replaced.items():
        table = table.set_column(table.column_names.index(column), column, values)
    return table


def anonymous_definition(text: str) -> str:
    """Reduce a study file to what its results depend on, with bare file names as its sources."""
    settings = parse_yaml(text.encode(), "")
    kept = {key: settings[key] for key in _KEPT_KEYS if key in settings}
    for entry, key, name in _protocol_files(kept):
        entry[key] = name
    for entry in [*kept.get("datasets", []), *kept.get("learners", [])]:
        if isinstance(entry, dict):
            _without_location(entry)
    return as_yaml(kept)


def _without_location(entry: dict[str, Any]) -> None:
    entry.pop("connection", None)
    if entry.pop("sql", None) is not None:
        entry["path"] = f"{entry.get('name', 'query')}.csv"
    if "url" in entry:
        entry["path"] = entry.pop("url").partition("?")[0]
    for key in ("path", "model"):
        if key in entry:
            entry[key] = PurePosixPath(entry[key]).name


def _protocol_files(settings: dict[str, Any]) -> Iterator[tuple[dict[str, Any], str, str]]:
    """Yield each entry and key that names a file of folds or of scores, with its name in the archive."""
    if isinstance(settings.get("external_scores"), str):
        settings["external_scores"] = {"path": settings["external_scores"]}
    if entry := settings.get("external_scores"):
        yield entry, "path", f"published{_suffixes(entry['path'])}"
    for number, entry in enumerate(settings.get("datasets", []), 1):
        if isinstance(entry, dict) and entry.get("splits") not in (None, "official", "study"):
            yield entry, "splits", f"splits/{number}{_suffixes(entry['splits'])}"


def _suffixes(path: str) -> str:
    """Return a file's ending, such as .csv.gz, without what else may follow a point in its name."""
    found = re.search(r"(\.[a-z0-9]{1,7}){1,2}$", path)
    return found[0] if found else ""


def files_of_protocol(run: RunRow) -> dict[str, bytes]:
    """Return the study's files of folds and of published scores, by the names that its anonymous form has."""
    folder = Path(run.origin).parent if run.origin and Path(run.origin).is_absolute() else Path.cwd()
    try:
        return {
            name: anchored_path(Path(expanded(entry[key])), folder).read_bytes()
            for entry, key, name in _protocol_files(parse_yaml(run.definition.encode(), ""))
        }
    except (OSError, ValueError) as error:
        raise InputError(f"The artefact needs the study's files of folds and of scores: {error}") from None


def review_files(stored: StoredRun) -> dict[str, str]:
    """Return the README, the pinned versions, the hashes and the folds, by their paths in the archive."""
    version = stored.run.benchgrid_version
    environments = [json.loads(row.environment or "{}") for row in stored.pipelines.values()]
    pins = {
        f"{name}=={pinned}"
        for each in environments
        for name, pinned in each.items()
        if name != "python" and "/" not in name
    }
    datasets = [row for row in stored.datasets.values() if row.content_hash]
    return {
        "README.md": _README.format(study=stored.study, version=version, file=study_file_name(stored.study)),
        "requirements.txt": "".join(f"{pin}\n" for pin in [f"benchgrid=={version}", *sorted(pins)]),
        "datasets.csv": _csv(
            ["dataset", "rows", "content_hash", "credit", "licence"],
            (
                [
                    row.dataset,
                    row.rows,
                    row.content_hash,
                    escape_formula(row.credit),
                    escape_formula(row.licence),
                ]
                for row in datasets
            ),
        ),
        **{f"folds/{row.dataset}.csv": _folds(stored, row.dataset) for row in datasets},
    }


def _folds(stored: StoredRun, dataset: str) -> str:
    table = stored.prepared(dataset)
    if table is None:
        raise InputError(
            f"Data set {dataset} is not at hand, so its folds cannot be written. Run the study first."
        )
    jobs = read_run_table(stored.home, stored.run_id, "run_jobs").filter(pc.field("dataset") == dataset)
    iterations = sorted(jobs["iteration"].unique().to_pylist())
    roles = np.full((len(table.target), len(iterations)), "", dtype=object)
    for column, iteration in enumerate(iterations):
        train, test = outer_split(table, stored.resampling_of(dataset), stored.run.seed or 0, iteration)
        roles[train, column], roles[test, column] = "train", "test"
    return _csv([f"split_{iteration}" for iteration in iterations], roles.tolist())


def _csv(header: list[str], rows: Iterable[list[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([header, *rows])
    return text.getvalue()
