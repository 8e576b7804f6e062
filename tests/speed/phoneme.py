"""Forecasts for Phoneme, most of `bischl`, beside timed jobs: python -m tests.speed.phoneme [JOB ...]

Each job runs alone in an empty home. The dearest have fewer evaluations than the paper's, and their
forecast is for as few.
"""

import sys

import pandas as pd

import bench
from tests.speed.harness import compute, scratch_home
from tests.support.needs import shared
from tests.support.studies import rows, write_study

# Learner, variant and evaluations. None is the paper's budget.
JOBS = {
    "lda": ("lda", "none", None),
    "multinom": ("multinom", "none", None),
    "lda-ro": ("lda", "ro", None),
    "randomForest": ("randomForest", "none", None),
    "rbfsvm": ("rbfsvm", "none", None),
    "nnet": ("nnet", "none", None),
    "rpart": ("rpart", "none", None),
    "lda-fil": ("lda", "fil", None),
    "lda-ro+fil": ("lda", "ro+fil", None),
    "lda-ro+pca+fil": ("lda", "ro+pca+fil", 3),
}


def time_job(learner, variant, evaluations):
    """Forecast and measured CPU seconds, and the evaluations."""
    with scratch_home() as home:
        table = pd.read_csv(shared("data/converted/phoneme.csv.gz")).drop(columns=["row.names", "speaker"])
        table.to_parquet(home.root / "phoneme.parquet")
        study = write_study(
            home.studies,
            datasets=[{"name": "phoneme", "path": str(home.root / "phoneme.parquet"), "target": "g"}],
            learners=[learner],
            variants=[variant],
            resampling={"iterations": 1},
            tuning={"evaluations": evaluations} if evaluations else {},
        )
        forecast = 3600 * bench.plan(study).cpu_hours
        compute(home, study, workers=1)
        [(status, seconds, evaluated)] = rows("SELECT status, job_cpu_seconds, evaluations FROM records")
        assert status == "ok"
        return forecast, seconds, evaluated


if __name__ == "__main__":
    for name in sys.argv[1:] or JOBS:
        forecast, seconds, evaluated = time_job(*JOBS[name])
        print(
            f"{name:16}{evaluated:4} evaluations  forecast {forecast:6.1f} s  measured {seconds:6.1f} s  "
            f"{forecast / seconds:.2f}x",
            flush=True,
        )
