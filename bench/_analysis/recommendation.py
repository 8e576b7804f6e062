"""Every pipeline against the control, the one pipeline to take, and what can be promised of it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bench._analysis.jackknife import scores_with_intervals
from bench._analysis.ranking import Ranking
from bench._methods.metrics.base import Metric
from bench._stats import bayes
from bench._stats.estimates import Estimate, pooled, winners_losses
from bench._store.result_rows import (
    Baseline,
    Choice,
    ControlTest,
    Coverage,
    ExpectedScore,
    LeaderboardRow,
    Reason,
)
from bench._store.tables import PipelineName

# Times of one pipeline differ by less than this from run to run.
_WORTH_SWITCHING = 2.0
_SAME_SPEED = 1.25
# The one-sided p-value of a difference of one standard error.
_ONE_STANDARD_ERROR = 0.16


def against_control(standing: Ranking, control: PipelineName, dataset: str | None) -> Iterator[ControlTest]:
    if control not in standing.place_of:
        return
    place, splits, rope = standing.place_of[control], standing.splits, standing.rope
    gains = [each.gains_over(place) for each in splits]
    test, chances = None, np.full((len(standing.pipelines), 3), np.nan)
    if len(splits) > 1:
        test, chances = (
            "signed_rank",
            bayes.signed_rank(np.column_stack([g.mean(axis=1) for g in gains]), rope),
        )
    elif splits[0].splits > 1:
        test, chances = "correlated_t", bayes.correlated_t(splits[0].corrected_mean(gains[0]), rope)
    for rival, pipeline in enumerate(standing.pipelines):
        if rival != place:
            row = ControlTest(
                **pipeline._asdict() | vars(standing.analysed_run(pipeline, control)),
                dataset=dataset,
                control=str(control),
                rope=rope,
                verdict_by=standing.test,
                chances_by=test,
            )
            row.chance_better, row.chance_equal, row.chance_worse = chances[rival]
            if standing.contest:
                row.gain_low, row.gain_high = standing.contest.gain_interval(rival, place)
            yield row


def choose(
    main: Ranking | None, board: list[LeaderboardRow], coverage: Coverage, baselines: dict[str, Baseline]
) -> Choice:
    """Part of a study recommends nothing. Each data set's baseline gets its part of the promise."""
    if main is None or coverage.unasked or coverage.missing:
        return Choice(reason="no_clear_winner", metric=coverage.metric)
    stored = main.grid.stored
    if stored.control in stored.champions and stored.control not in main.place_of:
        # It has no score, so nothing is shown to be better.
        return Choice(**stored.control._asdict(), reason="control_stays", metric=coverage.metric)
    reason, place = _pick(main, board)
    choice = Choice(
        **main.pipelines[place]._asdict(), reason=reason, metric=coverage.metric, score=board[place].score
    )
    means = [each.only([place]).means() for each in main.splits]
    own = np.array([each.mean[0] for each in means])
    # A control that stays was not chosen for its score.
    expected = own if main.pipelines[place] == main.grid.stored.control else winners_losses(main.splits)
    if expected.mean() < own.mean():
        expected = own
    _promise(choice, main.metric, pooled(means), expected.mean())
    # The winner over all may have been unlucky on one data set, but is never promised more than it showed.
    for group, loss in zip(main.block, np.maximum(expected, own), strict=True):
        if group.name in baselines:
            origin, unit = main.grid.scale(group.dataset)
            _promise(
                baselines[group.name],
                group.metric,
                group.split_losses.only([place]).means(),
                origin + unit * loss,
            )
    return choice


def _promise(row: ExpectedScore, metric: Metric, own: Estimate, loss: float) -> None:
    row.promised, row.promised_low, row.promised_high = scores_with_intervals(
        metric, replace(own, mean=np.array([loss]))
    )[:, 0]


def _pick(main: Ranking, board: list[LeaderboardRow]) -> tuple[Reason, int]:
    contest, control = main.contest, main.place_of.get(main.grid.stored.control or PipelineName("", ""))
    if not (main.skill.any() if main.skill is not None else not main.losses[0] >= main.guessing):
        return "no_skill", control or 0
    places = range(len(main.pipelines))
    level = [place for place in places if board[place].among_best is not False] or [0]
    is_clear = (
        len(level) == 1 and not _has_gaps(board[level[0]]) and (contest is not None or main.skill is not None)
    )
    if control is not None:
        better = [
            each for each in places if contest and contest.beats[each, control] and not board[each].failures
        ]
        if not better:
            return "control_stays", control
        is_clear &= level[0] in better
        level = [place for place in better if place in level] or better[:1]
    if is_clear:
        return "clear_winner", level[0]
    sound = [place for place in level if not _has_gaps(board[place])] or level
    top = board[sound[0]]
    cheaper = [
        place
        for place in sound[1:]
        if _is_about_as_good(main, board, place, sound[0]) and _is_quicker(board[place], top)
    ]
    return "no_clear_winner", max(
        cheaper, key=lambda place: np.prod(board[place].speed_ups(top)), default=sound[0]
    )


def _has_gaps(row: LeaderboardRow) -> bool:
    return bool(row.failures or row.unscored)


def _is_about_as_good(main: Ranking, board: list[LeaderboardRow], place: int, top: int) -> bool:
    """Not being ruled out is too little: a noisy pipeline can be far behind and still escape the test."""
    if main.contest is None or board[place].beats_no_skill is False:
        return False
    gap = main.losses[place] - main.losses[top]
    if main.rope:
        return bool(gap <= main.rope)
    standard_error = np.sqrt(pooled([each.only([top]).means() for each in main.splits]).variance[0])
    return bool(gap <= standard_error and main.contest.p[top, place] >= _ONE_STANDARD_ERROR)


def _is_quicker(row: LeaderboardRow, top: LeaderboardRow) -> bool:
    slower, faster = sorted(row.speed_ups(top))
    return faster >= _WORTH_SWITCHING and slower >= 1 / _SAME_SPEED
