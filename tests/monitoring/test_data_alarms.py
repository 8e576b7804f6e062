"""Data alarms: each kind names its cause, and calm data raise none."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from bench._datasets.build import build_table
from bench._datasets.far_dates import is_far_beyond
from bench._diagnostics import Diagnostics
from bench._formats.frames import as_arrow
from bench._formats.options import ReadOptions
from bench._formats.parquet import from_arrow
from bench._monitoring.data_alarms import data_alarms, stalled_growth
from bench._monitoring.profile import profile_of
from bench._monitoring.versions import TableVersion
from bench._study.resampling import Resampling
from tests.speed.data_alarms import STUDY, calm_week, false_alarms, history, version

PLAIN = STUDY.model_copy(update={"resampling": Resampling(kind="time", column="day"), "schedule": "@weekly"})
UNDATED = STUDY.model_copy(update={"resampling": Resampling(kind="cv"), "schedule": "@weekly"})
WINDOWED = STUDY.model_copy(
    update={"resampling": STUDY.resampling.model_copy(update={"train_window": "2w", "last": 2})}
)
DATED = pytest.mark.parametrize("study", [STUDY, PLAIN], ids=["periods", "plain"])
EVERY = pytest.mark.parametrize("study", [STUDY, PLAIN, UNDATED], ids=["periods", "plain", "undated"])


def kinds(reference, current, checked=None):
    return [(each.kind, each.feature) for each in data_alarms(reference, checked or reference, current)]


def orders(days, seed=0):
    """Thirty orders a day from Monday 2026-01-05. Mondays are busier, and few orders have a refund."""
    random, rows = np.random.default_rng(seed), 30 * 200
    day = np.arange(rows) // 30
    frame = pd.DataFrame(
        {
            "day": pd.Timestamp("2026-01-05") + pd.to_timedelta(day, "D"),
            "weight": random.normal(size=rows).round(3),
            "traffic": (random.normal(size=rows) + 3 * (day % 7 == 0)).round(3),
            "refund": np.where(random.random(rows) < 0.05, random.integers(1, 80, rows), 0),
            "carrier": random.choice(["road", "rail", "sea"], rows),
        }
    )
    frame["cost"] = (40 + 5 * frame["weight"] + 3 * random.normal(size=rows)).round(2)
    return frame[day < days].copy()


def read(frame, study=STUDY, previous=None, **settings):
    cells = from_arrow(as_arrow(frame, "orders"), "orders", ReadOptions())
    dropped = () if study.resampling.column else ("day",)
    reading = ReadOptions(**{"target": "cost", "drop": dropped} | settings)
    table, snapshot, prepared = build_table(cells, reading, study.resampling.requirements, Diagnostics())
    profile = profile_of(table, prepared.summary, study, previous and previous.profile)
    return TableVersion.of(snapshot, profile, prepared.summary.features)


def alarms_after(frame, study=STUDY, days=70, **settings):
    reference = read(orders(days), study, **settings)
    return data_alarms(reference, reference, read(frame, study, reference, **settings))


def changed(frame, days, column, change):
    rows = (frame.index // 30).isin(days)
    frame[column] = frame[column].mask(rows, change(frame[column]))
    return frame


def test_calm_data_raise_at_most_one_alarm_in_fifty_weeks():
    assert sum(false_alarms(seed) for seed in range(2)) <= 1


@EVERY
def test_a_table_that_grows_by_days_or_weeks_is_calm(study):
    reference = checked = read(orders(70), study)
    for days in (71, 72, 75, 77, 84, 98) if study is STUDY else (77, 84, 98):
        current = read(orders(days), study, checked)
        assert kinds(reference, current, checked) == []
        checked = current


@DATED
@pytest.mark.parametrize(
    ("name", "change", "kind", "said"),
    [
        ("normal1", lambda cells: cells * np.nan, "blank", "'normal1' is blank in 100% of the"),
        ("plan", lambda cells: cells * np.nan, "blank", "against 0% in the reference"),
        ("skewed0", lambda cells: cells * 0, "constant", "is 0 throughout"),
        ("region", lambda cells: cells * 0, "constant", "is '0' throughout"),
        ("count2", lambda cells: cells * 100, "shifted", "is 3000"),
        ("plan", lambda cells: 2 - cells, "shifted", "from 1970-03-30, against"),
        ("region", lambda cells: np.where(cells == 0, 13, cells), "new_levels", "'13'"),
        ("y", lambda cells: np.maximum(cells, np.roll(cells, 1)), "class_share", "The class 'yes' is 40.0%"),
    ],
)
def test_a_broken_week_is_named_until_it_is_repaired_or_accepted(name, change, kind, said, study):
    weeks = history(np.random.default_rng(0), 15)
    broken = [week | {name: change(week[name])} for week in weeks]
    reference = version(weeks[:12], version(weeks[:11], None, study), study)
    first = version([*weeks[:12], broken[12]], reference, study)
    [alarm] = data_alarms(reference, reference, first)
    assert (alarm.kind, alarm.feature) == (kind, None if name == "y" else name)
    assert said in alarm.message
    assert np.datetime64(alarm.began, "us") == np.datetime64("1970-03-30")
    # Good weeks after it do not repair it.
    assert kinds(reference, version([*weeks[:12], broken[12], *weeks[13:]], first, study)) == kinds(
        reference, first
    )
    assert kinds(reference, version(weeks, first, study)) == []
    assert kinds(first, version([*weeks[:12], *broken[12:14]], first, study)) == []


@EVERY
@pytest.mark.parametrize(
    ("event", "kind", "feature"),
    [
        (lambda frame: frame.drop(columns="weight"), "column_removed", "weight"),
        (lambda frame: frame.rename(columns={"weight": "mass"}), "column_renamed", "weight"),
        (lambda frame: frame.assign(extra=frame.index % 11 / 3), "column_added", "extra"),
        (lambda frame: frame.assign(weight=np.nan), "blank", "weight"),
        (lambda frame: frame.assign(carrier=frame.index % 7 / 2), "other_type", "carrier"),
        (lambda frame: frame[:900], "rows_lost", None),
        (lambda frame: pd.concat([frame, frame[-210:]]), "rows_repeated", None),
        (
            lambda frame: changed(frame, range(70, 77), "refund", lambda x: x * 100),
            "extreme_values",
            "refund",
        ),
        (lambda frame: changed(frame, [76], "cost", lambda x: x * 100), None, "cost"),
        (lambda frame: frame.assign(cost=frame["cost"].mask(frame.index == 2200, 99999999)), None, "cost"),
        (lambda frame: changed(frame, range(70, 77), "cost", lambda x: x * np.nan), "blank", "cost"),
    ],
)
def test_each_kind_of_fault_is_named(study, event, kind, feature):
    found = [(each.kind, each.feature) for each in alarms_after(event(orders(77)), study)]
    assert (kind, feature) in found if kind else [name for _, name in found] == [feature]


@DATED
def test_old_rows_that_are_lost_or_overwritten(study):
    [alarm] = alarms_after(changed(orders(77), range(10, 30), "weight", lambda x: x * 0), study)
    assert (
        alarm.message
        == "600 old rows dated 2026-01-15 to 2026-02-03 have been overwritten, in column 'weight'."
    )
    [alarm] = alarms_after(orders(77).query("index < 300 or index >= 600"), study)
    assert alarm.message == "The table has lost 300 of its 2,100 rows, dated 2026-01-15 to 2026-01-24."
    assert alarms_after(orders(77)[210:], study) == [], "a table may drop its oldest week"
    assert alarms_after(orders(77).sample(frac=1, random_state=0), study) == []
    corrected = orders(77).drop([5, 700])
    corrected.loc[[40, 900], "weight"] = 0.5
    assert alarms_after(corrected, study) == []


def test_rows_without_a_label_are_judged_and_late_labels_are_no_fault():
    def with_late_labels(days):
        return changed(orders(days), range(days - 14, days), "cost", lambda x: x * np.nan)

    reference = read(with_late_labels(70))
    assert kinds(reference, read(with_late_labels(77), previous=reference)) == []
    blank = changed(with_late_labels(77), range(70, 77), "weight", lambda x: x * np.nan)
    assert kinds(reference, read(blank, previous=reference)) == [("blank", "weight")]
    in_cents = changed(with_late_labels(77), range(56, 63), "cost", lambda x: x * 100)
    assert kinds(reference, read(in_cents, previous=reference)) == [("shifted", "cost")]


def test_a_skipped_week_a_sparse_one_and_an_empty_one():
    [alarm] = alarms_after(changed(orders(91), range(70, 77), "weight", lambda x: x * np.nan))
    assert "blank in 100% of the period from 2026-03-16" in alarm.message
    [alarm] = alarms_after(orders(77).query("index < 2100 or index % 5 == 4"))
    assert alarm.message == "The period from 2026-03-16 has only 42 rows, against 210 in the reference."
    [alarm] = alarms_after(orders(84).query("index < 2100 or index >= 2310"))
    assert alarm.message == "No row is dated from 2026-03-16 until 2026-03-23."


def test_an_alarm_ends_when_its_rows_are_too_old_to_be_used():
    for days, expected in ((98, 1), (105, 0)):
        frame = changed(orders(days), range(70, 77), "weight", lambda x: x * np.nan)
        assert len(alarms_after(frame, WINDOWED)) == expected


def test_a_column_that_is_declared_as_text_is_watched_like_a_category():
    """A frame's string columns are declared so."""
    [alarm] = alarms_after(changed(orders(77), range(70, 77), "carrier", lambda x: x + "2"), text=["carrier"])
    assert (alarm.kind, alarm.feature) == ("new_levels", "carrier")


def test_a_table_without_dates_may_be_replaced_as_a_whole():
    assert alarms_after(orders(70, seed=1), UNDATED) == []
    [alarm] = alarms_after(orders(70, seed=1).eval("weight = weight + 1"), UNDATED)
    assert (alarm.kind, alarm.feature) == ("shifted", "weight")


@DATED
def test_too_few_rows_and_a_table_that_has_stopped_growing(study):
    random = np.random.default_rng(0)
    weeks = history(random)
    reference = version(weeks, version(weeks[:-1], None, study), study)
    few = version([*weeks, calm_week(random, 12, 140)], reference, study)
    assert kinds(reference, few) == [("few_rows", None)]
    assert not list(stalled_growth(reference.profile, version(weeks, reference, study).profile))
    a_week_ago = reference.profile.model_copy(update={"grown_at": reference.profile.grown_at - 7 * 86_400})
    stalled = version(weeks, replace(reference, profile=a_week_ago), study)
    assert [each.kind for each in stalled_growth(reference.profile, stalled.profile)] == ["stopped_growing"]
    assert not list(stalled_growth(stalled.profile, version(weeks, stalled, study).profile))


@pytest.mark.parametrize(
    ("later", "is_far"),
    [
        (["2062-02-01"] * 6, True),
        (["2062-02-01"] * 200, True),
        (["2026-09-01", "2027-01-01", "2099-12-31"], True),
        (["2026-03-20"], False),
        ([f"2026-06-0{day}" for day in range(1, 8)] * 30, False),
    ],
)
def test_dates_far_beyond_the_rest(later, is_far):
    moments = np.concatenate(
        [np.array(["1970-01-01", "NaT"], "M8[us]"), orders(70)["day"].to_numpy(), np.array(later, "M8[us]")]
    )
    assert is_far_beyond(moments).tolist() == [False] * 2102 + [is_far] * len(later)


def test_labels_that_are_overwritten_in_an_undated_table_raise_an_alarm():
    frame = orders(70)
    frame["cost"] = frame["cost"].to_numpy()[::-1]
    assert [(each.kind, each.feature) for each in alarms_after(frame, UNDATED)] == [
        ("rows_overwritten", "cost")
    ]


def test_late_labels_that_stop_for_good_raise_an_alarm():
    def labelled_until(day, days):
        return changed(orders(days), range(day, days), "cost", lambda cost: np.nan)

    reference = read(labelled_until(63, 70))
    assert kinds(reference, read(labelled_until(84, 91), previous=reference)) == []
    assert kinds(reference, read(labelled_until(63, 91), previous=reference)) == [("blank", "cost")]


def test_quiet_weekends_are_no_alarm_in_daily_periods():
    daily = STUDY.model_copy(update={"resampling": Resampling(kind="time", column="day", period="1d")})

    def with_quiet_weekends(days):
        frame = pd.concat([orders(days, seed) for seed in range(5)])
        return frame[(frame.index // 30 % 7 < 5) | (frame.index % 30 < 6)].sort_index()

    reference = read(with_quiet_weekends(67), daily)
    assert ("few_rows", None) not in kinds(reference, read(with_quiet_weekends(71), daily, reference))
