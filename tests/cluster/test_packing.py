from dataclasses import replace
from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from bench._cluster.forecast import Correction
from bench._cluster.packing import pack
from bench._cluster.settings import Cluster
from bench._cluster.slurm import limits_of

LIMITS = limits_of(Cluster(workdir="/work"))
jobs = st.lists(st.tuples(st.floats(0.001, 2000), st.integers(0, 12)), min_size=1, max_size=80)


@given(jobs, st.integers(1, 100), st.integers(1, 50))
def test_every_job_is_packed_once_well_inside_the_limit_longest_first(jobs, max_jobs, wanted):
    seconds, groups = zip(*jobs, strict=True)
    chunks = pack(seconds, groups, replace(LIMITS, wanted_chunks=wanted), 3600, max_jobs)
    assert sorted(place for chunk in chunks for place in chunk) == list(range(len(jobs)))
    loads = [sum(seconds[place] for place in chunk) for chunk in chunks]
    assert all(later <= earlier + 1e-6 for earlier, later in pairwise(loads))
    for chunk, load in zip(chunks, loads, strict=True):
        assert len(chunk) <= max_jobs
        assert len(chunk) == 1 or load <= 1800 + 1e-6


def test_jobs_that_share_work_stay_together_unless_that_breaks_the_limit():
    groups = [place % 4 for place in range(40)]
    assert sorted(pack([100] * 40, groups, LIMITS, 3600, 99)) == [
        list(range(first, 40, 4)) for first in range(4)
    ]
    assert [len(chunk) for chunk in pack([100] * 40, groups, LIMITS, 1200, 99)] == [5] * 8


def test_stored_times_correct_the_forecast():
    correction = Correction([("svm", 1.0, 6.0, 2), ("svm", 10.0, 18.0, 1)])
    assert [correction.apply(*job) for job in (("svm", 1.0), ("svm", 5.0), ("other", 5.0))] == [3, 10, 5]
