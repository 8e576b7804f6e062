"""Ids, leaks, groups, time and marked test rows: what is planted is found, and honest columns stay."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.metrics import r2_score, roc_auc_score

from bench._datasets.prepare import fetch
from bench._datasets.table import GROUPS, TEST
from bench._errors import InputError
from bench._formats import dates
from bench._questions import QuestionError
from bench._sources.requirements import SplitRequirements
from bench._sources.spec import DatasetSpec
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


def name_of(number):
    return " ".join(
        "".join(chr(97 + number * each % 26) for each in part) + "x" * (number // 26)
        for part in ((1, 3, 5), (7, 11))
    )


PLANTED = {
    "row number": lambda frame, random: frame.sort_values("y").assign(index=range(ROWS)),
    "counter": lambda frame, random: frame.assign(c7=range(ROWS)),
    "id with holes": lambda frame, random: frame.sort_values("y").assign(
        OrderID=random.integers(1, 99, ROWS).cumsum()
    ),
    "text id": lambda frame, random: frame.sort_values("y").assign(
        code=[f"A{row:04}" for row in range(ROWS)]
    ),
    "copied rows": lambda frame, random: frame.iloc[random.integers(ROWS // 3, size=ROWS)],
    "copies behind an id": lambda frame, random: pd.concat([frame[:200]] * 3).assign(id=range(ROWS)),
    "patient": lambda frame, random: visits(frame, random, "patient_id", lambda owner, _: 1000 + owner),
    "unnamed owner": lambda frame, random: visits(frame, random, "who", lambda owner, _: f"K{owner}"),
    "numbered owner": lambda frame, random: visits(frame, random, "tree", lambda owner, _: owner),
    "owner with gaps": lambda frame, random: visits(frame, random, "user", lambda owner, _: owner or None),
    "names": lambda frame, random: visits(frame, random, "c7", lambda owner, _: name_of(owner)),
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
        assert result.table.schema.columns[-1].kind == "date", spelling


def test_keep_makes_a_feature_of_an_id_or_a_leak(read):
    content = noise(np.random.default_rng(0)).assign(serial=range(ROWS), twin=lambda frame: frame["y"])
    result = read(content.to_csv(index=False), target="y", keep=["serial", "twin"])
    assert (result.table.columns[3:], result.notes, result.warnings) == (("serial", "twin"), "", "")


LEAKS = {
    "copy": lambda y, random: {"c7": y * 120},
    "noisy copy": lambda y, random: {
        "c7": np.where(random.random(ROWS) < 0.005, y.iloc[0], y) + random.normal(0, 0.01, ROWS)
    },
    "logarithm": lambda y, random: {"c7": np.exp(3 * y)},
    "band": lambda y, random: {"c7": np.where(y > 0, "high", "low")},
    "missing values": lambda y, random: {"c7": np.where(y > 0, random.normal(size=ROWS), np.nan)},
    "difference": lambda y, random: {"c7": y + (fee := random.normal(0, 5, ROWS).round(2)), "c8": fee},
}


@pytest.mark.parametrize("amounts", [False, True], ids=["classes", "numbers"])
@pytest.mark.parametrize("kind", sorted(set(LEAKS) - {"missing values", "noisy copy"}))
def test_a_leak_is_a_question_with_both_scores(kind, amounts, read, refusal):
    for seed in SEEDS:
        random = np.random.default_rng(seed)
        frame = noise(random, amounts=amounts)
        content = frame.assign(**LEAKS[kind](frame["y"], random)).to_csv(index=False)
        assert re.search(
            r"Suspected leakage.*'c7'.* with 'c[78]', and .* without", refusal(content, target="y")
        )
        assert "c7" not in read(content, target="y", drop=["c7"]).table.columns
    assert "c7" in read(content, target="y", keep=["c7", "c8"][: 1 + (kind == "difference")]).table.columns


@pytest.mark.parametrize("kind", ["missing values", "noisy copy"])
def test_a_class_that_a_column_nearly_tells_is_a_question(kind, refusal):
    random = np.random.default_rng(0)
    frame = noise(random)
    assert "`drop: [c7]`" in refusal(
        frame.assign(**LEAKS[kind](frame["y"], random)).to_csv(index=False), target="y"
    )


def test_a_column_that_only_part_of_one_class_has_is_a_question(refusal):
    random = np.random.default_rng(0)
    frame = noise(random)
    frame["reason"] = np.where((frame["y"] == 1) & (random.random(ROWS) < 0.7), "price", "")
    assert "'reason' tells a class by whether it has a value" in refusal(
        frame.to_csv(index=False), target="y"
    )


def test_iris_far_apart_classes_and_closed_days_bring_no_question(read):
    iris = load_iris(as_frame=True).frame
    assert not read(iris.to_csv(index=False), target="target").warnings
    random = np.random.default_rng(0)
    frame = noise(random)
    frame[["u", "v", "w"]] = frame[["u", "v", "w"]].add(20 * frame["y"], axis=0)
    assert read(frame.to_csv(index=False), target="y").table.columns == ("u", "v", "w")
    is_open = random.random(ROWS) < 0.8
    shop = noise(random).assign(open=is_open, y=is_open * random.integers(1, 90, ROWS))
    assert "open" in read(shop.to_csv(index=False), target="y").table.columns


def dated(random, rows=ROWS):
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(700, size=rows), "D")
    return noise(random, rows, amounts=True).assign(c7=days), (days - days.min()).days.to_numpy() / 700


DRIFTS = {
    "trend": lambda frame, time, random: frame["y"] + 1.5 * time,
    "season": lambda frame, time, random: frame["y"] + 0.6 * np.sin(4 * np.pi * time),
    "neighbours": lambda frame, time, random: (
        frame["y"] + 1.5 * random.normal(size=200)[(time * 190).astype(int)]
    ),
    "changing effect": lambda frame, time, random: frame["y"] + np.where(time < 0.5, 1, -1) * frame["u"],
}


@pytest.mark.parametrize("has_classes", [True, False], ids=["classes", "numbers"])
@pytest.mark.parametrize("kind", DRIFTS)
def test_drift_in_time_makes_the_splits_go_forward(kind, has_classes, read):
    for seed in SEEDS:
        random = np.random.default_rng(seed)
        frame, time = dated(random)
        y = DRIFTS[kind](frame, time, random)
        result = read(frame.assign(y=y > y.median() if has_classes else y).to_csv(index=False), target="y")
        assert Resampling().applied_to(result.summary).describe()["column"] == "c7"
        assert re.search("on later rows, and .* under random splits.*kind: cv", result.notes)


def test_stated_splits_stay_and_dates_of_birth_are_no_time(read):
    frame, time = dated(np.random.default_rng(0))
    frame["y"] += 3 * time
    content = frame.to_csv(index=False)
    stated = read(content, Resampling(kind="cv").requirements, target="y")
    assert (stated.summary.inferred_time, stated.warnings) == (None, "")
    assert "the study's splits are random" in stated.notes
    assert (
        "the splits are random" in read(content, Resampling(iterations=3).requirements, target="y").warnings
    )
    assert read(content.replace("c7", "born"), target="y").summary.inferred_time is None


def honest_table(seed):
    """With a date, repeating columns and a strong column, of which none calls for anything."""
    random = np.random.default_rng(seed)
    rows = int(random.choice([80, 300, 1000]))
    frame, _ = dated(random, rows)
    shop, size = random.integers(12, size=rows), random.integers(1, 60, rows)
    frame = frame.assign(c1=shop, c2=size, c3=[f"K{each}" for each in random.integers(rows // 4, size=rows)])
    y = random.choice([0.5, 4]) * frame["u"] + random.normal(size=12)[shop] + size / 30 + frame["y"]
    return frame.assign(y=y > y.median() if seed % 2 else y)


def test_tables_with_nothing_planted_rarely_change_the_splits_or_bring_a_question(read):
    changed = 0
    for seed in range(60):
        try:
            changed += set(
                read(honest_table(seed).to_csv(index=False), target="y").summary.inferred_roles.values()
            ) != {"feature"}
        except InputError:
            changed += 1
    assert changed <= 3


def test_ids_that_cut_across_each_other_need_a_choice(read, refusal):
    random = np.random.default_rng(0)
    ids = {"user_id": random.integers(100, size=ROWS), "film_id": random.integers(100, size=ROWS)}
    y = sum(random.normal(size=100)[each] for each in ids.values()) + random.normal(0, 0.3, ROWS)
    content = noise(random).assign(**ids, y=y).to_csv(index=False)
    assert "`keep: [film_id]`" in refusal(content, target="y")
    assert read(content, SplitRequirements(groups="user_id"), target="y").table.columns[-1] == "film_id"
    assert GROUPS in read(content, target="y", keep=["film_id"]).table.set_aside
    assert not read(content, SplitRequirements(is_timed=True), target="y").table.set_aside


def test_all_questions_that_need_no_target_come_at_once(tmp_path, home):
    random = np.random.default_rng(0)
    frame = noise(random).assign(test=[0, 0, 1] * 200).astype({"u": object, "v": object})
    frame.loc[[3, 4], "u"], frame.loc[5, "v"] = ["unknown", "-"], "ask"
    frame.to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(QuestionError) as caught:
        fetch(DatasetSpec(path=tmp_path / "t.csv"), home)
    assert [each.answers[0][1:] for each in caught.value.questions] == [
        ("target", None),
        ("missing", ["unknown", "-"]),
        ("missing", ["ask"]),
        ("splits", "official"),
    ]


@pytest.mark.parametrize("label", ["{} total", "{}"])
@pytest.mark.parametrize("are_above", [False, True])
def test_subtotals_are_a_question(label, are_above, read, refusal):
    random = np.random.default_rng(0)
    parts = []
    for region in "NESW":
        rows = pd.DataFrame(random.integers(1, 500, (20, 2)), columns=["staff", "y"]).assign(region=region)
        total = rows[["staff", "y"]].sum().to_frame().T.assign(region=label.format(region))
        parts += [total, rows] if are_above else [rows, total]
    content = pd.concat(parts).to_csv(index=False)
    assert "`subtotals: drop`" in refusal(content, target="y")
    assert [read(content, target="y", subtotals=each).summary.rows for each in ("drop", "keep")] == [80, 84]


TARGETS = {
    "counts": (lambda x, random: random.poisson(np.exp(x / 2 - 1.5)), "regression"),
    "scores": (lambda x, random: (50 + 9 * x + random.normal(0, 5, ROWS)).round(), "regression"),
    "ratings": (
        lambda x, random: (3.2 + 0.6 * x + random.normal(0, 0.6, ROWS)).round().clip(1, 5),
        "regression",
    ),
    "numbered classes": (
        lambda x, random: random.permutation(30)[
            np.digitize(x + random.normal(0, 0.2, ROWS), np.linspace(-2, 2, 29))
        ],
        "classification",
    ),
    "three classes": (lambda x, random: random.choice(3, ROWS, p=[0.8, 0.15, 0.05]), "classification"),
    "even classes": (lambda x, random: random.integers(6, size=ROWS), "classification"),
}


@pytest.mark.parametrize("kind", TARGETS)
def test_counts_and_scores_are_numbers_and_numbered_classes_are_not(kind, read):
    random = np.random.default_rng(0)
    frame, (make, task) = noise(random), TARGETS[kind]
    assert read(frame.assign(y=make(frame["u"], random)).to_csv(index=False), target="y").summary.task == task


def test_na_is_no_label_and_of_1_and_2_the_rarer_is_positive(read):
    summary = read(
        noise(np.random.default_rng(0)).assign(y=["1", "1", "2", "NA"] * 150).to_csv(index=False), target="y"
    ).summary
    assert (summary.class_counts, summary.positive) == ({"1": 300, "2": 150}, "2")


def test_a_given_split_loses_no_row_to_its_duplicates(read):
    frame = pd.concat([noise(np.random.default_rng(0), 200)] * 3).assign(
        part=["train"] * 400 + ["test"] * 200
    )
    result = read(frame.to_csv(index=False), target="y")
    assert len(outer_split(result.table, Resampling(), 1, 0)[0]) == 400
    assert "the given splits part some of them" in result.warnings


@pytest.mark.parametrize(
    ("name", "marks"),
    [("part", ["Train", "val", "TEST"]), ("is_test", [0, 0, 1]), ("is_train", [True, True, False])],
)
def test_a_marked_test_set_is_the_split_unless_the_study_has_its_own(name, marks, read):
    content = noise(np.random.default_rng(0)).assign(**{name: marks * 200}).to_csv(index=False)
    answer = {} if name == "part" else {"splits": "official"}
    for requirements in (SplitRequirements(), SplitRequirements(folds=name, states_splits=True)):
        [roles] = read(content, requirements, target="y", **answer).table.official_splits
        assert (roles == TEST).tolist() == [False, False, True] * 200
    table = read(content, SplitRequirements(states_splits=True), target="y").table
    assert (table.official_splits, table.columns) == (None, ("u", "v", "w"))
    assert read(
        content, SplitRequirements(states_splits=True), target="y", splits="official"
    ).summary.official_splits


def test_a_given_split_that_parts_an_owner_gets_a_warning(read):
    random = np.random.default_rng(0)
    frame = visits(noise(random), random, "patient", lambda owner, _: owner).assign(
        part=["train", "test"] * 300
    )
    result = read(frame.to_csv(index=False), target="y")
    assert "on both sides" in result.warnings
    assert "patient" in result.table.columns
