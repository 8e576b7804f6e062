"""Load or compile the kernels that pipelines need, before any job is timed or forked."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock

from bench._hashing import digest
from bench._methods import kernels, registry
from bench._methods.base import Method
from bench._methods.building import import_object
from bench._methods.learners.base import Learner
from bench._methods.steps.base import Step
from bench._study.protocol import Pipeline
from bench._wording import Say


def warm_up(
    pipelines: Iterable[Pipeline],
    max_rows: Callable[[], int],
    on_compile: Say = lambda name: None,
) -> None:
    """Import the pipelines' estimators, and run each of their kernels once.

    Of many workers that start together one compiles, and the others wait and then load its work. A stamp
    marks finished work, so that later workers do not queue up at the lock.
    """
    methods = {method.id: method for pipeline in pipelines for method in _methods_of(pipeline)}
    for method in methods.values():
        # Loaded once here, and not again by every process that is forked.
        if isinstance(method, Learner | Step) and method.estimator.startswith(("bench.", "sklearn.")):
            import_object(method.estimator)
    for method, name, call in _warm_up_calls(methods.values(), max_rows):
        stamp = _stamp(name) if "numba" in method.libraries else None
        if stamp is not None and not stamp.exists():
            on_compile(method.id.removesuffix(".regression").rpartition(".")[2])
            with FileLock(stamp.with_name("compiling.lock")):
                if not stamp.exists():
                    call()
                    stamp.touch()
        call()


def max_rows_among(tables: Iterable[Path]) -> int:
    """Return the number of rows of the largest table."""
    largest = 0
    for table in tables:
        # The jobs of a table that cannot be read will report it.
        with suppress(OSError, pa.ArrowInvalid):
            largest = max(largest, pq.read_metadata(table).num_rows)
    return largest


def _warm_up_calls(
    methods: Iterable[Method], max_rows: Callable[[], int]
) -> Iterator[tuple[Method, str, Callable[[], object]]]:
    """Yield each warm-up call that tables of this size need, after its method and a name for its stamp."""
    for method in sorted(methods, key=lambda method: method.id):
        if method.warm_up:
            yield method, method.id, method.warm_up
        if method.warm_up_beyond:
            rows, call = method.warm_up_beyond
            if max_rows() > rows:
                yield method, f"{method.id}-beyond-{rows}", call


def _methods_of(pipeline: Pipeline) -> list[Method]:
    methods: list[Method] = [pipeline.learner(), *pipeline.steps(pipeline.variant).values()]
    if pipeline.is_tuned:
        methods.append(registry.tuner(pipeline.tuning.tuner))
    return methods


def _stamp(name: str) -> Path:
    """Return the path of a file beside numba's cache, named after all that makes numba compile again."""
    import llvmlite.binding
    import numba

    from bench._methods.kernels.smo import solve

    sources = sorted(path.stat().st_mtime for path in Path(kernels.__file__).parent.glob("*.py"))
    build = digest(numba.__version__, np.__version__, llvmlite.binding.get_host_cpu_name(), sources)
    return Path(solve.stats.cache_path) / f"compiled-{name}-{build}"  # type: ignore[attr-defined]
