"""The one pipeline to take, and the score to expect of it once selection bias is allowed for.

The leaderboard has a row for each position of the ranking, in the same order.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from bench._analysis.jackknife import scores_with_intervals
from bench._analysis.ranking import Ranking
from bench._methods.metrics.base import Metric
from bench._stats.estimates import Estimate, pooled
from bench._stats.selection_bias import expected_losses
from bench._store.result_rows import Baseline, Choice, Coverage, ExpectedScore, LeaderboardRow, Reason
from bench._store.row_parts import SAME_SPEED_RATIO

# Times of one pipeline differ by less than this factor from run to run.
_MIN_SPEED_UP = 2.0
# The one-sided p-value of a difference of one standard error.
_ONE_STANDARD_ERROR_P = 0.16


def choose(
    ranking: Ranking | None,
    leaderboard: list[LeaderboardRow],
    coverage: Coverage,
    baselines: dict[str, Baseline],
) -> Choice:
    """Choose the pipeline to take, and fill in its expected score on each data set of `baselines`.

    A run that covers only part of its study recommends nothing.
    """
    if ranking is None or coverage.unasked or coverage.missing:
        return Choice(reason="no_clear_winner", metric=coverage.metric)
    stored = ranking.grid.stored
    if stored.control in stored.champions and stored.control not in ranking.positions:
        # It has no score, so nothing is shown to be better.
        return Choice(**stored.control._asdict(), reason="control_stays", metric=coverage.metric)
    reason, position = _select(ranking, leaderboard)
    choice = Choice(
        **ranking.pipelines[position]._asdict(),
        reason=reason,
        metric=coverage.metric,
        score=leaderboard[position].score,
    )
    _fill_expected_scores(ranking, position, choice, baselines)
    return choice


def _fill_expected_scores(
    ranking: Ranking, position: int, choice: Choice, baselines: dict[str, Baseline]
) -> None:
    """Correct the chosen pipeline's scores for selection bias. They never become better than observed."""
    # A control that stays was not selected for its score.
    was_selected = ranking.pipelines[position] != ranking.grid.stored.control
    overall, by_dataset = expected_losses(ranking.split_losses, position, was_selected=was_selected)
    _set_expected_score(choice, ranking.metric, overall)
    for group, loss in zip(ranking.groups, by_dataset, strict=True):
        if group.name in baselines:
            origin, unit = ranking.grid.scale(group.dataset)
            in_own_unit = replace(loss, mean=origin + unit * loss.mean, variance=unit**2 * loss.variance)
            _set_expected_score(baselines[group.name], group.metric, in_own_unit)


def _set_expected_score(row: ExpectedScore, metric: Metric, loss: Estimate) -> None:
    row.promised, row.promised_low, row.promised_high = scores_with_intervals(metric, loss)[:, 0]


def _select(ranking: Ranking, leaderboard: list[LeaderboardRow]) -> tuple[Reason, int]:
    """Return the reason for the choice, and the chosen pipeline's position."""
    control_name = ranking.grid.stored.control
    control = ranking.positions.get(control_name) if control_name else None
    if not _has_skill(ranking):
        return "no_skill", 0 if control is None else control

    positions = range(len(ranking.pipelines))
    tied = [position for position in positions if leaderboard[position].among_best is not False] or [0]
    was_tested = ranking.tests is not None or ranking.beats_baseline is not None
    is_clear = was_tested and len(tied) == 1 and not leaderboard[tied[0]].has_imputed_scores
    if control is not None:
        challengers = [
            position
            for position in positions
            if ranking.tests and ranking.tests.beats[position, control] and not leaderboard[position].failures
        ]
        if not challengers:
            return "control_stays", control
        is_clear = is_clear and tied[0] in challengers
        tied = [position for position in challengers if position in tied] or challengers[:1]
    if is_clear:
        return "clear_winner", tied[0]
    return "no_clear_winner", _break_tie(ranking, leaderboard, tied)


def _has_skill(ranking: Ranking) -> bool:
    """Return whether some pipeline beats the baseline. Without a test, the leader need only be ahead."""
    if ranking.beats_baseline is not None:
        return bool(ranking.beats_baseline.any())
    return bool(np.isnan(ranking.baseline_loss) or ranking.losses[0] < ranking.baseline_loss)


def _break_tie(ranking: Ranking, leaderboard: list[LeaderboardRow], tied: list[int]) -> int:
    """Return the first of the tied pipelines that always gave a score, or a faster one about as good."""
    reliable = [position for position in tied if not leaderboard[position].has_imputed_scores]
    top, *others = reliable or tied
    faster = [
        position
        for position in others
        if _is_about_as_good(ranking, leaderboard, position, top)
        and _is_faster(leaderboard[position], leaderboard[top])
    ]
    if not faster:
        return top
    return max(faster, key=lambda position: np.prod(leaderboard[position].speed_ups(leaderboard[top])))


def _is_about_as_good(ranking: Ranking, leaderboard: list[LeaderboardRow], position: int, top: int) -> bool:
    """Apply the rope, or without one the one-standard-error rule.

    Not being ruled out is too little: a noisy pipeline can be far behind and still escape the test.
    """
    if ranking.tests is None or leaderboard[position].beats_no_skill is False:
        return False
    difference = ranking.losses[position] - ranking.losses[top]
    if ranking.rope:
        return bool(difference <= ranking.rope)
    top_loss = pooled([dataset.only([top]).means() for dataset in ranking.split_losses])
    standard_error = np.sqrt(top_loss.variance[0])
    return bool(difference <= standard_error and ranking.tests.p[top, position] >= _ONE_STANDARD_ERROR_P)


def _is_faster(row: LeaderboardRow, top: LeaderboardRow) -> bool:
    """Return whether it is clearly faster to train or to predict, and about as fast at the other."""
    smaller, larger = sorted(row.speed_ups(top))
    return larger >= _MIN_SPEED_UP and smaller >= 1 / SAME_SPEED_RATIO
