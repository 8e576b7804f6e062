"""Time and memory as a table grows in rows, columns, levels and classes: python -m tests.speed.sizes

Each shape is a whole `benchgrid run` of one split, from the CSV file to the report. Arguments choose shapes.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from bench._home import Home
from tests.support.studies import COMMAND, rows, write_study

LEARNERS = ["elastic_net", "lightgbm"]
USUAL = {"rows": 5000, "columns": 20, "levels": 100, "classes": 2}
SHAPES = {
    "usual": {},
    "rows": {"rows": 50_000},
    "columns": {"columns": 200},
    "levels": {"levels": 1000},
    "classes": {"classes": 20},
    "100-classes": {"classes": 100},
    "10000-levels": {"rows": 50_000, "levels": 10_000},
}


def table(rows, columns, levels, classes):
    """The class follows five of the numbers, a product of two, and the level of one category."""
    random = np.random.default_rng(0)
    numbers, level = random.normal(size=(rows, columns)), random.permutation(rows) % levels
    signals = np.column_stack([numbers[:, :5], numbers[:, 0] * numbers[:, 1]])
    odds = signals @ random.normal(size=(6, classes)) + random.normal(size=(levels, classes))[level]
    frame = pd.DataFrame(numbers.round(3)).add_prefix("x").assign(product=[f"p{each}" for each in level])
    return frame.assign(y=[f"c{each}" for each in (odds + random.gumbel(size=odds.shape)).argmax(axis=1)])


def measure(folder, shape):
    """CPU seconds of each job and of the command's own process, and megabytes of the largest process."""
    table(**shape).to_csv(folder / "table.csv", index=False)
    datasets = [{"path": "table.csv", "target": "y"}]
    study = write_study(folder, datasets=datasets, learners=LEARNERS, resampling={"iterations": 1})
    home, peak = Home.open(folder / "home"), 0
    run = psutil.Popen(
        [*COMMAND, "run", study, "--no-airflow", "--workers", "1"],
        env=os.environ | {"BENCHGRID_HOME": str(home.root)},
        stdout=subprocess.DEVNULL,
    )
    while run.poll() is None:
        # A process may end while it is looked at.
        with suppress(psutil.Error, OSError, TypeError):
            own = sum(run.cpu_times()[:2])
            for each in (run, *run.children(recursive=True)):
                status = Path(f"/proc/{each.pid}/status").read_text()
                peak = max(peak, int(re.search(r"VmHWM:\s*(\d+)", status)[1]))
        time.sleep(0.2)
    jobs = rows("SELECT job_cpu_seconds FROM history WHERE status = 'ok' ORDER BY learner", home)
    assert (run.returncode, len(jobs)) == (0, len(LEARNERS))
    return [seconds for (seconds,) in jobs], own, peak / 1024


if __name__ == "__main__":
    print(*USUAL, *LEARNERS, "rest", "MB", sep=" | ")
    for name in sys.argv[1:] or SHAPES:
        shape = USUAL | SHAPES[name]
        with tempfile.TemporaryDirectory() as folder:
            jobs, whole, megabytes = measure(Path(folder), shape)
        cells = [f"{each:,}" for each in shape.values()] + [f"{each:.1f}" for each in (*jobs, whole)]
        print(*cells, f"{megabytes:,.0f}", sep=" | ", flush=True)
