"""A memory-bounded cache for the work that the jobs of one data set and split share."""

from __future__ import annotations

import dataclasses
import time
from collections.abc import Callable, Hashable
from operator import itemgetter
from typing import Any, TypeVar, cast

from cachetools import LRUCache

DEFAULT_BYTES = 512 * 2**20
_LARGE_BYTES = 64 * 2**10
# What an entry's key and Python objects take.
_ENTRY_BYTES = 600

_Value = TypeVar("_Value")


class _Work:
    """The time that a cached value took by itself, and the cached values that it was made from."""

    __slots__ = ("job", "parts", "seconds")

    def __init__(self, job: int) -> None:
        self.seconds = 0.0
        self.parts: list[_Work] = []
        # The last job that has been charged for it.
        self.job = job


class Cache:
    """An LRU cache with one pool for small values and one for large ones.

    Matrices, which are large and quick to make, thus never evict rankings and votes, which are small and slow
    to make. A capacity of 0 keeps nothing.

    `saved_seconds` is the time that earlier jobs have spared this one. With it, a job's times are those that
    it would have had alone.
    """

    def __init__(self, capacity_bytes: int = DEFAULT_BYTES) -> None:
        # An entry is a value, its size and its work.
        self._small: LRUCache[Hashable, tuple[Any, int, _Work]] = LRUCache(capacity_bytes // 2, itemgetter(1))
        self._large: LRUCache[Hashable, tuple[Any, int, _Work]] = LRUCache(capacity_bytes // 2, itemgetter(1))
        self._job = 0
        self._under_way: _Work | None = None
        self.saved_seconds = 0.0

    def start_job(self) -> None:
        self._job += 1
        self.saved_seconds = 0.0

    def get(self, key: Hashable, compute: Callable[[], _Value]) -> _Value:
        """Return the cached value, or compute and cache it."""
        for pool in (self._small, self._large):
            if key in pool:
                value, _, work = pool[key]
                self._charge(work)
                if self._under_way is not None:
                    self._under_way.parts.append(work)
                return cast(_Value, value)
        outer, work = self._under_way, _Work(self._job)
        self._under_way, started = work, time.thread_time()
        try:
            value = compute()
        finally:
            seconds = time.thread_time() - started
            self._under_way = outer
            work.seconds += seconds
            if outer is not None:
                outer.seconds -= seconds
                outer.parts.append(work)
        size = _ENTRY_BYTES + _bytes_of(value)
        pool = self._large if size > _LARGE_BYTES else self._small
        if size <= pool.maxsize:
            pool[key] = (value, size, work)
        return value

    def _charge(self, work: _Work) -> None:
        if work.job != self._job:
            work.job = self._job
            self.saved_seconds += work.seconds
            for part in work.parts:
                self._charge(part)


class Scope:
    """A namespace in a cache, for one input. A key must name all else that its value depends on."""

    def __init__(self, cache: Cache | None = None, name: tuple[Hashable, ...] = ()) -> None:
        self.cache = Cache(0) if cache is None else cache
        self._name = name

    def within(self, *name: Hashable) -> Scope:
        """Return a nested namespace."""
        return Scope(self.cache, self._name + name)

    def get(self, key: Hashable, compute: Callable[[], _Value]) -> _Value:
        return self.cache.get((self._name, key), compute)


def _bytes_of(value: object) -> int:
    """Estimate the memory of the arrays and frames in a value."""
    if hasattr(value, "nbytes"):
        return int(value.nbytes)
    if hasattr(value, "memory_usage"):
        # A frame. Asking it would take as long as a small fit.
        return int(8 * value.size)  # type: ignore[attr-defined]
    if isinstance(value, tuple | list):
        return sum(map(_bytes_of, value))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return sum(map(_bytes_of, vars(value).values()))
    return 0
