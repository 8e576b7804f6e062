from itertools import combinations

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from bench._analysis.blocks import best_block


@given(arrays(bool, st.tuples(st.integers(1, 5), st.integers(1, 5), st.integers(1, 3))), st.integers(0, 9))
def test_the_block_is_complete_and_none_is_better(present, seed):
    weights = np.random.default_rng(seed).integers(3, size=present.shape[:2])

    def complete(pipelines):
        return [d for d in range(len(present)) if present[d, list(pipelines)].all(axis=0).any()]

    def merit(pipelines):
        return weights[complete(pipelines)][:, list(pipelines)].sum(), len(complete(pipelines)) * len(
            pipelines
        )

    datasets, pipelines = best_block(present, weights)
    if not present.any():
        assert (datasets, pipelines) == ([], [])
        return
    k = present.shape[1]
    assert datasets == complete(pipelines)
    assert merit(pipelines) == max(
        merit(some) for size in range(k) for some in combinations(range(k), size + 1)
    )


def test_the_selected_jobs_decide_before_the_size():
    present = np.zeros((29, 64, 1), dtype=bool)
    present[:5] = present[:, :8] = True
    weights = np.zeros((29, 64), dtype=int)
    assert best_block(present, weights) == (list(range(5)), list(range(64)))
    weights[:, :8] = 1
    assert best_block(present, weights) == (list(range(29)), list(range(8)))
