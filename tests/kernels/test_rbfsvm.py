import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn.svm import SVC

from bench._methods.kernels import gaussian, large_smo
from bench._methods.learners import rbfsvm
from bench._worker import warmup
from bench.learners import RBFSVM


def plain_kernel(a, b, sigma):
    return np.exp(-sigma * np.square(a[:, None] - b[None]).sum(axis=2))


@pytest.mark.parametrize("rows", [1, 40, 256, 257, 600])
def test_blocks_add_up_to_the_plain_formula(rows):
    random = np.random.default_rng(rows)
    points, tested = random.normal(size=(2, rows, 5))
    chosen = np.flatnonzero(random.random(rows) < 0.9)
    kernel = gaussian.kernel_among(gaussian.distances_among(points), chosen, 0.3)
    np.testing.assert_allclose(kernel, plain_kernel(points[chosen], points[chosen], 0.3), rtol=1e-5)

    coefficients = random.normal(size=(rows, 3)) * (random.random((rows, 3)) < 0.2)
    expected = plain_kernel(tested, points, 0.3) @ coefficients
    np.testing.assert_allclose(gaussian.kernel_sums(tested, points, coefficients, 0.3), expected, atol=1e-5)
    blocks = list(gaussian.distance_blocks(tested, points))
    np.testing.assert_allclose(gaussian.kernel_sums_at(blocks, coefficients, 0.3), expected, atol=1e-5)


def test_a_table_beyond_the_limit_is_predicted_as_by_libsvm(monkeypatch):
    monkeypatch.setattr(rbfsvm, "_MAX_ROWS_IN_MEMORY", 100)
    random = np.random.default_rng(0)
    y = random.integers(3, size=900)
    X = random.normal(size=(900, 4)) + y[:, None]
    scaled = (X - X[:600].mean(axis=0)) / X[:600].std(axis=0, ddof=1)
    expected = SVC(C=3, gamma=0.2).fit(scaled[:600], y[:600]).predict(scaled[600:])
    model = RBFSVM(3, 0.2).fit(X[:600], y[:600])
    np.testing.assert_array_equal(model.predict(X[600:]), expected)
    assert (model.predict_proba(X[600:]).argmax(axis=1) == expected).mean() > 0.95


@pytest.mark.parametrize(("rows", "is_needed"), [(5000, False), (5001, True)])
def test_the_large_solver_is_compiled_for_large_tables_only(tmp_path, rows, is_needed):
    pq.write_table(pa.table({"target": np.zeros(rows)}), tmp_path / "whole")
    (tmp_path / "damaged").write_text("no table")
    tables = [tmp_path / name for name in ("missing", "damaged", "whole")]
    exercises = warmup._warm_up_calls([rbfsvm.METHOD], lambda: warmup.max_rows_among(tables))
    assert (large_smo.warm_up in [exercise for *_, exercise in exercises]) == is_needed
