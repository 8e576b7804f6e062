"""All that depends on the kind of target. Classification and regression are one file each."""

from __future__ import annotations

from collections.abc import Sequence

from bench._settings import TaskName
from bench._task.base import Task
from bench._task.classification import Classification
from bench._task.regression import Regression

# A study that leaves its task open is tried for each, in this order.
TASKS: dict[TaskName, type[Task]] = {task.name: task for task in (Classification, Regression)}


def task_of(labels: Sequence[str] | None, positive: str | None = None) -> Task:
    """Return a table's task, given its sorted class labels. A continuous target has none."""
    if not labels:
        return Regression()
    return Classification(tuple(labels), None if positive is None else list(labels).index(positive))
