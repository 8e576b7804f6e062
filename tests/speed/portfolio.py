"""The portfolio's time, memory and latency as a table grows: python -m tests.speed.portfolio [ROWS...]

The table is that of `sizes`. Each `fit` runs in a process of its own, on one thread, from the CSV file.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from bench._worker.environment import thread_limits
from tests.speed.sizes import USUAL, table
from tests.support.studies import write_study

FIT = """
import pickle, resource, sys, time, bench, pandas
started = time.process_time()
model = bench.fit(sys.argv[1], learner="portfolio")
fitting, peak = time.process_time() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
row = pandas.read_csv("table.csv", nrows=1)
model.predict_proba(row)
started = time.process_time()
for _ in range(200):
    model.predict_proba(row)
latency = (time.process_time() - started) / 200
print(f"{fitting:.0f} | {peak:,.0f} | {len(pickle.dumps(model)) / 2**20:.1f} | {1000 * latency:.1f}")
"""


def measure(folder, rows):
    table(**USUAL | {"rows": rows}).to_csv(folder / "table.csv", index=False)
    study = write_study(folder, datasets=[{"path": "table.csv", "target": "y"}], learners=["portfolio"])
    environment = os.environ | thread_limits(1) | {"BENCHGRID_HOME": str(folder / "home")}
    return subprocess.check_output(
        [sys.executable, "-W", "ignore", "-c", FIT, study], cwd=folder, env=environment, text=True
    )


if __name__ == "__main__":
    print("Rows | Fit, CPU s | Peak MB | Model, MB | One row, ms")
    for rows in map(int, sys.argv[1:] or (1000, 30_000, 1_000_000)):
        with tempfile.TemporaryDirectory() as folder:
            print(f"{rows:,} | {measure(Path(folder), rows)}", end="", flush=True)
