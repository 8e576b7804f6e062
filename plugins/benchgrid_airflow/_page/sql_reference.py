"""What the SQL page has at hand: the views and tables with their comments, and the manual's recipes."""

from __future__ import annotations

from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from bench._home import Home
from bench._store.database import connect
from bench._store.database_file import literal
from bench._store.schema import RUN_TABLES
from bench._store.tables import RECORDS
from bench._store.views import ANALYSIS_VIEWS, RESULT_VIEWS, output_views


class Relation(NamedTuple):
    """A view or a table."""

    name: str
    comment: str
    is_view: bool
    # Each with its name, type and comment.
    columns: list[tuple[str, str, str]]


class Recipe(NamedTuple):
    title: str
    query: str


@lru_cache(maxsize=1)
def relations(home: Home) -> list[Relation]:
    """Describe our own views and tables. Those that a user has added to the database are left out."""
    views = {view.name: view.comment for view in (*RESULT_VIEWS, *ANALYSIS_VIEWS, *output_views(""))}
    tables = {table.name: table.comment for table in (RECORDS, *RUN_TABLES.values())}
    described = {name: Relation(name, text, name in views, []) for name, text in (views | tables).items()}
    with connect(home) as database:
        columns = database.execute(
            """SELECT table_name, column_name, data_type, comment FROM duckdb_columns()
            WHERE database_name = 'benchgrid' ORDER BY column_index"""
        ).fetchall()
    for table, name, kind, comment in columns:
        if table in described:
            described[table].columns.append((name, kind, comment))
    return sorted(described.values())


def recipes(study: str | None) -> list[Recipe]:
    """Return the recipes, about this study in place of the manual's."""
    text = Path(__file__).with_name("recipes.sql").read_text(encoding="utf-8")
    if study:
        text = text.replace("'quickstart'", literal(study))
    return [Recipe(*block.removeprefix("-- ").split("\n", 1)) for block in text.strip().split("\n\n")]
