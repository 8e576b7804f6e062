"""The sentences on who is best, and on how sure that is."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from bench._analysis.names import Row, label
from bench._analysis.stored import StoredRun
from bench._stats.level import LEVEL
from bench._wording import counted, listed

_MOST_NAMES = 6
_TESTS = {
    "wilcoxon": "Wilcoxon's test across data sets",
    "corrected_t": "the corrected t-test",
    "nemenyi": "Nemenyi's test, which depends on who else takes part",
}


def best(stored: StoredRun, comparison: Row, board: list[Row]) -> Iterator[str]:
    datasets, top = comparison["datasets"], board[0]
    where = f"on {datasets[0]}" if len(datasets) == 1 else f"over {len(datasets)} data sets"
    interval = f"{top['error_low']:.3f} to {top['error_high']:.3f}"
    error = f"a mean error of {top['error']:.3f} (95% interval {interval})"
    first = [label(row) for row in board if row["rank"] == 1]
    if len(board) == 1:
        yield f"{label(top)} is the only pipeline ranked. It has {error} {where}."
    elif len(first) > 1:
        yield f"{listed(first)} tie for first place {where}, with {error}."
    else:
        yield f"{label(top)} ranks first of {len(board)} {where}, with {error}."
    lowest = min(board, key=lambda row: row["error"])
    if round(lowest["error"], 3) < round(top["error"], 3):
        yield f"{label(lowest)} has the lowest mean error, {lowest['error']:.3f}, but a worse mean rank."
    basic = stored.rows("run_rankings", family="basic")
    if top["variant"] != "none" and len(basic) > 1:
        leaders = [label(row) for row in basic if row["rank"] == 1]
        yield f"Without pre-processing, first place goes to {listed(leaders)}."


def too_few_datasets(comparison: Row) -> str:
    return (
        f"Wilcoxon's test has too few data sets to decide; needs {comparison['datasets_needed']} "
        f"for {comparison['pipelines']} pipelines, has {len(comparison['datasets'])}."
    )


def certainty(stored: StoredRun, comparison: Row, board: list[Row]) -> Iterator[str]:
    if len(board) == 1:
        return
    test, leader = comparison["among_best_by"], label(board[0])
    if test is None:
        yield "One split gives no verdict on whether the differences are real. Use more iterations."
        return
    if test == "nemenyi":
        yield f"One split gives no verdict on a single data set. {too_few_datasets(comparison)}"
    pairs = stored.rows(
        "run_overall_tests", family="all", learner_a=board[0]["learner"], variant_a=board[0]["variant"]
    )
    is_counted = test == "corrected_t" and len(comparison["datasets"]) > 1
    decided = {
        label(pair, "_b")
        for pair in pairs
        if (is_counted and pair["significant_wins"] + pair["significant_losses"])
        or (test == "wilcoxon" and pair["wilcoxon_holm_p"] <= LEVEL)
    }
    alike = _names([row for row in board[1:] if row["among_best"] and label(row) not in decided])
    rivals = _names([row for row in board[1:] if row["among_best"] and label(row) in decided])
    behind = [row for row in board[1:] if not row["among_best"]]
    beaten = _names(behind) if len(behind) <= _MOST_NAMES else f"the other {len(behind)}"
    if is_counted:
        claims = [
            alike and f"{alike} cannot be told apart from {leader} on any data set.",
            rivals and f"{leader} loses significantly at least as often as it wins against {rivals}.",
            beaten and f"{leader} has more significant wins than losses against {beaten}.",
            too_few_datasets(comparison),
        ]
    else:
        claims = [
            alike and f"{alike} cannot be told apart from {leader}.",
            rivals and f"{leader} loses head to head against {rivals}, despite its mean rank.",
            beaten and f"{leader} is significantly better than {beaten}.",
        ]
    first, *rest = filter(None, claims)
    yield f"By {_TESTS[test]}, {first}"
    yield from rest


def _names(rows: list[Row]) -> str:
    """Many pipelines are easier to take in learner by learner."""
    if len(rows) <= _MOST_NAMES:
        return listed([label(row) for row in rows])
    variants = Counter(row["learner"] for row in rows)
    names = [
        label(row)
        if variants[row["learner"]] == 1
        else f"{counted(variants[row['learner']], 'variant')} of {row['learner']}"
        for row in rows
    ]
    return listed(list(dict.fromkeys(names)), 10)
