"""Variants: the chains of pre-processing steps that a study compares."""

from __future__ import annotations

from collections.abc import Collection

from bench._errors import unknown_name
from bench._methods import registry

NONE, AUTO, ALL = "none", "auto", "all"
# The eight of Bischl et al., which `all` stands for and `auto` chooses among.
PAPER_VARIANTS = (NONE, "ro", "pca", "fil", "ro+pca", "ro+fil", "pca+fil", "ro+pca+fil")


def steps_of(variant: str) -> tuple[str, ...]:
    """The steps that a variant may use, in their order."""
    if variant == NONE:
        return ()
    return tuple((PAPER_VARIANTS[-1] if variant == AUTO else variant).split("+"))


def variant_name(given: object, own_steps: Collection[str] = ()) -> str:
    """Steps run as written, but the paper's keep their order among themselves: `pca+ro` is `ro+pca`."""
    parts = [part.strip() for part in str(given).split("+")]
    if parts in ([NONE], [AUTO]):
        return parts[0]
    known = [*registry.STEPS, *own_steps]
    for part in parts:
        if part not in known and len(parts) == 1:
            raise ValueError(unknown_name("variant", part, [*PAPER_VARIANTS, AUTO, *known]))
        if part not in known:
            raise ValueError(f"variant {given!r}: {unknown_name('step', part, known)}")
        if parts.count(part) > 1:
            raise ValueError(f"variant {given!r} has the step {part} twice")
    in_order = (step for step in steps_of(AUTO) if step in parts)
    return "+".join(next(in_order) if part in steps_of(AUTO) else part for part in parts)
