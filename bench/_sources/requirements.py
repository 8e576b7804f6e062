"""What a study asks of its tables. Airflow imports this at every parse, so it stays light."""

from __future__ import annotations

from typing import Literal, NamedTuple

from bench._settings import TaskName


class SplitRequirements(NamedTuple):
    """What a study asks of each of its tables."""

    # The columns that splits are made from. They are set aside, and are no features.
    folds: str | None = None
    groups: str | None = None
    time: str | None = None
    # The values of `folds` that mark the test rows of a single split.
    test: tuple[str, ...] = ()
    # What counts of the times: their order, the microseconds since the first, or those since 1970.
    time_scale: Literal["order", "duration", "calendar"] = "order"
    # Splits go forward in time, by a column or by the order of rows.
    is_timed: bool = False
    # If the study says nothing of its splits, a column that marks test rows gives them.
    states_splits: bool = False
    # It names their `kind`, so random splits are its choice.
    states_kind: bool = False
    # No study names `time`: the inspection of the table has found it.
    is_time_inferred: bool = False
    # Whose protocol the table comes with, if anyone's. A paper's settles the role of every column.
    protocol_of: Literal["paper", "publisher"] | None = None
    # For a look at a file: without `target`, take the likeliest column and do not ask.
    guesses_target: bool = False
    # The task that its metric and learners are for, if they tell.
    task: TaskName | None = None

    @property
    def columns(self) -> list[str]:
        return [name for name in (self.folds, self.groups, self.time) if name is not None]
