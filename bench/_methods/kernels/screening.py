"""Screening of Fast MCD's starts (Rousseeuw and Van Driessen 1999), for few rows and many variables.

A C-step then leaves out a small set D of the n rows, and can work from those alone. With H the hat matrix
of all rows and M = I - H, the determinant of the other rows' covariance is proportional to that of M[D, D].
Their squared distances rise with the leverages

    H[i, i] + M[i, D] inverse(M[D, D]) M[D, i]   for a row i that is kept,
    inverse(M[D, D])[i, i] - 1                   for one that is left out.

This rounds differently from the plain C-step, so it gives no result of its own. It selects the starts that
end best, and all those whose course rounding could change. The plain search then runs on these.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, lapack

from bench._arrays import Array, Floats, Ints
from bench._methods.collinearity import DEPENDENT_BELOW

# With fewer variables, a compiled plain step takes no longer than these calls of LAPACK.
_MIN_VARIABLES = 56
_MAX_ROWS_PER_VARIABLE = 4
# Repeated rows and discrete values make many starts singular, and then the screen saves nothing.
_MAX_UNCERTAIN_SHARE = 0.2
_ROUNDING = 1e-15


def is_worthwhile(rows: float, variables: int) -> bool:
    """Return whether screening is quicker than plain C-steps on a class of this shape."""
    return variables >= _MIN_VARIABLES and rows <= _MAX_ROWS_PER_VARIABLE * variables


@dataclass(frozen=True)
class _Outcome:
    """The subset that a start's C-steps lead to. Rounding can move its log determinant by `error`."""

    left_out: bytes
    log_determinant: float
    error: float


@dataclass(frozen=True)
class _HatMatrix:
    """The hat matrix of all rows, from which C-steps are computed."""

    # (n, p + 1) orthonormal columns that span the constant and the variables.
    basis: Floats
    # (n, n) M
    residual: Floats
    # The least share of a variable's variance that the earlier variables leave unexplained.
    min_unexplained: float
    # The condition number of the correlation matrix.
    condition: float

    @classmethod
    def of(cls, points: Floats) -> _HatMatrix:
        n = len(points)
        basis, triangle = np.linalg.qr(np.column_stack([np.ones(n), points]))
        unexplained = np.square(triangle.diagonal()[1:]) / (n - 1)
        condition = np.linalg.cond(triangle[1:, 1:]) ** 2
        return cls(basis, np.eye(n) - basis @ basis.T, float(unexplained.min()), float(condition))

    def error(self, outer_leverages: Floats) -> float:
        """Bound the relative rounding errors. Infinite if the plain step might see an exact fit."""
        # Leaving rows out shrinks no direction's variance by more than this factor.
        shrinkage = float(outer_leverages.sum()) + len(outer_leverages)
        error = _ROUNDING * self.condition * shrinkage
        if error < 0.1 and self.min_unexplained > 2 * DEPENDENT_BELOW * shrinkage:
            return error
        return np.inf

    def start_leverages(self, shuffle: Array) -> Floats:
        """Return the leverages of the rows after the first p + 1 of `shuffle`, by the cheaper formula."""
        kept, left_out = np.split(shuffle, [self.basis.shape[1]])
        if len(left_out) < 1.7 * len(kept):
            inverse = _inverse_factor(self.residual[left_out].take(left_out, axis=1))
            if inverse is not None:
                return _column_squares(inverse) - 1
        else:
            *_, weights, failed = lapack.dgesv(self.basis[kept].T, self.basis[left_out].T)
            if not failed:
                return _column_squares(weights)
        return np.full(len(left_out), np.inf)

    def follow(self, leverages: Floats, error: float, h: int, steps: int) -> _Outcome | None:
        """Take C-steps from a start with these leverages. None if rounding could change their course."""
        outcome = None
        for step in range(steps):
            order = np.argpartition(leverages, (h - 1, h))
            if not leverages[order[h]] * (1 - error) > leverages[order[h - 1]] * (1 + error):
                return None
            left_out = np.sort(order[h:])
            if outcome and outcome.left_out == left_out.tobytes():
                break
            rows = self.residual[left_out]
            inverse = _inverse_factor(rows.take(left_out, axis=1))
            if inverse is None:
                return None
            outer = _column_squares(inverse) - 1
            error = self.error(outer)
            log_determinant = -2 * float(np.log(inverse.diagonal()).sum())
            if error == np.inf or (
                outcome and log_determinant + error > outcome.log_determinant - outcome.error
            ):
                return None
            outcome = _Outcome(left_out.tobytes(), log_determinant, error)
            # No kept row's leverage passes 1, so beyond that the next step would keep the same rows.
            if step + 1 == steps or outer.min() * (1 - error) > 1 + error:
                break
            projected = blas.dtrmm(1.0, inverse, rows.T, side=1, lower=True, trans_a=True, overwrite_b=True)
            leverages = 1 - self.residual.diagonal() + _column_squares(projected.T)
            leverages[left_out] = outer
        return outcome


@dataclass(frozen=True)
class Screen:
    """The leverages under each start, which are the same for every subset size h."""

    hat: _HatMatrix
    leverages: Floats
    errors: Floats

    @classmethod
    def of(cls, points: Floats, shuffles: Array) -> Screen | None:
        """Build the screen, or return None where the plain search is as quick.

        A start is the first p + 1 rows of a shuffle.
        """
        n, p = points.shape
        if not is_worthwhile(n, p):
            return None
        hat = _HatMatrix.of(points)
        leverages, errors = np.ones(shuffles.shape), np.zeros(len(shuffles))
        for start, shuffle in enumerate(shuffles):
            outer = hat.start_leverages(shuffle)
            leverages[start, shuffle[p + 1 :]] = outer
            errors[start] = hat.error(outer)
            if np.isinf(errors).mean() > _MAX_UNCERTAIN_SHARE:
                return None
        return cls(hat, leverages, errors)

    def contenders(self, h: int, steps: int, keep: int) -> Ints:
        """Return, in order, the starts that may reach the best `keep` distinct subsets in `steps` C-steps."""
        chosen: list[int] = []
        first_to_reach: dict[_Outcome, int] = {}
        for start, (leverages, error) in enumerate(zip(self.leverages, self.errors, strict=True)):
            outcome = self.hat.follow(leverages, error, h, steps) if error < np.inf else None
            if outcome is None:
                chosen.append(start)
            else:
                first_to_reach.setdefault(outcome, start)
        # Outcomes that rounding cannot tell apart count as one.
        distinct, upper_bound = 0, -np.inf
        for outcome in sorted(
            first_to_reach, key=lambda candidate: candidate.log_determinant - candidate.error
        ):
            distinct += outcome.log_determinant - outcome.error > upper_bound
            if distinct > keep:
                break
            upper_bound = max(upper_bound, outcome.log_determinant + outcome.error)
            chosen.append(first_to_reach[outcome])
        return np.sort(chosen)


def _inverse_factor(block: Floats) -> Floats | None:
    """Return the inverse lower Cholesky factor of `block`, overwriting it, or None if it is singular."""
    factor, failed = lapack.dpotrf(block.T, lower=True, overwrite_a=True)
    return None if failed else np.asarray(lapack.dtrtri(factor, lower=True, overwrite_c=True)[0])


def _column_squares(matrix: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->j", matrix, matrix))
