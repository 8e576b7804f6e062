"""Optuna and FLAML as people use them on boosted trees: one thread, three inner folds, log loss."""

import time
from unittest.mock import patch

import flaml
import lightgbm
import numpy as np
import optuna
import xgboost
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold

TRIALS, MAX_TREES, PATIENCE = 50, 1000, 50


def suggest(library, trial):
    if library == "lightgbm":
        shape = {
            "num_leaves": trial.suggest_int("num_leaves", 2, 128, log=True),
            "min_child_samples": trial.suggest_int("min_child_samples", 2, 64, log=True),
        }
    else:
        shape = {
            "max_depth": trial.suggest_int("max_depth", 1, 10),
            "min_child_weight": trial.suggest_float("min_child_weight", 0.1, 32, log=True),
        }
    return shape | {
        "learning_rate": trial.suggest_float("learning_rate", 0.01, 0.3, log=True),
        "colsample_bytree": trial.suggest_float("colsample_bytree", 0.3, 1),
        "subsample": trial.suggest_float("subsample", 0.6, 1),
        "reg_lambda": trial.suggest_float("reg_lambda", 1e-3, 10, log=True),
    }


def classifier(library, **parameters):
    if library == "lightgbm":
        return lightgbm.LGBMClassifier(n_jobs=1, verbose=-1, random_state=0, subsample_freq=1, **parameters)
    return xgboost.XGBClassifier(n_jobs=1, random_state=0, enable_categorical=True, **parameters)


def stopped_early(library, parameters, train, validation):
    """The fitted model, and its best number of trees."""
    model = classifier(library, n_estimators=MAX_TREES, **parameters)
    if library == "lightgbm":
        stopping = lightgbm.early_stopping(PATIENCE, verbose=False)
        return model.fit(*train, eval_set=[validation], callbacks=[stopping]), model.best_iteration_
    model.set_params(early_stopping_rounds=PATIENCE).fit(*train, eval_set=[validation], verbose=False)
    return model, model.best_iteration + 1


def by_optuna(library, frame, target):
    """TPE with early stopping, and the median pruner after each fold."""
    folds = list(StratifiedKFold(3, shuffle=True, random_state=0).split(frame, target))

    def objective(trial):
        parameters, losses, trees = suggest(library, trial), [], []
        for step, fold in enumerate(folds):
            train, validation = ((frame.iloc[rows], target[rows]) for rows in fold)
            model, best = stopped_early(library, parameters, train, validation)
            losses.append(log_loss(validation[1], model.predict_proba(validation[0])))
            trees.append(best)
            trial.report(np.mean(losses), step)
            if trial.should_prune():
                raise optuna.TrialPruned
        trial.set_user_attr("parameters", parameters | {"n_estimators": int(np.mean(trees))})
        return np.mean(losses)

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0))
    study.optimize(objective, n_trials=TRIALS)
    return classifier(library, **study.best_trial.user_attrs["parameters"]).fit(frame, target)


def by_flaml(library, frame, target, seconds):
    model = flaml.AutoML()
    # Its budget goes by the wall clock, which would give it less work on a busy machine.
    with patch("time.time", time.process_time):
        model.fit(
            frame,
            target,
            task="classification",
            estimator_list=["lgbm" if library == "lightgbm" else "xgboost"],
            metric="log_loss",
            time_budget=seconds,
            eval_method="cv",
            n_splits=3,
            n_jobs=1,
            verbose=0,
        )
    return model
