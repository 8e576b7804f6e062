"""What `benchgrid compare` prints for people."""

from __future__ import annotations

from typing import Any

from bench._cli.terminal import print_table
from bench._wording import chance, counted, listed, p_clause, p_value


def print_comparison(result: dict[str, Any], higher_is_better: bool) -> None:
    ranks, friedman = result["mean_ranks"], result["friedman"]
    print(
        f"{len(ranks)} methods over {result['blocks']:,} blocks; "
        f"{'higher' if higher_is_better else 'lower'} scores are better."
    )
    if result["relative"]:
        print("Each score counts as a share of its block's mean, so that no target's unit decides.")
    print(_verdict(result), end="\n\n")
    _print_ranking(result)
    if result["control"]:
        _print_control(result["control"])
    print(
        "\nAll pairs, as papers report them. These tests allow for every pair at once, so they find fewer "
        f"differences.\nFriedman: chi-square {friedman['statistic']:.2f}, {p_clause(friedman['p'])} "
        f"(Iman-Davenport: {p_clause(result['iman_davenport']['p'])}). "
        f"Nemenyi's critical difference: {result['critical_difference']:.2f}."
    )
    if result["decided_by"] == "nemenyi":
        print(
            "Wilcoxon's test with Holm's adjustment has too few blocks to decide; "
            f"needs {result['blocks_needed']}."
        )
    rows = [
        [pair["a"], pair["b"], p_value(pair["wilcoxon_holm_p"]), p_value(pair["nemenyi_p"])]
        for pair in result["pairs"]
    ]
    print_table(["A", "B", "Wilcoxon-Holm p", "Nemenyi p"], rows)


def _verdict(result: dict[str, Any]) -> str:
    ranks, among_best = result["mean_ranks"], result["among_best"]
    first = [name for name, rank in ranks.items() if rank == min(ranks.values())]
    lead = f"{first[0]} ranks first." if len(first) == 1 else f"{listed(first)} tie for first place."
    if among_best is None:
        return f"{lead} It takes {counted(result['blocks_to_rule_out'], 'block')} to rule any method out."
    if ruled_out := [name for name in ranks if name not in among_best]:
        return (
            f"{lead} By Wilcoxon's test against the best, {listed(among_best, 20)} may be the best, and "
            f"{listed(ruled_out, 20)} {'is' if len(ruled_out) == 1 else 'are'} ruled out."
        )
    return f"{lead} Wilcoxon's test against the best rules no method out."


def _print_ranking(result: dict[str, Any]) -> None:
    names = list(result["mean_ranks"])
    columns = {"Method": names, "Mean rank": [f"{rank:.2f}" for rank in result["mean_ranks"].values()]}
    if result["among_best"] is not None:
        columns["Among the best"] = ["yes" if name in result["among_best"] else "no" for name in names]
    if result["elo"]:
        ratings = [result["elo"][name] for name in names]
        columns["Elo (95% interval)"] = [
            "{rating:.0f} ({low:.0f} to {high:.0f})".format(**elo) for elo in ratings
        ]
    print_table(list(columns), zip(*columns.values(), strict=True))


def _print_control(control: dict[str, Any]) -> None:
    print(
        f"\nAgainst {control['name']}, by the same test. The chances are from the "
        f"Bayesian signed-rank test,\nin which differences of up to {control['rope']:g} count as equal."
    )
    rows = [
        [
            row["method"],
            f"{row['gain']:+.4g}",
            "" if row["verdict"] is None else "{gain_low:+.3g} to {gain_high:+.3g}".format(**row),
            p_value(row["adjusted_p"]),
            {"tie": "no clear difference", None: "too few blocks"}.get(row["verdict"], row["verdict"]),
            *(chance(row[f"chance_{outcome}"]) for outcome in ("better", "equal", "worse")),
        ]
        for row in control["comparisons"]
    ]
    print_table(["Method", "Mean gain", "Interval", "p", "Verdict", "Better", "Equal", "Worse"], rows)
