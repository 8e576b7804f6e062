"""From `init` to `predict` on seven tables with dates, text and units, beside skrub and AutoGluon.

python -m tests.speed.messy [--autogluon PYTHON] [--saved FILE] [TABLE...]

PYTHON is the interpreter of an environment with `autogluon.tabular[lightgbm,catboost]`, `xgboost-cpu` and
`torch`. Without it, AutoGluon's figures are those that come with the tables, from another machine.
"""

import argparse
import io
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.metrics import roc_auc_score, root_mean_squared_error

from bench._model.files import load_model
from bench._worker.environment import thread_limits
from tests.speed.first_model import cpu_seconds
from tests.support.needs import SHARED

TABLES = SHARED / "data/messy"


def loss(table, truth, predicted):
    if table.task == "regression":
        return root_mean_squared_error(truth, predicted)
    return 1 - roc_auc_score(truth == truth.max(), predicted)


def ours(table, train, test, truth, folder):
    """The test loss, the CPU seconds of all four commands, and the promised score beside the test file's."""
    environment = os.environ | thread_limits(1) | {"BENCHGRID_HOME": f"{folder}/home"}
    started = cpu_seconds()
    for words in (
        ["init", train, "--target", table.target, "--output", "study.yaml"],
        ["run", "study.yaml"],
        ["fit", "study.yaml", "--output", "study.model"],
        ["predict", "study.model", test],
    ):
        command = [sys.executable, "-m", "bench", *words]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(done.stderr)
    seconds, printed = cpu_seconds() - started, pd.read_csv(io.StringIO(done.stdout))
    predicted = printed["predicted" if table.task == "regression" else f"probability_{truth.max()}"]
    model = load_model(Path(folder, "study.model"))
    test_loss, estimate = loss(table, truth, predicted), model.estimate_
    score = {"error": np.mean(printed["predicted"] != truth), "auc": 1 - test_loss, "rmse": test_loss}
    promise = "{0}: {metric} {score_low:.4g} to {score_high:.4g}".format(model.learner_, **estimate)
    return test_loss, seconds, f"{promise}; test {score[estimate['metric']]:.4g}"


def peer(name, python, table, train, test, truth, folder):
    program, output = Path(__file__).with_name("messy_peer.py"), Path(folder, "predicted.txt")
    command = [python, program, name, train, test, table.target, table.task, output]
    printed = subprocess.check_output(command, env=os.environ | thread_limits(1), text=True)
    return loss(table, truth, np.loadtxt(output)), float(printed.split()[-1])


def peers(table, autogluon, saved, *files):
    """Both peers' losses and AutoGluon's CPU seconds. `saved` keeps those that were measured here."""
    known = json.loads(saved.read_text()) if saved and saved.exists() else {}
    if table.name in known:
        return known[table.name]
    row = {"skrub": peer("skrub", sys.executable, table, *files)[0]}
    if not autogluon:
        recorded = pd.read_csv(TABLES / "peers.csv", index_col="name").loc[table.name]
        return row | {"AutoGluon": recorded["autogluon"], "its CPU": recorded["autogluon_cpu"]}
    row["AutoGluon"], row["its CPU"] = peer("autogluon", autogluon, table, *files)
    if saved:
        saved.write_text(json.dumps(known | {table.name: row}))
    return row


def measure(table, autogluon, saved):
    train, test = (TABLES / f"{table.name}.{part}.csv.gz" for part in ("train", "test"))
    truth, row = pd.read_csv(test)[table.target], {"table": table.name}
    with tempfile.TemporaryDirectory() as folder:
        row["ours"], row["our CPU"], row["promised"] = ours(table, train, test, truth, folder)
        row |= peers(table, autogluon, saved, train, test, truth, folder)
    row["of the better"] = row["ours"] / min(row["skrub"], row["AutoGluon"])
    print(row, file=sys.stderr, flush=True)
    return row


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--autogluon", metavar="PYTHON")
    parser.add_argument("--saved", type=Path, help="keep the peers' figures here, and reuse those in it")
    parser.add_argument("tables", nargs="*")
    arguments = parser.parse_args()
    index = pd.read_csv(TABLES / "index.csv")
    chosen = index[index["name"].isin(arguments.tables or index["name"])]
    results = pd.DataFrame(
        [measure(table, arguments.autogluon, arguments.saved) for table in chosen.itertuples()]
    )
    print(results.to_markdown(index=False, floatfmt=".4g"))
    print(f"Loss, as a share of the better peer's: {gmean(results['of the better']):.3f}")
    print(f"CPU time, as a share of AutoGluon's: {gmean(results['our CPU'] / results['its CPU']):.2f}")
