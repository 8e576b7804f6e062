"""What every built-in learner, step and tuner gives on one split of Wine. pins.json has the answers.

`python -m tests.methods.pins` adds the pins of new methods, and renews those whose revision was raised.
"""

import json
from pathlib import Path

import numpy as np
from sklearn.datasets import load_wine

from bench._methods import registry
from bench._study.identity import job_keys, method_hash, method_seed, seeded_as
from tests.support.jobs import PRESETS, plan_of, run_cell, table_of
from tests.support.scores import score_of

PINS = Path(__file__).with_name("pins.json")
CASES = {
    # A pretrained learner's results rest on a download, which no test makes.
    **{name: {"learners": [name]} for name in registry.LEARNERS if name not in registry.PRETRAINED},
    **{
        name: {
            "learners": [{"use": name, "calibrate": False}],
            "metric": "log_loss",
            "tuning": {"evaluations": 3},
        }
        for name in PRESETS
    },
    "calibrated": {"learners": ["naiveBayes"], "metric": "log_loss"},
    "decision rule": {"learners": ["lda"], "metric": "mcc"},
    "ensemble": {"learners": ["ensemble", "lda", "rpart"], "metric": "log_loss"},
    **{
        name: {"learners": ["naiveBayes"], "variants": [name]}
        for name in (*registry.STEPS, "ro+pca+fil", "auto")
    },
    **{
        name: {
            "learners": ["rpart"],
            "tuning": {"tuner": name, "initial_per_parameter": 2, "steps_per_parameter": 1},
        }
        for name in registry.TUNERS
    },
    "cv": {"learners": ["rpart"], "resampling": {"kind": "cv", "stratify": True}},
    "class": {
        "learners": [
            {"use": "sklearn.svm.SVC", "params": {"kernel": "poly"}, "tune": {"C": {"low": 1, "high": 9}}}
        ]
    },
    "nested": {
        "learners": [
            {
                "use": "sklearn.ensemble.BaggingClassifier",
                "params": {"estimator": {"use": "bench.learners.RPart"}},
            }
        ]
    },
}


def wine():
    """Six of its columns, one of them cut into levels, with a few missing values."""
    values, target = load_wine(return_X_y=True)
    values = values[:, [0, 1, 2, 3, 7, 8]]
    values[:, 1] = np.digitize(values[:, 1], [1.7, 2.5])
    values[::17, 2] = np.nan
    return table_of(values - [13, 0, 2, 19, 0, 1], target, categorical=[1])


def outcome(settings):
    plan, table = plan_of(**settings), wine()
    pipeline, record = plan.pipelines[0], run_cell(plan, table)[0]
    return {
        "revisions": pipeline.code,
        "key": job_keys([table.content_hash()], plan.seed, plan.resampling, method_hash(pipeline), {})[0],
        "seed": method_seed(plan.seed, 0, -1, seeded_as(pipeline)),
        "status": record["status"],
        "params": json.loads(record.get("params", "{}")),
        "inner_error": record.get("inner_score") if record.get("tuned_by") == "error" else None,
        "predicted": "".join(map(str, record["predicted"])),
        "cross_entropy": score_of(record, "cross_entropy"),
    }


if __name__ == "__main__":
    pins = json.loads(PINS.read_text())
    for name, settings in CASES.items():
        if name not in pins or pins[name]["revisions"] != plan_of(**settings).pipelines[0].code:
            pins[name] = outcome(settings)
    PINS.write_text(
        "{\n" + ",\n".join(f"{json.dumps(name)}: {json.dumps(pin)}" for name, pin in pins.items()) + "\n}\n"
    )
