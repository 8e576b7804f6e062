"""Which data set of an earlier run is which of today's, so that a new name closes no alarm."""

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


# What tells that two are the same, the surest first.
_SIGNS: tuple[Callable[[_Dataset], object], ...] = (
    lambda each: each.name,
    lambda each: each.content_hash,
    lambda each: each.source and (each.source, each.target),
    lambda each: each.features and (each.target, each.features),
)


def earlier_names(earlier: Iterable[_Dataset], today: Sequence[_Dataset]) -> dict[str, str]:
    """Map today's names to the earlier ones. A sign counts only where just one on each side has it."""
    names: dict[str, str] = {}
    unmatched = list(earlier)
    for sign in _SIGNS:
        waiting = [each for each in today if each.name not in names and sign(each)]
        for dataset in waiting:
            alike = [each for each in unmatched if sign(each) == sign(dataset)]
            if len(alike) == 1 and sum(sign(each) == sign(dataset) for each in waiting) == 1:
                names[dataset.name] = alike[0].name
                unmatched.remove(alike[0])
    return names
