"""A report's folder, in which a user may keep notes and files beside ours."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from bench._atomic import replacing, write_text
from bench._store.upgrades import unlisted_report_files

_FILE_LIST = ".written-by-benchgrid"


def write_report(page: Path, text: str, files: Mapping[str, bytes]) -> None:
    """Write the page and its files, which go by their paths below the page's folder."""
    folder = page.parent
    names = {*files, page.name}
    # An earlier report of this run, made while it was under way, may have had other parts.
    for stale in _written_files(folder) - names:
        (folder / stale).unlink(missing_ok=True)
    write_text(folder / _FILE_LIST, "\n".join(sorted(names)))
    for name, content in files.items():
        with replacing(folder / name, durable=False) as draft:
            draft.write_bytes(content)
    write_text(page, text)


def path_by_metric(page: Path, metric: str) -> Path:
    """Return where the same run's report by another metric goes."""
    return page.parent / f"by-{metric}" / page.name


def remove_report(page: Path) -> None:
    """Delete what benchgrid wrote of a report and of those by other metrics, and the emptied folders."""
    folder = page.parent
    for listing in folder.glob(f"by-*/{_FILE_LIST}"):
        remove_report(listing.with_name(page.name))
    names = [*_written_files(folder), page.name, _FILE_LIST]
    for name in names:
        (folder / name).unlink(missing_ok=True)
    for emptied in sorted({(folder / name).parent for name in names}, reverse=True):
        with suppress(OSError):
            emptied.rmdir()


def _written_files(folder: Path) -> set[str]:
    """Return the files that benchgrid wrote into the folder, and that are still there."""
    if (folder / _FILE_LIST).exists():
        listed = set((folder / _FILE_LIST).read_text(encoding="utf-8", errors="replace").splitlines())
        return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()} & listed
    return unlisted_report_files(folder)
