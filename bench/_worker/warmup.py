"""Load or compile the kernels that pipelines need, before any job is timed or forked."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from pathlib import Path

import llvmlite.binding
import numba
import numpy as np
from filelock import FileLock

import bench
from bench._hashing import digest
from bench._methods.cache import Scope
from bench._methods.features import Features
from bench._methods.kernels import trees as kernels
from bench._methods.learners.model import Model
from bench._methods.ranges import Range
from bench._methods.steps.fil import importances
from bench._methods.steps.ro import inliers
from bench._methods.tuners.search import search
from bench._methods.tuners.space import Space
from bench._study.protocol import Pipeline
from bench.learners import RBFSVM, NNet, RandomForest, RPart

_TARGET = np.arange(24) % 2
_FEATURES = Features(np.random.default_rng(0).normal(size=(2, 24)), np.zeros(2, np.int64))


def _fitting(model: Model) -> Callable[[], object]:
    return lambda: model._count_errors(_FEATURES, _TARGET, 2, _FEATURES, _TARGET, Scope())


# By the names in a pipeline's `code`.
_EXERCISES: dict[str, Callable[[], object]] = {
    "ro": lambda: inliers(_FEATURES, _TARGET, 2, 0.75, 0.975, 0, Scope()),
    "fil": lambda: importances(_FEATURES, _TARGET, 2, 0),
    "kriging": lambda: search(
        lambda point: point["x"], Space({"x": Range(low=0.0, high=1.0)}), "kriging", 4, 1, 0
    ),
    "bench.learners.Multinom": _fitting(NNet(random_state=0)),
    "bench.learners.NNet": _fitting(NNet(random_state=0)),
    "bench.learners.RBFSVM": _fitting(RBFSVM()),
    "bench.learners.RPart": _fitting(RPart()),
    "bench.learners.RandomForest": _fitting(RandomForest(2, 0)),
}


def warm_up(pipelines: Iterable[Pipeline]) -> None:
    """Of many workers that start together one compiles, and the others wait and then load its work.

    A stamp marks finished work, so that later workers do not queue up at the lock.
    """
    folder = Path(kernels.grow_trees.stats.cache_path)  # type: ignore[attr-defined]
    sources = sorted(
        path.stat().st_mtime for path in Path(bench.__file__).parent.glob("_methods/kernels/*.py")
    )
    build = digest(numba.__version__, np.__version__, llvmlite.binding.get_host_cpu_name(), sources)
    for name in sorted({name for pipeline in pipelines for name in pipeline.code} & _EXERCISES.keys()):
        stamp = folder / f"compiled-{name}-{build}"
        if not stamp.exists():
            with FileLock(folder / "compiling.lock"):
                if not stamp.exists():
                    _EXERCISES[name]()
                    stamp.touch()
        _EXERCISES[name]()
