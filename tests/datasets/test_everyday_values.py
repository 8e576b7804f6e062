"""Dates, durations and units as people write them, and leaks that hide in dates and in text."""

import numpy as np
import pandas as pd
import pytest

import bench
from bench._datasets.prepare import fetch
from bench._datasets.table import Table
from bench._formats.dates import date_interpretations
from bench._questions import QuestionError
from bench._sources.spec import DatasetSpec

ROWS = 200
DAYS = pd.Timestamp("2020-01-06") + pd.to_timedelta(7 * np.arange(ROWS), unit="D")


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def read(home, tmp_path, random):
    def read(columns, **settings):
        noise = {"noise": random.normal(size=ROWS).round(3), "y": random.normal(size=ROWS).round(3)}
        pd.DataFrame(noise | columns).to_csv(tmp_path / "t.csv", index=False)
        [summary] = fetch(DatasetSpec(name="t", path=tmp_path / "t.csv", target="y", **settings), home)
        return summary

    return read


def table_of(summary, home):
    return Table.read(home.table(summary.content_hash), summary.table_schema)


def values_of(summary, home, name):
    table = table_of(summary, home)
    return table.values[:, table.columns.index(name)]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("created_at", DAYS.as_unit("s").astype("int64")),
        ("period", DAYS.strftime("%Y%m")),
        ("quarter", DAYS.to_period("Q").astype(str)),
        ("week", DAYS.strftime("%G-W%V")),
        ("month", DAYS.strftime("%b-%y")),
        ("year", 2000 + np.arange(ROWS) // 10),
    ],
)
def test_a_trend_gives_splits_in_time_however_time_is_written(read, random, name, values):
    trend = np.arange(ROWS) / 10 + random.normal(size=ROWS)
    assert read({name: values, "y": trend.round(3)}).inferred_time == name


def test_years_in_no_order_and_versions_are_no_time(read, random):
    year, patch = random.integers(1990, 2020, ROWS), random.integers(13, 28, ROWS)
    versions = [f"{each % 4 + 1}.{each % 7 + 1}.{each}" for each in patch]
    y = (year + patch + random.normal(0, 5, ROWS)).round(3)
    summary = read({"year": year, "app_version": versions, "y": y})
    assert summary.inferred_time is None
    assert {each.name: each.type.kind for each in summary.table_schema.columns}["app_version"] == "category"


def test_a_short_year_may_come_first():
    days = pd.date_range("2023-01-01", "2024-06-30")
    assert list(date_interpretations(list(days.strftime("%d/%m/%y")))) == ["dmy"]
    assert list(date_interpretations(list(days.strftime("%y/%m/%d")))) == ["ymd", "dmy"]
    assert not date_interpretations(list(days[:100].strftime("%b-%d")))


def test_new_dates_are_not_guessed_and_absurd_ones_are_named(random):
    frame = pd.DataFrame({"day": DAYS.strftime("%Y-%m-%d"), "y": np.arange(ROWS) + random.normal(size=ROWS)})
    study = {"datasets": [{"name": "t", "frame": frame, "target": "y"}], "learners": ["elastic_net"]}
    with pytest.warns(UserWarning, match="Nothing is known"):
        model = bench.fit(study, learner="elastic_net")
    with pytest.raises(bench.InputError, match="date_order"):
        model.predict(pd.DataFrame({"day": ["22/04/13"]}))
    clear, iso = model.predict(pd.DataFrame({"day": ["13/04/2022", "2022-04-13"]}))
    assert clear == iso
    with pytest.warns(UserWarning, match="far outside"):
        model.predict(pd.DataFrame({"day": ["1900-01-01"]}))


@pytest.mark.parametrize(
    ("written", "ratio"),
    [
        (["1y 0m", "1y 11m"], 23 / 12),
        (["1h 0m", "1h 30m"], 1.5),
        (["500 mW", "500 MW"], 1e9),
        (["30:00", "1:15:00"], 2.5),
        (["0 days 12:00:00", "1 days 06:00:00"], 2.5),
    ],
)
def test_units_and_durations_keep_their_proportions(read, home, written, ratio):
    first, second = values_of(read({"x": written * (ROWS // 2)}), home, "x")[:2]
    assert second / first == pytest.approx(ratio)


def test_codes_that_end_like_multiples_stay_categories(read, random):
    sizes = [f"{random.integers(30, 40)}{random.choice(['B', 'K'])}" for _ in range(ROWS)]
    assert {each.name: each.type.kind for each in read({"x": sizes}).table_schema.columns}["x"] == "category"


def test_a_target_with_a_unit_is_a_number(read, home, random):
    minutes = random.integers(10, 120, ROWS)
    summary = read({"y": [f"{each} min" if each < 100 else f"1 h {each - 60} min" for each in minutes]})
    assert table_of(summary, home).target.tolist() == minutes.tolist()


def test_a_grand_total_and_its_mean_are_found_without_a_name(read, random):
    staff, sales = random.integers(1, 50, (2, ROWS - 1))
    with pytest.raises(QuestionError, match="Are they subtotals"):
        read({"noise": [staff.sum(), *staff], "y": [sales.sum(), *sales]})
    columns = {"noise": staff[1:], "y": sales[1:]}
    columns = {name: [*values, values.sum(), values.mean().round(2)] for name, values in columns.items()}
    shops = ["a", "b"] * (ROWS // 2 - 1) + ["Total", "Average"]
    assert read(columns | {"shop": shops}, subtotals="drop").rows == ROWS - 2


@pytest.mark.parametrize("pattern", ["%Y-%m-%d %H:%M", "%H:%M"])
def test_a_target_that_is_the_time_between_two_columns_is_asked_about(read, random, pattern):
    start = DAYS + pd.to_timedelta(random.integers(0, 1440, ROWS), unit="min")
    minutes = random.integers(5, 300, ROWS)
    end = start + pd.to_timedelta(minutes, unit="min")
    columns = {"start": start.strftime(pattern), "end": end.strftime(pattern)}
    with pytest.raises(QuestionError, match="Is 'end' known"):
        read(columns | {"y": minutes})
    assert read(columns | {"y": minutes}, keep=["end"]).rows == read(columns).rows == ROWS


def test_a_word_that_gives_the_class_away_is_asked_about(read, random):
    y = random.integers(2, size=ROWS)
    words = ["price", "speed", "router", "invoice", "called", "today", "support", "plan"]
    notes = [" ".join(random.choice(words, 10)) for _ in y]
    assert read({"note": notes, "y": y}).rows == ROWS
    with pytest.raises(QuestionError, match="Is 'note' known"):
        read({"note": [note + " cancelled" * each for note, each in zip(notes, y, strict=True)], "y": y})


def test_a_sentinel_is_asked_about_in_the_target_and_named_in_a_feature(read, random):
    prices = random.integers(50, 500, ROWS)
    marked = np.where(np.arange(ROWS) % 20, prices, -999)
    with pytest.raises(QuestionError, match="is -999 in 10 rows"):
        read({"y": marked})
    assert (read({"y": marked}, missing=["-999"]).rows, read({"y": marked}, numeric=["y"]).rows) == (190, 200)
    assert "missing: [-999]" in " ".join(read({"area": marked}).notes)
    assert "missing" not in " ".join(read({"price": [999] * 5 + list(2 * prices[5:] - 1)}).notes)


@pytest.mark.filterwarnings("ignore:Nothing is known")
@pytest.mark.parametrize("is_seasonal", [True, False])
def test_one_year_of_a_season_repeats_and_one_of_a_trend_does_not(random, is_seasonal):
    days = np.arange(730)
    signal = 100 * np.cos(2 * np.pi * days / 365) if is_seasonal else days / 2
    frame = pd.DataFrame(
        {"day": pd.date_range("2022-01-01", periods=730), "y": signal + random.normal(0, 5, 730)}
    )
    study = {"datasets": [{"name": "t", "frame": frame[:365], "target": "y"}], "learners": ["lightgbm"]}
    predicted = bench.fit(study, learner="lightgbm").predict(frame[365:])
    if is_seasonal:
        assert np.abs(predicted - signal[365:]).mean() < 15
    else:
        assert predicted.min() > 0.7 * signal[364]
