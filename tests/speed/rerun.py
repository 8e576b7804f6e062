"""A finished 10-job study, run again through Airflow: python -m tests.speed.rerun [OTHER_PYTHON]

OTHER_PYTHON belongs to another installation of benchgrid, which is timed in turns with this one.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from tests.speed.harness import measured
from tests.support.studies import write_study

ROUNDS = 2


def run(python, folder):
    command = [python, "-P", "-m", "bench", "run", folder / "tiny.yaml"]
    environment = os.environ | {"BENCHGRID_HOME": str(folder / "home")}
    with measured() as took:
        subprocess.run(command, env=environment, cwd=folder, check=True, capture_output=True)
    return took


def main(pythons):
    with tempfile.TemporaryDirectory() as scratch:
        folders = {python: Path(scratch, str(place)) for place, python in enumerate(pythons)}
        for python, folder in folders.items():
            write_study(folder, learners=["lda", "gaussian_nb"], resampling={"iterations": 5})
            run(python, folder)
        rounds = [[run(python, folder) for python, folder in folders.items()] for _ in range(ROUNDS)]
    medians = [
        (median(took.wall for took in times), median(took.cpu for took in times))
        for times in zip(*rounds, strict=True)
    ]
    for python, (wall, cpu) in zip(pythons, medians, strict=True):
        print(f"{python}: {wall:.1f} s, and {cpu:.1f} s of CPU")
    for wall, cpu in medians[1:]:
        print(f"ratio: {wall / medians[0][0]:.2f}, and {cpu / medians[0][1]:.2f} in CPU time")


if __name__ == "__main__":
    main([sys.executable, *sys.argv[1:]])
