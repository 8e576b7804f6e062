"""A user's own learner that misbehaves on request."""

import ctypes
import os
import signal
import time
from pathlib import Path

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.naive_bayes import GaussianNB


class Troubled(ClassifierMixin, BaseEstimator):
    def __init__(self, trouble="none", folder=None, smoothing=1e-9, kind="a", depth=1):
        self.trouble = trouble
        self.folder = folder
        self.smoothing = smoothing
        self.kind = kind
        self.depth = depth

    def fit(self, X, y):
        self._make_trouble()
        self.model_ = GaussianNB(var_smoothing=self.smoothing).fit(X, y)
        self.classes_ = self.model_.classes_
        if self.trouble == "scribble":
            X[:], y[:] = 0, 0
        return self

    def predict(self, X):
        if self.kind == "bad":
            raise ValueError("a bad kind")
        return self.model_.predict(X)

    def predict_proba(self, X):
        return self.model_.predict_proba(X) * (np.nan if self.trouble == "nan" else 1)

    def _make_trouble(self):
        # From the environment, so that a job is slow under the same key.
        time.sleep(float(os.environ.get("TROUBLED_DELAY_SECONDS", 0)))
        is_armed = self.folder is None or Path(self.folder, "closed").exists()
        if not is_armed:
            return
        if self.trouble == "raise":
            raise RuntimeError("out of <luck>")
        if self.trouble == "hang":
            time.sleep(600)
        if self.trouble == "segfault":
            ctypes.string_at(0)
        if self.trouble == "exit":
            os._exit(0)
        if self.trouble == "kill-self":
            os.kill(os.getpid(), signal.SIGKILL)
        if self.trouble == "kill-task":
            print("about to take the task down", flush=True)
            os.kill(os.getppid(), signal.SIGKILL)
            time.sleep(600)
        if self.trouble == "hog" and int(os.environ.get("SLURM_MEM_PER_NODE", 10**6)) < 1500:
            self.ballast_ = np.ones(2**27)
            time.sleep(600)
        if self.trouble == "wait":
            Path(self.folder, f"held.{os.getpid()}").touch()
            while Path(self.folder, "closed").exists():
                time.sleep(0.05)
