"""The Gini criterion, by which CART chooses a split (Breiman, Friedman, Olshen and Stone 1984)."""

from __future__ import annotations

from bench._methods.kernels.compiled import subroutine

# The score of a variable that can split neither the node nor any node below it.
CANNOT_SPLIT = -1.0


@subroutine
def split_score(left_squares: int, left_rows: int, right_squares: int, right_rows: int) -> float:
    """Score a split from each side's rows and its sum of squared class counts.

    The score rises with the decrease in Gini impurity.
    """
    return (float(left_squares) * right_rows + float(right_squares) * left_rows) / (left_rows * right_rows)
