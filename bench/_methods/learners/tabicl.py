"""TabICL: a transformer that is pretrained for in-context learning on tables.

It reads the training rows beside those that it predicts.
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from bench._arrays import Array, Floats
from bench._errors import BenchgridError
from bench._methods.base import TableLimits
from bench._methods.encoder import Encoder, Frame
from bench._methods.learners.base import Learner
from bench._methods.learners.model import Model, ScaledTarget
from bench._methods.third_party import Context, carried_file

_REPOSITORY = "jingang/TabICL"


@cache
def _verified(path: Path) -> Path:
    """Check a checkpoint against the hash in its name, which reveals damage on the way to a worker."""
    with path.open("rb") as file:
        if hashlib.file_digest(file, "sha256").hexdigest()[:32] not in path.name:
            raise ValueError("the checkpoint was damaged on its way to where the job ran")
    return path


def checked_download(cached: Path) -> Path:
    """Return the file behind an entry of Hugging Face's cache, checking the SHA-256 that the hub stated.

    The entry links to a blob of that name. After a Xet download, the blob links on to a file that is named
    by another kind of hash. Where links cannot be made, the entry is a copy, and the hash is not kept.
    """
    stated = cached.readlink().name if cached.is_symlink() else ""
    stored = cached.resolve()
    if re.fullmatch("[0-9a-f]{64}", stated):
        with stored.open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != stated:
                raise BenchgridError(f"{stored} does not have its stated hash. Delete it, and run again.")
    return stored


class _InContext(Model):
    """A model whose fit only stores the rows.

    Saved, it holds those and the checkpoint, but no torch object.
    """

    _estimator: Any = None

    def __init__(self, parameters: Mapping[str, Any], context: Context) -> None:
        self._parameters = dict(parameters)
        self._context = context

    def _fit(self, features: Frame, target: Array, classes: int, weights: Floats | None = None) -> None:
        self._encoder = Encoder.to_native(features, None)
        self._rows = self._encoder.apply(features), target.copy()
        self._estimator = self._fitted()

    def _fitted(self) -> Any:
        import tabicl

        context = self._context
        given = dict(self._parameters)
        kind = tabicl.TabICLRegressor if context.objective else tabicl.TabICLClassifier
        given["model_path"] = _verified(carried_file(given["model_path"]))
        defaults = {"random_state": context.seed % 2**31, "n_jobs": context.cores}
        return kind(**defaults | given | {"allow_auto_download": False}).fit(*self._rows)

    def _output(self, features: Frame) -> Floats:
        if self._estimator is None:
            self._estimator = self._fitted()
        values = self._encoder.apply(features)
        if self._context.objective is None:
            return np.asarray(self._estimator.predict_proba(values), np.float64)
        if isinstance(level := self._context.objective, float):
            return np.asarray(
                self._estimator.predict(values, output_type="quantiles", alphas=[level]), np.float64
            )
        statistic = "median" if self._context.objective == "absolute" else "mean"
        return np.asarray(self._estimator.predict(values, output_type=statistic), np.float64).reshape(-1, 1)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_estimator": None}


@dataclass(frozen=True, kw_only=True)
class _Preset(Learner):
    """The learner, which takes its checkpoint from Hugging Face unless a study names a file."""

    takes_table_rows = True

    def model(self, parameters: Mapping[str, Any], context: Context) -> Model:
        model = _InContext(parameters, context)
        return model if context.objective is None else ScaledTarget(model, context.objective)

    def published_checkpoint(self, parameters: Mapping[str, Any], *, download: bool) -> Path | None:
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        name = parameters["checkpoint_version"]
        path = try_to_load_from_cache(_REPOSITORY, name)
        if not isinstance(path, str):
            if not (download and parameters.get("allow_auto_download", True)):
                return None
            try:
                path = hf_hub_download(_REPOSITORY, name)
            except Exception as error:
                raise BenchgridError(
                    f"{name} could not be downloaded from {_REPOSITORY} on Hugging Face "
                    f"({type(error).__name__}). Fetch it elsewhere, and name the file in the learner's "
                    "`params: {model_path: FILE}`."
                ) from error
        return checked_download(Path(path))


METHOD = _Preset(
    id="bench.presets.tabicl",
    revision=1,
    libraries=("torch",),
    estimator="tabicl.TabICLClassifier",
    extra="tabicl",
    input="frame",
    fixed={"checkpoint_version": "tabicl-classifier-v2-20260212.ckpt"},
    checkpoint_parameter="model_path",
    # The size of the tables that it was pretrained on.
    limits=TableLimits(rows=48_000, columns=100, classes=10),
    prefers_gpu=True,
    fit_seconds=lambda shape, parameters: (
        1
        + parameters.get("n_estimators", 8)
        * shape.rows
        * (1.2e-3 + 5e-5 * shape.variables + 5e-7 * shape.rows)
    ),
    warm_up=lambda: import_module("tabicl").TabICLClassifier,
).with_regressor("tabicl.TabICLRegressor", fixed={"checkpoint_version": "tabicl-regressor-v2-20260212.ckpt"})
