"""The sentences on what to use, what is about as good, and what is ruled out. `board` has the ranked rows."""

from __future__ import annotations

from collections.abc import Iterator

from bench._analysis.names import PipelineName, Row, label
from bench._analysis.stored import StoredRun
from bench._report.sentences.doubts import unbeaten_baselines
from bench._report.spelling import class_shares, metric_label, named, score_text
from bench._wording import counted, listed

# Times of one pipeline differ by less than this from run to run.
_WORTH_SWITCHING = 2.0
_SAME_SPEED = 1.25


def best(stored: StoredRun, comparison: Row, board: list[Row]) -> Iterator[str]:
    top, metric = board[0], metric_label(stored)
    datasets = comparison["datasets"]
    where = f"on {datasets[0]}" if len(datasets) == 1 else f"over {len(datasets)} data sets"
    first = [row for row in board if row["rank"] == 1]
    if len(board) == 1:
        yield f"{label(top)} is the only pipeline ranked {where}."
    elif len(first) > 1 and _is_trusted(stored, comparison) and not any(row["failures"] for row in first):
        yield f"Use any of {named(first)}: they tie for first place of {len(board)} {where}."
    elif len(first) > 1:
        yield f"{named(first)} tie for first place of {len(board)} {where}."
    elif _is_trusted(stored, comparison) and not top["failures"]:
        yield f"Use {label(top)}: it ranks first of {len(board)} {where}."
    else:
        yield f"By {metric}, {label(top)} ranks first of {len(board)} {where}."
    whose = f"The mean {metric} of {label(top)}" if len(first) > 1 else f"Its mean {metric}"
    text = f"{whose} is {score_text(top['score'])}"
    if top["score_low"] is not None:
        text += f" (95% interval {score_text(top['score_low'])} to {score_text(top['score_high'])})"
    if comparison["no_skill"] is not None:
        text += f", against {score_text(comparison['no_skill'])} for the baseline of guessing"
    yield f"{text}; {'higher' if stored.coverage()['higher_is_better'] else 'lower'} is better."
    if top["failures"]:
        yield f"That includes {counted(top['failures'], 'failed job')}, counted as guessing."
    yield from _exceptions(stored, board)
    for baseline in stored.rows("run_baselines", dataset=datasets[0]) if len(datasets) == 1 else []:
        if baseline["class_labels"]:
            positive = (
                "" if baseline["positive"] is None else f"; {baseline['positive']!r} is the positive one"
            )
            yield f"Class shares: {class_shares(baseline)}{positive}."


def _is_trusted(stored: StoredRun, comparison: Row) -> bool:
    """Nothing is recommended without a verdict, or while a warning concerns most of the data sets."""
    doubted = {baseline["dataset"] for baseline, _ in unbeaten_baselines(stored)}
    doubted |= {row["dataset"] for row in stored.rows("run_baselines", hides_rare_class=True)}
    doubted |= {row["dataset"] for row in stored.rows("run_datasets") if row["doubts"]}
    datasets = set(comparison["datasets"])
    is_whole = not stored.coverage()["missing"]
    return bool(comparison["among_best_by"]) and is_whole and 2 * len(doubted & datasets) < len(datasets)


def _exceptions(stored: StoredRun, board: list[Row]) -> Iterator[str]:
    """Why a row with a better number than the first's is not first."""
    top, sign = board[0], -1 if stored.coverage()["higher_is_better"] else 1
    passed_over = [row for row in board if row["mean_rank"] < top["mean_rank"]]
    if beaten := [row for row in passed_over if row["among_best"] is False]:
        yield f"A better mean rank does not put {named(beaten)} first, since another is significantly better."
    if flattered := [row for row in passed_over if row not in beaten]:
        yield f"Only the guesses that replace failed or unscored jobs would put {named(flattered)} ahead."
    rival = min(board, key=lambda row: sign * row["score"])
    is_visible = score_text(rival["score"]) != score_text(top["score"])
    if is_visible and rival["mean_rank"] > top["mean_rank"]:
        yield (
            f"{named([rival])} has the best mean {metric_label(stored)}, {score_text(rival['score'])}, but "
            "takes worse places on average."
        )


def cheaper(stored: StoredRun, comparison: Row, board: list[Row]) -> Iterator[str]:
    top = board[0]
    if top["failures"] or not _is_trusted(stored, comparison):
        return
    rivals = [row for row in board[1:] if _is_about_as_good(stored, row, top)]
    quicker = [row for row in rivals if _is_quicker(row, top)]
    if not quicker:
        return
    pick = max(quicker, key=lambda row: _speed_up(row, top, "train") * _speed_up(row, top, "predict"))
    train, predict = (_speed(_speed_up(pick, top, phase)) for phase in ("train", "predict"))
    yield (
        f"{label(pick)} is about as good, at {score_text(pick['score'])}. It trains {train} and predicts "
        f"{predict} as {label(top)}."
    )
    small = {row["dataset"] for row in stored.rows("run_dataset_times", too_small=True)}
    cautions = []
    if count := len(small & set(comparison["datasets"])):
        cautions.append(f"on {counted(count, 'small data set')} short ones are mostly overhead")
    if any(len(row["processors"]) > 1 for row in stored.rows("run_costs")):
        cautions.append("they come from different processors")
    if pick["cores"] != top["cores"]:
        cautions.append(f"{label(pick)} had {counted(pick['cores'], 'core')} and {label(top)} {top['cores']}")
    if cautions:
        yield f"Read the times with care: {listed(cautions)}."


def _is_about_as_good(stored: StoredRun, row: Row, top: Row) -> bool:
    """Not being ruled out is too little: a noisy pipeline can be far behind and still escape the test."""
    if not row["among_best"] or row["failures"] or row["unscored"] or top["score_low"] is None:
        return False
    ropes = [test["rope"] for test in stored.rows("run_control_tests", dataset=None) if test["rope"]]
    if ropes:
        return bool(abs(row["score"] - top["score"]) <= ropes[0])
    skilled = stored.rows("run_dataset_scores", beats_no_skill=True)
    has_skill = not skilled or PipelineName.of(row) in map(PipelineName.of, skilled)
    return has_skill and bool(top["score_low"] <= row["score"] <= top["score_high"])


def _speed_up(row: Row, top: Row, phase: str) -> float:
    own, leaders = row[f"{phase}_seconds_per_row"], top[f"{phase}_seconds_per_row"]
    return float(leaders / own) if own and leaders else 1.0


def _is_quicker(row: Row, top: Row) -> bool:
    slower, faster = sorted(_speed_up(row, top, phase) for phase in ("train", "predict"))
    return faster >= _WORTH_SWITCHING and slower >= 1 / _SAME_SPEED


def _speed(factor: float) -> str:
    if factor < _SAME_SPEED:
        return "about as fast"
    return f"{factor:,.0f} times as fast" if factor >= 10 else f"{factor:.1f} times as fast"


def not_ruled_out(stored: StoredRun, comparison: Row, board: list[Row]) -> Iterator[str]:
    alike = [row for row in board if row["among_best"] and row["rank"] > 1]
    if comparison["among_best_by"] and alike:
        low, high = (score_text(pick(row["score"] for row in alike)) for pick in (min, max))
        scores = low if low == high else f"{low} to {high}"
        yield (
            f"{named(alike)} may be the best too ({metric_label(stored)} {scores}): no other pipeline is "
            "significantly better, which is no proof of being as good."
        )
        sign = -1 if stored.coverage()["higher_is_better"] else 1
        last = max(alike, key=lambda row: sign * row["score"])
        if any(row["among_best"] is False and sign * row["score"] < sign * last["score"] for row in board):
            yield (
                f"{label(last)} scores worse than some that are ruled out, but trails less steadily: "
                "its gap to the others varies too much to be sure of."
            )


def ruled_out(stored: StoredRun, comparison: Row, board: list[Row]) -> Iterator[str]:
    beaten = [row for row in board if row["among_best"] is False]
    if len(beaten) == 1:
        rivals = [row for row in board if label(row) == beaten[0]["beaten_by"]]
        yield (
            f"{named(beaten)} is ruled out: {named(rivals)} is significantly better by "
            f"{metric_label(stored)}."
        )
    elif beaten:
        yield (
            f"{named(beaten)} are ruled out: for each, another pipeline is significantly better by "
            f"{metric_label(stored)}."
        )
    elif comparison["among_best_by"]:
        yield "None of the ranked pipelines is ruled out: the differences between them could be chance."
