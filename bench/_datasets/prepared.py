"""Read a source once: its table and what was learnt on the way are kept under the source's fingerprint."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path

import numpy as np
from pydantic import BaseModel, ValidationError

from bench._atomic import write_text
from bench._datasets.build import Preparation, build_table
from bench._datasets.catalog import TableShape
from bench._datasets.cells import Remarks
from bench._datasets.errors import UnavailableError
from bench._datasets.pitfalls import Pitfall
from bench._datasets.source_layout import SourceLayout
from bench._datasets.sources.source import Source
from bench._datasets.summary import DatasetSummary
from bench._hashing import digest
from bench._home import Home
from bench._sealed import seal_holds

# Raise this when the same file and settings would give another table, note or warning.
READER_REVISION = 5


class Prepared(BaseModel):
    """A summary, with the details that `datasets show` adds."""

    summary: DatasetSummary
    target: str
    numeric: tuple[str, ...]
    categorical: tuple[str, ...]
    notes: tuple[str, ...]
    # The columns that each pitfall concerns.
    pitfalls: dict[Pitfall, list[str]]
    # Whether the source has copies that would flatter scores if they were kept.
    copies_flatter: bool
    layout: SourceLayout


def prepare_source(source: Source, home: Home, preparation: Preparation, scratch: Path) -> Prepared:
    key = digest(READER_REVISION, source.fingerprint, source.reading.choices(), asdict(preparation))
    record = home.data / "prepared" / f"{key}.json"
    prepared = _recall(record, home)
    if prepared is None:
        with home.lock(f"prepare-{key}"):
            prepared = _recall(record, home)
            if prepared is None:
                prepared = _read(source, home, preparation, scratch)
                write_text(record, prepared.model_dump_json())
    about = {
        "name": source.name,
        "source": source.address,
        "credit": source.credit,
        "licence": source.licence,
        "caveats": source.caveats,
    }
    return prepared.model_copy(update={"summary": prepared.summary.model_copy(update=about)})


def _recall(record: Path, home: Home) -> Prepared | None:
    try:
        prepared = Prepared.model_validate_json(record.read_bytes())
        whole = seal_holds(home.table(str(prepared.summary.content_hash)))
    except (OSError, ValidationError):
        return None
    return prepared if whole else None


def _read(source: Source, home: Home, preparation: Preparation, scratch: Path) -> Prepared:
    remarks = Remarks()
    built = build_table(source.load(scratch, remarks), source.reading, preparation, remarks)
    table = built.table
    kinds = list(zip(table.columns, table.levels, strict=True))
    numeric = tuple(name for name, levels in kinds if levels is None)
    shape = TableShape(
        rows=len(table.target),
        numeric=len(numeric),
        categorical=len(kinds) - len(numeric),
        coded_width=sum(built.coded_widths),
        classes=len(table.classes),
        missing_cells=sum(int(np.isnan(column).sum()) for column in table.values.T),
    )
    is_as_published = not preparation.set_aside and preparation.duplicates != "drop"
    if source.shape and is_as_published and shape != source.shape:
        raise UnavailableError(f"{source.address} gives {shape}, but the catalog expects {source.shape}.")
    content_hash = table.content_hash()
    table.write(home.table(content_hash))
    summary = DatasetSummary(
        name=source.name,
        content_hash=content_hash,
        **shape.model_dump(),
        class_counts=dict(zip(table.classes, np.bincount(table.target).tolist(), strict=True)),
        column_types=built.column_types,
        widest_column=table.columns[int(np.argmax(built.coded_widths))],
        widest_column_levels=max(built.coded_widths),
        copied_rows=built.copied_rows,
        duplicates=preparation.duplicates,
        official_splits=0 if table.official_splits is None else len(table.official_splits),
        doubts=built.doubts,
        unlabelled_rows=built.unlabelled_rows,
        warnings=tuple(dict.fromkeys(remarks.warnings)),
    )
    return Prepared(
        summary=summary,
        target=built.target_name,
        numeric=numeric,
        categorical=tuple(name for name, levels in kinds if levels is not None),
        notes=tuple(dict.fromkeys(remarks.notes)),
        pitfalls=built.pitfalls,
        layout=built.layout,
        copies_flatter=built.copies_flatter,
    )
