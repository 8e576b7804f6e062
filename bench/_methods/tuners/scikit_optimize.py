"""The tuner `skopt`: scikit-optimize's Gaussian process with expected improvement."""

from __future__ import annotations

import warnings
from collections.abc import Iterable

import numpy as np

from bench._arrays import Floats
from bench._methods.tuners.base import Tuner
from bench._methods.tuners.space import Space


class ScikitOptimize:
    """Proposes points through scikit-optimize's ask-and-tell interface."""

    def __init__(self, space: Space, random: np.random.Generator) -> None:
        from skopt import Optimizer
        from skopt.space import Categorical, Real

        self._space = space
        # The number of values on each categorical axis, and 0 on the others.
        self._sizes = [
            int(axis.size) if categorical else 0
            for axis, categorical in zip(space.ranges, space.is_categorical, strict=True)
        ]
        self._optimizer = Optimizer(
            [Categorical(list(range(size))) if size else Real(0.0, 1.0) for size in self._sizes],
            base_estimator="GP",
            acq_func="EI",
            n_initial_points=0,
            model_queue_size=1,
            random_state=int(random.integers(2**31)),
        )

    def propose(self, points: Floats, scores: Floats) -> Iterable[Floats]:
        told = len(self._optimizer.yi)
        new = [
            [
                int(coordinate * size) if size else float(coordinate)
                for coordinate, size in zip(point, self._sizes, strict=True)
            ]
            for point in points[told:]
        ]
        # The score that is imputed for a failed trial changes as the search goes on.
        self._optimizer.yi[:] = scores[:told].tolist()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            self._optimizer.tell(new, scores[told:].tolist())
            wanted = self._optimizer.ask()
        coordinates = [
            (value + 0.5) / size if size else value for value, size in zip(wanted, self._sizes, strict=True)
        ]
        return self._space.snap(np.array([coordinates], np.float64))


METHOD = Tuner(
    id="skopt", revision=1, libraries=("scikit-optimize",), proposer=ScikitOptimize, step_seconds=0.2
)
