"""Ids, leaks, groups and marked test rows: noise scores no skill, and true signal is kept."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.metrics import r2_score, roc_auc_score

from bench._datasets.table import GROUPS, TEST
from bench._formats import dates
from bench._sources.requirements import SplitRequirements
from bench._study.resampling import Resampling
from bench._study.splits import outer_split

ROWS = 600
SEEDS = range(3)


def noise(random, rows=ROWS, *, amounts=False):
    frame = pd.DataFrame(random.normal(size=(rows, 3)).round(3), columns=["u", "v", "w"])
    return frame.assign(y=random.normal(size=rows).round(4) if amounts else random.integers(2, size=rows))


def skill(table):
    """Of a learner that memorises, on benchgrid's splits: 0 is none and 1 is perfect."""
    values, predicted = np.nan_to_num(table.values, nan=-1), np.empty(len(table.target))
    for fold in range(3):
        train, test = outer_split(table, Resampling(kind="cv", folds=3), 1, fold)
        forest = (ExtraTreesClassifier if table.classes else ExtraTreesRegressor)(10, random_state=0)
        forest.fit(values[train], table.target[train])
        predicted[test] = (
            forest.predict_proba(values[test])[:, 1] if table.classes else forest.predict(values[test])
        )
    return (
        2 * roc_auc_score(table.target, predicted) - 1 if table.classes else r2_score(table.target, predicted)
    )


def visits(frame, random, name, spelling):
    """Four similar rows for each of a quarter as many owners."""
    owners = np.arange(ROWS) // 4
    frame = frame.iloc[owners].reset_index(drop=True)
    frame[["u", "v", "w"]] += random.normal(0, 0.02, (ROWS, 3))
    return frame.assign(**{name: [spelling(owner, row % 4) for row, owner in enumerate(owners)]})


PLANTED = {
    "row number": lambda frame, random: frame.sort_values("y").assign(line=range(ROWS)),
    "id with holes": lambda frame, random: frame.sort_values("y").assign(
        OrderID=random.integers(1, 99, ROWS).cumsum()
    ),
    "text id": lambda frame, random: frame.sort_values("y").assign(
        code=[f"A{row:04}" for row in range(ROWS)]
    ),
    "copy": lambda frame, random: frame.assign(twin=frame["y"] * 120),
    "band": lambda frame, random: frame.assign(band=np.where(frame["y"] > 0, "high", "low")),
    "gaps": lambda frame, random: frame.assign(
        paid=np.where(frame["y"] > 0, random.normal(size=ROWS), np.nan)
    ),
    "copied rows": lambda frame, random: frame.iloc[random.integers(ROWS // 3, size=ROWS)],
    "copies behind an id": lambda frame, random: pd.concat([frame[:200]] * 3).assign(id=range(ROWS)),
    "patient": lambda frame, random: visits(frame, random, "patient_id", lambda owner, _: 1000 + owner),
    "unnamed owner": lambda frame, random: visits(frame, random, "who", lambda owner, _: f"K{owner}"),
    "numbered owner": lambda frame, random: visits(frame, random, "tree", lambda owner, _: owner),
    "owner with gaps": lambda frame, random: visits(frame, random, "user", lambda owner, _: owner or None),
    "stem": lambda frame, random: visits(frame, random, "file", lambda owner, visit: f"s{owner}_{visit}.wav"),
}


@pytest.mark.parametrize("amounts", [False, True], ids=["classes", "amounts"])
@pytest.mark.parametrize("kind", PLANTED)
def test_noise_with_something_planted_scores_no_skill(kind, amounts, read):
    for seed in SEEDS:
        random = np.random.default_rng(seed)
        result = read(PLANTED[kind](noise(random, amounts=amounts), random).to_csv(index=False), target="y")
        assert result.table.columns == ("u", "v", "w")
        assert skill(result.table) < 0.25
        assert "`keep" in result.notes or "`duplicates" in result.notes


SIGNAL = {
    "number_of_followers": lambda random: random.choice(10**5, ROWS, replace=False),
    "income": lambda random: np.sort(random.choice(10**5, ROWS, replace=False)),
    "body_mass_index": lambda random: random.integers(1500, 4000, ROWS),
    "category_id": lambda random: random.integers(24, size=ROWS),
    "product_id": lambda random: random.integers(100, size=ROWS),
    "zip": lambda random: 10_000 + random.integers(90, size=ROWS),
    "row": lambda random: random.integers(1, 40, ROWS),
    "age": lambda random: random.integers(18, 90, ROWS),
    "house_number": lambda random: random.integers(1, 120, ROWS),
}


@pytest.mark.parametrize("name", SIGNAL)
def test_strong_counts_amounts_and_codes_stay_features(name, read):
    for seed in SEEDS:
        random = np.random.default_rng(seed)
        cells = SIGNAL[name](random)
        y = (cells - np.median(cells)) / cells.std() + random.normal(0, 0.25, ROWS) > 0
        result = read(noise(random).assign(**{name: cells}, y=y).to_csv(index=False), target="y")
        assert (result.table.columns[-1], result.table.set_aside, result.notes) == (name, {}, "")
        assert skill(result.table) > 0.8


@pytest.mark.parametrize("seed", SEEDS)
def test_natural_copies_keep_their_signal(seed, read):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.integers(3, size=(ROWS, 3)), columns=["a", "b", "c"])
    result = read(frame.assign(y=frame.sum(axis=1) % 2).to_csv(index=False), target="y")
    assert (result.notes, skill(result.table)) == ("", 1)


def test_dates_in_every_spelling_that_is_read_are_dates_and_no_id(read):
    frame, days = noise(np.random.default_rng(0), 120), pd.date_range("1990-01-13", periods=120, freq="32D")
    # 09.2024 is a number.
    spellings = sorted({each for same_order in dates._DAYS.values() for each in same_order} - {"%m.%Y"})
    for spelling in (*spellings, "%d%b%Y %H:%M", "%a, %d %b %Y %H:%M:%S GMT"):
        result = read(frame.assign(seen=days.strftime(spelling)).to_csv(index=False), target="y")
        assert [note[:12] for note in result.summary.notes] == ["Dates, which"], spelling


def test_keep_makes_a_feature_of_an_id_or_a_leak(read):
    content = noise(np.random.default_rng(0)).assign(serial=range(ROWS), twin=lambda frame: frame["y"])
    result = read(content.to_csv(index=False), target="y", keep=["serial", "twin"])
    assert (result.table.columns[3:], result.notes, result.warnings) == (("serial", "twin"), "", "")


def test_a_column_that_only_part_of_one_class_has_is_a_leak(read):
    random = np.random.default_rng(0)
    frame = noise(random)
    frame["reason"] = np.where((frame["y"] == 1) & (random.random(ROWS) < 0.7), "price", "")
    assert "'reason' is left out, as its gaps" in read(frame.to_csv(index=False), target="y").notes


def test_classes_that_lie_far_apart_and_a_sole_feature_stay_with_a_doubt(read):
    frame = noise(np.random.default_rng(0))
    frame[["u", "v"]] = frame[["u", "v"]].add(20 * frame["y"], axis=0)
    for columns in (["u", "v", "w"], ["u"]):
        result = read(frame[[*columns, "y"]].to_csv(index=False), target="y")
        assert list(result.table.columns) == columns
        assert result.summary.warnings[0].startswith("Possible leak")


def test_ids_that_cut_across_each_other_need_a_choice(read, refusal):
    random = np.random.default_rng(0)
    ids = {"user_id": random.integers(100, size=ROWS), "film_id": random.integers(100, size=ROWS)}
    content = noise(random).assign(**ids).to_csv(index=False)
    assert "`resampling: {groups: user_id}`" in refusal(content, target="y")
    assert read(content, SplitRequirements(groups="user_id"), target="y").table.columns[-1] == "film_id"
    assert GROUPS in read(content, target="y", keep=["film_id"]).table.set_aside
    assert not read(content, SplitRequirements(is_timed=True), target="y").table.set_aside


@pytest.mark.parametrize(
    ("name", "marks"),
    [("part", ["Train", "val", "TEST"]), ("is_test", [0, 0, 1]), ("is_train", [True, True, False])],
)
def test_a_marked_test_set_is_the_split_unless_the_study_has_its_own(name, marks, read):
    content = noise(np.random.default_rng(0)).assign(**{name: marks * 200}).to_csv(index=False)
    for requirements in (SplitRequirements(), SplitRequirements(folds=name, states_splits=True)):
        [roles] = read(content, requirements, target="y").table.official_splits
        assert (roles == TEST).tolist() == [False, False, True] * 200
    table = read(content, SplitRequirements(states_splits=True), target="y").table
    assert (table.official_splits, table.columns) == (None, ("u", "v", "w"))
    assert read(
        content, SplitRequirements(states_splits=True), target="y", splits="official"
    ).summary.official_splits


def test_a_given_split_that_parts_an_owner_is_doubted(read):
    random = np.random.default_rng(0)
    frame = visits(noise(random), random, "patient", lambda owner, _: owner).assign(
        part=["train", "test"] * 300
    )
    assert "on both sides" in read(frame.to_csv(index=False), target="y").summary.warnings[0]
