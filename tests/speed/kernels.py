"""Our forest, SVM and `ro` on large tables: python -m tests.speed.kernels [forest] [svm] [ro]

With --earlier CHECKOUT, that checkout's .venv runs our side too, and the results are compared. So this
file uses the public interface only. It reads its tables from ../shared.
"""

import argparse
import hashlib
import json
import subprocess
import time
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from bench.learners import RBFSVM, RandomForest
from bench.steps import OutlierRemoval

DATA = Path(__file__).resolve().parents[3] / "shared/data"
COVER_TYPE = "repacked/archive.ics.uci.edu/ml/machine-learning-databases/covtype/covtype.data.gz"
TEST_ROWS = 5000
# Two thirds of the four fifths that a split of `bischl` trains on.
PHONEME_INNER_ROWS = 2405
# A corner's cases, as rows and one setting: trees, C or alpha.
CASES = {
    "forest": [(200, 500), (2000, 200), (20_000, 50), (200_000, 20)],
    "svm": [(1000, 1.0), (5000, 1.0), (20_000, 1.0)],
    "ro": [(PHONEME_INNER_ROWS, 0.75)],
}


@cache
def shuffled(name):
    if name == "phoneme":
        frame = pd.read_csv(DATA / "converted/phoneme.csv.gz").iloc[:, 1:-1]
    else:
        frame = pd.read_csv(DATA / COVER_TYPE, header=None)
    frame = frame.sample(frac=1, random_state=0)
    return np.ascontiguousarray(frame.iloc[:, :-1], float), frame.iloc[:, -1].to_numpy()


def timed(call, *arguments):
    started = time.process_time()
    result = call(*arguments)
    return result, time.process_time() - started


def ours(corner, rows, setting):
    """CPU seconds to fit and to predict, and a digest of the results."""
    X, y = shuffled("phoneme" if corner == "ro" else "cover type")
    if corner == "ro":
        step, seconds = timed(OutlierRemoval(setting, 0).fit, X[:rows], y[:rows])
        return {"fit": seconds, "digest": hashlib.sha256(step.inliers_).hexdigest()}
    model = RandomForest(setting, 0) if corner == "forest" else RBFSVM(setting, 0.1)
    took = {}
    if corner == "svm":
        calibrate = model._finish
        model._finish = lambda *arguments: took.update(platt=timed(calibrate, *arguments)[1])
    took["fit"] = timed(model.fit, X[:rows], y[:rows])[1] - took.get("platt", 0)
    predicted, took["predict"] = timed(model.predict, X[-TEST_ROWS:])
    results = predicted.tobytes() + model.predict_proba(X[-TEST_ROWS:]).tobytes()
    return took | {"digest": hashlib.sha256(results).hexdigest()}


def peer(corner, rows, setting):
    X, y = shuffled("cover type")
    train, test = X[:rows], X[-TEST_ROWS:]
    if corner == "forest":
        model = RandomForestClassifier(setting, random_state=0)
    else:
        model, scaler = SVC(C=setting, gamma=0.1), StandardScaler().fit(train)
        train, test = scaler.transform(train), scaler.transform(test)
    return {"fit": timed(model.fit, train, y[:rows])[1], "predict": timed(model.predict, test)[1]}


def compile_kernels(corner):
    X, y = np.random.default_rng(0).normal(size=(5200, 2)), np.arange(5200) % 2
    X[:, 0] += 9 * y
    model = {"forest": RandomForest(2), "svm": RBFSVM(), "ro": OutlierRemoval()}[corner]
    for rows in (50, len(X)):
        model.fit(X[:rows], y[:rows])
    if corner != "ro":
        model.predict(X[:50])


def in_checkout(checkout, corner):
    command = [checkout.resolve() / ".venv/bin/python", "-I", Path(__file__).resolve(), corner, "--json"]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def show(name, took, own):
    times = "  ".join(f"{key} {took[key]:7.2f} s" for key in ("fit", "predict", "platt") if key in took)
    remark = "" if took is own else f"  fit {took['fit'] / own['fit']:.1f} times ours"
    if took is not own and "digest" in took:
        remark += ", the same results" if took["digest"] == own["digest"] else ", OTHER RESULTS"
    print(f"  {name:13}{times}{remark}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corners", nargs="*", default=list(CASES))
    parser.add_argument("--earlier", type=Path, metavar="CHECKOUT")
    parser.add_argument("--json", action="store_true", help="print our side alone, as JSON")
    options = parser.parse_args()
    for corner in options.corners:
        compile_kernels(corner)
        if options.json:
            print(json.dumps([ours(corner, *case) for case in CASES[corner]]))
            continue
        earlier = in_checkout(options.earlier, corner) if options.earlier else None
        for index, (rows, setting) in enumerate(CASES[corner]):
            print(f"{corner}, {rows:,} rows, setting {setting}")
            own = ours(corner, rows, setting)
            show("benchgrid", own, own)
            if corner != "ro":
                show("scikit-learn", peer(corner, rows, setting), own)
            if earlier:
                show("earlier", earlier[index], own)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
