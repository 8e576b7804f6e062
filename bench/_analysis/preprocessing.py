"""Pre-processing as a factor: each variant against its basic learner, and the first paper's Table 4."""

from __future__ import annotations

from collections import defaultdict
from statistics import fmean

from bench._analysis.names import Row

_SEEN_FROM_B = {"better": "worse", "worse": "better", "tie": "tie", None: None}


def effects(dataset_scores: list[Row], dataset_tests: list[Row]) -> list[Row]:
    """The rows of run_effects."""
    scores = {
        (row["dataset"], row["learner"], row["variant"]): row
        for row in dataset_scores
        if row["family"] == "variants"
    }
    groups: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for test in dataset_tests:
        if test["family"] != "variants" or "none" not in (test["variant_a"], test["variant_b"]):
            continue
        cell, is_second = (test["dataset"], test["learner_a"]), test["variant_a"] == "none"
        score = scores[*cell, test["variant_b" if is_second else "variant_a"]]
        verdicts = {name: test.get(name) for name in ("verdict", "paper_verdict")}
        groups[cell].append(
            test
            | score
            | {name: _SEEN_FROM_B[verdict] if is_second else verdict for name, verdict in verdicts.items()}
            | {
                "basic_error": scores[*cell, "none"]["error"],
                "reduction": test["error_difference"] if is_second else 0.0 - test["error_difference"],
            }
        )
    for rows in groups.values():
        best = min(rows, key=lambda row: (row["rank"], row["mean_rank"]))
        for row in rows:
            row["best_variant"] = row is best
    return [row for rows in groups.values() for row in rows]


def effect_counts(dataset_scores: list[Row], effect_rows: list[Row]) -> list[Row]:
    """The rows of run_effect_counts."""
    basic: dict[str, list[Row]] = defaultdict(list)
    for row in dataset_scores:
        if row["family"] == "basic" and "among_best" in row:
            basic[row["learner"]].append(row)
    counts = [
        {
            "learner": learner,
            "variant": "none",
            "datasets": len(rows),
            "among_best": sum(row["among_best"] for row in rows),
            "paper_among_best": sum(row["paper_among_best"] for row in rows),
        }
        for learner, rows in basic.items()
    ]
    tested: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for row in effect_rows:
        if row["verdict"] is not None:
            for variant in (row["variant"], "any") if row["best_variant"] else (row["variant"],):
                tested[row["learner"], variant].append(row)
    return counts + [
        {
            "learner": learner,
            "variant": variant,
            "datasets": len(rows),
            "mean_reduction": fmean(row["reduction"] for row in rows),
            "improved": sum(row["verdict"] == "better" for row in rows),
            "worsened": sum(row["verdict"] == "worse" for row in rows),
            "paper_improved": sum(row["paper_verdict"] == "better" for row in rows),
            "paper_worsened": sum(row["paper_verdict"] == "worse" for row in rows),
        }
        for (learner, variant), rows in tested.items()
    ]
