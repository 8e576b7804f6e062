"""The tests within one data set: the first paper's procedure, and the corrected t-test beside it."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from bench._analysis.grid import Group, ResultGrid
from bench._analysis.intervals import error_interval
from bench._analysis.names import Row
from bench._arrays import Bools, Floats, Ints
from bench._stats import ranks
from bench._stats.all_pairs import SplitTests, split_tests

VERDICTS = {1: "better", 0: "tie", -1: "worse"}


def per_dataset(grid: ResultGrid) -> tuple[list[Row], list[Row]]:
    """The rows of run_dataset_scores and of run_dataset_tests."""
    scores: list[Row] = []
    pairs: list[Row] = []
    for family, group in _groups(grid):
        shared = {"dataset": group.name, "family": family, "iterations": len(group.iterations)}
        tests = None
        if len(group.members) > 1 and len(group.iterations) > 1:
            tests = split_tests(group.errors)
            shared |= {"friedman_statistic": tests.friedman.statistic, "friedman_p": tests.friedman.p}
        scores += [shared | row for row in _scores(group, tests)]
        pairs += [shared | row for row in _pairs(group, tests)]
    return scores, pairs


def _groups(grid: ResultGrid) -> Iterator[tuple[str, Group]]:
    variants: dict[str, list[int]] = {}
    for place, pipeline in enumerate(grid.pipelines):
        variants.setdefault(pipeline.learner, []).append(place)
    families = [("all", grid.everything), ("basic", grid.basic)]
    families += [("variants", members) for members in variants.values()]
    for dataset in range(len(grid.datasets)):
        for family, members in families:
            group = grid.group(dataset, members)
            if group and (family != "variants" or len(group.members) > 1):
                yield family, group


def _scores(group: Group, tests: SplitTests | None) -> Iterator[Row]:
    errors, k = group["error"], len(group.members)
    mean, low, high = error_interval([group])
    quartiles = np.quantile(errors, [0, 0.25, 0.5, 0.75, 1], axis=1)
    columns = {
        "error": mean,
        "error_low": low,
        "error_high": high,
        **dict(
            zip(("error_min", "error_q1", "error_median", "error_q3", "error_max"), quartiles, strict=True)
        ),
        "rank": places(ranks.rank_rows(mean)),
        "mean_rank": ranks.rank_rows(errors.T).mean(axis=0),
        "failures": group["failed"].sum(axis=1).astype(int),
    }
    if tests:
        columns["among_best"] = _unbeaten(tests.holm_verdict, k)
        columns["paper_among_best"] = _unbeaten(tests.paper_verdict, k)
    for place, pipeline in enumerate(group.pipelines):
        yield pipeline.columns() | {name: values[place].item() for name, values in columns.items()}


def places(ranked: Floats) -> Ints:
    """Places as in a race: those who tie share the best of theirs."""
    return np.asarray(1 + (ranked[:, None] > ranked).sum(axis=1))


def _unbeaten(verdict: Ints, k: int) -> Bools:
    first, second = np.triu_indices(k, 1)
    return np.asarray(~np.isin(np.arange(k), np.concatenate([second[verdict > 0], first[verdict < 0]])))


def _pairs(group: Group, tests: SplitTests | None) -> Iterator[Row]:
    columns = {"error_difference": ranks.pair_differences(group["error"].T)[0].mean(axis=1).tolist()}
    if tests:
        for name in ("rank_sum_gap", "paper_p", "corrected_p", "corrected_holm_p"):
            columns[name] = getattr(tests, name).tolist()
        for name in ("verdict", "paper_verdict"):
            columns[name] = [
                VERDICTS[sign] for sign in getattr(tests, name if "_" in name else "holm_verdict").tolist()
            ]
    pipelines = group.pipelines
    for pair, (first, second) in enumerate(zip(*np.triu_indices(len(pipelines), 1), strict=True)):
        names = pipelines[first].columns("_a") | pipelines[second].columns("_b")
        yield names | {name: values[pair] for name, values in columns.items()}
