"""`benchgrid init`: the study that it writes for a table."""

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
    [("ab", "auc"), ("aaaaaaaaab", "pr_auc"), ("abc", "accuracy"), ("aaaaabc", "balanced_accuracy")],
)
def test_the_metric_suits_the_class_balance(init, labels, metric):
    study, path = init(table(list(labels)))
    assert (study.metric.name, study.resampling.stratify) == (metric, True)
    assert study.learners[0].name == "baseline"
    assert path.name == "my-table.yaml"


@pytest.mark.parametrize("columns", [3, 101])
def test_it_mixes_its_learners_and_explains_a_table_that_is_not_too_wide(init, columns):
    study, path = init(
        table(**{f"x{place}": np.random.default_rng(place + 1).random(ROWS) for place in range(columns - 3)})
    )
    assert {"mlp", "ensemble"} <= {each.use for each in study.learners}
    assert study.explain.importance == (columns == 3)
    assert "explain: {importance: true}" in path.read_text()


def test_ids_go_and_the_duplicates_that_they_hid_are_grouped(init):
    study, path = init(pd.concat([table()] * 2).assign(row_id=range(2 * ROWS)))
    assert (study.datasets[0].drop, study.datasets[0].duplicates) == (("row_id",), "group")
    assert "200 rows are copies" in path.read_text()
    assert bench.plan(path).warnings == []


def test_rows_of_one_patient_stay_together(init):
    assert init(table(patient_id=np.arange(ROWS) // 4))[0].resampling.groups == "patient_id"


def test_the_time_split_that_it_hints_at_works(init):
    days = pd.date_range("2024-01-01", periods=ROWS)
    _, path = init(table(start=days.strftime("%d:%m:00"), date_of_birth=days, when=days))
    path.write_text(path.read_text().replace("\nresampling:", "\n#").replace("# resampling:", "resampling:"))
    assert load_study(path).study.resampling.column == "when"
    assert bench.plan(path).jobs


def test_a_marked_test_set_is_the_split(init):
    study, path = init(table(part=["train"] * 150 + ["test"] * 50))
    assert bench.plan(path).jobs == len(study.learners)


def test_a_leak_is_dropped_with_its_reason(init):
    study, path = init(table().assign(refund=lambda frame: frame["y"] == "a"))
    assert "'refund': gives the target away" in path.read_text()
    assert study.datasets[0].drop == ("refund",)


@pytest.mark.parametrize(
    ("amounts", "metric"),
    [
        (np.random.default_rng(1).lognormal(12, size=ROWS).round(), "rmse"),
        (np.random.default_rng(1).poisson(10, size=ROWS), "rmse"),
        (np.arange(ROWS) % 25, "accuracy"),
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
    with pytest.raises(bench.InputError, match=r"(?s)`missing: \['unknown'\]`.*--set 'KEY: VALUE'"):
        init(frame)
    _, path = init(frame, "--set", "missing: ['unknown']")
    assert parse_yaml(path.read_bytes(), path)["datasets"][0]["missing"] == ["unknown"]


def test_numbered_kinds_become_categories(home, tmp_path):
    random = np.random.default_rng(0)
    kinds = random.integers(20, size=400)
    frame = pd.DataFrame({"category_id": kinds, "grid": random.integers(9, size=400), "y": kinds % 3 == 1})
    frame.assign(y=frame["y"] ^ (random.random(400) < 0.15)).to_csv(tmp_path / "t.csv", index=False)
    assert CliRunner().invoke(app, ["init", str(tmp_path / "t.csv"), "--target", "y"]).exit_code == 0
    assert load_study(tmp_path / "t.yaml").study.datasets[0].categorical == ("category_id",)
