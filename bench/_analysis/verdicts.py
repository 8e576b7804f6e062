"""The tables of verdicts that follow from one run's own results."""

from __future__ import annotations

import json

from bench._analysis import rankings
from bench._analysis.baselines import baselines
from bench._analysis.control import against_control, find_control
from bench._analysis.failures import failures_by_cause, warnings_by_cause
from bench._analysis.grid import ResultGrid
from bench._analysis.names import Row
from bench._analysis.per_dataset import dataset_standings, per_dataset
from bench._analysis.predictions import leaders_predictions
from bench._analysis.preprocessing import effect_counts, effects, step_effects
from bench._store.scores import run_metric


def verdict_tables(grid: ResultGrid) -> dict[str, list[Row]]:
    asked = json.loads(grid.stored.run["compare"] or "{}")
    control = find_control(asked.get("control"), grid.pipelines)
    by_dataset = dataset_standings(grid, control)
    scores, tests = per_dataset(grid, by_dataset, control)
    effect_rows = effects(scores, tests)
    curves, confusions = leaders_predictions(grid, by_dataset)
    tables: dict[str, list[Row]] = {
        "run_dataset_scores": scores,
        "run_dataset_tests": tests,
        "run_effects": effect_rows,
        "run_effect_counts": effect_counts(scores, effect_rows),
        "run_step_effects": step_effects(scores, tests),
        "run_curves": curves,
        "run_confusions": confusions,
        "run_baselines": baselines(grid, by_dataset, scores, confusions),
        "run_failures": failures_by_cause(grid),
        "run_warnings": warnings_by_cause(grid),
    }
    tables |= {
        f"run_{name}": [] for name in ("rankings", "comparisons", "overall_tests", "bars", "control_tests")
    }
    main = rankings.overall_standing(grid, "all", control)
    basic = main if grid.basic == grid.everything else rankings.overall_standing(grid, "basic", control)
    for family, standing in (("all", main), ("basic", basic)):
        tables["run_rankings"] += rankings.ranking_rows(grid, family, standing)
        if main and standing:
            for name, rows in rankings.across_datasets(family, standing, main, by_dataset, control).items():
                tables[name] += rows
    # A rope is in the units of the study's own metric.
    rope = (
        asked.get("rope") if grid.metric.id == run_metric(grid.stored.home, grid.stored.run_id).id else None
    )
    if main and rope is not None and asked.get("control") is None:
        control = main.pipelines[0]
    if main and control:
        for dataset, standing in [(None, main), *by_dataset.items()]:
            rows = against_control(standing, control, rope or 0.0)
            tables["run_control_tests"] += [row | {"dataset": dataset} for row in rows]
    return tables
