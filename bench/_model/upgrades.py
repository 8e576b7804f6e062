"""The only code that knows model files of format 1.

Such a file is a pickle of classes that have since moved or changed. Each is loaded as a stand-in, which turns
itself into today's class.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

import pandas as pd
from pydantic import BaseModel

from bench._methods.encoder import Encoder
from bench._methods.standalone import InputCoding
from bench._model.recipe import Recipe
from bench._pipeline.fitted import FittedPipeline
from bench._task.classification import Classification

_State = dict[str, Any]
# Where classes have gone, by their old names.
_MOVED = {
    "TrainedColumns": "bench._datasets.new_rows.TrainedColumns",
    "SourceLayout": "bench._datasets.column_types.SourceLayout",
    "SethiaLogistic": "bench._methods.learners.sethia.SethiaLogistic",
    "_ThroughCoding": "bench._methods.steps.on_frames._ThroughEncoder",
}
# Classes whose encoder was called a coding, and whose trees a classifier.
_WITH_ENCODER = ("_ThroughCoding", "LightGBMTrees", "XGBoostTrees", "CatBoostTrees", "HistogramTrees")


class _Parts:
    """An object whose attributes are taken apart once the whole file is read."""


def _indexed(levels: dict[int, Any], dtype: str | None) -> dict[int, Any]:
    return {place: pd.Index(list(each), dtype=dtype) for place, each in levels.items()}


def _input_encoder(old: _State) -> InputCoding:
    columns: list[Any] | None = [] if old["labels"] else None
    encoder = Encoder("matrix", columns, _indexed(old["labels"], "str"), old["coding"])
    return InputCoding(encoder, old["one_hot_levels"])


def _recipe(old: _State) -> Recipe:
    plan = vars(old.pop("plan"))["__dict__"]
    del old["variant"]
    return Recipe(**old, pipeline=plan["pipelines"][0], seed=plan["seed"], resampling=plan["resampling"])


_REPLACED: dict[str, tuple[type, Callable[[_State], object]]] = {
    "FrameCoding": (
        Encoder,
        lambda old: Encoder("matrix", old["columns"], _indexed(old["levels"], "str"), old["coding"]),
    ),
    "CellCoding": (Encoder, lambda old: Encoder("native", [], _indexed(old["levels"], None))),
    "Recipe": (Recipe, _recipe),
    "InputCoding": (InputCoding, _input_encoder),
}


@cache
def stand_in(module: str, name: str) -> type | None:
    """None for a class that loads as it is."""
    if module.partition(".")[0] != "bench" or "." in name:
        return None
    if name in ("Trained", "Fitted", "TrainingLevels", "Plan", "TableView"):
        return _Parts
    if name in _REPLACED:
        today, convert = _REPLACED[name]
        return _becoming(today, lambda old: vars(convert(old)))
    module, _, new_name = _MOVED.get(name, f"{module}.{name}").rpartition(".")
    today = getattr(import_module(module), new_name)
    if name in _WITH_ENCODER:
        return _becoming(
            today,
            lambda old: {
                key.replace("coding", "encoder").replace("classifier", "trees"): each
                for key, each in old.items()
            },
        )
    if isinstance(today, type) and issubclass(today, BaseModel):
        # Newer fields get their defaults.
        return _becoming(
            today,
            lambda old: today.model_construct(
                old["__pydantic_fields_set__"], **old["__dict__"]
            ).__getstate__(),
        )
    return today  # type: ignore[no-any-return]


def _becoming(today: type, convert: Callable[[_State], _State]) -> type:
    def set_state(self: Any, old: _State) -> None:
        object.__setattr__(self, "__class__", today)
        if isinstance(self, BaseModel):
            self.__setstate__(convert(old))
        else:
            vars(self).update(convert(old))

    return type(today)(today.__name__, (today,), {"__setstate__": set_state, "__module__": today.__module__})


def upgraded(old: _State) -> _State:
    """A model's attributes."""
    if "_trained" not in old:
        return old
    del old["classes_"]
    trained, recipe = old.pop("_trained"), old["_used"]
    fitted = trained.fitted
    first, *steps = fitted.transformations
    if isinstance(first, _Parts):
        names = [each.name for each in trained.column_types]
        encoder = Encoder(
            "frame", names, {names.index(name): each for name, each in vars(first)["levels"].items()}
        )
    else:
        encoder = Encoder("matrix", None, {}, first)
    task, _ = Classification(recipe.classes).for_training(fitted.trained)
    return old | {
        "_fitted": FittedPipeline(task, encoder, steps, fitted.model, notes=fitted.notes),
        "_has_output": trained.has_probabilities,
        "_transform_output": trained.transform_output,
    }
