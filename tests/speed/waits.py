"""The tutorial's study, run and run again: python -m tests.speed.waits [OTHER_PYTHON]

OTHER_PYTHON belongs to another installation of benchgrid, which is timed in turns with this one.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.speed.harness import measured
from tests.support.needs import ROOT

# As in the tutorial, Airflow has been set up and the kernels have been compiled before the first wait.
PREPARATION = (["init", "churn.csv", "--target=left"], ["run", "churn.yaml", "--iterations=1"])
WAITS = {
    "first run": ["run", "churn.yaml"],
    "again": ["run", "churn.yaml"],
    "again, without Airflow": ["run", "churn.yaml", "--no-airflow"],
}


def cpu_seconds(python, folder, arguments):
    environment = os.environ | {"BENCHGRID_HOME": str(folder / "home")}
    with measured() as took:
        command = [python, "-P", "-m", "bench", *arguments]
        subprocess.run(command, env=environment, cwd=folder, check=True, capture_output=True)
    return took.cpu


def main(pythons):
    with tempfile.TemporaryDirectory() as scratch:
        folders = {python: Path(tempfile.mkdtemp(dir=scratch)) for python in pythons}
        for python, folder in folders.items():
            shutil.copy(ROOT / "examples" / "churn.csv", folder)
            for arguments in PREPARATION:
                cpu_seconds(python, folder, arguments)
            (folder / "home").rename(folder / "prepared")
            (folder / "home").mkdir()
            (folder / "prepared" / "airflow").rename(folder / "home" / "airflow")
        for name, arguments in WAITS.items():
            own, *others = (cpu_seconds(*each, arguments) for each in folders.items())
            beside = "".join(f"; the other {each:.1f} s, {each / own:.2f} times that" for each in others)
            print(f"{name}: {own:.1f} s of CPU{beside}", flush=True)


if __name__ == "__main__":
    main([sys.executable, *sys.argv[1:]])
