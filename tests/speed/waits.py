"""The tutorial's study, run and run again, and one row predicted: python -m tests.speed.waits [OTHER_PYTHON]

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
PREPARATION = ["run", "churn.yaml", "--iterations=1"]
# The same study for both, whatever their `init` would write.
STUDY = """
datasets: [{path: churn.csv, target: left, positive: "yes", drop: [customer_id, signed_up]}]
metric: auc
resampling: {kind: cv, folds: 5, repeats: 3, stratify: true}
learners: [baseline, elastic_net, {use: randomForest, tune: false}, lightgbm]
"""
ONE_ROW = """
import sys, time, bench, pandas
model, row = bench.fit("churn.yaml", learner=sys.argv[1]), pandas.read_csv("churn.csv").head(1)
model.predict_proba(row)
started = time.process_time()
for _ in range(1000):
    model.predict_proba(row)
print(time.process_time() - started)
"""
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


def row_milliseconds(python, folder, learner):
    environment = os.environ | {"BENCHGRID_HOME": str(folder / "home")}
    return float(subprocess.check_output([python, "-P", "-c", ONE_ROW, learner], env=environment, cwd=folder))


def show(name, unit, own, *others):
    beside = "".join(f"; the other {each:.2f} {unit}, {each / own:.2f} times that" for each in others)
    print(f"{name}: {own:.2f} {unit} of CPU{beside}", flush=True)


def main(pythons):
    with tempfile.TemporaryDirectory() as scratch:
        folders = {python: Path(tempfile.mkdtemp(dir=scratch)) for python in pythons}
        for python, folder in folders.items():
            shutil.copy(ROOT / "examples" / "churn.csv", folder)
            (folder / "churn.yaml").write_text(STUDY)
            cpu_seconds(python, folder, PREPARATION)
            (folder / "home").rename(folder / "prepared")
            (folder / "home").mkdir()
            (folder / "prepared" / "airflow").rename(folder / "home" / "airflow")
        for name, arguments in WAITS.items():
            show(name, "s", *(cpu_seconds(*each, arguments) for each in folders.items()))
        for learner in ("elastic_net", "lightgbm", "randomForest"):
            show(f"one row, {learner}", "ms", *(row_milliseconds(*each, learner) for each in folders.items()))


if __name__ == "__main__":
    main([sys.executable, *sys.argv[1:]])
