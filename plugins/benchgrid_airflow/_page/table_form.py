"""Turns the form about an uploaded table into the settings of a data set.

Columns and answers are chosen by their position among those that the task has found, so a request can set
no other key or value.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any, TypeVar

from starlette.datastructures import QueryParams

from bench._errors import InputError
from bench._formats.options import SEPARATOR_NAMES
from bench._questions import Answer, with_answer
from bench._sources.spec import plain_name
from benchgrid_airflow._actions.new_study import NAME_PATTERN
from benchgrid_airflow._actions.store import Action, Result

READER_CHOICES = {
    "separator": tuple(SEPARATOR_NAMES.values()),
    "encoding": ("utf-8", "utf-16", "cp1250", "cp1251", "cp1252", "shift_jis", "gb18030"),
    "date_order": ("dmy", "mdy", "ymd"),
    "decimal": ("point", "comma"),
    "missing": ("-1", "-9", "-99", "-999", "-9999", "999", "9999", "-", "unknown"),
}
_TASKS = ("classification", "regression")
# They only choose among what the file holds.
_PARTS_OF_FILE = ("sheet", "member")
_MAX_PART_LENGTH = 200
_Item = TypeVar("_Item")


def settings_from(form: QueryParams, settings: dict[str, Any], result: Result) -> dict[str, Any]:
    """Return the settings with which to read the table next. `result` is what the form has shown."""
    step = form.get("step")
    if step == "reader":
        return _reader_settings(form)
    if step == "restart":
        return {
            key: settings[key] for key in settings.keys() & {*READER_CHOICES, *_PARTS_OF_FILE, "skip_rows"}
        }
    if step == "target" and result.preview:
        task = {"task": form["task"]} if form.get("task") in _TASKS else {}
        return settings | {"target": _chosen(result.preview.names, form.get("target"), "the target")} | task
    if step == "answers":
        for number, question in enumerate(result.questions):
            answer = _chosen(
                question.answers, form.get(f"answer-{number}"), f"an answer to question {number + 1}"
            )
            settings = with_answer(settings, answer)
    if step in ("columns", "create"):
        settings = _with_ticked_columns(settings, result, form.getlist("use"))
    return settings


def suggested_name(action: Action) -> str:
    """Suggest a study's name, after the uploaded file."""
    name = action.new_name or plain_name(action.upload.name.partition(".")[0] if action.upload else "")[:60]
    return name if re.fullmatch(NAME_PATTERN, name) else ""


def _chosen(items: Sequence[_Item], position: str | None, what: str) -> _Item:
    by_position = {str(index): item for index, item in enumerate(items)}
    if position not in by_position:
        raise InputError(f"Choose {what}.")
    return by_position[position]


def _reader_settings(form: QueryParams) -> dict[str, Any]:
    """Return these settings alone: read in another way, the table may have other columns."""
    settings: dict[str, Any] = {
        key: form[key] for key, known in READER_CHOICES.items() if form.get(key) in known
    }
    if "missing" in settings:
        settings["missing"] = [settings["missing"]]
    settings |= {key: form[key][:_MAX_PART_LENGTH] for key in _PARTS_OF_FILE if form.get(key)}
    if skipped := form.get("skip_rows"):
        if not re.fullmatch("[0-9]{1,6}", skipped):
            raise InputError("Give the rows to skip as a whole number.")
        settings["skip_rows"] = int(skipped)
    return settings


def _with_ticked_columns(settings: dict[str, Any], result: Result, ticked: list[str]) -> dict[str, Any]:
    """Drop the features that are no longer ticked, and keep the dropped columns that now are."""
    for position, column in enumerate(result.columns):
        is_ticked = str(position) in ticked
        if column.role == ("dropped" if is_ticked else "feature"):
            key, opposite = ("keep", "drop") if is_ticked else ("drop", "keep")
            others = [name for name in settings.get(opposite, []) if name != column.name]
            settings = with_answer(settings | {opposite: others}, Answer("", key, [column.name]))
    return {key: value for key, value in settings.items() if value != []}
