"""Forecasts in an empty home beside the measured CPU time: python -m tests.speed.forecast"""

import bench
from bench._methods.registry import LEARNERS
from tests.speed.harness import WHOLE_CELL, compile_kernels, compute, measured, scratch_home
from tests.support.jobs import PAPER_LEARNERS, PRESETS
from tests.support.studies import write_study

# None of these sets was timed when the model's constants were chosen.
STUDIES = {
    "whole cells": WHOLE_CELL | {"datasets": ["sklearn-wine", "heart-cleveland", "tic-tac-toe"]},
    "basic learners": WHOLE_CELL
    | {"variants": "none", "datasets": ["king-rook-vs-king-pawn", "sklearn-digits"]},
    "untuned learners": {
        "learners": [name for name in LEARNERS if name not in (*PAPER_LEARNERS, *PRESETS, "baseline")],
        "datasets": ["splice", "waveform5000", "sklearn-wdbc"],
        "resampling": {"iterations": 1},
    },
}

if __name__ == "__main__":
    compile_kernels()
    for name, settings in STUDIES.items():
        with scratch_home() as home:
            study = write_study(home.studies, **settings)
            forecast = bench.plan(study).cpu_hours * 3600
            with measured() as took:
                compute(home, study, workers=1)
        print(
            f"{name:18} forecast {forecast:6.0f} s  measured {took.cpu:6.0f} s  {forecast / took.cpu:.2f}x",
            flush=True,
        )
