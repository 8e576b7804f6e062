"""Decorators for hot loops, which numba compiles once and keeps on disk.

numba notices a change to a kernel's own file only, so a kernel never calls one in another file.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

_Function = TypeVar("_Function", bound=Callable[..., Any])


def compiled(function: _Function) -> _Function:
    return cast(_Function, numba.njit(cache=True, error_model="numpy")(function))


def vectorised(function: _Function) -> _Function:
    """Sums may be reordered, so that they use vector instructions. NaN and infinity keep their meaning."""
    flags = {"reassoc", "contract", "nsz"}
    return cast(_Function, numba.njit(cache=True, error_model="numpy", fastmath=flags)(function))


def inlined(function: _Function) -> _Function:
    """A part of another kernel, too small or too hot to be worth a call."""
    return cast(_Function, numba.njit(inline="always", error_model="numpy")(function))


def borrowing(function: _Function) -> _Function:
    """For a kernel that allocates nothing: it skips numba's reference counting, which halves its time."""
    return cast(_Function, numba.njit(cache=True, error_model="numpy", _nrt=False)(function))
