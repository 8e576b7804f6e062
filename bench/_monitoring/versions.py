"""One version of a table, and which of its rows another version lacks."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bench._arrays import Array, Bools, Floats, Ints
from bench._datasets.table import TIME, Table
from bench._formats.cell_hashes import cell_hashes
from bench._monitoring.profile import Profile


class Values(NamedTuple):
    """A column: numbers, or indices into `levels`. NaN is a missing value."""

    cells: Floats
    levels: tuple[str, ...] | None

    def take(self, rows: Array | slice) -> Values:
        return Values(self.cells[rows], self.levels)

    def hashes(self, name: str) -> Array:
        """A level counts by its text in any letter case, since its index and its spelling can change."""
        cells = self.cells
        if self.levels is not None:
            numbers = [_number_for(level.casefold()) for level in self.levels]
            cells = np.array([*numbers, np.nan])[np.nan_to_num(cells, nan=-1).astype(np.int64)]
        return cell_hashes(cells, _number_for(name))


@dataclass(frozen=True)
class TableVersion:
    """A snapshot with its rows in the order of time, where they have one."""

    profile: Profile
    # The target is among them, under its name.
    columns: dict[str, Values]
    # Microseconds since 1970; None without dates.
    times: Ints | None
    is_ordered: bool

    @classmethod
    def of(cls, snapshot: Table, profile: Profile, names: Sequence[str] | None) -> TableVersion:
        """`names` are the features'. Tables that differ in their names alone share one file."""
        target = snapshot.target.astype(np.float64)
        if snapshot.classes:
            target[target < 0] = np.nan
        features = zip(names or snapshot.columns, snapshot.values.T, snapshot.levels, strict=True)
        columns = {name: Values(cells, levels) for name, cells, levels in features}
        columns[profile.target_name] = Values(target, snapshot.classes or None)
        times = snapshot.set_aside.get(TIME)
        version = cls(profile, columns, times if profile.time_column else None, bool(profile.taken_at))
        is_sorted = times is None or (np.diff(times) >= 0).all()
        return version if times is None or is_sorted else version.take(np.argsort(times, kind="stable"))

    def __len__(self) -> int:
        return len(self.target.cells)

    @property
    def target(self) -> Values:
        return self.columns[self.profile.target_name]

    @property
    def is_labelled(self) -> Bools:
        return ~np.isnan(self.target.cells)

    def take(self, rows: Array | slice) -> TableVersion:
        columns = {name: values.take(rows) for name, values in self.columns.items()}
        return replace(self, columns=columns, times=None if self.times is None else self.times[rows])

    def labels_only(self) -> TableVersion:
        """The target alone, in the rows that have one."""
        return replace(self, columns={self.profile.target_name: self.target}).take(self.is_labelled)

    def without_young_labels(self, delay: int) -> TableVersion:
        """Blank the labels of the rows that lie within `delay` microseconds of the newest."""
        if self.times is None or not delay:
            return self
        cells = np.where(self.times > self.times[-1] - delay, np.nan, self.target.cells)
        return replace(
            self, columns=self.columns | {self.profile.target_name: self.target._replace(cells=cells)}
        )

    @property
    def label_lag(self) -> int:
        """The microseconds from the newest row with a label to the newest row. Zero without dates."""
        if self.times is None or not self.is_labelled.any():
            return 0
        return int(self.times[-1] - self.times[self.is_labelled][-1])

    def row_hashes(self, names: Iterable[str]) -> Array:
        """The sum of the hashes of each row's date and of its cells in these columns."""
        hashes = np.zeros(len(self), np.uint64) if self.times is None else cell_hashes(self.times, 0)
        for name in names:
            hashes = hashes + self.columns[name].hashes(name)
        return hashes


def occurrence_numbers(hashes: Array) -> Ints:
    """For each row, how many equal rows come before it."""
    order = np.argsort(hashes, kind="stable")
    in_order = hashes[order]
    numbers = np.empty(len(hashes), np.int64)
    numbers[order] = np.arange(len(hashes)) - np.searchsorted(in_order, in_order)
    return numbers


def is_absent_from(hashes: Array, others: Array) -> Bools:
    """The difference of two multisets: a row's third copy is absent from a table that has it twice."""
    others = np.sort(others)
    copies_there = np.searchsorted(others, hashes, "right") - np.searchsorted(others, hashes)
    return np.asarray(occurrence_numbers(hashes) >= copies_there)


def _number_for(text: str) -> int:
    """52 bits of a hash, which a float holds exactly."""
    return int(hashlib.sha256(text.encode()).hexdigest()[:13], 16)
