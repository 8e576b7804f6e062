"""The score by which trees choose a split."""

from __future__ import annotations

from bench._methods.kernels.compiled import subroutine

# The score of a variable that can split neither the node nor any node below it.
CANNOT_SPLIT = -1.0


@subroutine
def split_score(left_squares: int, left_rows: int, right_squares: int, correct_counts: int) -> float:
    """From each side's squared class counts and its rows. Gini's gain grows with it."""
    return (float(left_squares) * correct_counts + float(right_squares) * left_rows) / (
        left_rows * correct_counts
    )
