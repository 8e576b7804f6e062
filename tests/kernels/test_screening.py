"""The screen only saves time: with it and without it, Fast MCD gives the same numbers to the last bit."""

import numpy as np
import pytest

from bench._methods.cache import Cache, Scope
from bench._methods.kernels import mcd, screening

KINDS = ["heavy tails", "clusters", "repeated rows", "few values", "nearly dependent", "exact fit"]


def awkward_class(kind, n, p, seed):
    random = np.random.default_rng(seed)
    points = random.standard_t(4, (n, p)) @ random.normal(size=(p, p))
    if kind == "clusters":
        points[: n // 5] += 30
    elif kind == "repeated rows":
        points[0] = points[1]
    elif kind == "few values":
        points = random.integers(4, size=(n, p)).astype(float)
    elif kind == "nearly dependent":
        points[:, -1] = points[:, 0] + 1e-3 * random.normal(size=n)
    elif kind == "exact fit":
        points[n // 10 :, -1] = points[n // 10 :, 0]
    return (points - points.mean(axis=0)) / points.std(axis=0, ddof=1)


def distances(points, seed):
    shared = Scope(Cache())
    sizes = [mcd.subset_size(alpha, *points.shape) for alpha in (0.5, 0.75, 0.97)]
    return [mcd.raw_distances(points, h, seed, shared) for h in sizes]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("n", "p"), [(20, 14), (48, 12)])
def test_the_screen_changes_no_distance(monkeypatch, kind, n, p):
    points = awkward_class(kind, n, p, seed=n)
    plain = distances(points, 1)
    assert (plain[0] is None) == (kind == "exact fit")
    monkeypatch.setattr(screening, "_MIN_VARIABLES", 2)
    monkeypatch.setattr(screening, "_MAX_UNCERTAIN_SHARE", 1)
    np.testing.assert_equal(distances(points, 1), plain)


def test_few_starts_pass_the_screen_and_they_give_all_the_finalists():
    points, h = awkward_class("clusters", 110, 60, seed=0), 95
    shuffles = mcd._shuffles(110, 500, np.random.default_rng(0))
    contenders = screening.Screen.of(points, shuffles).contenders(h, 3, 10)
    assert len(contenders) < 100
    screened, plain = (
        mcd._Estimates.started(points, starts).improved(points, h, 3, 10)[0]
        for starts in (shuffles[contenders], shuffles)
    )
    np.testing.assert_array_equal(screened.whitenings, plain.whitenings)


def test_a_class_of_repeated_rows_is_not_screened():
    points = np.tile(awkward_class("heavy tails", 80, 60, seed=0), (2, 1))
    assert screening.Screen.of(points, mcd._shuffles(160, 500, np.random.default_rng(0))) is None
