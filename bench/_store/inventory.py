"""The list of the tables that were written for a run, by which a lost file is told from an empty table.

An empty table gets no file. Runs of formats 1 to 3 have no inventory, so there the two look the same.
"""

from __future__ import annotations

from pathlib import Path

from bench._home import Home

_FILE_NAME = "written-tables.txt"


def inventory_path(home: Home, run_id: str) -> Path:
    return home.runs / run_id / _FILE_NAME


def runs_with_inventory(home: Home) -> list[str]:
    return sorted(path.parent.name for path in home.runs.glob(f"*/{_FILE_NAME}"))


def written_tables(home: Home, run_id: str) -> set[str]:
    try:
        return set(inventory_path(home, run_id).read_text(encoding="utf-8", errors="replace").split())
    except FileNotFoundError:
        return set()


def add_to_inventory(home: Home, run_id: str, name: str) -> None:
    """List a table whose file is in place. Appending is safe while another stage does the same."""
    if name not in written_tables(home, run_id):
        with inventory_path(home, run_id).open("a", encoding="utf-8") as inventory:
            inventory.write(f"{name}\n")
