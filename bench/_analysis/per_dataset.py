"""The verdicts within each data set, and the papers' tests of all pairs beside them."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from bench._analysis.grid import ResultGrid, SplitGroup, mean_of_known
from bench._analysis.names import PipelineName, Row, pipeline_rows
from bench._analysis.standing import Standing, score_columns, stored_pairs
from bench._arrays import Array
from bench._stats import ranks
from bench._stats.all_pairs import SplitTests, split_tests, unbeaten
from bench._stats.level import LEVEL

_VERDICTS = {1: "better", 0: "tie", -1: "worse"}
_QUARTILES = {"min": 0, "q1": 0.25, "median": 0.5, "q3": 0.75, "max": 1}


def dataset_standings(grid: ResultGrid, control: PipelineName | None) -> dict[str, Standing]:
    """For each data set on which a job succeeded."""
    standings = {}
    for dataset, name in enumerate(grid.datasets):
        if group := grid.group(dataset, np.flatnonzero(grid.earned[dataset].any(axis=1)).tolist()):
            ranked = np.array(group.members)[group.of(grid.earned).any(axis=1)].tolist()
            if ranked:
                standings[name] = Standing.of([group.only(ranked)], control)
    return standings


def per_dataset(
    grid: ResultGrid, standings: dict[str, Standing], control: PipelineName | None
) -> tuple[list[Row], list[Row]]:
    """The rows of run_dataset_scores and of run_dataset_tests."""
    scores: list[Row] = []
    pairs: list[Row] = []
    for family, group in _groups(grid, standings):
        standing = standings.get(group.name)
        shared: Row = {"dataset": group.name, "family": family, "iterations": len(group.iterations)}
        tests = None
        if len(group.members) > 1 and len(group.iterations) > 1:
            tests = split_tests(group.splits)
            shared |= {"friedman_statistic": tests.friedman.statistic, "friedman_p": tests.friedman.p}
        columns = _scores(group, tests)
        if standing and family == "all":
            columns |= standing.columns() | {"beats_no_skill": _beats_no_skill(group)}
        scores += [shared | row for row in pipeline_rows(group.pipelines, columns)]
        pairs += [shared | row for row in _pairs(group, tests, standing, control)]
    for dataset, name in enumerate(grid.datasets):
        ranked = standings[name].block[0].members if name in standings else []
        # Without a standing, only those that never succeeded can be said to be out.
        left_out = np.flatnonzero(grid.has_result[dataset].any(axis=1) & ~grid.earned[dataset].any(axis=1))
        if name in standings:
            left_out = np.setdiff1d(np.flatnonzero(grid.has_result[dataset].any(axis=1)), ranked)
        scores += [
            {"dataset": name, "family": "all"} | row for row in unranked(grid, [dataset], left_out.tolist())
        ]
    return scores, pairs


def unranked(grid: ResultGrid, datasets: list[int], members: list[int]) -> list[Row]:
    """The rows of pipelines that have no score of their own to be ranked by."""
    cells = np.ix_(datasets, members)
    errors = mean_of_known(mean_of_known(grid["error"][cells]), axis=0)
    failed = grid["failed"][cells]
    columns = {
        "error": errors,
        "accuracy": 1 - errors,
        "failures": (failed == 1).sum(axis=(0, 2)),
        "unscored": ((failed == 0) & ~grid.earned[cells]).sum(axis=(0, 2)),
    }
    rows = pipeline_rows([grid.pipelines[member] for member in members], columns)
    return [row | {"metric": grid.metric.name, "among_best": False} for row in rows]


def _groups(grid: ResultGrid, standings: dict[str, Standing]) -> Iterator[tuple[str, SplitGroup]]:
    variants: dict[str, list[int]] = {}
    for place, pipeline in enumerate(grid.pipelines):
        variants.setdefault(pipeline.learner, []).append(place)
    families = [("basic", grid.basic), *(("variants", members) for members in variants.values())]
    for dataset, name in enumerate(grid.datasets):
        if name in standings:
            yield "all", standings[name].block[0]
        for family, members in families:
            group = grid.group(dataset, members)
            if group and (family != "variants" or len(group.members) > 1):
                yield family, group


def _scores(group: SplitGroup, tests: SplitTests | None) -> dict[str, Array]:
    losses, k = group.splits.losses, len(group.members)
    scores = group.grid.sign * losses
    columns = score_columns([group]) | {
        "rank": ranks.race_places(ranks.rank_rows(losses.mean(axis=1))),
        "mean_rank": ranks.rank_rows(losses.T).mean(axis=0),
    }
    for name, values in (("error", group["error"]), ("score", scores)):
        quartiles = np.quantile(values, list(_QUARTILES.values()), axis=1)
        columns |= {f"{name}_{part}": value for part, value in zip(_QUARTILES, quartiles, strict=True)}
    if len(group.iterations) > 1:
        columns["score_sd"] = scores.std(axis=1, ddof=1)
    if tests:
        has_success = group.of(group.grid.earned).any(axis=1)
        columns["among_best"] = unbeaten(tests.holm_verdict, k) & has_success
        columns["paper_among_best"] = unbeaten(tests.paper_verdict, k) & has_success
    return columns


def _beats_no_skill(group: SplitGroup) -> Array:
    """Each pipeline has its try at beating guessing, so the level is shared among them."""
    p = np.full(len(group.members), np.nan)
    if not np.isnan(group.no_skill).any():
        p = group.splits.beats_p(group.no_skill)
    return np.array([None if np.isnan(each) else bool(each * len(p) <= LEVEL) for each in p], dtype=object)


def _pairs(
    group: SplitGroup, tests: SplitTests | None, standing: Standing | None, control: PipelineName | None
) -> Iterator[Row]:
    pipelines, errors = group.pipelines, group["error"].mean(axis=1)
    error_gaps, _ = ranks.difference(errors[:, None], errors)
    for pair, first, second in stored_pairs(pipelines, control):
        a, b = pipelines[first], pipelines[second]
        row = a.columns("_a") | b.columns("_b") | {"error_difference": float(error_gaps[first, second])}
        if standing:
            row |= standing.verdict(a, b)
        if tests:
            row |= {
                "rank_sum_gap": float(tests.rank_sum_gap[pair]),
                "paper_p": float(tests.paper_p[pair]),
                "paper_verdict": _VERDICTS[tests.paper_verdict[pair]],
                "corrected_p": float(tests.corrected_p[pair]),
                "corrected_holm_p": float(tests.corrected_holm_p[pair]),
                "holm_verdict": _VERDICTS[tests.holm_verdict[pair]],
            }
        yield row
