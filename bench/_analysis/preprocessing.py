"""Pre-processing as a factor: each variant against its basic learner, and the first paper's Table 4."""

from __future__ import annotations

from collections import defaultdict
from statistics import fmean

from bench._analysis.names import Row

_REVERSED = {"better": "worse", "worse": "better", "tie": "tie", None: None}


def effects(dataset_scores: list[Row], dataset_tests: list[Row]) -> list[Row]:
    """The rows of run_effects."""
    scores = {(row["family"], row["dataset"], row["learner"], row["variant"]): row for row in dataset_scores}
    groups: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for pair in dataset_tests:
        if pair["family"] != "variants" or "none" not in (pair["variant_a"], pair["variant_b"]):
            continue
        test = _reversed(pair) if pair["variant_a"] == "none" else pair
        cell, variant = (test["dataset"], test["learner_a"]), test["variant_a"]
        own, basic = (scores["variants", *cell, name] for name in (variant, "none"))
        # The scores behind the pair's verdict are those on the splits that all pipelines have.
        judged, judged_basic = (scores.get(("all", *cell, name), {}) for name in (variant, "none"))
        row = test | own | {"basic_error": basic["error"], "reduction": 0.0 - test["error_difference"]}
        row |= {"score": judged.get("score"), "basic_score": judged_basic.get("score")}
        groups[cell].append(row | {"basic_failures": basic["failures"]})
    for rows in groups.values():
        best = min(rows, key=lambda row: (row["rank"], row["mean_rank"]))
        for row in rows:
            row["best_variant"] = row is best
    return [row for rows in groups.values() for row in rows]


def step_effects(dataset_scores: list[Row], dataset_tests: list[Row]) -> list[Row]:
    """The rows of run_step_effects: the pairs of one learner's variants that differ in a single step."""
    failures = {
        (row["dataset"], row["learner"], row["variant"]): row["failures"]
        for row in dataset_scores
        if row["family"] == "variants"
    }
    rows = []
    for pair in dataset_tests:
        if pair["family"] != "variants" or pair.get("gain") is None:
            continue
        test = pair if len(_steps(pair["variant_a"])) > len(_steps(pair["variant_b"])) else _reversed(pair)
        cell, variant, without = (test["dataset"], test["learner_a"]), test["variant_a"], test["variant_b"]
        steps = _steps(variant)
        added = [
            step for place, step in enumerate(steps) if steps[:place] + steps[place + 1 :] == _steps(without)
        ]
        if added:
            names = {"learner": cell[1], "step": added[0], "variant": variant, "without": without}
            rows.append(test | names | {"failures": failures[*cell, variant] + failures[*cell, without]})
    return rows


def _steps(variant: str) -> list[str]:
    return [] if variant == "none" else variant.split("+")


def _reversed(pair: Row) -> Row:
    """The same test with a and b swapped."""
    swapped = {
        f"{name}_{new}": pair[f"{name}_{old}"] for name in ("learner", "variant") for old, new in ("ab", "ba")
    }
    swapped |= {name: _REVERSED[pair.get(name)] for name in ("verdict", "holm_verdict", "paper_verdict")}
    swapped |= {name: 0.0 - pair[name] for name in ("gain", "error_difference") if pair.get(name) is not None}
    return pair | swapped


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
        if row.get("holm_verdict") is not None:
            tested[row["learner"], row["variant"]].append(row)
            if row["best_variant"]:
                tested[row["learner"], "any"].append(row)
    return counts + [
        {
            "learner": learner,
            "variant": variant,
            "datasets": len(rows),
            "mean_reduction": fmean(row["reduction"] for row in rows),
            "improved": sum(row["holm_verdict"] == "better" for row in rows),
            "worsened": sum(row["holm_verdict"] == "worse" for row in rows),
            "paper_improved": sum(row["paper_verdict"] == "better" for row in rows),
            "paper_worsened": sum(row["paper_verdict"] == "worse" for row in rows),
        }
        for (learner, variant), rows in tested.items()
    ]
