"""Splits by calendar periods, and keys that rest on the rows that a job uses."""

from datetime import datetime

import numpy as np
import pandas as pd
import pytest

import bench
from bench._datasets.prepare import fetch
from bench._datasets.table import Table
from bench._errors import InputError
from bench._settings import validate
from bench._sources.spec import DatasetSpec
from bench._study.resampling import Resampling
from bench._study.splits import all_rows, outer_split, plan_splits
from tests.support.studies import compute, rows, scores, write_study

MONDAY = "2026-01-05"


def table_on(days):
    """A day's rows are the same however many days follow."""
    parts = []
    for day in pd.DatetimeIndex(days):
        random = np.random.default_rng(day.toordinal())
        x = random.normal(size=8).round(3)
        shop = random.choice(["m", "n", f"a{99 - day.month}"], 8)
        parts.append(pd.DataFrame({"day": day, "x": x, "shop": shop, "y": x + random.normal(size=8) > 0}))
    return pd.concat(parts, ignore_index=True)


def weeks(count):
    return table_on(pd.date_range(MONDAY, periods=round(7 * count)))


@pytest.fixture
def planned(tmp_path, home):
    def planned(frame, **settings):
        frame.to_csv(tmp_path / "data.csv", index=False)
        resampling = Resampling(kind="time", column="day", **settings)
        [summary] = fetch(DatasetSpec(path=tmp_path / "data.csv", target="y"), home, resampling.requirements)
        splits, table = (
            plan_splits(home, resampling, 1, summary, check=True),
            Table.read(home.table(summary.content_hash)),
        )
        days = frame["day"].sort_values().astype(str).to_numpy()
        spans = [
            tuple(
                days[part[end]][5:]
                for part in outer_split(table, resampling, 1, iteration)
                for end in (0, -1)
            )
            for iteration in range(len(splits.contents))
        ]
        return splits, spans, days[all_rows(table, resampling)[0]][5:]

    return planned


def test_weeks_start_on_monday_and_train_on_their_window(planned):
    frame = table_on(pd.date_range("2026-01-01", "2026-02-08")).sample(frac=1, random_state=0)
    splits, spans, fitted_from = planned(frame, period="7d", last=2, train_window="2w", gap="1d")
    assert spans == [("01-11", "01-24", "01-26", "02-01"), ("01-18", "01-31", "02-02", "02-08")]
    assert splits.periods[-1].bounds == (datetime(2026, 2, 2), datetime(2026, 2, 9))
    assert (splits.notes, fitted_from) == ((), "01-26")


@pytest.mark.parametrize("frequency", ["D", "B", "MS", "ME"])
def test_whole_months_are_finished_whichever_days_have_rows(planned, frequency):
    frame = table_on(pd.date_range("2026-01-01", "2026-05-31", freq=frequency))
    splits, spans, _ = planned(frame, period="1mo", last=9, train_window="1mo")
    assert [[day[:2] for day in span] for span in spans] == [
        [f"0{month}"] * 2 + [f"0{month + 1}"] * 2 for month in range(1, 5)
    ]
    assert not splits.notes


@pytest.mark.parametrize(("days", "tested", "said"), [(1, "01-25", "too few rows"), (3, "01-28", "24 rows")])
def test_an_unfinished_period_is_named(planned, days, tested, said):
    splits, spans, _ = planned(weeks(3 + days / 7), period="7d")
    [note] = splits.notes
    assert note.startswith("The period from 2026-01-26 is unfinished")
    assert (said in note, spans[-1][-1], splits.periods[-1].is_unfinished) == (True, tested, days == 3)


@pytest.mark.parametrize("settings", [{"period": "7d"}, {"folds": 2}])
def test_rows_up_to_a_day_train_and_are_never_tested(planned, settings, tmp_path):
    _, spans, _ = planned(weeks(5), test_after="2026-01-28", **settings)
    assert (len(spans), spans[0][:3], spans[-1][-1]) == (2, ("01-05", "01-28", "01-29"), "02-08")
    weeks(5).to_csv(tmp_path / "t.csv", index=False)
    resampling = {"kind": "time", "column": "day", "test_after": "2026-02-08", **settings}
    with pytest.raises(bench.InputError, match="no rows to test after 2026-02-08"):
        bench.plan(write_study(tmp_path, datasets=[{"path": "t.csv", "target": "y"}], resampling=resampling))


def test_a_correction_changes_the_splits_that_use_its_row(planned):
    frame, settings = weeks(8), {"period": "7d", "last": 5, "train_window": "2w"}
    before = planned(frame, **settings)[0].contents
    frame.loc[frame["day"] == "2026-02-03", "x"] += 1
    after = planned(frame, **settings)[0].contents
    assert [old != new for old, new in zip(before, after, strict=True)] == [False, True, True, True, False]


def test_a_new_week_computes_only_that_week_and_equals_a_fresh_run(home, tmp_path):
    study = write_study(
        tmp_path,
        datasets=[{"path": "data.csv", "target": "y"}],
        learners=["baseline", {"use": "randomForest", "params": {"ntree": 5}, "tune": False}],
        resampling={"kind": "time", "column": "day", "period": "7d", "last": 3},
    )
    weeks(4).to_csv(tmp_path / "data.csv", index=False)
    assert compute(home, study).to_compute == 6
    # The new week comes first in the file, and brings a level that sorts before the others.
    weeks(5).sort_values("day", ascending=False, kind="stable").to_csv(tmp_path / "data.csv", index=False)
    assert compute(home, study).to_compute == 2
    reused = scores()
    assert rows(
        "SELECT DISTINCT period_start::DATE::TEXT, period_end::DATE::TEXT FROM results ORDER BY ALL"
    ) == [
        ("2026-01-19", "2026-01-26"),
        ("2026-01-26", "2026-02-02"),
        ("2026-02-02", "2026-02-09"),
    ]
    assert (compute(home, study, fresh=True).to_compute, scores()) == (6, reused)
    assert bench.plan(study).finished == 6


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"column": "day", "period": "1m"}, "such as 12h, 7d, 2w, 1mo"),
        ({"period": "7d"}, "need `column`"),
        ({"column": "day", "last": 3}, "needs `period`"),
        ({"column": "day", "period": "7d", "folds": 3}, "as `last`"),
        ({"column": "day", "test_after": "30.6.2026"}, "such as 2026-06-30"),
    ],
)
def test_settings_that_cannot_be_meant_are_refused(settings, said):
    with pytest.raises(InputError, match=said):
        validate(Resampling, {"kind": "time", **settings}, "study")


@pytest.mark.parametrize(("count", "tested"), [(6, ("02-09", "02-15")), (5 + 1 / 7, ("02-09", "02-09"))])
def test_a_model_trained_up_to_a_periods_last_row_is_tested_on_what_came_since(planned, count, tested):
    _, spans, _ = planned(weeks(count), period="7d", test_after="2026-02-08T00:00:00")
    assert [span[2:] for span in spans] == [tested]
