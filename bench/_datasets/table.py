"""The prepared table: a data set as workers see it, stored as Parquet under its content hash."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from bench._arrays import Array, Bools, Floats, Ints
from bench._checksums import write_checksummed
from bench._columns.levelled import LevelIndex
from bench._columns.schema import Schema
from bench._formats.cell_hashes import cell_hashes
from bench._hashing import digest
from bench._task import task_of

# Keys of `Table.set_aside`. A fold or group column that the study names stands there under its own name.
TIME = "(time)"
HELD_OUT = "(held out)"
DUPLICATES = "(copies)"
GROUPS = "(groups)"
# A row's role in an official split.
UNUSED, TRAINING, TEST = 0, 1, 2


@dataclass(frozen=True)
class Table:
    # Rows by columns. A category is its index in `levels`; NaN is a missing cell of either kind.
    values: Floats
    schema: Schema
    # Per column, the sorted levels of a category, or None for numbers.
    levels: tuple[tuple[str, ...] | None, ...]
    # Per row, an index into the sorted `classes`. Without classes, the number to predict as a float.
    target: Array
    classes: tuple[str, ...]
    # What splits are made from, and no features: per row, the rank of its fold, group or time, from 0.
    set_aside: dict[str, Ints] = field(default_factory=dict)
    # Splits by rows, where the source brings its own: each row's role.
    official_splits: Array | None = None
    # Per row, how much it counts. None if all count alike.
    weights: Floats | None = None

    @property
    def columns(self) -> tuple[str, ...]:
        return self.schema.names

    @property
    def strata(self) -> Ints:
        return task_of(self.classes).strata(self.target)

    def only(self, rows: Bools | Ints) -> Table:
        return replace(
            self,
            values=np.asfortranarray(self.values[rows]),
            target=self.target[rows],
            set_aside={name: codes[rows] for name, codes in self.set_aside.items()},
            official_splits=None if self.official_splits is None else self.official_splits[:, rows],
            weights=None if self.weights is None else self.weights[rows],
        )

    def content_hash(self) -> str:
        """Identify what a job can see. The names of feature columns are left out."""
        cells = hashlib.sha256()
        for column in self.values.T:
            # NaN and zero each have several bit patterns.
            cells.update(np.where(np.isnan(column), np.nan, column + 0.0).astype("<f8").tobytes())
        cells.update(self.target.astype("<i8" if self.classes else "<f8").tobytes())
        for name in sorted(self.set_aside):
            cells.update(self.set_aside[name].astype("<i8").tobytes())
        if self.weights is not None:
            cells.update(b"weights" + self.weights.astype("<f8").tobytes())
        if self.official_splits is not None:
            cells.update(self.official_splits.tobytes())
        return digest(cells.hexdigest(), self.levels, self.classes, sorted(self.set_aside))

    def row_hashes(self) -> Array:
        """Each depends on its row alone: a level counts by its text, as its index shifts when others come."""
        rows = cell_hashes(self.target, -1)
        for salt, cells in ((-2, self.set_aside.get(TIME)), (-3, self.weights)):
            rows += 0 if cells is None else cell_hashes(cells, salt)
        for index, (cells, levels) in enumerate(zip(self.values.T, self.levels, strict=True)):
            if levels is not None:
                named = [int(hashlib.sha256(level.encode()).hexdigest()[:13], 16) for level in levels]
                cells = np.array([*named, np.nan])[np.nan_to_num(cells, nan=-1).astype(np.int64)]
            rows += cell_hashes(cells, index)
        return rows

    def write(self, path: Path) -> None:
        arrays = {f"x{index}": column for index, column in enumerate(self.values.T)}
        arrays |= {f"aside{index}": codes for index, codes in enumerate(self.set_aside.values())}
        splits = () if self.official_splits is None else self.official_splits
        arrays |= {f"split{index}": roles for index, roles in enumerate(splits)}
        if self.weights is not None:
            arrays["weights"] = self.weights
        about = {
            "columns": self.columns,
            "levels": self.levels,
            "classes": self.classes,
            "set_aside": list(self.set_aside),
        }
        stored = pa.table(arrays | {"target": self.target}, metadata={"benchgrid": json.dumps(about)})
        write_checksummed(path, stored)

    @classmethod
    def read(cls, path: Path, schema: Schema | None = None) -> Table:
        """Data sets that differ only in names or types share a file, so it does not hold the schema."""
        with pq.ParquetFile(path) as file:
            about = json.loads(file.schema_arrow.metadata[b"benchgrid"])

            def column(name: str) -> Floats | Ints:
                return np.array(file.read([name], use_threads=False).column(0))

            values = np.empty((file.metadata.num_rows, len(about["columns"])), order="F")
            for index in range(values.shape[1]):
                values[:, index] = column(f"x{index}")
            splits = [column(name) for name in file.schema_arrow.names if name.startswith("split")]
            levels = tuple(None if each is None else LevelIndex(each) for each in about["levels"])
            return cls(
                values=values,
                schema=schema or Schema.plain(about["columns"], levels),
                levels=levels,
                target=column("target").astype(np.int64 if about["classes"] else np.float64),
                classes=tuple(about["classes"]),
                set_aside={
                    name: column(f"aside{index}").astype(np.int64)
                    for index, name in enumerate(about["set_aside"])
                },
                official_splits=np.array(splits, np.int8) if splits else None,
                weights=column("weights").astype(np.float64)
                if "weights" in file.schema_arrow.names
                else None,
            )


def joined(first: Ints, second: Ints) -> Ints:
    """The smallest groups that part neither of the two groupings."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    offset = first.max() + 1
    nodes = offset + second.max() + 1
    links = coo_array((np.ones(len(first)), (first, offset + second)), shape=(nodes, nodes))
    return np.asarray(connected_components(links, directed=False)[1][first], dtype=np.int64)


def is_nested(inner: Ints, outer: Ints) -> bool:
    """Whether each inner group lies within one outer group."""
    return len(np.unique(inner * (outer.max() + 1) + outer)) == len(np.unique(inner))
