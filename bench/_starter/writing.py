"""Look at a table, and write its first study as commented YAML."""

from __future__ import annotations

import os
import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench._datasets.cells import counted, listed
from bench._datasets.prepare import fetch_in_detail
from bench._datasets.prepared import Prepared
from bench._datasets.spec import DatasetSpec
from bench._datasets.table import Table
from bench._errors import InputError
from bench._home import Home
from bench._settings import validate
from bench._starter import protocol
from bench._starter.columns import ColumnAdvice, advise_on_columns
from bench._yaml import as_flow

_WIDTH = 100


@dataclass(frozen=True)
class Starter:
    path: Path
    text: str
    # What the table still warns of, read as the study reads it.
    warnings: tuple[str, ...]


def write_starter(home: Home, table_file: Path, settings: dict[str, Any], output: Path | None) -> Starter:
    """`settings` are the user's keys for the data set, such as `target`."""
    spec = validate(DatasetSpec, {**settings, "path": table_file}, table_file)
    path = output or table_file.with_name(f"{spec.name}.yaml")
    if os.path.lexists(path):
        raise InputError(f"{path} exists, and init overwrites nothing. Remove it, or give another --output.")
    [first] = fetch_in_detail(spec, home)
    advice = advise_on_columns(first, Table.read(home.table(str(first.summary.content_hash))))
    # An id hides copies, so these show only once it is dropped.
    spec = spec.model_copy(update={"drop": (*spec.drop, *(_as_setting(name, first) for name in advice.drop))})
    [prepared] = fetch_in_detail(spec, home, (advice.groups,) if advice.groups else ())
    if prepared.copies_flatter and "duplicates" not in settings:
        spec = spec.model_copy(update={"duplicates": "group"})
        [prepared] = fetch_in_detail(spec, home, (advice.groups,) if advice.groups else ())

    location = os.path.relpath(table_file.parent.resolve() / table_file.name, path.parent.resolve())
    text = _text(prepared, advice, _dataset_lines(location, settings, spec, prepared, advice))
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("x", encoding="utf-8") as file:
        file.write(text)
    return Starter(path, text, prepared.summary.warnings)


def _as_setting(column: str, prepared: Prepared) -> str:
    """Columns that share a name have had their positions added to it, and only those find them."""
    position = prepared.layout.columns.index(column) + 1
    return str(position) if column.endswith(f" ({position})") else column


def _text(prepared: Prepared, advice: ColumnAdvice, dataset_lines: list[str]) -> str:
    summary = prepared.summary
    shape = f"{counted(summary.rows, 'row')}, {counted(len(summary.column_types), 'feature')}"
    lines = [*_comment(f"A first study of {shape} and {summary.classes} classes. Edit it as you like.")]
    lines += ["datasets:", *dataset_lines, ""]
    lines += [*_setting("metric", protocol.choose_metric(summary)), ""]
    lines += _setting("resampling", protocol.choose_resampling(summary, advice.groups))
    for reason, resampling in advice.other_splits:
        lines += [*_comment(reason), f"# resampling: {as_flow(resampling)}"]
    lines += ["", "learners:"]
    lines += [f"  - {as_flow(each.value):<36}# {each.reason}" for each in protocol.choose_learners(summary)]
    lines += [f"  # - {as_flow(each.value):<34}# {each.reason}" for each in protocol.further_learners()]
    tuning = protocol.choose_tuning(summary)
    lines += ["", *_comment(tuning.reason)]
    lines.append(f"tuning: {as_flow(tuning.value)}" if tuning.value else "# tuning: {evaluations: 50}")
    return "\n".join(lines) + "\n"


def _dataset_lines(
    location: str, settings: dict[str, Any], spec: DatasetSpec, prepared: Prepared, advice: ColumnAdvice
) -> list[str]:
    summary, indent = prepared.summary, "    "
    entry = {"target": spec.target or prepared.target} | settings
    reasons: dict[str, list[str]] = {}
    if summary.positive is not None and "positive" not in settings:
        entry["positive"] = summary.positive
        reasons["positive"] = ["The class to find, which precision and recall are about."]
    if spec.drop:
        entry["drop"] = list(spec.drop)
        reasons["drop"] = [f"{listed(names, 10)}: {reason}." for reason, names in advice.dropped.items()]
    if spec.duplicates == "group" and "duplicates" not in settings:
        entry["duplicates"] = "group"
        reasons["duplicates"] = [
            f"{summary.copied_rows:,} rows are copies. Testing a row on its own copy flatters the scores."
        ]
    # A bare ~ would be the user's home folder.
    lines = [f"  - path: {as_flow(f'./{location}' if location.startswith('~') else location)}"]
    for key, value in entry.items():
        lines += [line for reason in reasons.get(key, ()) for line in _comment(reason, indent)]
        lines.append(f"{indent}{key}: {as_flow(value)}")
    return lines + [line for doubt in summary.doubts for line in _comment(f"Check: {doubt}", indent)]


def _setting(key: str, choice: protocol.Choice) -> list[str]:
    return [*_comment(choice.reason), f"{key}: {as_flow(choice.value)}"]


def _comment(text: str, indent: str = "") -> list[str]:
    return textwrap.wrap(text, _WIDTH, initial_indent=f"{indent}# ", subsequent_indent=f"{indent}# ")
