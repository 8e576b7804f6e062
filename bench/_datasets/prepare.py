"""From a study's data set entry to prepared tables in the home."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from bench._datasets.build import Preparation
from bench._datasets.catalog import load_catalog
from bench._datasets.errors import UnavailableError
from bench._datasets.labels import positive_class
from bench._datasets.prepared import Prepared, prepare_source
from bench._datasets.sources.downloads import Downloads
from bench._datasets.sources.locate import locate
from bench._datasets.sources.source import address_of
from bench._datasets.sources.suites import suite_members
from bench._datasets.spec import DatasetSpec
from bench._datasets.split_columns import SplitColumn
from bench._datasets.summary import DatasetSummary
from bench._errors import InputError
from bench._hashing import digest
from bench._home import Home

Progress = Callable[[str], None]


def fetch(
    spec: DatasetSpec,
    home: Home,
    set_aside: tuple[SplitColumn, ...] = (),
    on_progress: Progress | None = None,
    only: Collection[str] = (),
) -> list[DatasetSummary]:
    """Download what is needed, write each table to `home.table(content_hash)`, and summarise it.

    A suite gives a summary for each member, or for those named in `only`. `set_aside` names the columns that
    splits are made from.
    """
    with _fetching(spec, home, on_progress) as (downloads, scratch):
        done, problems = [], []
        for member, refusal in _members(spec, downloads):
            if only and member.name not in only:
                continue
            try:
                done.append(_summarise(spec, member, refusal, home, set_aside, downloads, scratch))
            except UnavailableError as error:
                downloads.discard()
                problems.append(_explain(member, error))
    if problems:
        raise UnavailableError("\n".join(problems))
    return done


def fetch_in_detail(
    spec: DatasetSpec,
    home: Home,
    set_aside: tuple[SplitColumn, ...] = (),
    on_progress: Progress | None = None,
) -> list[Prepared]:
    """Like `fetch`, for an entry that is no suite."""
    with _fetching(spec, home, on_progress) as (downloads, scratch):
        try:
            return [_prepare(spec, home, set_aside, downloads, scratch)]
        except UnavailableError as error:
            raise UnavailableError(_explain(spec, error)) from None


def describe(spec: DatasetSpec, home: Home, set_aside: tuple[SplitColumn, ...] = ()) -> list[DatasetSummary]:
    """Like `fetch`, without the network. A set that is not at hand has no `content_hash`."""
    with _scratch(home) as scratch:
        downloads = Downloads(home, scratch, _ignore, online=False)
        try:
            members = _members(spec, downloads)
        except UnavailableError:
            return [_expected(spec)]
        summaries = []
        for member, refusal in members:
            try:
                summaries.append(_summarise(spec, member, refusal, home, set_aside, downloads, scratch))
            except UnavailableError:
                summaries.append(_expected(member))
        return summaries


@contextmanager
def _fetching(
    spec: DatasetSpec, home: Home, on_progress: Progress | None
) -> Iterator[tuple[Downloads, Path]]:
    # Whoever waits at this lock finds the files in the cache afterwards.
    with home.lock(f"fetch-{digest(address_of(spec))}"), _scratch(home) as scratch:
        yield Downloads(home, scratch, on_progress or _ignore, online=True), scratch


def _members(spec: DatasetSpec, downloads: Downloads) -> list[tuple[DatasetSpec, str | None]]:
    """Any entry but a suite is its own only member."""
    try:
        return suite_members(spec, downloads) if spec.openml_suite else [(spec, None)]
    except UnavailableError as error:
        raise UnavailableError(f"{spec.name}: {error} Try again later, or set BENCHGRID_MIRROR.") from None


def _summarise(
    spec: DatasetSpec,
    member: DatasetSpec,
    refusal: str | None,
    home: Home,
    set_aside: tuple[SplitColumn, ...],
    downloads: Downloads,
    scratch: Path,
) -> DatasetSummary:
    if refusal is None:
        try:
            return _prepare(member, home, set_aside, downloads, scratch).summary
        except InputError as error:
            if not spec.openml_suite:
                raise
            downloads.discard()
            key = "openml_task" if member.openml_task else "openml"
            refusal = f"{error} Settings need an entry of its own, {{{key}: {getattr(member, key)}}}"
    return _expected(member).model_copy(update={"left_out": refusal})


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
