"""The only code that knows model files of older formats.

Such a file is a pickle of classes that have since moved or changed. Each is loaded as a stand-in, which turns
itself into today's class.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel

from bench._arrays import Floats
from bench._columns.base import ColumnType, TrainingProfile
from bench._columns.boolean import Boolean
from bench._columns.category import Category
from bench._columns.date import Date
from bench._columns.levelled import indexed
from bench._columns.notation import Notation
from bench._columns.number import Number
from bench._columns.schema import Column, Role, Schema
from bench._columns.text import Text
from bench._datasets.row_reader import RowReader
from bench._methods.encoder import Encoder
from bench._methods.learners.boosting.model import BoostedTrees
from bench._methods.standalone import InputCoding
from bench._model.intervals import Bounds, Intervals
from bench._model.recipe import Recipe
from bench._pipeline.fitted import FittedPipeline
from bench._task.classification import Classification

_State = dict[str, Any]
# Where classes have gone, by their old names.
_MOVED = {
    "Notation": "bench._columns.notation.Notation",
    "Context": "bench._methods.third_party.Context",
    "Calibration": "bench._pipeline.calibration.Calibration",
    "Decision": "bench._pipeline.thresholds.Decision",
    "DecisionRule": "bench._pipeline.thresholds.DecisionRule",
    "SethiaLogistic": "bench._methods.learners.sethia.SethiaLogistic",
    "_ThroughCoding": "bench._methods.steps.on_frames._ThroughEncoder",
}
# Classes whose attributes go into others.
_TAKEN_APART = ("Trained", "Fitted", "TrainingLevels", "Plan", "TableView", "ColumnType", "SourceLayout")
# In format 1, their encoder was called a coding, and their trees a classifier.
_WITH_ENCODER = ("_ThroughCoding", "LightGBMTrees", "XGBoostTrees", "CatBoostTrees", "HistogramTrees")


class _Parts:
    """An object whose attributes are taken apart once the object that holds it is read."""


def _fields(model: _Parts) -> _State:
    """Of what was a pydantic model."""
    return dict(vars(model)["__dict__"])


def _indexed(levels: dict[int, Any], dtype: str | None) -> dict[int, Any]:
    return {position: pd.Index(list(each), dtype=dtype) for position, each in levels.items()}


def _input_encoder(old: _State) -> InputCoding:
    if "encoder" in old:
        return InputCoding(**old)
    columns: list[Any] | None = [] if old["labels"] else None
    encoder = Encoder("matrix", columns, _indexed(old["labels"], "str"), old["coding"])
    return InputCoding(encoder, old["one_hot_levels"])


def _recipe(old: _State) -> Recipe:
    if "plan" not in old:
        return Recipe(**old)
    plan = _fields(old.pop("plan"))
    del old["variant"]
    return Recipe(**old, pipeline=plan["pipelines"][0], seed=plan["seed"], resampling=plan["resampling"])


def _row_reader(old: _State) -> RowReader:
    """Up to format 2, a model knew the types of its features, and only the names of the other columns."""
    layout = _fields(old["layout"])
    types = {
        each["name"]: _column_type(each, layout, had_missing=had_missing)
        for each, had_missing in zip(map(_fields, old["types"]), old["had_gaps"], strict=True)
    }
    roles: dict[str, Role] = dict.fromkeys(layout.get("group_columns", ()), "group")
    roles[layout["target"]] = "target"
    columns = []
    for name in layout["columns"]:
        if name in types:
            columns.append(Column(name=name, type=types[name]))
            continue
        columns.append(Column(name=name, role=roles.get(name, "dropped"), is_input=False))
        number = 1
        while name in layout["letters"] and (letter := f"{name}{number}") in types:
            columns.append(Column(name=letter, type=types[letter], part_of=name))
            number += 1
    settings = {key: layout[key] for key in ("has_header", "missing", "encoding", "decimal")}
    levels = tuple(None if each is None else indexed(each) for each in old["levels"])
    return RowReader(Schema(columns=tuple(columns), **settings), levels)


def _column_type(old: _State, layout: _State, *, had_missing: bool) -> ColumnType:
    """Of the training values, it is known only whether any was missing."""
    kind, profile = old["kind"], TrainingProfile(missing_share=float(had_missing))
    if kind in ("number", "integer"):
        unknown = Notation(decimal=layout["decimal"] or "point", unit=None)
        notation = layout.get("notations", {}).get(old["name"], unknown)
        return Number(is_integer=kind == "integer", notation=notation, profile=profile)
    if kind == "category":
        return Category(is_numbered=old["numbered"], order=old["order"], profile=profile)
    if kind == "date":
        return Date(date_order=old["date_order"] or "ymd", profile=profile)
    return Boolean(profile=profile) if kind == "boolean" else Text(profile=profile)


_REPLACED: dict[str, tuple[type, Callable[[_State], object]]] = {
    "FrameCoding": (
        Encoder,
        lambda old: Encoder("matrix", old["columns"], _indexed(old["levels"], "str"), old["coding"]),
    ),
    "CellCoding": (Encoder, lambda old: Encoder("native", [], _indexed(old["levels"], None))),
    "Recipe": (Recipe, _recipe),
    "InputCoding": (InputCoding, _input_encoder),
    "TrainedColumns": (RowReader, _row_reader),
}


@cache
def stand_in(module: str, name: str) -> type | None:
    """Give the class to load an old one as. None for a class that loads as it is."""
    if module.partition(".")[0] != "bench" or "." in name:
        return None
    if name in _TAKEN_APART:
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
    """Give a model's attributes today's form."""
    state = _from_format_1(old) if "_trained" in old else old
    if "_fitted" in state:
        _skip_frames(state["_fitted"])
    if "_margins" in state:
        state["_bounds"] = Bounds(state.pop("_floor"))
        knots, spreads = state.pop("_typical_miss")
        is_log = state["_used"].pipeline.objective == "log"
        state["_intervals"] = _intervals(knots, spreads, state.pop("_margins"), is_log=is_log)
    return state


def _intervals(knots: Floats, spreads: Floats, margins: Floats, *, is_log: bool) -> Intervals:
    """Format 2 had two margins, times a spread by prediction. Under `rmsle` all were logarithms."""
    if not is_log:
        return Intervals(knots, np.zeros(len(knots)), margins[0] * spreads, margins[1] * spreads)
    logarithms = np.union1d(knots, np.linspace(0, knots[-1] + 10, 5000))
    predicted = np.expm1(logarithms)
    lows, highs = np.expm1(logarithms + np.outer(margins, np.interp(logarithms, knots, spreads))) - predicted
    return Intervals(predicted, np.zeros(len(predicted)), lows, highs)


def _from_format_1(old: _State) -> _State:
    del old["classes_"]
    trained, recipe = old.pop("_trained"), old["_used"]
    fitted = trained.fitted
    first, *steps = fitted.transformations
    if isinstance(first, _Parts):
        names = list(recipe.columns.schema.names)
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


def _skip_frames(fitted: FittedPipeline) -> None:
    """Boosted trees without steps got a data frame. They take the table's rows, which is quicker."""
    for member, _ in getattr(fitted.model, "members", ()):
        _skip_frames(member)
    is_trees = isinstance(getattr(fitted.model, "model", fitted.model), BoostedTrees)
    if is_trees and fitted.encoder and fitted.encoder.form == "frame" and not fitted.steps:
        fitted.encoder = Encoder("table", None, {})
