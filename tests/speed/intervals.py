"""A model's 90% intervals beside MAPIE's: python -m tests.speed.intervals

All have LightGBM's default trees. MAPIE's are CV+, split conformal with normalised residuals, and
conformalised quantile regression. Its best is the narrowest that covers 88% or more.
"""

import warnings

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from mapie.regression import ConformalizedQuantileRegressor, CrossConformalRegressor, SplitConformalRegressor
from scipy.stats import gmean

import bench
from tests.model.test_intervals import TARGETS, table
from tests.speed.harness import scratch_home
from tests.support.needs import SHARED

REGRESSION = ("concrete", "energy", "power-plant", "protein", "red-wine", "yacht")
FOLDS, MAX_ROWS = 3, 6000
TREES = {"verbose": -1, "n_jobs": 1}


def frame_of(name):
    frame = pd.read_csv(next((SHARED / "data/regression").glob(f"{name}.csv*")))
    return frame.rename(columns={frame.columns[-1]: "y"})


def ours(train, new):
    dataset = {"frame": train, "target": "y", "task": "regression", "keep": list(train.columns.drop("y"))}
    learner = {"use": "lightgbm.LGBMRegressor", "params": TREES}
    model = bench.fit({"datasets": [dataset | {"encode": "plain"}], "learners": [learner]})
    return model.predict_interval(new)


def of_mapie(train, new):
    X, y, new = (
        train.drop(columns="y").to_numpy(float),
        train["y"].to_numpy(),
        new.drop(columns="y").to_numpy(float),
    )
    cut = 3 * len(y) // 4
    yield (
        CrossConformalRegressor(LGBMRegressor(**TREES), 0.9, cv=10)
        .fit_conformalize(X, y)
        .predict_interval(new)[1][:, :, 0]
    )
    for model in (
        SplitConformalRegressor(LGBMRegressor(**TREES), 0.9, "residual_normalized", prefit=False),
        ConformalizedQuantileRegressor(LGBMRegressor(objective="quantile", alpha=0.5, **TREES), 0.9),
    ):
        yield model.fit(X[:cut], y[:cut]).conformalize(X[cut:], y[cut:]).predict_interval(new)[1][:, :, 0]


def measure(name, frame):
    """Each row is predicted by models of the other folds' rows."""
    frame = pd.get_dummies(frame.sample(frac=1, random_state=0).head(MAX_ROWS), drop_first=True, dtype=float)
    folds, ends = np.arange(len(frame)) % FOLDS, np.empty((4, len(frame), 2))
    for fold in range(FOLDS):
        train, new = frame[folds != fold], frame[folds == fold]
        ends[:, folds == fold] = [ours(train, new), *of_mapie(train, new)]
    y = frame["y"].to_numpy()
    is_covered, widths = (ends[..., 0] <= y) & (y <= ends[..., 1]), np.ptp(ends, axis=2).mean(axis=1)
    best = 1 + np.argmin(np.where(is_covered[1:].mean(axis=1) >= 0.88, widths[1:], np.inf))
    by_tenth = pd.Series(is_covered[0]).groupby(pd.qcut(ends[0].mean(axis=1), 10, duplicates="drop")).mean()
    return {
        "table": name,
        "covered": is_covered[0].mean(),
        "lowest tenth": by_tenth.min(),
        "highest tenth": by_tenth.max(),
        "MAPIE's best covers": is_covered[best].mean(),
        "width, as a share of its": widths[0] / widths[best],
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with scratch_home() as home:
        frames = {name: frame_of(name) for name in REGRESSION}
        frames |= {name: table(MAX_ROWS, target, 0) for name, target in TARGETS.items()}
        results = pd.DataFrame([measure(name, frame) for name, frame in frames.items()])
    print(results.to_markdown(index=False, floatfmt=".3f"))
    print(f"Width: {gmean(results.iloc[:, -1]):.3f} of MAPIE's best")
