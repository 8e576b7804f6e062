"""Parquet records and the DuckDB database that is built from them."""
