"""The files of a run's report. An address only picks among these; no part of it becomes a path."""

from __future__ import annotations

from collections import defaultdict
from pathlib import Path, PurePosixPath

from bench._home import Home

REPORT = "report.html"


def report_files(home: Home, study: str, run_id: str) -> dict[str, Path]:
    """By their names in the report's folder. A link that leads out of it is left out."""
    folder = home.report(study, run_id).parent
    inside = home.reports.resolve() / study / run_id
    return {
        path.relative_to(folder).as_posix(): path
        for path in sorted(folder.rglob("[!.]*"))
        if path.is_file() and path.resolve().is_relative_to(inside)
    }


def grouped(names: list[str]) -> dict[str, dict[str, list[str]]]:
    """Each folder's tables or figures, with the names of the formats that each comes in."""
    groups: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for path in map(PurePosixPath, names):
        if path.parent.name:
            groups[str(path.parent)][path.stem].append(str(path))
    return dict(sorted(groups.items(), reverse=True))
