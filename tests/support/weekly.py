"""A weekly study of delivery times, which publishes its model."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from bench._model.files import load_model
from bench._publishing.stage import publish_choice
from bench._runs.driving import finishing
from bench._runs.sign_off import SignOff
from bench._store.history_rows import Publication
from bench._store.run_tables import read_rows
from tests.support.studies import compute

ROWS_A_DAY = 20
RIDGE = {"name": "ridge", "use": "sklearn.linear_model.Ridge"}
STUMP = {"name": "stump", "use": "sklearn.tree.DecisionTreeRegressor", "params": {"max_depth": 1}}


def deliveries(days, seed=0):
    """From Monday 2026-01-05. The best RMSE is 2. The index counts the days."""
    random, rows = np.random.default_rng(seed), ROWS_A_DAY * 7 * 80
    frame = pd.DataFrame(random.normal(size=(rows, 3)).round(3), columns=["distance", "stops", "rain"])
    frame["minutes"] = (60 + 9 * frame["distance"] + 6 * frame["stops"] + 2 * random.normal(size=rows)).round(
        2
    )
    frame.index = np.arange(rows) // ROWS_A_DAY
    frame["day"] = pd.Timestamp("2026-01-05") + pd.to_timedelta(frame.index, "D")
    return frame[frame.index < days].copy()


def clean_rmse(path):
    rows = deliveries(100, seed=99)
    return float(np.sqrt(np.mean((load_model(path).predict(rows) - rows["minutes"]) ** 2)))


class Weekly:
    def __init__(self, home, folder, **settings):
        self.home, self.folder = home, Path(folder)
        self.model, self.previous = self.folder / "eta.model", self.folder / "eta.previous.model"
        self.path = self.folder / "eta.yaml"
        self.settings = {
            "datasets": [{"name": "deliveries", "path": "deliveries.csv", "target": "minutes"}],
            "learners": [RIDGE],
            "resampling": {"kind": "time", "column": "day", "period": "7d", "last": 3, "train_window": "3w"},
            "publish": {"path": "eta.model"},
        } | settings

    def analyse(self, frame=None, options=None, **settings):
        if frame is not None:
            frame.to_csv(self.folder / "deliveries.csv", index=False)
        self.settings |= settings
        self.path.write_text(yaml.safe_dump(self.settings))
        self.run_id = compute(self.home, self.path, workers=1, **options or {}).run_id
        finishing.analyse(self.home, self.run_id)
        return self.run_id

    def publish(self, run_id=None):
        publish_choice(self.home, self.path, run_id or self.run_id, lambda line: None)
        [row] = read_rows(self.home, run_id or self.run_id, Publication)
        return row

    def run(self, frame=None, options=None, **settings):
        return self.publish(self.analyse(frame, options, **settings))

    def accept(self):
        finishing.record_acceptance(self.home, self.run_id, SignOff.of())

    def roll_back(self):
        for suffix in ("", ".json"):
            Path(f"{self.model}{suffix}").write_bytes(Path(f"{self.previous}{suffix}").read_bytes())

    @property
    def card(self):
        return json.loads(Path(f"{self.model}.json").read_text())
