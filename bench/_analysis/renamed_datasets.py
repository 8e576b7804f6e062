"""Matches the data sets of an earlier run to today's, so that a new name closes no alarm."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Protocol


class _Dataset(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def source(self) -> str | None: ...
    @property
    def content_hash(self) -> str | None: ...
    @property
    def target(self) -> str | None: ...
    @property
    def features(self) -> list[str] | None: ...


# What two data sets are matched by, the surest first. An empty key matches nothing.
_MATCH_KEYS: tuple[Callable[[_Dataset], object], ...] = (
    lambda dataset: dataset.name,
    lambda dataset: dataset.content_hash,
    lambda dataset: dataset.source and (dataset.source, dataset.target),
    lambda dataset: dataset.features and (dataset.target, dataset.features),
)


def earlier_names(earlier: Iterable[_Dataset], today: Sequence[_Dataset]) -> dict[str, str]:
    """Map today's names to the earlier ones. A key counts only where it is unique on both sides."""
    names: dict[str, str] = {}
    unmatched_earlier = list(earlier)
    for key in _MATCH_KEYS:
        unmatched_today = [dataset for dataset in today if dataset.name not in names and key(dataset)]
        keys_today = [key(dataset) for dataset in unmatched_today]
        for dataset in unmatched_today:
            matches = [other for other in unmatched_earlier if key(other) == key(dataset)]
            if len(matches) == 1 and keys_today.count(key(dataset)) == 1:
                names[dataset.name] = matches[0].name
                unmatched_earlier.remove(matches[0])
    return names
