"""The sentences on the chosen pipeline's decision rule, and on the best ensemble."""

from __future__ import annotations

from collections.abc import Iterator

from bench._analysis.stored import StoredRun
from bench._report.formatting import first_line, pairwise_text
from bench._report.rows import grouped, subjects
from bench._store.prediction_rows import DecisionRule, EnsembleWeight
from bench._store.result_rows import LeaderboardRow, LearnerMessage, OverallTest
from bench._wording import counted, listed, percent, score_text

_MAX_MESSAGES = 4


def decision_rule(stored: StoredRun) -> Iterator[str]:
    """Say how probabilities become classes, and what that gains over taking the likeliest class."""
    chosen = stored.choice.pipeline if stored.choice else None
    for (name, metric), [row] in subjects(stored, DecisionRule):
        if chosen not in (None, row.pipeline):
            continue
        if row.threshold is None:
            yield f"{name} does not simply take the likeliest class, but weighs the classes' probabilities."
        else:
            low, high = f"{row.threshold_low:.2g}", f"{row.threshold_high:.2g}"
            varies = f" (from split to split, {low} to {high})" if low != high else ""
            yield f"{name} predicts {row.positive!r} from a probability of {row.threshold:.2g}{varies}."
        if row.precision is not None and row.recall is not None:
            yield (
                f"That finds {row.recall:.0%} of the {row.positive!r} rows (recall), and {row.precision:.0%} "
                f"of the rows that it flags are right (precision)."
            )
        if row.likeliest_score is not None and score_text(row.likeliest_score) != score_text(row.score):
            yield (
                f"Its {metric} is {score_text(row.score)} with this rule, and would be "
                f"{score_text(row.likeliest_score)} with the likeliest class."
            )


def ensemble(stored: StoredRun) -> Iterator[str]:
    """Compare the best ensemble with the best single learner, and give its weights and its messages."""
    weights = grouped(stored.rows(EnsembleWeight), lambda row: row.pipeline)
    ensembles = [row for row in stored.ranked.values() if row.pipeline in weights]
    singles = [row for row in stored.ranked.values() if row.pipeline not in weights]
    if not ensembles:
        return
    best = ensembles[0]
    if singles:
        yield from _against_single_learner(stored, best, singles[0])
    yield f"Its mean weights: {_mean_weights(weights[best.pipeline])}."
    messages = [row for row in stored.rows(LearnerMessage) if row.learner == best.learner]
    for row in messages[:_MAX_MESSAGES]:
        yield f"In {counted(row.jobs, 'job')}: {first_line(row.message)}."


def _against_single_learner(
    stored: StoredRun, ensemble: LeaderboardRow, single: LeaderboardRow
) -> Iterator[str]:
    for pair in stored.rows(OverallTest):
        if pair.family != "all" or {pair.a, pair.b} != {ensemble.pipeline, single.pipeline}:
            continue
        gain = stored.coverage.loss(single.score) - stored.coverage.loss(ensemble.score)
        verdict = pairwise_text(pair)
        if verdict in ("better", "worse"):
            # The ensemble may be the pair's second.
            verdict = "better" if gain > 0 else "worse"
        _, slowdown = single.speed_ups(ensemble)
        factor = max(slowdown, 1 / slowdown)
        times = f"{factor:,.1f}" if factor < 10 else f"{factor:,.0f}"
        speed = (
            f"takes {times} times as long to predict" if slowdown >= 1 else f"predicts {times} times as fast"
        )
        yield (
            f"The {stored.coverage.metric_label} of {ensemble.label} is {score_text(abs(gain))} "
            f"{'better' if gain >= 0 else 'worse'} than that of {single.label}, the best single learner "
            f"({verdict}). It {speed}."
        )


def _mean_weights(weights: list[EnsembleWeight]) -> str:
    """List the members that have any weight, by their mean over the data sets."""
    datasets = len({row.dataset for row in weights})
    means = [
        (sum(row.weight for row in rows) / datasets, member)
        for member, rows in grouped(weights, lambda row: row.member).items()
    ]
    return listed([f"{member} {percent(mean)}" for mean, member in sorted(means, reverse=True) if mean], 8)
