"""The correction for selection bias: the best of many scores is, on average, better than its true value."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bench._arrays import Floats
from bench._stats.estimates import Estimate, pooled
from bench._stats.split_losses import SplitLosses

_DRAWS = 1000


def expected_losses(
    datasets: Sequence[SplitLosses], chosen: int, *, was_selected: bool = True
) -> tuple[Estimate, list[Estimate]]:
    """Estimate the chosen method's loss on new rows: over all data sets, and on each.

    It is never better than the observed one. Under splits in time, it is that of one more period.
    """
    observed = [dataset.only([chosen]).on_new_rows() for dataset in datasets]
    losses = np.array([estimate.mean[0] for estimate in observed])
    expected = losses
    if was_selected:
        # A method with imputed losses loses every tie, and the jump to those losses is no sampling noise.
        has_imputed = np.zeros(len(datasets[0].losses), dtype=bool)
        for dataset in datasets:
            if dataset.imputed is not None:
                has_imputed |= dataset.imputed.any(axis=1)
        has_imputed[chosen] = False
        contenders = np.flatnonzero(~has_imputed).tolist()
        expected = bias_corrected_losses([dataset.only(contenders) for dataset in datasets])
    overall_loss = max(expected.mean(), losses.mean())
    expected = losses if expected.mean() < losses.mean() else np.maximum(expected, losses)
    by_dataset = [_moved(*each) for each in zip(datasets, observed, expected, strict=True)]
    return replace(pooled(by_dataset), mean=np.array([overall_loss])), by_dataset


def _moved(dataset: SplitLosses, observed: Estimate, loss: float) -> Estimate:
    """Move an estimate to a worse loss, with the variance that a standard error beyond that would have.

    Near a perfect score the variance shrinks with the loss, so a lucky score also looks too certain.
    """
    moved = replace(observed, mean=np.array([loss]))
    standard_error = np.sqrt(observed.variance[0])
    sizes = dataset.sizes(np.array([observed.mean[0], loss + standard_error]))
    if sizes is None or dataset.is_discrete or not standard_error > 0:
        return moved
    growth = sizes[1] / max(sizes[0], standard_error)
    return replace(moved, variance=observed.variance * growth)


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
