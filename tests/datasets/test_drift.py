"""Data alarms: each kind names its column, and calm data raise none."""

import numpy as np
import pytest

from bench._datasets.drift import ColumnProfile, Profile, data_alarms
from bench._study.resampling import Resampling
from tests.speed.data_alarms import STUDY, calm_week, false_alarms, history, profile
from tests.support.studies import compute, rows, write_study

PLAIN = STUDY.model_copy(update={"resampling": Resampling(kind="time", column="day"), "schedule": "@weekly"})
WEEK_SECONDS = 7 * 86_400


def kinds(reference, current):
    return [(each.kind, each.feature) for each in data_alarms(reference, current)]


def test_calm_data_raise_at_most_one_alarm_in_fifty_weeks():
    assert sum(false_alarms(seed) for seed in range(3)) <= 1


@pytest.mark.parametrize("study", [STUDY, PLAIN], ids=["periods", "plain"])
@pytest.mark.parametrize(
    ("name", "change", "kind", "said"),
    [
        ("normal1", lambda cells: cells * np.nan, "blank", "'normal1' is blank in 100% of the newest rows"),
        ("plan", lambda cells: cells * np.nan, "blank", "against 0% in the reference"),
        ("skewed0", lambda cells: cells * 0, "constant", "is 0.0 in all of the newest rows"),
        ("region", lambda cells: cells * 0, "constant", "is '0' in all"),
        ("count2", lambda cells: cells * 100, "shifted", "is 3000"),
        ("plan", lambda cells: 2 - cells, "shifted", "of the newest rows, against"),
        ("region", lambda cells: np.where(cells == 0, 13, cells), "new_levels", "'13'"),
        ("y", lambda cells: np.maximum(cells, np.roll(cells, 1)), "class_share", "The class 'yes' is 40.0%"),
    ],
)
def test_a_change_in_the_newest_week_is_named_until_it_is_mended_or_accepted(name, change, kind, said, study):
    random = np.random.default_rng(0)
    weeks = history(random, 15)
    weeks[12][name], weeks[13][name] = change(weeks[12][name]), change(weeks[13][name])
    profiles = [None]
    for count in range(11, 16):
        profiles.append(profile(weeks[:count], profiles[-1], study))
    *_, reference, broken, still_broken, mended = profiles
    [alarm] = data_alarms(reference, broken)
    assert (alarm.kind, alarm.feature) == (kind, None if name == "y" else name)
    assert said in alarm.message
    assert kinds(reference, still_broken) == kinds(reference, broken)
    assert kinds(reference, mended) == kinds(broken, still_broken) == []


@pytest.mark.parametrize("study", [STUDY, PLAIN], ids=["periods", "plain"])
def test_too_few_rows_and_a_table_that_has_stopped_growing(study):
    random = np.random.default_rng(0)
    weeks = history(random)
    reference = profile(weeks, profile(weeks[:-1], None, study), study)
    assert kinds(reference, profile([*weeks, calm_week(random, 12, 140)], reference, study)) == [
        ("few_rows", None)
    ]
    assert kinds(reference, profile(weeks, reference, study)) == []
    stalled = profile(
        weeks, reference.model_copy(update={"grown_at": reference.grown_at - WEEK_SECONDS}), study
    )
    assert kinds(reference, stalled) == [("stopped_growing", None)]
    assert kinds(stalled, profile(weeks, stalled, study)) == []


def test_a_column_of_another_type():
    reference = profile(history(np.random.default_rng(0)))
    words = ColumnProfile(holds="categories", filled=1000, levels={"low": 1000})
    current = reference.model_copy(update={"columns": reference.columns | {"count0": words}})
    assert kinds(reference, current) == [("other_type", "count0")]


def test_a_run_stores_the_profile_and_an_emptied_column_is_in_it(home, tmp_path):
    study = write_study(tmp_path, datasets=[{"path": "data.csv"}], learners=["baseline"], schedule="@weekly")
    for fill in (lambda row: row % 7, lambda row: ""):
        lines = [f"{row * 7 % 11 / 3},{fill(row)},{row % 2}\n" for row in range(70)]
        (tmp_path / "data.csv").write_text("x,z,label\n" + "".join(lines))
        compute(home, study)
    stored = rows("SELECT profile FROM run_datasets ORDER BY run_id")
    assert kinds(*(Profile.model_validate_json(text) for [text] in stored)) == [("blank", "z")]
