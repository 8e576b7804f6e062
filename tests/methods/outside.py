"""A user's own module: a learner, steps, a metric and factories, some of which spy on what they are given."""

import json
import os
import time
import warnings
from pathlib import Path

import numpy as np
import sklearn
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from bench.learners import NaiveBayes


def profit(y_true, y_pred):
    return float(np.mean(5 * ((y_true == "yes") & (y_pred == "yes")) - (y_pred == "yes")))


def sharpness(y_true, probabilities):
    return float(probabilities.max(axis=1).mean())


class Clip(TransformerMixin, BaseEstimator):
    def __init__(self, quantile=0.9, log=None):
        self.quantile = quantile
        self.log = log

    def fit(self, X, y=None):
        if self.log:
            with Path(self.log).open("a") as log:
                log.write(f"{len(X)}\n")
        self.top_ = np.quantile(X, self.quantile, axis=0)
        return self

    def transform(self, X):
        return np.minimum(X, self.top_)


class Plain(ClassifierMixin, BaseEstimator):
    def __init__(self, smoothing=1e-9, fewest_rows=0, pause=0.0):
        self.smoothing = smoothing
        self.fewest_rows = fewest_rows
        self.pause = pause

    def fit(self, X, y):
        if len(y) < self.fewest_rows:
            raise ValueError("too few rows for me")
        time.sleep(self.pause)
        self.model_ = GaussianNB(var_smoothing=self.smoothing).fit(X, y)
        self.classes_ = self.model_.classes_
        return self

    def predict(self, X):
        return self.model_.predict(X)

    def predict_proba(self, X):
        return self.model_.predict_proba(X)


class Meddler(Plain):
    def fit(self, X, y):
        warnings.simplefilter("error")
        np.seterr(all="raise")
        sklearn.set_config(transform_output="pandas")
        os.environ["MEDDLED"] = "yes"
        GaussianNB.fit = None
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return np.zeros(len(X), int)

    def predict_proba(self, X):
        return np.eye(len(self.classes_))[self.predict(X)]


class Sensitive(Plain):
    def fit(self, X, y):
        warnings.warn("a remark", stacklevel=1)
        assert "MEDDLED" not in os.environ
        return super().fit(X, y)


class FrameSpy(ClassifierMixin, BaseEstimator):
    def __init__(self, log=None):
        self.log = log

    def fit(self, X, y):
        seen = {name: [str(X[name].dtype), bool(X[name].isna().any())] for name in X}
        Path(self.log).write_text(json.dumps(seen))
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return np.zeros(len(X), int)


class Empty(NaiveBayes):
    pass


class Wrapping(NaiveBayes):
    def fit(self, X, y):
        return super().fit(np.array(X), y)


def by_type():
    numbers = Pipeline([("fill", SimpleImputer()), ("scale", StandardScaler())])
    columns = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_include="category")),
    )
    return Pipeline([("columns", columns), ("clf", LogisticRegression())])


def scaled():
    return Pipeline([("scale", StandardScaler()), ("clf", LogisticRegression())])


def picking(columns):
    return Pipeline([("pick", make_column_transformer(("passthrough", columns))), ("clf", GaussianNB())])
