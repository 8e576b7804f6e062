"""What learners, steps, tuners and metrics have in common."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Method:
    #: Stands for the method in job keys and seeds. It never changes, wherever the file moves.
    id: str
    #: Raise it when a change alters results; only the jobs that use the method then run again.
    #: None for other people's code, which counts by its version or its source.
    revision: int | None = None
    #: The distributions, beside numpy, scipy and scikit-learn, whose versions its results depend on.
    libraries: tuple[str, ...] = ()
    #: Runs the method's compiled kernels once, so that no job is timed while they compile.
    warm_up: Callable[[], object] | None = None
