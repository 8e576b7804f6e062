"""Parquet records and the DuckDB database that is published from them."""
