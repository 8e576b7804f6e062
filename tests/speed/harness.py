"""What the benchmarks share: a scratch home on the mirror, and clocks."""

import math
import os
import resource
import tempfile
import time
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace

import psutil

from bench._datasets.table import Table
from bench._home import Home
from tests.support import studies
from tests.support.jobs import PAPER_LEARNERS, SMALL_BUDGET
from tests.support.mirror import serve_mirror
from tests.support.needs import SHARED
from tests.support.studies import rows, write_study

WHOLE_CELL = {"learners": PAPER_LEARNERS, "variants": "all", "resampling": {"iterations": 1}}


@contextmanager
def scratch_home():
    """Without ../shared, data sets come from their own sources."""
    with (
        tempfile.TemporaryDirectory() as folder,
        serve_mirror() if SHARED.exists() else nullcontext() as mirror,
    ):
        os.environ.update({"BENCHGRID_HOME": folder} | ({"BENCHGRID_MIRROR": mirror} if mirror else {}))
        yield Home.open()


def compute(home, study, **options):
    """From planning to load, however long it takes."""
    state = studies.compute(home, study, math.inf, **options)
    assert state.state == "finished", state.message
    # A child's CPU time counts only once it has been reaped.
    while psutil.Process().children():
        time.sleep(0.01)


def compile_kernels():
    with scratch_home() as home:
        compute(home, write_study(home.studies, **WHOLE_CELL, tuning=SMALL_BUDGET))


def table_named(home, dataset):
    compute(home, write_study(home.studies, name="fetching", datasets=[dataset], learners=["gaussian_nb"]))
    [(content_hash,)] = rows("SELECT content_hash FROM datasets WHERE study = 'fetching'")
    return Table.read(home.table(content_hash))


@contextmanager
def measured():
    """Wall time, CPU time with child processes, and the peak memory of any child so far."""

    def clocks():
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.perf_counter(), time.process_time() + children.ru_utime + children.ru_stime

    took, before = SimpleNamespace(), clocks()
    yield took
    took.wall, took.cpu = (end - start for start, end in zip(before, clocks(), strict=True))
    took.megabytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
