"""The chances of better, practically equal and worse (Benavoli, Corani, Demsar and Zaffalon 2017).

A gain is the control's loss minus a method's. `rope` is the largest gain or loss that does not matter.
Results have shape (methods, 3).
"""

from __future__ import annotations

import numpy as np

from bench._arrays import Floats
from bench._stats.estimates import Estimate

# The chances are then right to about 0.004.
_SAMPLES = 20_000
# The paper's prior is an imagined data set with no difference, which weighs half as much as a real one.
_PRIOR_WEIGHT = 0.5


def correlated_t(gains: Estimate, rope: float) -> Floats:
    """Within one data set. The posterior of the mean gain is the corrected t-test's distribution."""
    worse = gains.chance_below(-rope)
    better = Estimate(-gains.mean, gains.variance, gains.degrees_of_freedom).chance_below(-rope)
    return np.column_stack([better, np.maximum(0.0, 1 - better - worse), worse])


def signed_rank(gains: Floats, rope: float) -> Floats:
    """Across data sets, from `gains` of shape (methods, data sets): which outcome is the likeliest one."""
    concentration = [_PRIOR_WEIGHT, *np.ones(gains.shape[1])]
    weights = np.random.default_rng(0).dirichlet(concentration, _SAMPLES)
    chances = np.zeros((len(gains), 3))
    for method, observed in enumerate(gains):
        if not observed.any():
            chances[method, 1] = 1.0
            continue
        with_prior = np.concatenate([[0.0], observed])
        midpoints = (with_prior[:, None] + with_prior) / 2
        better, worse = (
            ((weights @ np.heaviside(sign * midpoints - rope, 0.5)) * weights).sum(axis=1) for sign in (1, -1)
        )
        likeliest = np.argmax([better, 1 - better - worse, worse], axis=0)
        chances[method] = np.bincount(likeliest, minlength=3) / _SAMPLES
    return chances
