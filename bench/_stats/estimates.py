"""Estimated means with their variances, and the t-tests and confidence intervals that follow from them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from bench._arrays import Bools, Floats
from bench._stats import ALPHA


@dataclass(frozen=True)
class Estimate:
    """Several estimated means, each with Student's t distribution. An unknown variance is NaN."""

    mean: Floats
    # Of the mean, so the square of its standard error.
    variance: Floats
    degrees_of_freedom: Floats

    def negated(self) -> Estimate:
        return replace(self, mean=-self.mean)

    def where(self, condition: Bools, other: Estimate) -> Estimate:
        """Keep the estimates where the condition holds, and take the other's elsewhere."""
        return Estimate(
            np.where(condition, self.mean, other.mean),
            np.where(condition, self.variance, other.variance),
            np.where(condition, self.degrees_of_freedom, other.degrees_of_freedom),
        )

    def probability_below(self, limit: float) -> Floats:
        """Return the t distribution's mass below the limit, which is 0 or 1 where the variance is 0."""
        t_without_variance = np.where(self.mean < limit, np.inf, -np.inf)
        t = np.divide(
            limit - self.mean, np.sqrt(self.variance), out=t_without_variance, where=self.variance != 0
        )
        return np.asarray(special.stdtr(self.degrees_of_freedom, t))

    def below_p(self, limit: float = 0.0) -> Floats:
        """Return the p-values of the one-sided t-test, which are small where the mean is below the limit."""
        p = self.negated().probability_below(-limit)
        return np.where((self.mean == limit) & (self.variance == 0), 1.0, p)

    def two_sided_p(self) -> Floats:
        """Return the p-values of the two-sided t-test against 0."""
        return np.minimum(1.0, 2 * replace(self, mean=-np.abs(self.mean)).below_p())

    def upper_limit(self, alpha: float) -> Floats:
        """Return the one-sided upper confidence limit, at which `below_p` equals `alpha`."""
        quantile = special.stdtrit(self.degrees_of_freedom, 1 - alpha)
        return np.asarray(self.mean + quantile * np.sqrt(self.variance))

    def confidence_interval(self) -> tuple[Floats, Floats]:
        """Return the lower and upper limits of the 95% confidence interval."""
        high = self.upper_limit(ALPHA / 2)
        return 2 * self.mean - high, high


def from_components(mean: Floats, *components: tuple[Floats, float]) -> Estimate:
    """Add up variances, each with its degrees of freedom, by Satterthwaite's approximation."""
    total = np.sum([variance for variance, _ in components], axis=0)
    spread = np.sum([variance**2 / max(degrees, 1) for variance, degrees in components], axis=0)
    return Estimate(
        mean, total, np.divide(total**2, spread, out=np.full(len(mean), np.inf), where=spread > 0)
    )


def pooled(estimates: Sequence[Estimate]) -> Estimate:
    """Return the mean of independent estimates, with Welch and Satterthwaite's degrees of freedom."""
    variances = np.array([estimate.variance for estimate in estimates])
    degrees_of_freedom = np.array([estimate.degrees_of_freedom for estimate in estimates])
    total = variances.sum(axis=0)
    shares = np.divide(variances, total, out=np.ones(variances.shape), where=total > 0)
    spread = (shares**2 / degrees_of_freedom).sum(axis=0)
    return Estimate(
        mean=np.mean([estimate.mean for estimate in estimates], axis=0),
        variance=total / len(estimates) ** 2,
        degrees_of_freedom=np.divide(1, spread, out=np.full(len(total), np.inf), where=spread > 0),
    )


def proportion_variance(proportion: Floats, rows: float) -> Floats:
    """Return Agresti and Coull's variance of a proportion. Its four added rows keep a 0 uncertain."""
    adjusted = (proportion * rows + 2) / (rows + 4)
    return adjusted * (1 - adjusted) / (rows + 4)


def jackknife_deviations(replicates: Floats) -> Floats:
    """Centre and scale a statistic's leave-one-out values, so that their squares sum to its variance."""
    return np.asarray((replicates - replicates.mean()) * np.sqrt(1 - 1 / len(replicates)))
