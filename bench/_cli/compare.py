"""`benchgrid compare`: the tests across blocks for a file of scores."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Annotated, Any

import typer

from bench._cli import options
from bench._cli.terminal import print_table, say
from bench._errors import InputError
from bench._stats import ALPHA
from bench._wording import counted, listed, p_clause, p_value, posterior_percent

_SETTINGS = (
    "method|block|score|drop|numeric|member|sheet|encoding|separator|decimal|skip_rows|skip_footer|header"
)
_QUOTED_SETTING = re.compile(rf"`(?P<key>{_SETTINGS})(?:: \[?(?P<value>[^`\]]*)\]?)?`")
# The command has no option for these two settings.
_ADVICE_WITHOUT_OPTION = re.compile(r", or set `(missing|categorical): [^`]*`")


def compare(
    context: typer.Context,
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="A column per method, or a row per method and block.")
    ],
    higher_is_better: Annotated[
        bool | None,
        typer.Option("--higher-is-better/--lower-is-better", help="Needed unless the score's name tells."),
    ] = None,
    output: options.Output = "table",
    control: Annotated[
        str | None, typer.Option(metavar="METHOD", help="Compare every other method with this one.")
    ] = None,
    rope: Annotated[
        float | None, typer.Option(help="The largest difference in score that counts as equal.")
    ] = None,
    method: Annotated[
        list[str] | None, options.setting("Names the methods. Repeat to join.", "COLUMN")
    ] = None,
    block: Annotated[list[str] | None, options.setting("Names the blocks. Repeat to join.", "COLUMN")] = None,
    score: Annotated[str | None, options.setting("Holds the score, in a long table.", "COLUMN")] = None,
    drop: options.Drop = None,
    numeric: Annotated[
        list[str] | None, options.setting("Read as scores, whatever it looks like.", "COLUMN")
    ] = None,
    member: options.Member = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    separator: options.Separator = None,
    decimal: options.DecimalMark = None,
    skip_rows: options.SkipRows = None,
    skip_footer: options.SkipFooter = None,
    header: options.Header = None,
) -> None:
    """Test which methods differ in any table of scores: Friedman, Nemenyi, and Wilcoxon with Holm."""
    from bench._analysis.compare import compare as compare_scores
    from bench._analysis.long_scores import ScoreOptions
    from bench._analysis.score_file import has_units, read_scores, require_one_direction, with_direction
    from bench._diagnostics import Diagnostics
    from bench._formats.detect import read_file
    from bench._settings import validate

    read_options = validate(ScoreOptions, options.given(context, ScoreOptions), file)
    file_diagnostics, score_diagnostics = Diagnostics(), Diagnostics()
    try:
        raw = read_file(file, read_options, file_diagnostics)
        scores = read_scores(raw, read_options, score_diagnostics)
        if higher_is_better is None:
            scores, higher_is_better = with_direction(
                scores, "Add --higher-is-better or --lower-is-better.", file.stem
            )
        else:
            require_one_direction(scores, "Leave out the direction, and each gets its own.")
    except InputError as error:
        raise InputError(_as_options(str(error))) from None
    for note in score_diagnostics.notes:
        say(_as_options(note))
    for note in file_diagnostics.notes:
        say(f"Note: {_as_options(note)}")
    for warning in score_diagnostics.warnings:
        say(f"Warning: {_as_options(warning)}")
    try:
        result = compare_scores(
            scores,
            higher_is_better=higher_is_better,
            control=control,
            rope=rope,
            has_units=has_units(scores, file.stem),
        )
    except InputError as error:
        raise InputError(f"{file}: {error}") from None
    if output != "json" and "metrics" in scores.attrs:
        print(f"The blocks have different metrics: {listed(sorted(set(scores.attrs['metrics'])))}.")
    if output == "json":
        typer.echo(json.dumps(result, indent=2))
    else:
        _print_comparison(result, higher_is_better)


def _as_options(message: str) -> str:
    """Spell the settings that a reader's message quotes, such as `sheet: 2024`, as this command's options."""
    return _QUOTED_SETTING.sub(_option_of, _ADVICE_WITHOUT_OPTION.sub("", message))


def _option_of(setting: re.Match[str]) -> str:
    option = f"--{setting['key'].replace('_', '-')}"
    if setting["key"] == "header":
        return "--no-header" if setting["value"] == "false" else option
    return option if setting["value"] is None else f"{option} {setting['value']}"


def _print_comparison(result: dict[str, Any], higher_is_better: bool) -> None:
    """Print the verdict, the ranking, the comparison with the control, and the tests of all pairs."""
    ranks, friedman = result["mean_ranks"], result["friedman"]
    print(
        f"{len(ranks)} methods over {result['blocks']:,} blocks; "
        f"{'higher' if higher_is_better else 'lower'} scores are better."
    )
    if result["relative"]:
        print("Each score counts as a share of its block's mean, so that no block's unit decides.")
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
    """Say which method ranks first, and which are ruled out as the best."""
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
    """Print each method's mean rank and, where they exist, its verdict and its Elo rating."""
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


def _verdict_against_control(row: dict[str, Any]) -> str:
    if row["verdict"] == "tie":
        return "real, but within the rope" if row["adjusted_p"] <= ALPHA else "no clear difference"
    return row["verdict"] or "too few blocks"


def _print_control(control: dict[str, Any]) -> None:
    """Print each method's gain over the control, with its test and its posterior probabilities."""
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
            _verdict_against_control(row),
            *(posterior_percent(row[f"chance_{outcome}"]) for outcome in ("better", "equal", "worse")),
        ]
        for row in control["comparisons"]
    ]
    print_table(["Method", "Mean gain", "Interval", "p", "Verdict", "Better", "Equal", "Worse"], rows)
