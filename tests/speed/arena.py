"""The portfolio on 30 of TabArena's tables, beside the published errors of 72 methods.

python -m tests.speed.arena [--ensemble] [--repeat R] [--saved FILE] [TABLE...]

Errors were published for the first split of repeat 0 alone. `--ensemble` also times the ensemble of seven
tuned learners.
"""

import argparse
import json
import sys
from pathlib import Path

import pandas as pd
from scipy.stats import gmean

from tests.speed.harness import compute, scratch_home
from tests.support.needs import SHARED
from tests.support.studies import rows, write_study

ARENA = SHARED / "data/arena"
REFERENCE = "AutoGluon 1.4 (best, 4h)"
ENSEMBLE = ["lightgbm", "xgboost", "catboost", "elastic_net", "mlp", "rbfsvm", "randomForest", "ensemble"]
# No setting of the portfolio was chosen by these tables.
UNTOUCHED = [
    *("airfoil_self_noise", "anneal", "Bank_Customer_Churn", "coil2000_insurance_policies", "Diabetes130US"),
    *("Food_Delivery_Time", "HR_Analytics_Job_Change_of_Data_Scientists", "maternal_health_risk", "MIC"),
    "seismic-bumps",
]
# For each of TabArena's metrics: its name in a study, and the error in SQL.
METRICS = {"1-AUC": ("auc", "1 - auc"), "log_loss": ("log_loss", "cross_entropy"), "RMSE": ("rmse", "rmse")}


def measure(home, table, learners, repeat):
    """Run the first split. Returns the last learner's test error, and the CPU seconds of all jobs."""
    frame = pd.read_csv(ARENA / f"tables/{table.name}.csv.gz", dtype=str, keep_default_na=False)
    folds = pd.read_csv(ARENA / f"splits/{table.name}.csv.gz")[f"repeat_{repeat}"]
    home.studies.mkdir(exist_ok=True)
    frame.assign(arena_fold=folds).to_csv(home.studies / "table.csv", index=False)
    dataset = {
        "path": "table.csv",
        "target": table.target,
        "task": "regression" if table.task == "regression" else "classification",
        "categorical": [] if pd.isna(table.categorical_columns) else table.categorical_columns.split("|"),
        # The published methods had every row and every column.
        "duplicates": "keep",
        "keep": [name for name in frame if name != table.target],
    }
    (metric, error), name = METRICS[table.metric], f"table-{table.Index}-{learners[-1]}"
    resampling = {"kind": "predefined", "column": "arena_fold"}
    study = write_study(
        home.studies,
        name=name,
        datasets=[dataset],
        learners=learners,
        metric=metric,
        resampling=resampling,
        tuning={},
    )
    compute(home, study, iterations=1, workers=1)
    [(loss, cpu, test_rows, failed)] = rows(
        f"SELECT avg({error}) FILTER (learner = '{learners[-1]}'), sum(job_cpu_seconds), max(test_rows), "
        f"count_if(status != 'ok') FROM history WHERE study = '{name}'"
    )
    assert (test_rows, failed) == ((folds == 0).sum(), 0)
    return loss, cpu


def measure_all(tables, arguments):
    saved, results = arguments.saved, {}
    known = json.loads(saved.read_text()) if saved and saved.exists() else {}
    with scratch_home() as home:
        for table in tables.itertuples():
            for learners in [["portfolio"], ENSEMBLE][: 1 + arguments.ensemble]:
                key = f"{table.name} {arguments.repeat} {learners[-1]}"
                if key not in known:
                    known[key] = measure(home, table, learners, arguments.repeat)
                    print(key, *known[key], file=sys.stderr, flush=True)
                    if saved:
                        saved.write_text(json.dumps(known))
                columns = learners[-1], f"{learners[-1]} CPU"
                results.setdefault(table.name, {}).update(zip(columns, known[key], strict=True))
    return pd.DataFrame.from_dict(results, orient="index")


def print_comparison(results):
    published = pd.read_csv(ARENA / "published.csv")
    errors, seconds = (
        published.pivot(index="dataset", columns="method", values=each).loc[results.index]
        for each in ("error", "train_seconds")
    )
    # A mean rank needs methods that have a result on every table.
    errors = errors.dropna(axis=1).assign(portfolio=results["portfolio"])
    seconds = seconds.assign(portfolio=results["portfolio CPU"])[errors.columns]
    shares, ranks = errors.div(errors[REFERENCE], axis=0), errors.rank(axis=1)
    print(results.assign(share=shares["portfolio"], rank=ranks["portfolio"]).to_markdown(floatfmt=".4g"))
    is_untouched = results.index.isin(UNTOUCHED)
    groups = {
        "All": results.index,
        "Untouched": results.index[is_untouched],
        "Tuned on, with other splits": results.index[~is_untouched],
        "All but the one with our largest gain": results.index.drop(shares["portfolio"].idxmin()),
    }
    for title, names in groups.items():
        if names.empty:
            continue
        summary = pd.DataFrame(
            {
                "geometric mean": shares.loc[names].apply(gmean),
                "median": shares.loc[names].median(),
                "mean rank": ranks.loc[names].mean(),
                "seconds": seconds.loc[names].apply(gmean),
            }
        ).sort_values("mean rank")
        summary.insert(0, "position", range(1, len(summary) + 1))
        is_shown = (summary["position"] <= 15) | summary.index.isin([REFERENCE, "portfolio"])
        print(f"\n{title}: {len(names)} tables, {len(summary)} methods; errors as shares of {REFERENCE}")
        print(summary[is_shown].to_markdown(floatfmt=("", ".0f", ".3f", ".3f", ".1f", ",.1f")))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ensemble", action="store_true")
    parser.add_argument("--repeat", type=int, default=0, help="choose settings on another repeat than 0")
    parser.add_argument("--saved", type=Path, help="keep the results here, and reuse those in it")
    parser.add_argument("tables", nargs="*")
    arguments = parser.parse_args()
    index = pd.read_csv(ARENA / "index.csv").sort_values("rows")
    results = measure_all(index[index["name"].isin(arguments.tables or index["name"])], arguments)
    if arguments.repeat:
        print(results.to_markdown(floatfmt=".4g"))
    else:
        print_comparison(results)
    if arguments.ensemble:
        loss, cpu = (gmean(results[f"portfolio{each}"] / results[f"ensemble{each}"]) for each in ("", " CPU"))
        print(f"\nAs shares of the ensemble's: the error {loss:.3f}, the CPU time {cpu:.2f}")
