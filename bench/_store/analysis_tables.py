"""The tables that the statistics and the time analysis write."""

from __future__ import annotations

from bench._store.schema import TableSchema
from bench._store.views import View

# Each has the columns `study` and `run_id`.
ANALYSIS_TABLES: tuple[TableSchema, ...] = ()
ANALYSIS_VIEWS: tuple[View, ...] = ()
