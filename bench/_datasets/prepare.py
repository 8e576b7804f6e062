"""From a study's data set entry to prepared tables in the home."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from bench._datasets.build import Preparation
from bench._datasets.catalog import load_catalog
from bench._datasets.errors import UnavailableError
from bench._datasets.labels import positive_class
from bench._datasets.prepared import Prepared, prepare_source
from bench._datasets.sources.downloads import Downloads
from bench._datasets.sources.locate import address_of, expand, locate
from bench._datasets.spec import DatasetSpec
from bench._datasets.split_columns import SplitColumn
from bench._datasets.summary import DatasetSummary
from bench._hashing import digest
from bench._home import Home

Progress = Callable[[str], None]


def fetch(
    spec: DatasetSpec,
    home: Home,
    set_aside: tuple[SplitColumn, ...] = (),
    on_progress: Progress | None = None,
) -> list[DatasetSummary]:
    """Download what is needed, write each table to `home.table(content_hash)`, and summarise it.

    A suite gives several summaries. `set_aside` names the columns that splits are made from.
    """
    return [prepared.summary for prepared in fetch_in_detail(spec, home, set_aside, on_progress)]


def fetch_in_detail(
    spec: DatasetSpec,
    home: Home,
    set_aside: tuple[SplitColumn, ...] = (),
    on_progress: Progress | None = None,
) -> list[Prepared]:
    # Whoever waits at this lock finds the files in the cache afterwards.
    with home.lock(f"fetch-{digest(address_of(spec))}"), _scratch(home) as scratch:
        downloads = Downloads(home, scratch, on_progress or _ignore, online=True)
        try:
            members = expand(spec, downloads)
        except UnavailableError as error:
            raise UnavailableError(_explain(spec, error)) from None
        done, problems = [], []
        for member in members:
            try:
                done.append(_prepare(member, home, set_aside, downloads, scratch))
            except UnavailableError as error:
                downloads.discard()
                problems.append(_explain(member, error))
    if problems:
        raise UnavailableError("\n".join(problems))
    return done


def describe(spec: DatasetSpec, home: Home, set_aside: tuple[SplitColumn, ...] = ()) -> list[DatasetSummary]:
    """Like `fetch`, without the network. A set that is not at hand has no `content_hash`."""
    with _scratch(home) as scratch:
        downloads = Downloads(home, scratch, _ignore, online=False)
        try:
            members = expand(spec, downloads)
        except UnavailableError:
            return [_expected(spec)]
        summaries = []
        for member in members:
            try:
                summaries.append(_prepare(member, home, set_aside, downloads, scratch).summary)
            except UnavailableError:
                summaries.append(_expected(member))
        return summaries


def _prepare(
    spec: DatasetSpec, home: Home, set_aside: tuple[SplitColumn, ...], downloads: Downloads, scratch: Path
) -> Prepared:
    preparation = Preparation(set_aside, spec.date_order, spec.duplicates, spec.text, spec.ordered)
    prepared = prepare_source(locate(spec, downloads), home, preparation, scratch)
    downloads.keep()
    warnings = (*downloads.warnings, *prepared.summary.warnings)
    downloads.warnings.clear()
    positive = positive_class(spec.positive, prepared.summary.class_counts, spec.name)
    summary = prepared.summary.model_copy(update={"warnings": warnings, "positive": positive})
    return prepared.model_copy(update={"summary": summary})


def _expected(spec: DatasetSpec) -> DatasetSummary:
    if spec.catalog_name is None:
        nothing = dict.fromkeys(("rows", "numeric", "categorical", "coded_width", "classes"), 0)
        return DatasetSummary.model_validate(
            {"name": spec.name, "content_hash": None, "source": address_of(spec), **nothing}
        )
    entry = load_catalog()[spec.catalog_name]
    return DatasetSummary(
        name=spec.name,
        content_hash=None,
        **entry.shape.model_dump(),
        source=entry.source,
        credit=entry.credit,
        licence=entry.licence,
        caveats=entry.caveats,
    )


def _explain(spec: DatasetSpec, error: UnavailableError) -> str:
    own_copy = f"give your own copy as {{name: {spec.name}, path: FILE, target: COLUMN}}"
    if not address_of(spec):
        return f"{spec.name}: {error} Leave it out, or {own_copy}."
    check = "check `url` and `sha256`, " if spec.sha256 else "check `url`, " if spec.url else ""
    return f"{spec.name}: {error} Try again later, {check}set BENCHGRID_MIRROR to a mirror, or {own_copy}."


@contextmanager
def _scratch(home: Home) -> Iterator[Path]:
    home.scratch.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="dataset-", dir=home.scratch) as folder:
        yield Path(folder)


def _ignore(line: str) -> None:
    """The progress report of a caller who wants none."""
