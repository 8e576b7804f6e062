"""The sentences on which pipeline to take and why, and on which are ruled out."""

from __future__ import annotations

import json
from collections.abc import Iterator

from bench._analysis.stored import StoredRun
from bench._report.formatting import class_shares, pipeline_list, score_with_interval
from bench._report.rows import overall_control_tests
from bench._report.sentences.control import wins_on_some_datasets
from bench._store.prediction_rows import Residuals
from bench._store.result_rows import Choice, Comparison, LeaderboardRow
from bench._store.row_parts import SAME_SPEED_RATIO
from bench._wording import counted, listed, score_text


def best(stored: StoredRun, comparison: Comparison) -> Iterator[str]:
    """State the choice and its score. If no ranked pipeline is chosen, the score is the leader's."""
    [choice] = stored.rows(Choice)
    chosen = stored.leaderboard[0]
    if choice.pipeline and choice.pipeline in stored.ranked:
        chosen = stored.ranked[choice.pipeline]
    yield from _opening(stored, comparison, choice, chosen)
    yield from _score(stored, comparison, choice, chosen)
    yield from _surprises_in_order(stored, comparison)
    if len(comparison.datasets) == 1:
        yield from _absolute_errors(stored, comparison.datasets[0], chosen)
        yield from _classes(stored, comparison.datasets[0])


def _where(comparison: Comparison) -> str:
    datasets = comparison.datasets
    return f"on {datasets[0]}" if len(datasets) == 1 else f"over {len(datasets)} data sets"


def _opening(
    stored: StoredRun, comparison: Comparison, choice: Choice, chosen: LeaderboardRow
) -> Iterator[str]:
    """Say whether there is a winner, by the reason for the choice."""
    where = _where(comparison)
    if choice.pipeline is None:
        why = "was narrowed" if stored.coverage.unasked else "is incomplete"
        leaders = [row for row in stored.ranked.values() if row.rank == 1]
        yield f"No clear winner: the run {why}, so it recommends nothing."
        yield f"Of those that ran, {pipeline_list(leaders)} came first {where}."
    elif choice.pipeline != chosen.pipeline:
        why = _why_control_is_unranked(stored)
        yield f"Keep {choice.pipeline}, the control: {why}, so nothing could be compared with it."
        yield f"Of the others, {chosen.label} came first {where}."
    elif choice.reason == "no_skill":
        yield f"No clear winner: no pipeline is shown to beat the baseline {where}."
    elif choice.reason == "control_stays":
        yield from _control_stays(stored, comparison, chosen)
    elif choice.reason == "clear_winner":
        wins = _wins(stored, comparison)
        if _is_withheld_by_warnings(stored, comparison):
            yield f"By {stored.coverage.metric_label}, {chosen.label} {wins}, but see the warning first."
        else:
            yield f"Use {chosen.label}: it {wins}."
    else:
        yield _no_clear_winner(stored, comparison)
        yield from _tie_break(stored, comparison, chosen)


def _among_best(stored: StoredRun) -> list[LeaderboardRow]:
    return [row for row in stored.ranked.values() if row.among_best]


def _wins(stored: StoredRun, comparison: Comparison) -> str:
    if len(stored.ranked) == 1:
        return f"is the only pipeline ranked {_where(comparison)}, and beats the baseline"
    return f"is the clear winner of {len(stored.ranked)} {_where(comparison)}"


def _why_control_is_unranked(stored: StoredRun) -> str:
    for dataset in stored.datasets.values():
        if dataset.awaits_rows_after:
            return f"no row is newer than {dataset.awaits_rows_after}, where its training ends"
    return "its jobs gave no score"


def _control_stays(stored: StoredRun, comparison: Comparison, control: LeaderboardRow) -> Iterator[str]:
    is_winner = _among_best(stored) == [control] and len(stored.ranked) > 1 and not control.failures
    exceptions = list(wins_on_some_datasets(stored))
    if is_winner:
        yield f"Keep {control.label}, the control: it {_wins(stored, comparison)}."
        yield from exceptions
        return
    is_beaten = any(row.verdict == "better" for row in overall_control_tests(stored))
    who = "no pipeline without failed jobs" if is_beaten else "no pipeline"
    margin = f" by more than the rope of {stored.rope:g}" if stored.rope else ""
    if exceptions:
        yield (
            f"It depends on the data set: the control, {pipeline_list([control])}, is beaten on some, but "
            f"{who} is shown to beat it{margin} {_where(comparison)} taken together."
        )
        yield from exceptions
    else:
        yield (
            f"No clear winner over the control, so keep {pipeline_list([control])}: {who} is shown to beat "
            f"it{margin} {_where(comparison)}."
        )


def _no_clear_winner(stored: StoredRun, comparison: Comparison) -> str:
    tied = _among_best(stored)
    if len(tied) > 1:
        or_small = " or too small to matter" if stored.rope else ""
        why = f"{pipeline_list(tied)} are statistically tied, as their differences could be chance{or_small}"
    elif tied and tied[0].has_imputed_scores:
        why = f"{pipeline_list(tied)} leads, but some of its jobs gave no score"
    else:
        why = "these results allow no verdict"
    return f"No clear winner {_where(comparison)}: {why}."


def _is_withheld_by_warnings(stored: StoredRun, comparison: Comparison) -> bool:
    """Return whether warnings concern half of the data sets or more. Nothing is then recommended."""
    concerned = {name for name, row in stored.baselines.items() if row.hides_rare_class}
    concerned |= {name for name, row in stored.datasets.items() if row.warnings}
    concerned |= {row.dataset for row in stored.alarms if row.is_about_data or row.kind == "failures"}
    return 2 * len(concerned & set(comparison.datasets)) >= len(comparison.datasets)


def _tie_break(stored: StoredRun, comparison: Comparison, chosen: LeaderboardRow) -> Iterator[str]:
    """Say why this one of the tied pipelines is chosen: for its mean, or for its speed."""
    tied = _among_best(stored) or list(stored.ranked.values())
    eligible = tied
    if stored.control in stored.ranked:
        challengers = {row.pipeline for row in overall_control_tests(stored) if row.verdict == "better"}
        eligible = [row for row in tied if row.pipeline in challengers]
    top = next((row for row in eligible if not row.has_imputed_scores), chosen)
    if top is chosen:
        quantity = stored.coverage.metric_label if comparison.ordered_by == "score" else "rank"
        among = ""
        if chosen is not tied[0]:
            among = " among those that always gave a score"
            if eligible != tied:
                among += " and beat the control"
        yield f"benchgrid would take {pipeline_list([chosen])}, which has the best mean {quantity}{among}."
        return
    train, predict = map(_speed_text, chosen.speed_ups(top))
    yield (
        f"benchgrid would take {chosen.label}, the cheaper: it scores about as well as {top.label}, trains "
        f"{train} and predicts {predict}."
    )
    if chosen.cores != top.cores:
        yield f"{chosen.label} had {counted(chosen.cores, 'core')} for that, and {top.label} {top.cores}."


def _speed_text(factor: float) -> str:
    if factor < SAME_SPEED_RATIO:
        return "about as fast"
    return f"{factor:,.0f} times as fast" if factor >= 10 else f"{factor:.1f} times as fast"


def _score(
    stored: StoredRun, comparison: Comparison, choice: Choice, chosen: LeaderboardRow
) -> Iterator[str]:
    """Give the observed score beside the baseline's, and the score to expect on new data."""
    coverage = stored.coverage
    observed = score_with_interval(chosen.score, chosen.score_low, chosen.score_high)
    text = f"The mean {coverage.metric_label} of {chosen.label} is {observed}"
    if comparison.no_skill is not None:
        text += f", against {score_text(comparison.no_skill)} for the baseline (a constant prediction)"
    yield f"{text}; {'higher' if coverage.higher_is_better else 'lower'} is better."
    yield from _unit_of_a_cost(stored, chosen)
    if chosen.failures:
        yield f"That includes {counted(chosen.failures, 'failed job')}, scored as the baseline."
    if choice.promised is None:
        return
    expected = score_with_interval(choice.promised, choice.promised_low, choice.promised_high)
    if all(map(stored.goes_by_time, comparison.datasets)):
        if choice.promised_low is not None:
            yield (
                f"Given how much the periods differ, expect from {score_text(choice.promised_low)} to "
                f"{score_text(choice.promised_high)} in the next one (95% prediction interval)."
            )
    elif score_text(choice.promised) != score_text(chosen.score):
        yield (
            f"On new data, expect {expected}: the best of {comparison.pipelines} scores tends to look better "
            "than it is (selection bias)."
        )


def _unit_of_a_cost(stored: StoredRun, chosen: LeaderboardRow) -> Iterator[str]:
    metric = json.loads(stored.run.metric)
    if not metric.get("cost") or metric.get("name", "cost") != stored.coverage.metric:
        return
    if chosen.score is not None and chosen.score < 0:
        yield f"That is a cost per row, and a negative cost is a gain: {score_text(-chosen.score)} per row."
    else:
        yield "That is a cost per row."


def _absolute_errors(stored: StoredRun, dataset: str, chosen: LeaderboardRow) -> Iterator[str]:
    for row in stored.rows(Residuals):
        if row.dataset != dataset or row.pipeline != chosen.pipeline:
            continue
        if row.quantile is not None and row.coverage is not None:
            yield (
                f"Its predictions are at or above {row.coverage:.0%} of the true values, for a quantile of "
                f"{100 * row.quantile:g}%."
            )
        else:
            yield (
                f"Its mean absolute error (MAE) on {stored.datasets[dataset].target!r} is "
                f"{score_text(row.mean_miss)}, and in 9 rows of 10 the error is at most "
                f"{score_text(row.usual_miss)}. Always predicting the median would have an MAE of "
                f"{score_text(row.guessing_miss)}."
            )


def _classes(stored: StoredRun, dataset: str) -> Iterator[str]:
    baseline = stored.baselines.get(dataset)
    if baseline and baseline.class_labels:
        positive = "" if baseline.positive is None else f"; {baseline.positive!r} is the positive one"
        how = " by weight" if stored.datasets[dataset].weight_shares else ""
        yield f"Class shares{how}: {class_shares(baseline)}{positive}."


def _surprises_in_order(stored: StoredRun, comparison: Comparison) -> Iterator[str]:
    """Say why a pipeline with a better mean than the leader's is not first."""
    rows = list(stored.ranked.values())
    coverage = stored.coverage
    leader = rows[0]
    is_by_score = comparison.ordered_by == "score"

    def sort_key(row: LeaderboardRow) -> float:
        value = coverage.loss(row.score) if is_by_score else (row.mean_rank or 0.0)
        return round(value, 12)

    passed_over = [row for row in rows if sort_key(row) < sort_key(leader)]
    if beaten := [row for row in passed_over if row.among_best is False]:
        yield (
            f"A better mean does not put {pipeline_list(beaten)} first, since another is significantly "
            "better."
        )
    if by_imputation := [row for row in passed_over if row not in beaten]:
        yield (
            f"A better mean does not put {pipeline_list(by_imputation)} first, since it includes failed or "
            "unscored jobs, which get the baseline's score."
        )
    best_scoring = min(rows, key=lambda row: coverage.loss(row.score))
    looks_better = score_text(best_scoring.score) != score_text(leader.score)
    if not is_by_score and looks_better and sort_key(best_scoring) > sort_key(leader):
        yield (
            f"{pipeline_list([best_scoring])} has the best mean {coverage.metric_label}, "
            f"{score_text(best_scoring.score)}, but a worse mean rank."
        )


def ruled_out(stored: StoredRun) -> Iterator[str]:
    """Name the pipelines that another beats, and those that score worse still but are not ruled out."""
    rows = stored.ranked.values()
    coverage = stored.coverage
    beaten = [row for row in rows if row.among_best is False]
    if not beaten:
        return
    if len(beaten) == 1:
        rivals = [row for row in rows if row.label == beaten[0].beaten_by]
        why = f"is ruled out: {pipeline_list(rivals)}"
    else:
        why = "are ruled out: for each, another pipeline"
    yield f"{pipeline_list(beaten)} {why} is significantly better by {coverage.metric_label}."

    best_beaten_loss = min(coverage.loss(row.score) for row in beaten)
    if noisy := [row.label for row in rows if row.among_best and coverage.loss(row.score) > best_beaten_loss]:
        yield (
            f"{listed(noisy)} scored worse than some of these, but less steadily: the difference to the "
            "others varies too much to be significant."
        )
