"""The sentences on what to take and why, and on what is ruled out."""

from __future__ import annotations

from collections.abc import Iterator

from bench._analysis.stored import StoredRun
from bench._report.formatting import class_shares, interval_text, named
from bench._store.result_rows import Choice, Comparison, ControlTest, LeaderboardRow, Residuals
from bench._wording import counted, listed, score_text

# Times that differ by less are not worth a number.
_SAME_SPEED = 1.25


def best(stored: StoredRun, comparison: Comparison) -> Iterator[str]:
    datasets, coverage, [choice] = comparison.datasets, stored.coverage, stored.rows(Choice)
    where = f"on {datasets[0]}" if len(datasets) == 1 else f"over {len(datasets)} data sets"
    taken = (
        stored.ranked.get(choice.pipeline, stored.leaderboard[0])
        if choice.pipeline
        else stored.leaderboard[0]
    )
    yield from _opening(stored, comparison, choice, taken, where)
    text = f"The mean {coverage.metric_label} of {taken.label} is {score_text(taken.score)}"
    text += interval_text(taken.score_low, taken.score_high)
    if comparison.no_skill is not None:
        text += f", against {score_text(comparison.no_skill)} for guessing"
    yield f"{text}; {'higher' if coverage.higher_is_better else 'lower'} is better."
    if taken.failures:
        yield f"That includes {counted(taken.failures, 'failed job')}, counted as guessing."
    if choice.promised is not None and score_text(choice.promised) != score_text(taken.score):
        yield (
            "On new data, expect "
            f"{score_text(choice.promised)}{interval_text(choice.promised_low, choice.promised_high)}: the "
            f"best of {comparison.pipelines} scores owes something to luck."
        )
    yield from _exceptions(stored, comparison)
    for row in stored.rows(Residuals):
        if ([row.dataset], row.pipeline) == (datasets, taken.pipeline):
            yield (
                f"It misses {stored.datasets[row.dataset].target!r} by {score_text(row.mean_miss)} on "
                f"average, and by at most {score_text(row.usual_miss)} in 9 rows of 10. Always answering the "
                f"median would miss by {score_text(row.guessing_miss)} on average."
            )
    baseline = stored.baselines.get(datasets[0])
    if len(datasets) == 1 and baseline and baseline.class_labels:
        positive = "" if baseline.positive is None else f"; {baseline.positive!r} is the positive one"
        how = " by weight" if stored.datasets[baseline.dataset].weight_shares else ""
        yield f"Class shares{how}: {class_shares(baseline)}{positive}."


def _opening(
    stored: StoredRun, comparison: Comparison, choice: Choice, taken: LeaderboardRow, where: str
) -> Iterator[str]:
    board = list(stored.ranked.values())
    level = [row for row in board if row.among_best]
    wins = f"is the clear winner of {len(board)} {where}"
    if len(board) == 1:
        wins = f"is the only pipeline ranked {where}, and beats guessing"
    if choice.pipeline is None:
        why = "was narrowed" if stored.coverage.unasked else "is incomplete"
        yield f"No clear winner: the run {why}, so it recommends nothing."
        yield f"Of those that ran, {named([row for row in board if row.rank == 1])} came first {where}."
    elif choice.pipeline != taken.pipeline:
        awaited = next(filter(None, (row.awaits_rows_after for row in stored.datasets.values())), None)
        why = (
            f"no row is newer than {awaited}, where its training ends"
            if awaited
            else "its jobs gave no score"
        )
        yield f"Keep {choice.pipeline}, the control: {why}, so nothing could be compared with it."
        yield f"Of the others, {taken.label} came first {where}."
    elif choice.reason == "no_skill":
        yield f"No clear winner: no pipeline is shown to beat guessing {where}."
    elif choice.reason == "control_stays" and level == [taken] and len(board) > 1 and not taken.failures:
        yield f"Keep {taken.label}, the control: it {wins}."
    elif choice.reason == "control_stays":
        has_rivals = any(row.verdict == "better" and row.dataset is None for row in stored.rows(ControlTest))
        who = "no pipeline without failed jobs" if has_rivals else "no pipeline"
        margin = f" by more than the rope of {stored.rope:g}" if stored.rope else ""
        yield (
            f"No clear winner over the control, so keep {named([taken])}: {who} is shown to beat "
            f"it{margin} {where}."
        )
    elif choice.reason == "clear_winner" and _is_doubted(stored, comparison):
        yield f"By {stored.coverage.metric_label}, {taken.label} {wins}, but see the warning first."
    elif choice.reason == "clear_winner":
        yield f"Use {taken.label}: it {wins}."
    else:
        if len(level) > 1:
            yield (
                f"No clear winner {where}: {named(level)} are level, as the gaps between them could be "
                f"chance{' or too small to matter' if stored.rope else ''}."
            )
        elif level and (level[0].failures or level[0].unscored):
            yield f"No clear winner {where}: {named(level)} leads, but some of its jobs gave no score."
        else:
            yield f"No clear winner {where}: these results allow no verdict."
        yield from _why(stored, comparison, taken, level or board)


def _is_doubted(stored: StoredRun, comparison: Comparison) -> bool:
    """Nothing is recommended while a warning concerns most of the data sets."""
    doubted = {name for name, row in stored.baselines.items() if row.hides_rare_class}
    doubted |= {name for name, row in stored.datasets.items() if row.warnings}
    doubted |= {row.dataset for row in stored.alarms if row.is_about_data or row.kind == "failures"}
    return 2 * len(doubted & set(comparison.datasets)) >= len(comparison.datasets)


def _why(
    stored: StoredRun, comparison: Comparison, taken: LeaderboardRow, level: list[LeaderboardRow]
) -> Iterator[str]:
    better = {
        row.pipeline for row in stored.rows(ControlTest) if row.dataset is None and row.verdict == "better"
    }
    eligible = [row for row in level if row.pipeline in better or stored.control not in stored.ranked]
    top = next((row for row in eligible if not (row.failures or row.unscored)), taken)
    quantity = stored.coverage.metric_label if comparison.ordered_by == "score" else "rank"
    if top is taken:
        among = "" if taken is level[0] else " among those that always gave a score"
        among += " and beat the control" if among and eligible != level else ""
        yield f"benchgrid would take {named([taken])}, which has the best mean {quantity}{among}."
        return
    train, predict = map(_speed, taken.speed_ups(top))
    yield (
        f"benchgrid would take {taken.label}, the cheaper: it scores about as well as {top.label}, trains "
        f"{train} and predicts {predict}."
    )
    if taken.cores != top.cores:
        yield f"{taken.label} had {counted(taken.cores, 'core')} for that, and {top.label} {top.cores}."


def _speed(factor: float) -> str:
    if factor < _SAME_SPEED:
        return "about as fast"
    return f"{factor:,.0f} times as fast" if factor >= 10 else f"{factor:.1f} times as fast"


def _exceptions(stored: StoredRun, comparison: Comparison) -> Iterator[str]:
    """Why a row with a better number than the first's is not first."""
    board, coverage = list(stored.ranked.values()), stored.coverage
    top, is_by_score = board[0], comparison.ordered_by == "score"

    def merit(row: LeaderboardRow) -> float:
        return round(coverage.loss(row.score) if is_by_score else row.mean_rank or 0.0, 12)

    passed_over = [row for row in board if merit(row) < merit(top)]
    if beaten := [row for row in passed_over if row.among_best is False]:
        yield f"A better mean does not put {named(beaten)} first, since another is significantly better."
    if flattered := [row for row in passed_over if row not in beaten]:
        yield f"Only the guesses that replace failed or unscored jobs would put {named(flattered)} ahead."
    rival = min(board, key=lambda row: coverage.loss(row.score))
    if merit(rival) > merit(top) and not is_by_score and score_text(rival.score) != score_text(top.score):
        yield (
            f"{named([rival])} has the best mean {coverage.metric_label}, {score_text(rival.score)}, but "
            "takes worse places on average."
        )


def ruled_out(stored: StoredRun, comparison: Comparison) -> Iterator[str]:
    board, coverage = stored.ranked.values(), stored.coverage
    beaten = [row for row in board if row.among_best is False]
    if len(beaten) == 1:
        rivals = [row for row in board if row.label == beaten[0].beaten_by]
        yield (
            f"{named(beaten)} is ruled out: {named(rivals)} is significantly better by "
            f"{coverage.metric_label}."
        )
    elif beaten:
        yield (
            f"{named(beaten)} are ruled out: for each, another pipeline is significantly better by "
            f"{coverage.metric_label}."
        )
    trailing = [
        row
        for row in board
        if row.among_best and any(coverage.loss(each.score) < coverage.loss(row.score) for each in beaten)
    ]
    if trailing:
        yield (
            f"{listed([row.label for row in trailing])} scored worse than some of these, but less steadily: "
            "the gap to the others varies too much to be sure of."
        )
