"""Range checks for the hyperparameters of learners and steps."""

from __future__ import annotations

import math
from numbers import Integral, Real


def require_between(
    name: str,
    value: object,
    low: float,
    high: float = math.inf,
    *,
    integer: bool = False,
    above: bool = False,
) -> None:
    """Raise ValueError unless `value` is a number from `low` to `high`. `above` excludes `low`."""
    is_number = isinstance(value, Integral if integer else Real) and not isinstance(value, bool)
    if is_number and low <= value <= high and not (above and value == low):  # type: ignore[operator]
        return
    lower = f"above {low:g}" if above else f"at least {low:g}"
    upper = f" and at most {high:g}" if high < math.inf else ""
    kind = "whole number" if integer else "number"
    raise ValueError(f"{name} must be a {kind}, {lower}{upper}, but is {value!r}")
