"""Data frames as learners and steps get them, and their coding as numbers."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from bench._arrays import Floats
from bench._methods.features import Coding, Features

# A pandas.DataFrame. pandas is imported only by the jobs that need it.
Frame = Any

_NUMERIC_KINDS = "iuf"


@dataclass(frozen=True)
class TrainingLevels:
    """Keeps the levels of test rows out of the category dtypes that a learner is fitted on."""

    levels: dict[str, Any]

    @classmethod
    def learn(cls, frame: Frame) -> TrainingLevels:
        categories = frame.select_dtypes("category")
        return cls(
            {
                name: column.cat.remove_unused_categories().cat.categories
                for name, column in categories.items()
            }
        )

    def apply(self, frame: Frame) -> Frame:
        """A level keeps its code from training, and unseen ones follow."""
        frame = frame.reset_index(drop=True)
        for name, seen in self.levels.items():
            # The usual case, in which pandas would take longer than a small fit to change nothing.
            if frame[name].dtype.name == "category" and frame[name].dtype.categories.equals(seen):
                continue
            column = frame[name].astype("category").cat.remove_unused_categories()
            unseen = column.cat.categories.difference(seen)
            frame[name] = column.cat.set_categories(seen.append(unseen) if len(unseen) else seen)
        return frame


@dataclass(frozen=True)
class FrameCoding:
    """From a frame to features. Every column that does not hold numbers is a category."""

    columns: list[Any]
    # By the place of a category's column: its levels as text, sorted.
    levels: dict[int, list[str]]
    coding: Coding

    @classmethod
    def learn(cls, frame: Frame) -> FrameCoding:
        levels = {
            place: sorted(frame.iloc[:, place].dropna().astype("str").unique())
            for place, dtype in enumerate(frame.dtypes)
            if dtype.kind not in _NUMERIC_KINDS
        }
        is_categorical = np.isin(np.arange(frame.shape[1]), list(levels))
        return cls(list(frame.columns), levels, Coding.learn(_cells(frame, levels), is_categorical))

    def apply(self, frame: Frame) -> Features:
        return self.coding.apply(_cells(frame, self.levels))

    @property
    def names(self) -> list[Any]:
        """The column behind each variable."""
        return [self.columns[place] for place in self.coding.variables]

    @property
    def numeric_names(self) -> list[Any]:
        return [name for name, levels in zip(self.names, self.coding.levels, strict=True) if not levels]

    @property
    def one_hot_names(self) -> list[str]:
        names = []
        for place, seen in zip(self.coding.variables, self.coding.seen_levels, strict=True):
            column = self.columns[place]
            if seen is None:
                names.append(str(column))
            else:
                names += [
                    f"{column}_{'nan' if np.isinf(code) else self.levels[place][int(code)]}" for code in seen
                ]
        return names


def _cells(frame: Frame, levels: dict[int, list[str]]) -> Floats:
    """Rows by columns, with NaN for a gap and -1 for an unseen level."""
    import pandas as pd

    cells = np.empty(frame.shape, order="F")
    for place in range(frame.shape[1]):
        column = frame.iloc[:, place]
        if place in levels:
            codes = pd.Index(levels[place], dtype="str").get_indexer(column.astype("str"))
            cells[:, place] = np.where(column.isna(), np.nan, codes)
        else:
            cells[:, place] = column.to_numpy(np.float64, na_value=np.nan)
    return cells


def as_frame(output: Any, names: Any = None) -> Frame:
    """A transformer's output, which may be an array or a sparse matrix."""
    import pandas as pd

    if isinstance(output, pd.DataFrame):
        return output.reset_index(drop=True)
    values = output.toarray() if hasattr(output, "toarray") else np.asarray(output)
    names = [f"x{place}" for place in range(values.shape[1])] if names is None else list(names)
    return pd.DataFrame(values, columns=names).infer_objects()
