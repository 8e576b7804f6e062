"""Bayesian tests of a method against a control (Benavoli, Corani, Demsar and Zaffalon 2017).

A gain is the control's loss minus a method's. `rope` is the half-width of the region of practical
equivalence: the largest gain or loss that does not matter. Results have shape (methods, 3), with the
posterior probabilities of better, practically equal and worse.
"""

from __future__ import annotations

import numpy as np

from bench._arrays import Floats
from bench._stats.estimates import Estimate

# The probabilities are then right to about 0.004.
_POSTERIOR_SAMPLES = 20_000
# The paper's prior is a pseudo-observation with no difference, which weighs half as much as a data set.
_PRIOR_WEIGHT = 0.5


def correlated_t(gains: Estimate, rope: float) -> Floats:
    """Run the Bayesian correlated t-test within one data set.

    The posterior of the mean gain is the distribution of the corrected t-test.
    """
    worse = gains.probability_below(-rope)
    better = gains.negated().probability_below(-rope)
    return np.column_stack([better, np.maximum(0.0, 1 - better - worse), worse])


def signed_rank(gains: Floats, rope: float) -> Floats:
    """Run the Bayesian signed-rank test on `gains` of shape (methods, data sets).

    An outcome's probability is the share of the posterior samples in which it is the likeliest of the three.
    """
    concentration = [_PRIOR_WEIGHT, *np.ones(gains.shape[1])]
    weights = np.random.default_rng(0).dirichlet(concentration, _POSTERIOR_SAMPLES)

    def mass_above_rope(walsh_averages: Floats) -> Floats:
        return np.asarray(((weights @ np.heaviside(walsh_averages - rope, 0.5)) * weights).sum(axis=1))

    probabilities = np.zeros((len(gains), 3))
    for method, observed in enumerate(gains):
        if not observed.any():
            probabilities[method, 1] = 1.0
            continue
        with_prior = np.concatenate([[0.0], observed])
        walsh_averages = (with_prior[:, None] + with_prior) / 2
        better = mass_above_rope(walsh_averages)
        worse = mass_above_rope(-walsh_averages)
        likeliest = np.argmax([better, 1 - better - worse, worse], axis=0)
        probabilities[method] = np.bincount(likeliest, minlength=3) / _POSTERIOR_SAMPLES
    return probabilities
