"""Dates, text, units and codes reach every learner, and leak nothing."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score

import bench
from bench._datasets.prepare import fetch
from bench._datasets.table import Table
from bench._limits import MAX_CELL_LENGTH
from bench._pipeline.split_context import SplitContext
from bench._sources.spec import DatasetSpec
from bench._study.resampling import Resampling
from tests.support.studies import compute, rows, write_study

ROWS = 600
RIDGE = {"name": "ridge", "use": "sklearn.linear_model.Ridge"}
TREES = {
    "name": "trees",
    "use": "lightgbm",
    "tune": False,
    "params": {"n_estimators": 80, "min_child_samples": 5},
}
WORDS = ["".join(each) for each in np.random.default_rng(0).choice(list("abcdefgh"), (300, 5))]


def days(random, count=ROWS):
    return pd.Timestamp("2022-01-01") + pd.to_timedelta(random.integers(900, size=count), "D")


def prose(random, marked, mark="superb", words=WORDS, space=" "):
    return [
        space.join(random.permutation([*random.choice(words, 10), *[mark] * is_marked]))
        for is_marked in marked.tolist()
    ]


def season(random):
    when = days(random)
    return {"c": when}, np.sin(2 * np.pi * when.day_of_year / 365) + (when.day_of_week > 4)


def digit_dates(random):
    columns, y = season(random)
    return {"c": columns["c"].strftime("%Y%m%d")}, y


def serial_dates(random):
    columns, y = season(random)
    return {"order date": (columns["c"] - pd.Timestamp("1899-12-30")).days}, y


def distance(random):
    start, nights = days(random), random.integers(15, size=ROWS)
    return {"c": start, "d": start + pd.to_timedelta(nights, "D")}, nights


def births(random):
    born = pd.Timestamp("1940-01-13") + pd.to_timedelta(random.integers(22_000, size=ROWS), "D")
    return {"c": born.strftime("%d/%m/%y")}, born.year


def clock(random):
    minutes = random.integers(1440, size=ROWS)
    return {"c": pd.to_datetime(minutes, unit="m").strftime("%I:%M %p")}, np.cos(2 * np.pi * minutes / 1440)


def text(random):
    marked = random.integers(2, size=ROWS)
    return {"c": prose(random, marked)}, marked


def chinese(random):
    marked = random.integers(2, size=ROWS)
    return {
        "c": prose(random, marked, "很好", [chr(0x4E00 + 2 * n) + chr(0x5E00 + n) for n in range(200)], "")
    }, marked


def titles(random):
    marked = random.integers(2, size=ROWS)
    return {
        "c": [
            f"{random.choice(['Snr', 'Senior', 'senior']) if each else ''} {random.choice(WORDS)}"
            for each in marked
        ]
    }, marked


def durations(random):
    minutes = random.integers(10, 400, ROWS)
    return {"c": [f"{each // 60}h {each % 60}m" if each > 59 else f"{each} min" for each in minutes]}, minutes


def masses(random):
    grams = random.integers(1, 90, ROWS) * 100
    return {"c": [f"{each / 1000} kg" if random.random() < 0.6 else f"{each} g" for each in grams]}, grams


def codes(random):
    store = random.integers(15, size=ROWS)
    return {"c": 100 + store}, random.normal(size=15)[store]


SIGNALS = [
    season,
    digit_dates,
    serial_dates,
    distance,
    births,
    clock,
    text,
    chinese,
    titles,
    durations,
    masses,
    codes,
]


def fitted(tmp_path, train, learner, resampling=None, **settings):
    train.to_csv(tmp_path / "train.csv", index=False)
    dataset = {
        "path": str(tmp_path / "train.csv"),
        "target": "y",
        "keep": list(train.columns[:-1]),
    } | settings
    study = {"datasets": [dataset], "learners": [learner], "resampling": resampling or {"kind": "cv"}}
    with pytest.warns(UserWarning, match="Nothing is known"):
        return bench.fit(study)


@pytest.mark.parametrize("learner", [RIDGE, TREES], ids=["ridge", "trees"])
@pytest.mark.parametrize("signal", SIGNALS, ids=lambda each: each.__name__)
def test_a_learner_finds_the_signal_with_no_setting(signal, learner, home, tmp_path):
    random = np.random.default_rng(0)
    columns, y = signal(random)
    frame = pd.DataFrame(columns).assign(
        x=random.normal(size=ROWS), y=np.asarray(y / np.std(y)) + random.normal(0, 0.2, ROWS)
    )
    model = pickle.loads(pickle.dumps(fitted(tmp_path, frame[:450], learner)))
    new = frame[450:]
    predicted = model.predict(new)
    assert r2_score(new["y"], predicted) > 0.75
    assert [model.predict(new[row : row + 1])[0] for row in range(5)] == pytest.approx(
        predicted[:5], rel=1e-12
    )


def noise(seed):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "when": days(random).sort_values(),
            "note": prose(random, np.zeros(ROWS, int)),
            "title": random.choice(WORDS, ROWS),
            "store": random.integers(150, size=ROWS),
            "ward": random.integers(40, size=ROWS),
            "y": random.normal(size=ROWS).round(3),
        }
    )


@pytest.mark.parametrize("seed", range(2))
def test_noise_gives_no_skill(seed, home, tmp_path):
    noise(seed).to_csv(tmp_path / "noise.csv", index=False)
    study = write_study(
        tmp_path,
        datasets=[{"path": "noise.csv", "target": "y"}],
        learners=[RIDGE, TREES],
        metric="r2",
        resampling={"kind": "cv", "folds": 3},
    )
    compute(home, study, workers=1)
    assert [
        score < 0.02
        for (score,) in rows("SELECT avg(value) FROM scores WHERE metric = 'r2' GROUP BY learner")
    ] == [True] * 2


@pytest.mark.parametrize(
    "resampling",
    [Resampling(kind="cv"), Resampling(kind="cv", groups="ward"), Resampling(kind="time", column="when")],
    ids=["random", "groups", "time"],
)
@pytest.mark.parametrize("seed", range(2))
def test_no_rows_own_label_changes_its_features(resampling, seed, home, tmp_path):
    frame, random = noise(seed), np.random.default_rng(seed)
    frame["y"] += 2 * random.normal(size=150)[frame["store"]] + 3 * frame["title"].str.contains("a")
    frame.to_csv(tmp_path / "t.csv", index=False)
    spec = DatasetSpec(path=tmp_path / "t.csv", target="y", keep=["store", "title"])
    [summary] = fetch(spec, home, resampling.requirements)
    table = Table.read(home.table(summary.content_hash), summary.table_schema)

    def features(table):
        split = SplitContext(table, resampling, 1, 3)
        encoder, of_training = split.learn_features(split.train_rows, -1)
        names = [feature.name for each in encoder.encodings for feature in each.features]
        of_test = encoder.apply(split.raw.take(split.test_rows), "dense").values
        return split, dict(zip(names, of_training, strict=True)), of_test

    split, of_training, of_test = features(table)
    assert {"store: target mean", "title: text"} <= of_training.keys()
    target = table.target.copy()
    target[split.test_rows] = random.normal(9, 9, len(split.test_rows))
    _, again, again_of_test = features(replace(table, target=target))
    np.testing.assert_array_equal(of_test, again_of_test)
    np.testing.assert_array_equal(list(of_training.values()), list(again.values()))

    # Swapping labels within what must stay together changes nothing for those rows, nor for earlier ones.
    if resampling.groups:
        moved = np.flatnonzero(
            table.set_aside["ward"][split.train_rows] == table.set_aside["ward"][split.train_rows[0]]
        )
        unaffected = moved
    elif resampling.kind == "time":
        moved, unaffected = np.arange(len(split.train_rows))[-20:], np.arange(len(split.train_rows))
    else:
        return
    target = table.target.copy()
    target[split.train_rows[moved]] = target[split.train_rows[moved]][::-1]
    again = features(replace(table, target=target))[1]
    assert again["store: target mean"][unaffected] == pytest.approx(
        of_training["store: target mean"][unaffected]
    )


def test_the_time_column_is_a_feature_unless_it_is_dropped_or_the_encoding_is_plain(home, tmp_path):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"day": pd.date_range("2023-01-01", periods=ROWS), "x": random.normal(size=ROWS)})
    frame["y"] = np.arange(ROWS) / 5 + random.normal(size=ROWS)
    by_day = {"kind": "time", "column": "day"}
    model = fitted(tmp_path, frame[:500], RIDGE | {"params": {"alpha": 0.01}}, by_day, keep=[])
    assert np.abs(model.predict(frame[500:]) - frame["y"][500:]).mean() < 1.5
    for settings in ({"drop": ["day"]}, {"encode": "plain"}):
        assert list(fitted(tmp_path, frame[:500], RIDGE, by_day, keep=[], **settings).feature_names_in_) == [
            "x"
        ]
    # An estimator that takes the frame gets the columns that it always got.
    assert fitted(
        tmp_path, frame[:500], RIDGE | {"input": "frame"}, by_day, keep=[]
    )._fitted.encoder.columns == ["x"]


def test_new_rows_may_have_other_units_and_an_overlong_cell_is_refused(home, tmp_path):
    columns, grams = masses(np.random.default_rng(0))
    frame = pd.DataFrame(columns).assign(
        note=prose(np.random.default_rng(0), np.zeros(ROWS, int)), y=grams + 0.5
    )
    model = fitted(tmp_path, frame, RIDGE)
    new = pd.DataFrame({"c": ["2 kg", "2000g", "4.40925 lbs"], "note": "fine"})
    assert model.predict(new) == pytest.approx(2000, abs=10)
    for cell in ("2 m", "2"):
        with pytest.raises(bench.InputError, match="held numbers in kg"):
            model.predict(new.assign(c=cell))
    with pytest.raises(bench.InputError, match="characters, the limit"):
        model.predict(new.assign(note="x" * (MAX_CELL_LENGTH + 1)))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["998 CC", "1,200 CC", "1.5 l"], [998, 1200, 1500]),
        (["1,5 kg", "2 kg", "250 g"], [1.5, 2, 0.25]),
        (["5' 11\"", "6 ft", "5 ft"], [5 + 11 / 12, 6, 5]),
        (["PT2H30M", "3 h", "1h"], [2.5, 3, 1]),
        (["1.2k", "950", "3k", "4K"], [1.2, 0.95, 3, 4]),
        (["-3 °C", "4 °C", "5 °C", "7 °C", "0"], [-3, 4, 5, 7, 0]),
        (["12A", "12B", "14C", "3D", "4A", "9F"], None),
        (["2WD", "4WD"], None),
        (["1st", "2nd", "3rd", "4th", "5th"], None),
    ],
)
def test_units_are_read_and_codes_are_not(cells, expected, home, tmp_path):
    pd.DataFrame({"c": cells * 2, "y": np.arange(2 * len(cells)) % 2}).to_csv(tmp_path / "t.csv", index=False)
    [summary] = fetch(DatasetSpec(path=tmp_path / "t.csv", target="y", duplicates="keep"), home)
    table = Table.read(home.table(summary.content_hash))
    if expected is None:
        assert table.levels[0] == tuple(sorted(cells))
    else:
        assert table.values[: len(cells), 0] == pytest.approx(expected)


def test_units_that_cannot_be_converted_are_a_question(home, tmp_path):
    cells = [f"{number} {'USD' if number % 3 else 'EUR'}" for number in range(1, 40)]
    pd.DataFrame({"c": cells, "y": np.arange(39) % 2}).to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(bench.InputError, match="'3 EUR' cannot be converted"):
        fetch(DatasetSpec(path=tmp_path / "t.csv", target="y"), home)
