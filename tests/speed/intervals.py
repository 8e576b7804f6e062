"""How many new rows lie within a model's 90% intervals: python -m tests.speed.intervals"""

import warnings

import numpy as np

import bench
from tests.speed.automl import REGRESSION, frame_of
from tests.speed.harness import scratch_home
from tests.support.studies import write_study

FOLDS, MAX_ROWS = 4, 4000


def covered(home, name, learner):
    """Each row is predicted by a model of the other folds' rows."""
    frame = frame_of(name, home).sample(frac=1, random_state=0).head(MAX_ROWS)
    folds, inside = np.arange(len(frame)) % FOLDS, []
    datasets = [{"path": "train.csv", "target": "y", "task": "regression"}]
    study = write_study(home.studies, datasets=datasets, learners=[learner], tuning={"evaluations": 2})
    for fold in range(FOLDS):
        frame[folds != fold].to_csv(home.studies / "train.csv", index=False)
        new = frame[folds == fold]
        low, high = bench.fit(study).predict_interval(new).T
        inside += list(new["y"].between(low, high))
    return np.mean(inside)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with scratch_home() as home:
        for learner in ("elastic_net", "lightgbm"):
            shares = {name: covered(home, name, learner) for name in sorted(REGRESSION)}
            each = ", ".join(f"{name} {share:.1%}" for name, share in shares.items())
            print(f"{learner}: {np.mean(list(shares.values())):.1%} ({each})", flush=True)
