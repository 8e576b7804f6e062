"""Splits that the data dictates: by time, by a fixed holdout, by duplicate rows, and a publisher's own."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import TimeSeriesSplit

from bench._datasets.build import build_table
from bench._datasets.prepare import fetch
from bench._datasets.table import DUPLICATES, TIME, Table
from bench._diagnostics import Diagnostics
from bench._errors import InputError
from bench._formats.options import ReadOptions
from bench._formats.raw_table import RawTable
from bench._sources.requirements import SplitRequirements
from bench._sources.spec import DatasetSpec
from bench._study.resampling import Resampling
from bench._study.splits import inner_folds, outer_split, plan_splits
from tests.support.jobs import table_of
from tests.support.needs import shared
from tests.support.studies import compute, rows, write_study


def blank(count, **set_aside):
    return table_of(np.zeros((count, 1)), np.arange(count) % 2, **set_aside)


@pytest.fixture
def splits(tmp_path, home):
    """The splits of a table with the given column, and its summary."""

    def splits(column, dataset=None, /, **resampling):
        frame = pd.DataFrame({"x": np.arange(len(column)) / 7, "when": column})
        frame.assign(label=frame.index % 2).to_csv(tmp_path / "data.csv", index=False)
        resampling = Resampling(**resampling)
        spec = DatasetSpec(path=tmp_path / "data.csv", **{"target": "label"} | (dataset or {}))
        [summary] = fetch(spec, home, resampling.requirements)
        table, count = (
            Table.read(home.table(summary.content_hash)),
            len(plan_splits(home, resampling, 1, summary, check=True).contents),
        )
        return [
            [part.tolist() for part in outer_split(table, resampling, 1, each)] for each in range(count)
        ], summary

    return splits


@given(st.integers(30, 90), st.integers(2, 5), st.integers(0, 3))
def test_the_order_of_rows_splits_as_in_scikit_learn(count, folds, gap):
    resampling = Resampling(kind="time", folds=folds, gap=gap)
    for iteration, expected in enumerate(TimeSeriesSplit(folds, gap=gap).split(np.zeros(count))):
        ours = outer_split(blank(count), resampling, 1, iteration)
        assert [part.tolist() for part in ours] == [part.tolist() for part in expected]


@given(st.lists(st.integers(0, 12), min_size=20, max_size=60), st.integers(2, 4), st.integers(0, 3))
def test_every_split_goes_forward_and_parts_no_equal_times(drawn, folds, gap):
    times = np.array([*drawn, *range(6)])
    table = blank(len(times), **{TIME: times})
    resampling, tested = Resampling(kind="time", column="t", folds=folds, gap=gap), []
    for iteration in range(folds):
        train, test = outer_split(table, resampling, 1, iteration)
        tested += test.tolist()
        if len(train):
            assert ((times > times[train].max()) & (times < times[test].min())).sum() >= gap
            for earlier, later in [(train, test), *inner_folds(table, resampling, train, 3, 1, iteration)]:
                assert times[earlier].max() < times[later].min()
                assert (np.diff(times[earlier]) >= 0).all()
                assert set(earlier) <= set(train)
    assert sorted(tested) == np.flatnonzero(times >= times[tested].min()).tolist()


@pytest.mark.parametrize(
    "column",
    [
        ["1/2/2024", "12/31/2023", "10/1/2024"],
        ["02.01.2024", "31.12.2023", "01.10.2024"],
        ["2 Jan 2024", "31 Dec 2023", "1 Oct 2024"],
        ["01.2024", "12.2023", "10.2024"],
        ["2024-W9", "2023-W52", "2024-W10"],
        ["2024-01-01T23:00:00-05:00", "2024-01-02T01:00:00Z", "2024-01-02T09:00:00Z"],
        [9, 8.5, 10],
    ],
)
def test_times_sort_by_time_and_not_as_text(splits, column):
    assert splits(column, kind="time", column="when", folds=2)[0] == [[[1], [0]], [[1, 0], [2]]]


def test_an_ambiguous_date_is_refused_until_its_order_is_stated(splits):
    column, time = ["01/02/2024", "02/01/2024", "05/05/2024"], {"kind": "time", "column": "when", "folds": 2}
    with pytest.raises(
        InputError, match=r"line 2: the date '01/02/2024' .* `date_order: dmy` or `date_order: mdy`"
    ):
        splits(column, **time)
    assert splits(column, {"date_order": "dmy"}, **time)[0][0] == [[1], [0]]
    assert splits(column, {"date_order": "mdy"}, **time)[0][0] == [[0], [1]]


def test_a_gap_can_be_a_duration(splits):
    days = ["2024-01-01", "2024-01-03", "2024-01-09", "2024-01-10", "2024-01-11", "2024-03-01"]
    found = splits(days, kind="time", column="when", folds=2, gap="7d")[0]
    assert found == [[[0], [2, 3]], [[0, 1], [4, 5]]]


@pytest.mark.parametrize(
    ("column", "resampling", "message"),
    [
        (["2024-01-01", "soon", "2024-01-03"], {}, "line 3: 'soon' in column 'when' is no time"),
        (["1", "2", "soon"], {}, "line 4: 'soon' in column 'when' is no time"),
        (["13/01/2024", "14/01/2024", "01/15/2024"], {}, "line 4: '01/15/2024'"),
        (
            ["2024-01-01", "NA", "2024-01-03"],
            {},
            "line 3: column 'when' is empty, but every row needs a time",
        ),
        ([1, 1, 2, 2], {}, "has 2 distinct times, and 2 folds need at least 3"),
        ([1, 2, 3], {"gap": 1}, "no training rows in split 1. Lower `gap`"),
        ([1, 2, 3], {"gap": "1d"}, "holds no dates"),
        ([1, 2, 3], {"gap": -1}, "a number of rows or a duration"),
    ],
)
def test_time_that_cannot_be_split_is_explained(splits, column, resampling, message):
    with pytest.raises((InputError, ValueError), match=message):
        splits(column, kind="time", column="when", folds=2, **resampling)


def test_a_holdout_is_tested_one_way(splits):
    column, fixed = ["train", "test", "valid", "train", "Test"], {"kind": "predefined", "column": "when"}
    found, summary = splits(column, **fixed, test=["test"])
    assert (found, summary.warnings) == ([[[0, 2, 3], [1, 4]]], ())
    assert splits([0, 1, 0], **fixed, test=1)[0] == [[[0, 2], [1]]]
    with pytest.raises(InputError, match=r"unknown value 'vaild'. Did you mean 'valid'"):
        splits(column, **fixed, test=["vaild"])
    with pytest.raises(ValueError, match="has only test rows"):
        splits(column, **fixed, test=["test", "train", "valid"])


def test_a_train_and_test_column_gives_the_one_split(splits):
    column = ["train", "test", "train", "train"]
    assert splits(column)[0] == splits(column, kind="predefined", column="when")[0] == [[[0, 2, 3], [1]]]
    assert len(splits(column, iterations=3)[0]) == 3


def test_released_settings_keep_their_identity():
    assert Resampling(kind="predefined", column="a").identity() == {
        "kind": "predefined",
        "column": "a",
        "groups": None,
    }


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"kind": "cv"},
        {"kind": "cv", "groups": "site"},
        {"kind": "time"},
        {"kind": "predefined", "column": "fold"},
    ],
)
def test_grouped_duplicates_never_straddle_a_split(settings):
    random = np.random.default_rng(0)
    copies, sites = random.integers(300, size=120), np.arange(120) // 2
    table = blank(120, **{DUPLICATES: copies, "site": sites, "fold": np.arange(120) % 3})
    resampling = Resampling(**settings)
    outer = outer_split(table, resampling, 1, 2)
    for train, test in [outer, *inner_folds(table, resampling, outer[0], 3, 1, 2)]:
        assert min(len(train), len(test)) > 0
        assert not set(copies[train]) & set(copies[test])
        assert "groups" not in settings or not set(sites[train]) & set(sites[test])


def test_official_splits_follow_their_rows_past_unlabelled_ones(tmp_path):
    def table_with(*splits):
        columns = [pa.chunked_array([[1, 2, 3, 4, 5]]), pa.chunked_array([["a", None, "b", "a", "b"]])]
        given = tuple((np.array(train), np.array(test)) for train, test in splits)
        cells = RawTable("task", ["x", "label"], columns, np.arange(5), splits=given)
        return build_table(cells, ReadOptions(target="label"), SplitRequirements(), Diagnostics())[0]

    written = table_with(([0, 1, 2], [4]), ([3, 4], [0, 2]))
    written.write(tmp_path / "table")
    table = Table.read(tmp_path / "table")
    found = [
        [table.values[part, 0].tolist() for part in outer_split(table, Resampling(), 1, each)]
        for each in (0, 1)
    ]
    assert found == [[[1, 3], [5]], [[4, 5], [1, 3]]]
    assert (
        table.content_hash()
        == written.content_hash()
        != table_with(([0, 2], [3]), ([3, 4], [0, 2])).content_hash()
    )
    with pytest.raises(InputError, match="has 5 rows, but its split 1 names others"):
        table_with(([0], [5]))


@pytest.mark.slow_fault
def test_grouping_duplicates_takes_a_perfect_score_on_noise_back_to_chance(tmp_path, home):
    path = str(shared("cases/duplicate-rows/data.csv"))
    datasets = [
        {"name": way, "path": path, "target": "label", "duplicates": way} for way in ("keep", "group")
    ]
    learner = {"use": "sklearn.neighbors.KNeighborsClassifier", "params": {"n_neighbors": 1}}
    compute(home, write_study(tmp_path, datasets=datasets, learners=[learner], resampling={"kind": "cv"}))
    accuracy = dict(rows("SELECT dataset, avg(accuracy) FROM results GROUP BY ALL"))
    assert accuracy["keep"] > 0.97
    assert 0.35 < accuracy["group"] < 0.65
    stored = rows(
        "SELECT copied_rows, len(warnings), list_sum(class_rows) FROM run_datasets ORDER BY dataset"
    )
    assert stored == [(180, 0, 240), (180, 1, 240)]
