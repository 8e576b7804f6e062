"""Write the pages of reference/ that come from the code: keys, commands, the Python API and SQL."""

from __future__ import annotations

import inspect
import json
import re
import tempfile
import typing
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import typer
from pydantic import BaseModel
from pydantic.fields import FieldInfo

import bench
import bench.learners
import bench.steps
from bench._cli.app import app
from bench._cluster.settings import Cluster, SshSettings
from bench._methods.ranges import Range
from bench._sources.spec import DatasetSpec
from bench._study import entries, metric, operations, protocol, resampling, spec

FOLDER = Path(__file__).parent / "reference"
_NOTICE = "<!-- `make docs` writes this page from the code. Edit the code, not the page. -->"

#: Each block of a study file, under its heading.
STUDY_BLOCKS: dict[str, type[BaseModel]] = {
    "The study": spec.Study,
    "An entry of `datasets`": DatasetSpec,
    "An entry of `learners`": entries.LearnerSpec,
    "A range under `tune`": Range,
    "A learner's `resources`": entries.LearnerResources,
    "An entry of `steps`": entries.StepSpec,
    "`metric`": metric.MetricSpec,
    "A `metric` for each task": metric.MetricByTask,
    "`resampling`": resampling.Resampling,
    "`tuning`": protocol.Tuning,
    "`compare`": spec.Compare,
    "`explain`": protocol.Explain,
    "`external_scores`": spec.ExternalScores,
    "`store`": spec.Outputs,
    "`schedule`": operations.AssetSchedule,
    "An entry of `assets`": operations.AssetSpec,
    "`airflow`": operations.AirflowLabels,
    "An entry of `notify`": operations.Notification,
    "`publish`": operations.Publishing,
}
CLUSTER_BLOCKS: dict[str, type[BaseModel]] = {"The cluster": Cluster, "`ssh`": SshSettings}


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join(
        "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in line) + " |"
        for line in lines
    )


def _blocks(blocks: dict[str, type[BaseModel]]) -> Iterator[str]:
    """Yield a table of keys for each block. A key without a description is none that users write."""
    for heading, block in blocks.items():
        yield f"## {heading}"
        # A block's own keys come before those that it inherits.
        keys = sorted(block.model_fields.items(), key=lambda item: item[0] not in block.__annotations__)
        described = [(f"`{key}`", _meaning(field)) for key, field in keys if field.description]
        yield _table(("Key", "Meaning"), described)


def _meaning(field: FieldInfo) -> str:
    """Return a key's description, with its choices and its default unless it states them itself."""
    sentences = [field.description or ""]
    if choices := _choices(field.annotation):
        sentences.append(f"Values: {', '.join(f'`{choice}`' for choice in choices)}.")
    if isinstance(field.default, bool | int | float | str | tuple) and "By default" not in sentences[0]:
        default = json.dumps(field.default).replace('"', "")
        sentences += [f"Default: `{default}`."] if default not in ("", "[]") else []
    return " ".join(sentences)


def _choices(annotation: Any) -> list[str]:
    if typing.get_origin(annotation) is typing.Literal:
        return [choice for choice in typing.get_args(annotation) if isinstance(choice, str)]
    parts = typing.get_args(annotation)
    return [] if Path in parts else [choice for part in parts for choice in _choices(part)]


def study_keys() -> Iterator[str]:
    yield "# Keys of a study file"
    yield (
        "Only `datasets` and `learners` are required. [Study files](../studies.md) has examples. A duration "
        "is written as `90s`, `30m`, `1d12h` or `4:00:00`. A column is given by its name in any letter case, "
        "its position from 1, or a range such as `2-10`. `benchgrid schema` prints these keys for an editor."
    )
    yield from _blocks(STUDY_BLOCKS)


def cluster_keys() -> Iterator[str]:
    yield "# Keys of a cluster file"
    yield "Only `workdir` is required. [Slurm](../clusters.md) has examples."
    yield from _blocks(CLUSTER_BLOCKS)


def commands() -> Iterator[str]:
    yield "# Commands"
    yield "STUDY is a file, a name in the home's `studies/`, or a built-in study."
    exit_codes = [
        ("0", "There is an answer. A learner's failure is a result."),
        ("1", "The run is incomplete or has ranked nothing, or `fail_on_regression` has found an alarm."),
        ("2", "The input is wrong, or benchgrid has a question."),
    ]
    yield _table(("Exit code", "Meaning"), exit_codes)
    root = typer.main.get_command(app)
    yield from _commands(root, root.make_context("benchgrid", [], resilient_parsing=True))


def _commands(group: Any, parent: Any) -> Iterator[str]:
    for name, command in group.commands.items():
        context = command.context_class(command, info_name=name, parent=parent)
        if hasattr(command, "commands"):
            yield from _commands(command, context)
            continue
        yield f"## `{context.command_path}`"
        yield f"```text\n{' '.join([context.command_path, *command.collect_usage_pieces(context)])}\n```"
        yield command.help
        records = [record for each in command.params if (record := each.get_help_record(context))]
        if records:
            yield _table(("Argument or option", "Meaning"), [(f"`{usage}`", text) for usage, text in records])


def python_api() -> Iterator[str]:
    yield "# Python API"
    yield "These names are public, and no others. [In a notebook](../python.md) has examples."
    for module in (bench, bench.learners, bench.steps):
        yield f"## `{module.__name__}`"
        yield from _members(module)


def _members(module: ModuleType) -> Iterator[str]:
    for name in sorted(module.__all__, key=lambda name: (name[0].isupper(), name)):
        member = getattr(module, name)
        yield f"### `{name}`"
        is_built_by_users = inspect.isfunction(member) or module is not bench
        if is_built_by_users:
            yield f"```text\n{module.__name__}.{name}{_signature(member)}\n```"
        yield inspect.getdoc(member) or ""
        if attributes := _attributes(member):
            yield _table(("Attribute", "Is"), attributes)


def _signature(member: Callable[..., Any]) -> inspect.Signature:
    parameters = inspect.signature(member).parameters.values()
    return inspect.Signature([each.replace(annotation=each.empty) for each in parameters])


def _attributes(member: Any) -> list[tuple[str, str]]:
    """Return a data class's public fields with their `#:` comments, and its cached properties."""
    if not hasattr(member, "__dataclass_fields__"):
        return []
    fields = re.findall(r"#: (.*)\n +([a-z]\w*):", inspect.getsource(member))
    computed = [(value.__doc__, name) for name, value in vars(member).items() if hasattr(value, "attrname")]
    return [(f"`{name}`", text) for text, name in fields + computed]


def views() -> Iterator[str]:
    yield "# SQL views and tables"
    yield "[SQL](../sql.md) has recipes. The database holds the same text as its comments."
    with tempfile.TemporaryDirectory() as home:
        columns = bench.sql(
            """SELECT table_name, described.comment AS about, column_name, data_type, columns.comment
            FROM duckdb_columns() AS columns JOIN (
                SELECT view_name AS table_name, comment FROM duckdb_views() WHERE NOT internal
                UNION ALL SELECT table_name, comment FROM duckdb_tables()
            ) AS described USING (table_name)
            WHERE schema_name = 'main' ORDER BY table_name, column_index""",
            home=home,
        )
    for (name, about), rows in columns.groupby(["table_name", "about"]):
        yield f"## `{name}`"
        yield about
        described = rows[["column_name", "data_type", "comment"]].itertuples(index=False)
        yield _table(
            ("Column", "Type", "Meaning"),
            [(f"`{column}`", f"`{kind}`", text) for column, kind, text in described],
        )


PAGES = {
    "study-keys.md": study_keys,
    "cluster-keys.md": cluster_keys,
    "commands.md": commands,
    "python-api.md": python_api,
    "views.md": views,
}


def page(name: str) -> str:
    return "\n\n".join([_NOTICE, *PAGES[name]()]) + "\n"


if __name__ == "__main__":
    for name in PAGES:
        (FOLDER / name).write_text(page(name), encoding="utf-8")
