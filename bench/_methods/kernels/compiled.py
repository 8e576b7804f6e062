"""Decorators for hot loops, which numba compiles once and keeps on disk.

numba notices a change to a kernel's own file only. So a file that compiles in code from others carries their
digest in a comment, and tests/kernels/test_compiled.py says when that is out of date.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

_Function = TypeVar("_Function", bound=Callable[..., Any])

# No kernel is called from C, and the wrapper for that takes time to compile.
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}


def vectorised(function: _Function) -> _Function:
    """Compile a kernel whose sums may be reordered for SIMD. NaN and infinity keep their meaning."""
    flags = {"reassoc", "contract", "nsz"}
    return cast(_Function, numba.njit(cache=True, fastmath=flags, **_OPTIONS)(function))


def borrowing(function: _Function) -> _Function:
    """Compile a kernel that allocates nothing. Skipping numba's reference counting halves its time."""
    return cast(_Function, numba.njit(cache=True, _nrt=False, **_OPTIONS)(function))


def subroutine(function: _Function) -> _Function:
    """Compile a helper that allocates nothing and that LLVM inlines. Python cannot call it."""
    jit = numba.njit(forceinline=True, no_cpython_wrapper=True, _nrt=False, **_OPTIONS)
    return cast(_Function, jit(function))


def inlined(function: _Function) -> _Function:
    """Compile a short helper that numba inlines, so that it takes on its caller's fast-math flags.

    It is slower to compile than a `subroutine`.
    """
    return cast(_Function, numba.njit(inline="always", **_OPTIONS)(function))
