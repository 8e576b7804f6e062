"""The presets beside Optuna and FLAML: python -m tests.speed.boosting [SET[:SPLITS]...]"""

import argparse
import json
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean, sem
from sklearn.metrics import log_loss
from threadpoolctl import threadpool_limits

from bench._datasets.prepare import fetch
from bench._datasets.table import Table
from bench._sources.spec import DatasetSpec
from bench._study.splits import outer_split
from tests.speed.harness import scratch_home
from tests.speed.tuning_peers import by_flaml, by_optuna
from tests.support.jobs import mixed_table, plan_of, run_cell

# None of these was used to choose the presets' settings. The small ones get more splits, as they are noisy.
SETS = [
    *("ionosphere:5", "sklearn-wdbc:5", "pima-indians-diabetes:5", "vehicle:3", "tic-tac-toe:3"),
    *("german-credit:3", "cmc:3", "abalone:2", "spambase:3", "adult:1"),
]
# Under this loss a set counts as solved. One test row can then double a loss, and sway the mean.
SOLVED = 0.05


def frame_of(table):
    def column(cells, levels):
        if levels is None:
            return cells
        return pd.Categorical.from_codes(np.nan_to_num(cells, nan=-1).astype(int), range(len(levels)))

    columns = map(column, table.values.T, table.levels)
    return pd.DataFrame({f"x{place}": each for place, each in enumerate(columns)})


def ours(plan, table, split):
    """The whole job: coding, search, the final fit with its repeats for timing, and every metric."""
    record = run_cell(plan, table, split)[0]
    assert record["status"] == "ok", record["message"]
    truth, probabilities = record["truth"], record["probabilities"].reshape(record["test_rows"], -1)
    return {"cpu": record["job_cpu_seconds"], "loss": log_loss(truth, probabilities)}


def peer(tune, library, plan, table, split, *budget):
    frame, (train, test) = frame_of(table), outer_split(table, plan.resampling, plan.seed, split)
    started = time.process_time()
    model = tune(library, frame.iloc[train], table.target[train], *budget)
    probabilities = model.predict_proba(frame.iloc[test])
    return {"cpu": time.process_time() - started, "loss": log_loss(table.target[test], probabilities)}


def optuna_once(saved, library, name, plan, table, split):
    case = {"library": library, "dataset": name, "split": split}
    for line in saved.read_text().splitlines() if saved and saved.exists() else ():
        if case.items() <= json.loads(line).items():
            return json.loads(line)
    result = peer(by_optuna, library, plan, table, split)
    if saved:
        with saved.open("a") as file:
            print(json.dumps(case | result), file=file)
    return result


def compare(library, tables, saved):
    plan = plan_of(learners=[library], metric="log_loss", tuning={})
    # Nobody is timed while a library loads.
    ours(plan, mixed_table(), 0)
    peer(by_flaml, library, plan, mixed_table(), 0, 0.1)

    print(f"\n{library:24}{'ours: CPU s, loss':>20}{'Optuna':>20}{'FLAML':>20}")
    means = []
    for name, (table, splits) in tables.items():
        results = []
        for split in range(splits):
            own = ours(plan, table, split)
            optuna = optuna_once(saved, library, name, plan, table, split)
            flaml = peer(by_flaml, library, plan, table, split, own["cpu"])
            results.append([(each["cpu"], each["loss"]) for each in (own, optuna, flaml)])
        means.append(np.mean(results, axis=0))
        print(f"{name:24}" + "".join(f"{cpu:12.2f}{loss:8.4f}" for cpu, loss in means[-1]), flush=True)

    summarise("all sets", means)
    unsolved = [each for each in means if each[:, 1].min() >= SOLVED]
    if 0 < len(unsolved) < len(means):
        summarise("sets that are not solved", unsolved)


def summarise(label, means):
    own, *peers = np.swapaxes(means, 0, 1)
    for name, theirs in zip(("Optuna", "FLAML"), peers, strict=True):
        cpu, loss = (own / theirs).T
        print(
            f"{label}: {name} takes {1 / gmean(cpu):.1f} times our time, and our loss is "
            f"{gmean(loss) - 1:+.1%} of its, with a standard error of {sem(np.log(loss)):.1%}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=SETS, help="names in the catalog")
    parser.add_argument("--library", choices=["lightgbm", "xgboost"], help="by default both")
    parser.add_argument(
        "--saved", type=Path, help="keep Optuna's results in this file, and reuse those in it"
    )
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    tables = {}
    with scratch_home() as home:
        for name, _, splits in (each.partition(":") for each in arguments.sets):
            [summary] = fetch(DatasetSpec.model_validate(name), home)
            tables[name] = Table.read(home.table(summary.content_hash)), int(splits or 1)
    with threadpool_limits(1):
        for library in [arguments.library] if arguments.library else ["lightgbm", "xgboost"]:
            compare(library, tables, arguments.saved)
