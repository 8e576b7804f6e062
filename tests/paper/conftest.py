import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def tables(tmp_path):
    """A table for each problem type, and a file with two repeats of three folds for all of them."""
    random = np.random.default_rng(0)
    rows = 150
    features = pd.DataFrame(random.normal(size=(rows, 4)).round(3), columns=list("abcd"))
    signal = features.a + features.b * features.c + random.normal(size=rows)
    targets = {
        "two": np.where(signal > 0, "yes", "no"),
        "three": pd.qcut(signal, 3, labels=["low", "mid", "high"]),
        "number": (100 * signal).round(2),
    }
    for name, target in targets.items():
        features.assign(y=target).to_csv(tmp_path / f"{name}.csv", index=False)
    folds = {f"repeat_{repeat}": random.permutation(rows) % 3 for repeat in range(2)}
    pd.DataFrame(folds).to_csv(tmp_path / "folds.csv", index=False)
    return {name: {"path": f"{name}.csv", "target": "y", "splits": "folds.csv"} for name in targets}
