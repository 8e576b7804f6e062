"""`benchgrid init`: the study that it writes for a table."""

import os
import pty
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import bench
from bench._cli.app import app
from bench._study.loading import load_study
from bench._yaml import parse_yaml

ROWS = 200


def table(labels=("a", "b"), **columns):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(ROWS, 3)).round(3), columns=["u", "v", "w"])
    return frame.assign(**columns, y=random.permutation(np.resize(labels, ROWS)))


@pytest.fixture
def init(tmp_path):
    def init(frame, *options, target="y"):
        frame.to_csv(tmp_path / "my table.csv", index=False)
        words = ["init", str(tmp_path / "my table.csv"), "--target", target, *map(str, options)]
        printed = CliRunner().invoke(app, words, catch_exceptions=False).stdout
        path = tmp_path / printed.splitlines()[-1]
        return load_study(path).study, path

    return init


@pytest.mark.parametrize(
    ("labels", "metric"),
    [("ab", "error"), ("aaaaaaaaab", "auc"), ("abc", "error"), ("aaaaabc", "auc")],
)
def test_the_metric_is_the_one_that_a_run_would_take(init, labels, metric):
    study, path = init(table(list(labels)))
    assert (study.metric.name, study.resampling.stratify) == (metric, True)
    assert bool(study.threshold) == (metric == "auc")
    assert study.learners[0].name == "baseline"
    assert path.name == "my-table.yaml"


@pytest.mark.parametrize("columns", [3, 101])
def test_it_writes_the_portfolio_and_explains_a_table_that_is_not_too_wide(init, columns):
    study, path = init(
        table(**{f"x{place}": np.random.default_rng(place + 1).random(ROWS) for place in range(columns - 3)})
    )
    assert study.learners[-1].use == study.compare.control == "portfolio"
    assert study.explain.importance == (columns == 3)
    assert "explain: {importance: true}" in path.read_text()


def test_ids_go_and_the_duplicates_that_they_hid_are_grouped(init):
    study, path = init(pd.concat([table()] * 2).assign(row_id=range(2 * ROWS)))
    assert (study.datasets[0].drop, study.datasets[0].duplicates) == (("row_id",), "group")
    assert "200 of 400 rows are duplicates" in path.read_text()
    assert bench.plan(path).warnings == []


def test_rows_of_one_patient_stay_together(init):
    frame = table(patient_id=np.arange(ROWS) // 4)
    frame["y"] = frame["y"].to_numpy()[frame["patient_id"]]
    assert init(frame)[0].resampling.groups == "patient_id"


def test_a_trend_gets_splits_in_time(init):
    frame = table(when=pd.date_range("2024-01-01", periods=ROWS))
    study, path = init(frame.assign(y=frame["u"] + np.arange(ROWS) / 50))
    assert (study.resampling.kind, study.resampling.column) == ("time", "when")
    assert bench.plan(path).jobs


def test_a_marked_test_set_is_the_split(init):
    study, path = init(table(part=["train"] * 150 + ["test"] * 50))
    assert bench.plan(path).jobs == len(study.learners)


def test_a_question_names_the_options_that_answer_it(init):
    frame = table().assign(refund=lambda frame: frame["y"] == "a")
    with pytest.raises(bench.InputError, match=r"(?s)--keep refund.*--drop refund"):
        init(frame)
    assert init(frame, "--drop", "refund")[0].datasets[0].drop == ("refund",)


def test_at_a_terminal_it_asks_and_writes_the_answers(tmp_path, home):
    table().assign(refund=lambda frame: frame["y"] == "a").to_csv(tmp_path / "t.csv", index=False)
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"y\n9\n2\n")
    subprocess.run(
        [sys.executable, "-m", "bench", "init", tmp_path / "t.csv"], stdin=terminal, check=True, timeout=60
    )
    os.close(keyboard)
    os.close(terminal)
    [dataset] = load_study(tmp_path / "t.yaml").study.datasets
    assert (dataset.target, dataset.drop) == ("y", ("refund",))


@pytest.mark.parametrize(
    ("amounts", "metric"),
    [
        (np.random.default_rng(1).lognormal(12, size=ROWS).round(), "rmse"),
        (np.random.default_rng(1).poisson(10, size=ROWS), "rmse"),
        (np.arange(ROWS) % 25, "error"),
    ],
    ids=["prices", "counts", "numbered classes"],
)
def test_a_continuous_target_gets_a_study_of_regression(init, amounts, metric):
    study, _ = init(table().assign(y=amounts))
    assert (study.metric.name, study.resampling.stratify) == (metric, metric != "rmse")


def test_awkward_names_and_labels_stay_text(init):
    name = "résultat: #1, [x]"
    study, _ = init(table(["2.10", "2.1", "2.1"], no=range(ROWS)).rename(columns={"y": name}), target=name)
    assert (study.datasets[0].target, study.datasets[0].positive, study.datasets[0].drop) == (
        name,
        "2.10",
        ("no",),
    )


def test_it_overwrites_nothing(init, tmp_path):
    _, path = init(table())
    path.write_text("mine")
    with pytest.raises(bench.InputError, match="init overwrites nothing"):
        init(table())
    assert path.read_text() == "mine"
    study, _ = init(table(), "--output", tmp_path / "studies" / "other.yaml")
    assert study.datasets[0].path.samefile(tmp_path / "my table.csv")


def test_a_setting_that_a_message_asks_for_can_be_given(init):
    frame = table(age=["unknown", *(20 + row % 40 for row in range(ROWS - 1))])
    with pytest.raises(bench.InputError, match=r"--set 'missing: \[unknown\]'"):
        init(frame)
    _, path = init(frame, "--set", "missing: ['unknown']")
    assert parse_yaml(path.read_bytes(), path)["datasets"][0]["missing"] == ["unknown"]
