"""The CPU time of the commands that people wait for: python -m tests.speed.waits [OTHER_PYTHON]

OTHER_PYTHON belongs to another installation of benchgrid, which is timed in turns with this one.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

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
    "plan": ["plan", "churn.yaml"],
    "report": ["report", "churn"],
    "sql": ["sql", "FROM leaderboard"],
    "fit": ["fit", "churn.yaml", "--learner", "lightgbm", "--output", "churn.model"],
    "predict": ["predict", "churn.model", "churn.csv"],
    "init": ["init", "churn.csv", "--target", "left", "--output", "new.yaml"],
    "init, a million rows": ["init", "../long.csv", "--target", "y", "--output", "long.yaml"],
    "a budget of 30 s, without Airflow": ["run", "budget.yaml", "--no-airflow"],
}


def write_long_table(path, rows=1_000_000):
    """An id, nine numbers, two categories, a date and the class."""
    random = np.random.default_rng(0)
    numbers = random.normal(size=(9, rows)).round(3)
    columns = {"id": np.arange(rows)} | {f"x{position}": each for position, each in enumerate(numbers)}
    for name, levels in (("town", 500), ("plan", 3)):
        labels = pa.array([f"{name}{each}" for each in range(levels)])
        columns[name] = labels.take(random.integers(levels, size=rows))
    columns["signed_up"] = pa.array(random.integers(18_000, 19_500, rows, np.int32), pa.date32())
    columns["y"] = (numbers[0] + numbers[1] * numbers[2] + random.logistic(size=rows) > 1).astype(int)
    pyarrow.csv.write_csv(pa.table(columns), path, pyarrow.csv.WriteOptions(quoting_style="none"))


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
        write_long_table(Path(scratch, "long.csv"))
        folders = {python: Path(tempfile.mkdtemp(dir=scratch)) for python in pythons}
        for python, folder in folders.items():
            shutil.copy(ROOT / "examples" / "churn.csv", folder)
            (folder / "churn.yaml").write_text(STUDY)
            endless = STUDY.replace("repeats: 3", "repeats: 100")
            (folder / "budget.yaml").write_text(f"{endless}seed: 7\nbudget: 30s\n")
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
