"""One declaration gives a table its Parquet schema, its SQL definition, its comments and its type of row."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from dataclasses import dataclass, fields
from datetime import datetime
from functools import cached_property
from types import NoneType, UnionType
from typing import Any, ClassVar, Literal, Self, Union, dataclass_transform, get_args, get_origin

import pyarrow as pa

_ARROW_TYPES = {
    "VARCHAR": pa.string(),
    "VARCHAR[]": pa.list_(pa.string()),
    "BIGINT": pa.int64(),
    "BIGINT[]": pa.list_(pa.int64()),
    "DOUBLE": pa.float64(),
    "DOUBLE[]": pa.list_(pa.float64()),
    "BOOLEAN": pa.bool_(),
    "TIMESTAMP": pa.timestamp("us"),
}
_SQL_TYPES = {str: "VARCHAR", int: "BIGINT", float: "DOUBLE", bool: "BOOLEAN", datetime: "TIMESTAMP"}


@dataclass(frozen=True)
class TableSchema:
    """A table's name, comment and columns, for Parquet and SQL alike."""

    name: str
    comment: str
    # Name to SQL type and comment.
    columns: dict[str, tuple[str, str]]

    @cached_property
    def arrow(self) -> pa.Schema:
        return pa.schema([(name, _ARROW_TYPES[kind]) for name, (kind, _) in self.columns.items()])

    @property
    def column_comments(self) -> dict[str, str]:
        return {name: comment for name, (_, comment) in self.columns.items()}


_RUN_COLUMNS = {
    "study": ("VARCHAR", "Name of the study"),
    "run_id": ("VARCHAR", "Identifier of the run; later runs sort later"),
}
# Every table that is a file in a run's folder, by name.
RUN_TABLES: dict[str, TableSchema] = {}


def run_table(name: str, comment: str, columns: dict[str, tuple[str, str]]) -> TableSchema:
    """Declare a table that each run has, with the columns `study` and `run_id` before these."""
    RUN_TABLES[name] = TableSchema(name, comment, _RUN_COLUMNS | columns)
    return RUN_TABLES[name]


@dataclass_transform(kw_only_default=True)
class Row:
    """The base of typed rows, from whose fields a table's schema is derived.

    A subclass is a dataclass, whose fields are written `Annotated[type, "the column's comment"]`. With
    `table=`, it is a row of that table of a run, and its docstring is the table's comment.
    """

    schema: ClassVar[TableSchema]
    __dataclass_fields__: ClassVar[dict[str, Any]]

    def __init_subclass__(cls, table: str | None = None) -> None:
        dataclass(kw_only=True)(cls)
        if table:
            declared = {field.name: get_args(field.type) for field in fields(cls)}
            columns = {name: (_sql_type(kind), comment) for name, (kind, comment) in declared.items()}
            cls.schema = run_table(table, " ".join(inspect.cleandoc(cls.__doc__ or "").split()), columns)

    @classmethod
    def from_arrow(cls, table: pa.Table) -> list[Self]:
        names = [field.name for field in fields(cls)]
        return [cls(**values) for values in table.select(names).to_pylist()]

    @classmethod
    def to_arrow(cls, rows: Sequence[Self], study: str, run_id: str) -> pa.Table:
        columns = [[study] * len(rows), [run_id] * len(rows)]
        columns += [[getattr(row, field.name) for row in rows] for field in fields(cls)]
        # from_pandas stores NaN as NULL.
        arrays = [
            pa.array(values, field.type, from_pandas=True)
            for values, field in zip(columns, cls.schema.arrow, strict=True)
        ]
        return pa.Table.from_arrays(arrays, schema=cls.schema.arrow)


def _sql_type(kind: Any) -> str:
    """Return the SQL type of a Python annotation."""
    origin = get_origin(kind)
    arguments = [argument for argument in get_args(kind) if argument is not NoneType]
    if origin in (Union, UnionType):
        return _sql_type(arguments[0])
    if origin is Literal:
        return "VARCHAR"
    if origin is list:
        return f"{_sql_type(arguments[0])}[]"
    return _SQL_TYPES[kind]


def conform_to_schema(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """Give the table the schema's columns and types.

    A column that is newer than the table is NULL throughout.
    """
    present = set(table.column_names)
    columns = [
        table[field.name] if field.name in present else pa.nulls(len(table), field.type) for field in schema
    ]
    return pa.Table.from_arrays(columns, schema.names).cast(schema)
