"""AutoGluon with eight bagged folds on one split, in an environment of its own: TABLE.csv SPLIT TASK

That environment needs `autogluon.tabular[lightgbm,catboost]`, `xgboost-cpu` and `torch`.
"""

import json
import sys
import tempfile
import time
import warnings

import numpy as np
import pandas as pd
from autogluon.tabular import TabularPredictor

# On Protein, its neural network alone would take over two hours.
MANY_ROWS, SECONDS_FOR_MANY_ROWS = 20_000, 3600

warnings.simplefilter("ignore")
rows, split, is_regression = pd.read_csv(sys.argv[1]), int(sys.argv[2]), sys.argv[3] == "regression"
is_test = rows.pop("fold") == split
test, started = rows[is_test], time.process_time()
with tempfile.TemporaryDirectory() as folder:
    goal = {"problem_type": "regression"} if is_regression else {"eval_metric": "log_loss"}
    predictor = TabularPredictor("y", path=folder, verbosity=0, **goal).fit(
        rows[~is_test],
        time_limit=SECONDS_FOR_MANY_ROWS if len(rows) > MANY_ROWS else None,
        num_cpus=1,
        num_bag_folds=8,
        num_stack_levels=0,
        excluded_model_types=["FASTAI"],
        ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},
    )
    if is_regression:
        loss = np.sqrt(np.mean((predictor.predict(test) - test["y"]) ** 2))
    else:
        said = predictor.predict_proba(test)
        loss = -np.log(said.to_numpy(float)[np.arange(len(test)), said.columns.get_indexer(test["y"])]).mean()
    models = len(predictor.model_names())
print(json.dumps({"cpu": time.process_time() - started, "loss": float(loss), "models": models}))
