"""From a study's data set entry to prepared tables in the home."""

from __future__ import annotations

import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from difflib import get_close_matches
from glob import has_magic
from pathlib import Path

from pydantic import ValidationError

from bench._atomic import write_text
from bench._checksums import checksum_holds
from bench._columns.labels import positive_class
from bench._datasets.build import Prepared, TimeFound, build_table
from bench._datasets.summary import DatasetSummary
from bench._diagnostics import Diagnostics
from bench._errors import InputError
from bench._hashing import digest
from bench._home import Home
from bench._secrets import expanded, expanded_url
from bench._sources.catalog import TableShape, load_catalog
from bench._sources.downloads import Downloads, File, Link, file_hash
from bench._sources.errors import TransientError, UnavailableError
from bench._sources.fold_files import with_fold_file
from bench._sources.from_catalog import catalog_source
from bench._sources.openml import openml_source, suite_members
from bench._sources.requirements import SplitRequirements
from bench._sources.snapshots import Address, snapshot_source
from bench._sources.source import Roles, Source, address_of, file_source
from bench._sources.spec import DatasetSpec
from bench._sources.uci import uci_source
from bench._wording import Say

# Raise this when the same file and settings would give another table, note or warning.
READER_REVISION = 13

_NO_REQUIREMENTS = SplitRequirements()


def fetch(
    spec: DatasetSpec,
    home: Home,
    requirements: SplitRequirements = _NO_REQUIREMENTS,
    on_progress: Say | None = None,
    only: Collection[str] = (),
) -> list[DatasetSummary]:
    """Download what is needed, write each table to `home.table(content_hash)`, and summarise it.

    A suite gives a summary for each member, or for those named in `only`.
    """
    with _preparing(spec, home, requirements, on_progress, online=True) as preparer:
        done, problems = [], []
        kind: type[UnavailableError] = UnavailableError
        for member, refusal in preparer.members():
            if only and member.name not in only:
                continue
            try:
                done.append(preparer.summarise(member, refusal))
            except UnavailableError as error:
                problems.append(_explain(member, error))
                kind = TransientError if isinstance(error, TransientError) else kind
    if problems:
        raise kind("\n".join(problems))
    return done


def fetch_in_detail(
    spec: DatasetSpec,
    home: Home,
    requirements: SplitRequirements = _NO_REQUIREMENTS,
    on_progress: Say | None = None,
) -> list[Prepared]:
    """Like `fetch`, without the members of a suite that take no part."""
    with _preparing(spec, home, requirements, on_progress, online=True) as preparer:
        try:
            return [preparer.prepare(member) for member, refusal in preparer.members() if refusal is None]
        except UnavailableError as error:
            raise UnavailableError(_explain(spec, error)) from None


def describe(
    spec: DatasetSpec, home: Home, requirements: SplitRequirements = _NO_REQUIREMENTS
) -> list[DatasetSummary]:
    """Like `fetch`, without the network. A set that is not at hand has no `content_hash`."""
    with _preparing(spec, home, requirements, None, online=False) as preparer:
        try:
            members = preparer.members()
        except UnavailableError:
            return [_expected(spec)]
        summaries = []
        for member, refusal in members:
            try:
                summaries.append(preparer.summarise(member, refusal))
            except UnavailableError:
                summaries.append(_expected(member))
        return summaries


@dataclass(frozen=True)
class _Preparer:
    """Reads a source once: its table and what was learnt on the way are kept under its fingerprint."""

    entry: DatasetSpec
    home: Home
    requirements: SplitRequirements
    downloads: Downloads
    scratch: Path
    online: bool
    report: Say

    @property
    def _requirements(self) -> SplitRequirements:
        entry = self.entry
        if entry.catalog_name:
            return self.requirements._replace(protocol_of="paper", guesses_target=True)
        is_published = entry.openml_suite or entry.openml_task or isinstance(entry.splits, Path)
        return self.requirements._replace(protocol_of="publisher") if is_published else self.requirements

    def members(self) -> list[tuple[DatasetSpec, str | None]]:
        """Each with the reason to leave it out. Any entry but a suite is its own only member."""
        try:
            return (
                suite_members(self.entry, self.downloads) if self.entry.openml_suite else [(self.entry, None)]
            )
        except UnavailableError as error:
            error.args = (f"{self.entry.name}: {error} Try again later, or set BENCHGRID_MIRROR.",)
            raise

    def summarise(self, member: DatasetSpec, refusal: str | None) -> DatasetSummary:
        if refusal is None:
            try:
                return self.prepare(member).summary
            except InputError as error:
                if not self.entry.openml_suite:
                    raise
                # Its files let a later look without the network give the same reason.
                self.downloads.keep()
                key = "openml_task" if member.openml_task else "openml"
                refusal = f"{error} Settings need an entry of its own, {{{key}: {getattr(member, key)}}}"
            finally:
                self.downloads.discard()
        return _expected(member).model_copy(update={"left_out": refusal})

    def prepare(self, spec: DatasetSpec) -> Prepared:
        if not _is_remote(spec):
            return self._prepare(spec)
        key = digest(READER_REVISION, spec.model_dump(mode="json"), self.requirements)
        newest = self.home.data / "prepared" / f"{key}.json"
        if self.online:
            write_text(newest, self._prepare(spec).model_dump_json())
        if (prepared := self._recall(newest)) is None:
            raise UnavailableError("it has not been read yet.")
        return prepared

    def _prepare(self, spec: DatasetSpec) -> Prepared:
        source = self._source(spec)
        key = digest(READER_REVISION, source.fingerprint, source.options.non_defaults(), self._requirements)
        record = self.home.data / "prepared" / f"{key}.json"
        if (prepared := self._recall(record)) is None:
            with self.home.lock(f"prepare-{key}"):
                if (prepared := self._recall(record)) is None:
                    prepared = self._read(source)
                    write_text(record, prepared.model_dump_json())
        self.downloads.keep()
        summary, typed = prepared.summary, source.options.positive
        if typed is not None and summary.task == "regression":
            raise InputError(
                f"{spec.name}: `positive` names a class, but {summary.target!r} holds numbers to predict."
            )
        about = _expected(spec).model_dump(include={"name", "source", "credit", "licence", "caveats"})
        about |= source.provenance | {
            "notes": (*summary.notes, *self.downloads.warnings),
            "positive": positive_class(typed, summary.class_counts, spec.name),
        }
        stated = {"credit": spec.citation, "licence": spec.licence}
        about |= {key: text for key, text in stated.items() if text}
        self.downloads.warnings.clear()
        return prepared.model_copy(update={"summary": summary.model_copy(update=about)})

    def _source(self, spec: DatasetSpec) -> Source:
        if not isinstance(spec.splits, Path):
            return self._locate(spec)
        try:
            folds = _local_file(Path(expanded(str(spec.splits))), None, key="splits")
        except ValueError as error:
            raise InputError(f"{spec.name}: {error}.") from None
        return with_fold_file(self._locate(spec.model_copy(update={"splits": "study"})), folds)

    def _locate(self, spec: DatasetSpec) -> Source:
        try:
            url, connection = (each and expanded_url(each) for each in (spec.url, spec.connection))
            sql, path = spec.sql and expanded(spec.sql), expanded_url(str(spec.path)) if spec.path else None
        except ValueError as error:
            raise InputError(f"{spec.name}: {error}.") from None
        if _is_remote(spec) or (
            path and not Path(path).is_file() and (has_magic(path) or Path(path).is_dir() or "://" in path)
        ):
            if spec.sha256:
                raise InputError(f"{spec.name}: `sha256` pins a single local file, or a `url`.")
            address, report = Address(sql, path, connection), self.report if self.online else None
            return snapshot_source(spec, address, self.requirements, self.home, self.scratch, report)
        if path:
            return file_source(spec, _local_file(Path(path), spec.sha256), Roles())
        if url:
            return file_source(spec, self.downloads.get(Link(url, spec.sha256)), Roles())
        if spec.uci:
            return uci_source(spec, self.downloads)
        if spec.openml or spec.openml_task:
            return openml_source(spec, self.downloads)
        return catalog_source(spec, self.downloads)

    def _recall(self, record: Path) -> Prepared | None:
        try:
            prepared = Prepared.model_validate_json(record.read_bytes())
            tables = (prepared.summary.content_hash, prepared.summary.snapshot_hash)
            is_whole = all(checksum_holds(self.home.table(each)) for each in tables if each)
        except (OSError, ValidationError):
            return None
        return prepared if is_whole else None

    def _read(self, source: Source) -> Prepared:
        requirements, diagnostics = self._requirements, Diagnostics()
        try:
            built = build_table(
                source.load(self.scratch, diagnostics), source.options, requirements, diagnostics
            )
        except TimeFound as found:
            requirements = requirements._replace(time=found.column, is_timed=True, is_time_inferred=True)
            diagnostics, built = Diagnostics(notes=found.notes), None
        if built is None:
            built = build_table(
                source.load(self.scratch, diagnostics), source.options, requirements, diagnostics
            )
        table, snapshot, prepared = built
        shape = TableShape(**prepared.summary.model_dump(include=set(TableShape.model_fields)))
        if source.shape and not self.requirements.columns and shape != source.shape:
            raise UnavailableError(
                f"{source.provenance['source']} gives {shape}, but the catalog expects {source.shape}."
            )
        table.write(self.home.table(str(prepared.summary.content_hash)))
        if prepared.summary.snapshot_hash not in (None, prepared.summary.content_hash):
            snapshot.write(self.home.table(str(prepared.summary.snapshot_hash)))
        return prepared


@contextmanager
def _preparing(
    spec: DatasetSpec, home: Home, requirements: SplitRequirements, on_progress: Say | None, *, online: bool
) -> Iterator[_Preparer]:
    home.scratch.mkdir(parents=True, exist_ok=True)
    # Whoever waits at this lock finds the files in the cache afterwards.
    lock = home.lock(f"fetch-{digest(address_of(spec))}") if online else nullcontext()
    with lock, tempfile.TemporaryDirectory(prefix="dataset-", dir=home.scratch) as folder:
        report = on_progress or (lambda line: None)
        downloads = Downloads(home, Path(folder), report, online=online)
        yield _Preparer(spec, home, requirements, downloads, Path(folder), online, report)


def _expected(spec: DatasetSpec) -> DatasetSummary:
    if spec.catalog_name is None:
        return DatasetSummary(name=spec.name, content_hash=None, source=address_of(spec))
    entry = load_catalog()[spec.catalog_name]
    about = entry.model_dump(include={"credit", "licence", "caveats"}) | entry.shape.model_dump()
    return DatasetSummary(name=spec.name, content_hash=None, source=entry.source, **about)


def _explain(spec: DatasetSpec, error: UnavailableError) -> str:
    if spec.sql is not None or spec.path is not None:
        return f"{spec.name}: {error} Nothing that is stored has changed."
    own_copy = f"give your own copy as {{name: {spec.name}, path: FILE, target: COLUMN}}"
    if not address_of(spec):
        return f"{spec.name}: {error} Leave it out, or {own_copy}."
    check = "check `url` and `sha256`, " if spec.sha256 else "check `url`, " if spec.url else ""
    return f"{spec.name}: {error} Try again later, {check}set BENCHGRID_MIRROR to a mirror, or {own_copy}."


def _is_remote(spec: DatasetSpec) -> bool:
    """Whether it is a query or lies in an object store, of which no copy is kept but the prepared table."""
    return spec.sql is not None or isinstance(spec.path, str)


def _local_file(path: Path, expected: str | None, key: str = "path") -> File:
    try:
        if not path.exists():
            beside = [other.name for other in path.parent.glob("*")]
            nearest = get_close_matches(path.name, beside, n=1)
            hint = f"Did you mean {nearest[0]!r}?" if nearest else f"Check `{key}`."
            raise InputError(f"{path} does not exist. {hint}")
        if not path.is_file():
            raise InputError(f"{path} is not a file. Set `{key}` to the file that holds the table.")
        sha256 = file_hash(path)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    if expected and sha256 != expected:
        raise InputError(
            f"{path} has sha256 {sha256}, not {expected}. If it was meant to change, update `sha256`."
        )
    return File(path, sha256, str(path))
