"""One table gives the same schema, predictions and alarms as CSV, Parquet, a workbook and a frame."""

import numpy as np
import pandas as pd
import pytest

import bench
from bench._home import Home
from bench._notebook.dict_study import as_study_file
from bench._runs.driving import finishing
from tests.support.studies import compute, rows

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
WORDS = np.array(["late", "again", "paid", "in", "full", "call", "back", "soon", "twice", "never"])


def table(seed):
    """Six weeks. In the last, a number goes blank and a category is recoded."""
    random, count = np.random.default_rng(seed), 420
    day = pd.Timestamp("2026-01-05") + pd.to_timedelta(np.arange(count) // 10, "D")
    frame = pd.DataFrame(
        {
            "day": day,
            "size": np.where(random.random(count) < 0.1, np.nan, random.normal(size=count).round(2)),
            "visits": random.integers(9, size=count),
            "member": random.random(count) < 0.5,
            "colour": random.choice(["red", "green", "blue"], count),
            "joined": day - pd.to_timedelta(random.integers(9, size=count), "D"),
            "remark": [" ".join(random.choice(WORDS, 5)) for _ in range(count)],
        }
    )
    score = frame["size"].fillna(0) + frame["member"] + (frame["colour"] == "red")
    frame["y"] = np.where(score + random.normal(size=count) > 1, "yes", "no")
    frame.loc[350:, "size"], frame.loc[350:, "colour"] = np.nan, frame["colour"].str[0]
    return frame[list(random.permutation(frame.columns))]


def entry(frame, form, folder):
    if form == "frame":
        return {"frame": frame}
    write = {"csv": frame.to_csv, "parquet": frame.to_parquet, "xlsx": frame.to_excel}[form]
    write(folder / f"t.{form}", index=False)
    return {"path": str(folder / f"t.{form}")}


def outcome(frame, form, folder):
    home = Home.open(folder / form)
    for count in (350, 420):
        study = {
            "name": "shop",
            "datasets": [{"name": "t", "target": "y"} | entry(frame[:count], form, folder)],
            "learners": ["logistic"],
            "resampling": {"kind": "time", "column": "day", "period": "7d", "last": 2},
        }
        with as_study_file(home, study) as path:
            finishing.analyse(home, compute(home, path, workers=1).run_id)
    predictions = bench.fit(study, home=home.root).predict_proba(frame[:40])
    schema = rows("SELECT name, kind, role FROM columns ORDER BY position", home)
    return schema, rows("SELECT message FROM alarms WHERE learner IS NULL ORDER BY ALL", home), predictions


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.slow_fault) for seed in (1, 2, 3))]
)
def test_the_format_changes_nothing(tmp_path, seed):
    frame = table(seed)
    schema, alarms, predictions = outcome(frame, "csv", tmp_path)
    assert sorted(schema) == [
        ("colour", "category", "feature"),
        ("day", "date", "time"),
        ("joined", "date", "feature"),
        ("member", "boolean", "feature"),
        ("remark", "text", "feature"),
        ("size", "number", "feature"),
        ("visits", "number", "feature"),
        ("y", "category", "target"),
    ]
    assert [text.split("'")[1] for (text,) in alarms] == ["colour", "size"]
    for form in ("parquet", "xlsx", "frame"):
        other = outcome(frame, form, tmp_path)
        assert other[:2] == (schema, alarms), form
        np.testing.assert_allclose(other[2], predictions, atol=1e-9, err_msg=form)
