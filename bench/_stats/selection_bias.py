"""The correction for selection bias: the best of many scores is, on average, better than its true value."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from bench._arrays import Floats
from bench._stats.split_losses import SplitLosses

_DRAWS = 1000


def bias_corrected_losses(datasets: Sequence[SplitLosses]) -> Floats:
    """Return, for each data set, the loss to expect on new rows from the method with the least mean loss.

    This is the bootstrap bias correction of Tsamardinos, Greasidou and Borboudakis (2018), with normal draws
    in place of resampled rows. The winner is selected with a draw's noise added, and scored with it
    subtracted.
    """
    random = np.random.default_rng(0)
    # Shapes (data sets, methods) and (data sets, draws, methods).
    means = np.array([dataset.losses.mean(axis=1) for dataset in datasets])
    noise = np.array([_draw_noise(dataset, random) for dataset in datasets], dtype=np.float32)
    winners = (means.sum(axis=0) + noise.sum(axis=0)).argmin(axis=1)
    return np.asarray((means[:, winners] - noise[:, np.arange(_DRAWS), winners]).mean(axis=1))


def _draw_noise(dataset: SplitLosses, random: np.random.Generator) -> Floats:
    """Draw antithetic normal errors with the covariance of the mean losses, shape (draws, methods)."""
    factor = dataset.covariance_factor()
    half = random.normal(size=(_DRAWS // 2, factor.shape[1])) @ factor.T
    return np.concatenate([half, -half])
