"""Sequential minimal optimisation (SMO) with shrinking, for a kernel matrix that does not fit in memory.

Rows that are settled at a bound are set aside, and checked again at the end. This shrinking follows libsvm
(Chang and Lin 2011) down to the order of the rows, which decides ties, so the solution is libsvm's.
"""

from __future__ import annotations

import numpy as np

from bench._arrays import Floats
from bench._methods.kernels.kernel_rows import BLOCK, KernelRows, add_row
from bench._methods.kernels.large_smo_steps import TOLERANCE, Dual, take_steps

_CACHE_BYTES = 200 * 2**20
_STEPS_BETWEEN_SHRINKINGS = 1000


def solve(points: Floats, labels: Floats, cost: float, sigma: float) -> tuple[Floats, float]:
    """Return the dual coefficients and the bias of a C-SVM on `points` (n, p) with `labels` of 1 and -1."""
    # scikit-learn hands libsvm the negative class first, and as the positive one.
    order = np.argsort(labels, kind="stable")
    solver = _Solver(points[order], -labels[order], cost, sigma)
    solver.optimise()
    coefficients = np.empty(len(labels))
    coefficients[order[solver.origin]] = -solver.dual.coefficients
    return coefficients, -solver.bias()


def warm_up() -> None:
    """Run the kernels that Python calls, so that they are compiled."""
    points = np.eye(2)
    solve(points, np.array([1.0, -1.0]), 1.0, 1.0)
    add_row(_kernel_rows(points, 1.0, 2), 0, 1.0, np.zeros(2))


def _kernel_rows(points: Floats, sigma: float, width: int) -> KernelRows:
    """Set up an empty cache for the first `width` columns of the kernel matrix."""
    n, p = points.shape
    # Any shift is right, so a sample's median will do.
    sample = np.sort(points[:: max(1, n // 64)], axis=0)
    shifted = np.ascontiguousarray((points - sample[len(sample) // 2]).T)
    squares = np.einsum("ij,ij->j", shifted, shifted)
    # The rounding error of our distance and of libsvm's, plus that of exp.
    rounding = (p + 8) * 2.0**-52 * sigma * (squares + np.einsum("ij,ij->i", points, points)) + 3e-14
    slots = min(width, max(2, _CACHE_BYTES // (4 * width)))
    return KernelRows(
        points=points,
        shifted=shifted,
        squares=squares,
        rounding=rounding,
        sigma=sigma,
        cache=np.empty((slots, width), np.float32),
        slot_of=np.full(n, -1),
        row_in=np.empty(slots, np.int64),
        last_used=np.zeros(slots + 1, np.int64),
        sums=np.empty(BLOCK),
        used_variables=np.empty(p, np.int64),
        uncached=np.empty(n - width, np.float32),
    )


class _Solver:
    """The state of one optimisation. The first `_active` rows are those that have not been shrunk away."""

    def __init__(self, points: Floats, labels: Floats, cost: float, sigma: float) -> None:
        self._rows = self._active = len(labels)
        self._kernel = _kernel_rows(points, sigma, self._rows)
        self._at_cost = np.zeros(self._rows)
        self._has_unshrunk = False
        high = np.where(labels > 0, cost, 0.0)
        self.dual = Dual(np.arange(self._rows), np.zeros(self._rows), labels.copy(), high - cost, high)
        # Each row's index in `points`.
        self.origin = np.arange(self._rows)

    def optimise(self) -> None:
        """Alternate SMO steps and shrinking, until all rows meet the optimality conditions."""
        period = min(self._rows, _STEPS_BETWEEN_SHRINKINGS)
        while True:
            if not self._take_steps(period):
                self._restore()
                if not self._take_steps(1):
                    return
            self._shrink()

    def bias(self) -> float:
        """Return the mean slope of the free rows, or without any the middle of the feasible range."""
        _, coefficients, slope, low, high = self.dual
        free = slope[(low < coefficients) & (coefficients < high)]
        if len(free):
            return float(free.cumsum()[-1] / len(free))
        return float(slope[coefficients >= high].min() + slope[coefficients <= low].max()) / 2

    def _take_steps(self, steps: int) -> bool:
        """Take SMO steps. Returns False if the active rows reach their optimum first."""
        scratch = np.empty(self._active, np.int64), np.empty((2, self._active), np.float32)
        return take_steps(self._kernel, self.dual, self._at_cost, steps, *scratch) == steps

    def _shrink(self) -> None:
        """Move the rows that are settled at a bound behind the active ones."""
        _, coefficients, slope, low, high = (array[: self._active] for array in self.dual)
        top = slope[coefficients < high].max(initial=-np.inf)
        bottom = slope[coefficients > low].min(initial=np.inf)
        if not self._has_unshrunk and top - bottom <= 10 * TOLERANCE:
            # The first shrinkings went by rough slopes, so all rows get a second chance.
            self._has_unshrunk = True
            self._restore()
            _, coefficients, slope, low, high = self.dual
        settled = ((coefficients >= high) & (slope > top)) | ((coefficients <= low) & (slope < bottom))
        active = self._active = int(np.count_nonzero(~settled))
        holes = np.flatnonzero(settled[:active])
        fillers = active + np.flatnonzero(~settled[active:])[::-1]
        for array in (*self.dual, self.origin):
            array[holes], array[fillers] = array[fillers], array[holes]
        slots, width = self._kernel.cache.shape
        if slots < active < width // 2:
            self._cache_rows_of(active)

    def _cache_rows_of(self, width: int) -> None:
        """Start a new cache. Shorter rows are quicker to compute, and more of them fit."""
        order = self.dual.point
        self._kernel = _kernel_rows(self._kernel.points[order], self._kernel.sigma, width)
        self._at_cost = self._at_cost[order]
        order[:] = np.arange(self._rows)

    def _restore(self) -> None:
        """Bring back the rows that were set aside, with their slopes up to date."""
        if self._active == self._rows:
            return
        if self._kernel.cache.shape[1] < self._rows:
            self._cache_rows_of(self._rows)
        point, coefficients, slope, low, high = self.dual
        fresh = -self._at_cost
        fresh[point] += np.sign(low + high)
        for row in np.flatnonzero((low < coefficients) & (coefficients < high)):
            add_row(self._kernel, point[row], -coefficients[row], fresh)
        slope[self._active :] = fresh[point[self._active :]]
        self._active = self._rows
