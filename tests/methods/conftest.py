import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.support.studies import write_study


@pytest.fixture
def outside(monkeypatch):
    """Lets jobs in this process import the module `outside`."""
    monkeypatch.syspath_prepend(Path(__file__).parent)


@pytest.fixture
def customers(tmp_path):
    """Writes studies of a table with a rare class, a category and missing values."""
    random, rows = np.random.default_rng(0), 240
    job, age = random.choice(["clerk", "nurse", "pilot"], rows), random.normal(40, 10, rows).round(1)
    chance = 1 / (1 + np.exp(2.2 - (age - 40) / 6 - 1.5 * (job == "pilot")))
    columns = {
        "job": job,
        "age": np.where(np.arange(rows) % 20, age, np.nan),
        "calls": random.poisson(3, rows),
    }
    table = pd.DataFrame(columns | {"y": np.where(random.random(rows) < chance, "yes", "no")})
    table.to_csv(tmp_path / "customers.csv", index=False)
    shutil.copy(Path(__file__).with_name("outside.py"), tmp_path)
    usual = {
        "datasets": [{"path": "customers.csv", "target": "y"}],
        "resampling": {"iterations": 2, "stratify": True},
        "tuning": {"evaluations": 3},
    }
    return lambda **settings: write_study(tmp_path, **(usual | settings))
