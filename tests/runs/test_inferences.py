"""What a study leaves open is decided for each data set, and stays as its earlier runs had it."""

import json

import numpy as np
import pandas as pd

import bench
from tests.support.studies import rows, write_study

RIDGE = {"name": "ridge", "use": "sklearn.linear_model.Ridge"}


def write_days(path, count, slope):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"day": pd.date_range("2025-01-01", periods=count), "x": random.normal(size=count)})
    frame.assign(y=frame["x"] + slope * np.arange(count) + random.normal(size=count)).to_csv(
        path, index=False
    )


def kinds():
    latest = "SELECT dataset, resampling FROM run_datasets WHERE run_id = (SELECT max(run_id) FROM runs)"
    return {name: json.loads(text)["kind"] for name, text in rows(latest)}


def test_each_data_set_gets_its_splits_and_keeps_them(home, tmp_path):
    write_days(tmp_path / "rising.csv", 200, 0.02)
    write_days(tmp_path / "flat.csv", 200, 0)
    datasets = [{"path": f"{name}.csv", "target": "y"} for name in ("rising", "flat")]
    study = write_study(tmp_path, datasets=datasets, learners=[RIDGE], resampling=None, schedule="@weekly")
    answer = " ".join(bench.run(study, workers=1).answer)
    assert kinds() == {"rising": "time", "flat": "subsample"}
    assert "The splits of rising go forward" in answer
    assert "under random splits" in answer
    assert rows("SELECT dataset, kind, role FROM columns WHERE name = 'day' ORDER BY 1") == [
        ("flat", "date", "feature"),
        ("rising", "date", "time"),
    ]

    write_days(tmp_path / "rising.csv", 220, 0)
    write_days(tmp_path / "flat.csv", 220, 0.02)
    bench.run(study, workers=1)
    assert kinds() == {"rising": "time", "flat": "subsample"}
    alarms = [message for (message,) in rows("SELECT message FROM alarms WHERE dataset = 'flat'")]
    assert any("the splits are random, as in earlier runs" in each for each in alarms)


def test_a_rare_class_is_predicted_where_benchgrid_chose_the_metric(home, tmp_path):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(3000, 2)), columns=["a", "b"])
    frame["y"] = np.where(frame["a"] + random.logistic(size=3000) > 3.6, "fraud", "ok")
    frame[:1000].to_csv(tmp_path / "t.csv", index=False)
    study = write_study(
        tmp_path, datasets=[{"path": "t.csv", "target": "y"}], learners=["lda"], resampling={"kind": "cv"}
    )
    assert "(recall)" in " ".join(bench.run(study, workers=1).answer)
    new = frame[1000:]
    assert (bench.fit(study).predict(new)[new["y"] == "fraud"] == "fraud").mean() > 0.1
