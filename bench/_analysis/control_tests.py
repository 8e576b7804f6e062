"""Every pipeline against the control: the verdict, the gain's confidence interval, and a Bayesian test."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from bench._analysis.ranking import Ranking
from bench._arrays import Floats
from bench._stats import bayes
from bench._store.result_rows import ControlTest
from bench._store.tables import PipelineName


def control_tests(overall: Ranking, by_dataset: dict[str, Ranking]) -> Iterator[ControlTest]:
    """Test each pipeline against the control, first over all data sets and then on each.

    If the study gives a rope and no control, the leader is the control.
    """
    stored = overall.grid.stored
    control = stored.control
    if stored.control_name is None and stored.rope is not None:
        control = overall.pipelines[0]
    if control is None:
        return
    yield from _against(overall, control, None)
    for dataset, ranking in by_dataset.items():
        yield from _against(ranking, control, dataset)


def _against(ranking: Ranking, control: PipelineName, dataset: str | None) -> Iterator[ControlTest]:
    if control not in ranking.positions:
        return
    control_position = ranking.positions[control]
    bayesian_test, probabilities = _posterior_probabilities(ranking, control_position)
    for position, pipeline in enumerate(ranking.pipelines):
        if position == control_position:
            continue
        row = ControlTest(
            **pipeline._asdict() | vars(ranking.pairwise(pipeline, control)),
            dataset=dataset,
            control=str(control),
            rope=ranking.rope,
            verdict_by=ranking.test_name,
            chances_by=bayesian_test,
        )
        row.chance_better, row.chance_equal, row.chance_worse = probabilities[position]
        if ranking.tests:
            row.gain_low, row.gain_high = ranking.tests.gain_interval(position, control_position)
        yield row


def _posterior_probabilities(ranking: Ranking, control: int) -> tuple[str | None, Floats]:
    """Return the name of the Bayesian test that applies, and its result. A single split allows none."""
    datasets = ranking.split_losses
    gains = [dataset.gains_over(control) for dataset in datasets]
    if len(datasets) > 1:
        mean_gains = np.column_stack([by_split.mean(axis=1) for by_split in gains])
        return "signed_rank", bayes.signed_rank(mean_gains, ranking.rope)
    if datasets[0].n_splits > 1:
        return "correlated_t", bayes.correlated_t(datasets[0].corrected_mean(gains[0]), ranking.rope)
    return None, np.full((len(ranking.pipelines), 3), np.nan)
