"""Scores as they are published: long tables, repeated runs, and means with their spread."""

import json
import re

import numpy as np
import pandas as pd
import pytest
import typer
from typer.testing import CliRunner

import bench
from bench._cli import compare as command
from bench._errors import InputError

RANDOM = np.random.default_rng(3)
WIDE = pd.DataFrame(
    (RANDOM.uniform(0.1, 0.3, (9, 3)) + np.array([0.1, 0, 0.02])).round(4),
    index=pd.Index([f"set {number}" for number in range(9)], name="dataset"),
    columns=pd.Index(["tree", "knn", "svm"], name="model"),
)
EXPECTED = bench.compare(WIDE, higher_is_better=False)
LONG = WIDE.T.stack().rename("error").reset_index()
# The runs scatter so widely that any one of them ranks the methods in another way.
SCATTER = RANDOM.uniform(-0.09, 0.09, len(LONG)).round(4)
RUNS = pd.concat(
    [LONG.assign(seed=7, error=LONG.error + SCATTER), LONG.assign(seed=3, error=LONG.error - SCATTER)]
)
METRICS = LONG.assign(seconds=RANDOM.uniform(1, 90, len(LONG)).round(1))
TIDY = METRICS.melt(["model", "dataset"], var_name="metric")
ODD_NAMES = LONG.set_axis(["who", "where", "error"], axis=1)


@pytest.fixture
def run(tmp_path):
    app = typer.Typer()
    app.command()(command.compare)

    def run(content, file="errors.csv", **options):
        path = tmp_path / file
        path.write_text(content if isinstance(content, str) else content.to_csv(index=False))
        flags = [f"--{key}={each}" for key, given in options.items() for each in np.atleast_1d(given)]
        return CliRunner().invoke(app, [str(path), "--format", "json", *flags], catch_exceptions=False)

    return run


FORMS = {
    "plain": (LONG, {}),
    "columns in another order": (LONG[["error", "dataset", "model"]], {}),
    "numbered rows": (LONG.rename_axis("").reset_index(), {}),
    "numbered tasks": (
        LONG.assign(dataset=LONG.dataset.str[4:].astype(int)).rename(columns={"dataset": "task_id"}),
        {},
    ),
    "runs": (RUNS, {}),
    "runs with ids": (RUNS.assign(job=[f"j{n}" for n in range(len(RUNS))], host="a"), {}),
    "a column of spreads": (LONG.assign(error_std=0.01), {}),
    "cells with spreads": (LONG.assign(error=LONG.error.map("{} ± 0.01".format)), {}),
    "several metrics": (METRICS, {"score": "Error"}),
    "a row for each metric": (TIDY, {"score": "error"}),
    "one unknown name": (LONG.rename(columns={"model": "who"}), {}),
    "unknown names": (ODD_NAMES, {"method": "who", "block": "where"}),
    "methods in rows": (WIDE.T.reset_index(), {"method": "model"}),
    "wide with runs": (
        RUNS.pivot_table("error", ["dataset", "seed"], "model", sort=False).reset_index(),
        {},
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_file_or_frame_gives_the_result_of_its_wide_form(form, run):
    table, options = FORMS[form]
    assert json.loads(run(table, **options).stdout) == EXPECTED
    assert bench.compare(table, higher_is_better=False, **options) == EXPECTED


def test_a_frames_index_may_name_the_methods_and_blocks():
    assert bench.compare(RUNS.set_index(["dataset", "model", "seed"])) == EXPECTED


@pytest.mark.parametrize(
    "cell",
    ["{} ± 0.01", "{}±0.01", "{} +/- 0.01", "{} (0.01)", "{} (±0.01)*", r"${} \pm 0.01$", "{} [0.1, 0.4]"],
)
def test_a_mean_with_its_spread_counts_as_the_mean(cell, run):
    table = WIDE.map(cell.format)
    assert json.loads(run(table.to_csv()).stdout) == bench.compare(table, higher_is_better=False) == EXPECTED
    assert json.loads(run(table.to_csv(sep=";").replace(".", ",")).stdout) == EXPECTED


def test_a_blocks_summary_is_left_out_but_a_method_called_mean_is_not(run):
    text = LONG.to_csv(index=False) + "tree,Average,0.3\nknn,Average,0.2\nsvm,Average,0.2\n"
    result = run(text.replace("knn", "mean"))
    assert json.loads(result.stdout.replace('"mean"', '"knn"')) == EXPECTED
    assert "Left out line 29" in result.stderr


def test_two_columns_can_name_a_method(run):
    both = pd.concat([LONG.assign(variant="none"), LONG.assign(variant="pca", error=LONG.error + 1)])
    with pytest.raises(InputError, match=r"differ in 'variant'.*--drop variant"):
        run(both)
    ranks = json.loads(run(both, method=["model", "variant"]).stdout)["mean_ranks"]
    assert ranks["tree / pca"] == pytest.approx(ranks["tree / none"] + 3)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (METRICS, "Set --score to one of 'error', 'seconds'"),
        (TIDY, "several metrics. Set --score to one of 'error', 'seconds'"),
        (ODD_NAMES, "long form. Set --method"),
        (LONG.drop(10), "'knn' has no score for 'set 1'"),
        (RUNS.assign(error=[None, *RUNS.error[1:]]), "line 2: column 'error' has no score"),
        (RUNS.rename(columns={"seed": "split"}).replace({7: "train", 3: "test"}), "differ in 'split'"),
        (METRICS.groupby("model")[["error", "seconds"]].mean().reset_index(), "seems to name the methods"),
    ],
)
def test_what_is_ambiguous_or_incomplete_is_refused(table, message, run):
    with pytest.raises(InputError, match=message):
        run(table)


@pytest.mark.parametrize(
    ("table", "warning"),
    [
        (LONG.rename(columns={"dataset": "fold"}), "not independent"),
        (RUNS[1:], "different numbers of runs in 'set 0'"),
    ],
)
def test_what_makes_the_answer_doubtful_is_said(table, warning, run):
    assert re.search(warning, run(table).stderr)


@pytest.mark.parametrize(
    ("name", "is_higher_better"),
    [
        ("test_accuracy", True),
        ("ROC-AUC", True),
        ("neg_log_loss", True),
        ("mean_test_neg_mean_squared_error", True),
        ("RMSE", False),
        ("negative log loss", False),
        ("fit_time", False),
    ],
)
def test_the_scores_name_gives_the_direction(name, is_higher_better, run):
    expected = bench.compare(WIDE, higher_is_better=is_higher_better)
    table = LONG.rename(columns={"error": name})
    # A score in the target's unit is pooled as a share.
    expected["relative"] = "squared" in name or name == "RMSE"
    assert json.loads(run(table, "scores.csv").stdout) == bench.compare(table)
    same = ("relative", "mean_ranks") if expected["relative"] else expected
    assert {key: bench.compare(table)[key] for key in same} == {key: expected[key] for key in same}
    expected = bench.compare(table)
    assert json.loads(run(WIDE.to_csv(), f"{name}.csv").stdout) == expected


@pytest.mark.parametrize("name", ["score", "utility", "error reduction", "1-auc", "accuracy loss", None])
def test_a_direction_that_no_name_gives_is_asked_for(name, run):
    table = LONG.rename(columns={"error": name}) if name else WIDE.reset_index()
    with pytest.raises(InputError, match="Add --higher-is-better or --lower-is-better"):
        run(table, "scores.csv")
    with pytest.raises(InputError, match="Set higher_is_better"):
        bench.compare(table)


def test_dollars_are_not_averaged_with_auc():
    is_price = LONG.dataset.isin(["set 0", "set 1", "set 2"])
    mixed = LONG.drop(columns="error").assign(metric=np.where(is_price, "rmse", "auc"))
    results = [
        bench.compare(mixed.assign(value=np.where(is_price, unit * LONG.error, 1 - LONG.error)), rope=0.01)
        for unit in (1, 1e6)
    ]
    assert results[0]["relative"]
    assert results[0]["mean_ranks"] == EXPECTED["mean_ranks"]
    gains = [[row["gain"] for row in result["control"]["comparisons"]] for result in results]
    assert gains[0] == pytest.approx(gains[1])
    unnamed = WIDE.mul(np.where(np.arange(9) < 3, 1e6, 1), axis=0)
    assert bench.compare(unnamed, higher_is_better=False)["relative"]
