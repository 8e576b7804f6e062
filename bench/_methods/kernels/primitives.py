"""Operations that numba lacks, for any kernel to use."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import boolean
from numba.extending import intrinsic

from bench._methods.kernels.compiled import inlined, subroutine

# Unsigned indices spare numba its check for negative ones.
u64: Any = np.uint64
i64: Any = np.int64
ONE = u64(1)

# Added to a number, it leaves the nearest integer in the low bits.
_ROUNDING = 1.5 * 2.0**52
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(11, -1, -1))


@subroutine
def bit(index: Any) -> Any:
    """Return the mask of bit `index` within its 64-bit word."""
    return ONE << (index & u64(63))


@intrinsic  # type: ignore[untyped-decorator]
def lowest_bit(typing_context: Any, word: Any) -> Any:
    """Return the index of the lowest set bit (count trailing zeros). `word` must not be zero."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], context.get_constant(boolean, True))

    return word(word), emit


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(typing_context: Any, address: Any) -> Any:
    """Start loading the memory at `address` into the processor's cache."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer, number = ir.IntType(8).as_pointer(), ir.IntType(32)
        function_type = ir.FunctionType(ir.VoidType(), [pointer, number, number, number])
        function = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=function_type)
        for_reading, into_every_cache, as_data = number(0), number(3), number(1)
        builder.call(
            function, [builder.inttoptr(arguments[0], pointer), for_reading, into_every_cache, as_data]
        )
        return arguments[0]

    return address(address), emit


@inlined
def exp(x: float) -> float:
    """Compute exp to 1e-14, by range reduction and a Taylor series.

    This form runs on vectors, whereas the C library's takes one number at a time.
    """
    x = x if x > -700.0 else -700.0
    power = np.floor(x * 1.4426950408889634 + 0.5)
    remainder = x - power * 0.6931471805599453
    series = 0.0
    for coefficient in _EXP_SERIES:
        series = series * remainder + coefficient
    two_to_power = np.int64((np.float64(power + _ROUNDING).view(np.int64) + 1023) << 52).view(np.float64)
    return series * two_to_power
