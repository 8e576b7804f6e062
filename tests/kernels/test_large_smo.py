"""Stored results for large tables are libsvm's, so our solver must take libsvm's very steps."""

import platform

import numpy as np
import pytest
from sklearn.svm import SVC

from bench._methods.kernels import large_smo

# Compilers for other processors fuse libsvm's multiplications and additions, which rounds otherwise.
pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="libsvm rounds otherwise here")


def problem(seed):
    """Numbers, rare indicators and repeated rows, with a cost and a width from the whole tuning range."""
    random = np.random.default_rng(seed)
    n, p = random.choice([2, 7, 60, 400, 1300]), random.integers(1, 14)
    points = [
        random.normal(size=(n, p)),
        random.integers(3, size=(n, p)).astype(float),
        np.column_stack([random.normal(size=n) + 100, 30.0 * (random.random((n, p)) < 0.05)]),
    ][seed % 3]
    labels = np.where(points[:, 0] + random.normal(size=n) > np.median(points[:, 0]), 1.0, -1.0)
    labels[:2] = 1, -1
    return (
        points,
        labels,
        2.0 ** random.uniform(-10, 10 if n < 1000 else 4),
        2.0 ** random.uniform(-10, 10 if seed % 2 else 0),
    )


def assert_solved_as_libsvm(points, labels, cost, sigma):
    coefficients, bias = large_smo.solve(points, labels, cost, sigma)
    libsvm = SVC(C=cost, gamma=sigma).fit(points, labels)
    expected = np.zeros(len(labels))
    expected[libsvm.support_] = libsvm.dual_coef_[0]
    np.testing.assert_array_equal(coefficients, expected)
    assert bias == libsvm.intercept_[0]


@pytest.mark.parametrize("seed", range(30))
def test_the_solution_is_that_of_libsvm_to_the_last_bit(seed):
    assert_solved_as_libsvm(*problem(seed))


@pytest.mark.parametrize("cache_bytes", [1, 40_000])
def test_a_full_cache_changes_nothing(monkeypatch, cache_bytes):
    monkeypatch.setattr(large_smo, "_CACHE_BYTES", cache_bytes)
    random = np.random.default_rng(0)
    points = random.normal(size=(600, 3))
    labels = np.sign(points[:, 0] + random.normal(size=600))
    assert_solved_as_libsvm(points, labels, 100.0, 0.5)
