"""One declaration gives a table its Parquet schema, its SQL definition and its comments."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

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


@dataclass(frozen=True)
class TableSchema:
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


def conformed(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """`table` in the shape of `schema`. A column that is newer than the table is NULL throughout."""
    present = set(table.column_names)
    columns = [
        table[each.name] if each.name in present else pa.nulls(len(table), each.type) for each in schema
    ]
    return pa.Table.from_arrays(columns, schema.names).cast(schema)
