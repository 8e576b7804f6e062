"""The ensemble beside AutoGluon, on the same splits: python -m tests.speed.automl PYTHON [SET[:SPLITS]...]

PYTHON is the interpreter of an environment that has AutoGluon. See autogluon_peer.py.
"""

import argparse
import json
import os
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.model_selection import KFold, StratifiedKFold

from bench._datasets.prepare import fetch
from bench._datasets.table import Table
from bench._sources.spec import DatasetSpec
from tests.speed.harness import compute, scratch_home
from tests.support.needs import SHARED
from tests.support.studies import rows, write_study

MEMBERS = ["lightgbm", "xgboost", "catboost", "elastic_net", "mlp", "rbfsvm", "randomForest"]
GROUPS = {
    "classification": [
        *("pima-indians-diabetes:2", "german-credit:2", "cmc:2", "vehicle:2"),
        *("bank-4119:1", "abalone:1", "spambase:1"),
    ],
    "classification, not tuned on": ["blood-transfusion:2", "ionosphere:2", "sklearn-wdbc:2"],
    "regression": ["yacht:1", "energy:1", "concrete:1", "red-wine:1", "power-plant:1", "protein:1"],
}
REGRESSION = {each.partition(":")[0] for each in GROUPS["regression"]}
BANK = SHARED / "data/mirror/archive.ics.uci.edu/ml/machine-learning-databases/00222/bank-additional.zip"


def frame_of(name, home):
    """With the target `y`. Levels and labels are words, so that no reader takes them for numbers."""
    if name in REGRESSION:
        frame = pd.read_csv(next((SHARED / "data/regression").glob(f"{name}.csv*")))
        return frame.rename(columns={frame.columns[-1]: "y"})
    if name == "bank-4119":
        # A call's duration is known only after the call.
        with zipfile.ZipFile(BANK) as archive, archive.open("bank-additional/bank-additional.csv") as file:
            return pd.read_csv(file, sep=";").drop(columns="duration")
    [summary] = fetch(DatasetSpec.model_validate(name), home)
    table = Table.read(home.table(summary.content_hash))
    columns = {
        f"x{place}": cells if levels is None else [f"level{cell:.0f}" for cell in cells]
        for place, (cells, levels) in enumerate(zip(table.values.T, table.levels, strict=True))
    }
    return pd.DataFrame(columns | {"y": [f"class{each}" for each in table.target]})


def write_with_folds(name, home):
    frame, path = frame_of(name, home), home.studies / f"{name}.csv"
    folds, splitter = np.empty(len(frame), int), KFold if name in REGRESSION else StratifiedKFold
    for fold, (_, test) in enumerate(splitter(5, shuffle=True, random_state=0).split(frame, frame["y"])):
        folds[test] = fold
    path.parent.mkdir(exist_ok=True)
    frame.assign(fold=folds).to_csv(path, index=False)
    return path


def task_of(name):
    return "regression" if name in REGRESSION else "classification"


def autogluon(python, path, split, saved):
    case = {"dataset": path.stem, "split": split}
    for line in saved.read_text().splitlines() if saved and saved.exists() else ():
        if case.items() <= json.loads(line).items():
            return json.loads(line)
    command = [python, Path(__file__).with_name("autogluon_peer.py"), path, str(split), task_of(path.stem)]
    one_thread = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    printed = subprocess.run(command, env=os.environ | one_thread, stdout=subprocess.PIPE, check=True).stdout
    result = json.loads(printed.splitlines()[-1])
    if saved:
        with saved.open("a") as file:
            print(json.dumps(case | result), file=file)
    return result


def ours(home, path, splits):
    """Mean loss of the ensemble, and CPU seconds a split of all jobs: the members' and the ensemble's."""
    task = task_of(path.stem)
    study = write_study(
        home.studies,
        name=path.stem,
        datasets=[{"path": path.name, "target": "y", "task": task, "duplicates": "keep"}],
        learners=[*MEMBERS, "ensemble"],
        metric={"classification": "log_loss", "regression": "rmse"},
        resampling={"kind": "predefined", "column": "fold"},
        tuning={},
    )
    compute(home, study, iterations=splits, workers=1)
    measure = "rmse" if task == "regression" else "cross_entropy"
    [(cpu, loss, failed)] = rows(
        f"SELECT sum(job_cpu_seconds), avg({measure}) FILTER (learner = 'ensemble'), "
        f"count_if(status != 'ok') FROM history WHERE study = '{path.stem}'"
    )
    assert not failed
    return cpu / splits, loss


def compare(title, sets, arguments, home):
    print(f"\n{title:30}{'ours: CPU s, loss':>20}{'AutoGluon':>20}")
    ratios = []
    for name, _, splits in (each.partition(":") for each in sets):
        path, splits = write_with_folds(name, home), int(splits or 1)
        theirs = [autogluon(arguments.python, path, split, arguments.saved) for split in range(splits)]
        theirs = np.mean([(each["cpu"], each["loss"]) for each in theirs], axis=0)
        own = (np.nan, np.nan) if arguments.peer_only else ours(home, path, splits)
        ratios.append(np.divide(own, theirs))
        print(f"{name:30}" + "".join(f"{cpu:11.1f}{loss:9.4f}" for cpu, loss in (own, theirs)), flush=True)
    cpu, loss = gmean(ratios)
    print(f"AutoGluon takes {1 / cpu:.1f} times our time, and our loss is {loss - 1:+.1%} of its")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python")
    parser.add_argument("sets", nargs="*")
    parser.add_argument("--saved", type=Path, help="keep AutoGluon's results here, and reuse those in it")
    parser.add_argument("--peer-only", action="store_true", help="only fill --saved")
    arguments = parser.parse_args()
    with scratch_home() as home:
        for title, sets in ({"given": arguments.sets} if arguments.sets else GROUPS).items():
            compare(title, sets, arguments, home)
