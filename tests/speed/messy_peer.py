"""One peer's predictions for a test file, and its CPU seconds: skrub|autogluon TRAIN TEST TARGET TASK OUTPUT

skrub is `tabular_pipeline`, and AutoGluon its default preset. Both get the frame as pandas reads it.
"""

import sys
import tempfile
import time
import warnings

import numpy as np
import pandas as pd

warnings.simplefilter("ignore")
peer, train_file, test_file, target, task, output = sys.argv[1:]
train, test = pd.read_csv(train_file), pd.read_csv(test_file).drop(columns=target)
if peer == "skrub":
    from skrub import tabular_pipeline
else:
    from autogluon.tabular import TabularPredictor

started = time.process_time()
with tempfile.TemporaryDirectory() as folder:
    if peer == "skrub":
        model = tabular_pipeline("regressor" if task == "regression" else "classifier")
        model.fit(train.drop(columns=target), train[target])
    else:
        metric = "rmse" if task == "regression" else "roc_auc"
        model = TabularPredictor(target, problem_type=task, eval_metric=metric, path=folder, verbosity=0)
        model.fit(train, num_cpus=1, excluded_model_types=["FASTAI"])
    if task == "regression":
        predicted = model.predict(test)
    elif peer == "skrub":
        predicted = model.predict_proba(test)[:, -1]
    else:
        predicted = model.predict_proba(test)[train[target].max()]
np.savetxt(output, predicted)
print(time.process_time() - started)
