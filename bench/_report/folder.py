"""A report's folder, in which a user may keep notes and files beside ours."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from bench._atomic import replacing, write_text
from bench._store.upgrades import unlisted_report_files

_LIST = ".written-by-benchgrid"


def write_report(page: Path, text: str, files: Mapping[str, bytes]) -> None:
    """`files` go by their path below the page's folder."""
    folder, names = page.parent, {*files, page.name}
    # An earlier report of this run, made while it was under way, may have had other parts.
    for stale in _written(folder) - names:
        (folder / stale).unlink(missing_ok=True)
    write_text(folder / _LIST, "\n".join(sorted(names)))
    for name, content in files.items():
        with replacing(folder / name, durable=False) as draft:
            draft.write_bytes(content)
    write_text(page, text)


def by_metric(page: Path, metric: str) -> Path:
    """Where the same run's report by another metric goes."""
    return page.parent / f"by-{metric}" / page.name


def remove_report(page: Path) -> None:
    folder = page.parent
    for listing in folder.glob(f"by-*/{_LIST}"):
        remove_report(listing.with_name(page.name))
    names = [*_written(folder), page.name, _LIST]
    for name in names:
        (folder / name).unlink(missing_ok=True)
    for emptied in sorted({(folder / name).parent for name in names}, reverse=True):
        with suppress(OSError):
            emptied.rmdir()


def _written(folder: Path) -> set[str]:
    """Those that are still there."""
    if (folder / _LIST).exists():
        listed = set((folder / _LIST).read_text(encoding="utf-8", errors="replace").splitlines())
        return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()} & listed
    return unlisted_report_files(folder)
