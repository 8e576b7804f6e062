"""What planning and reports know of a data set without opening its table."""

from __future__ import annotations

import numpy as np
from pydantic import BaseModel, ConfigDict, computed_field

from bench import _limits as limits
from bench._arrays import Array
from bench._columns.schema import Role, Schema
from bench._errors import InputError
from bench._formats.options import Duplicates
from bench._settings import TaskName
from bench._task.regression import USUAL_REACH, usual_range

# Where one class is more than this many times another, error rewards ignoring the rare one.
_IMBALANCE = 3


class DatasetSummary(BaseModel):
    model_config = ConfigDict(frozen=True)

    name: str
    # None until the set has been downloaded; the shape then comes from the catalog, or is zero.
    content_hash: str | None
    rows: int = 0
    numeric: int = 0
    categorical: int = 0
    # Columns after one-hot coding, with missing as a level.
    coded_width: int = 0
    # The same, once the rarest levels of a very large category are merged. 0 until the set has been read.
    bounded_width: int = 0
    task: TaskName = "classification"
    # The names of the target's column, and of the column of row weights.
    target: str = ""
    weights: str | None = None
    # Of a continuous target.
    target_range: tuple[float, float] | None = None
    target_mean: float | None = None
    target_sd: float | None = None
    # Whether some training set may have outliers that a fit by the median must pass over.
    has_far_targets: bool = False
    classes: int = 0
    # Empty until the set has been downloaded.
    class_counts: dict[str, int] = {}
    # Each class's share of the row weights, if there are any.
    weight_shares: list[float] | None = None
    # The class that precision and recall are about. By default None if there are more than two.
    positive: str | None = None
    # Empty until the set has been downloaded. Pydantic reserves the name `schema`.
    table_schema: Schema = Schema()
    # The column that adds most to `coded_width`, and how much.
    widest_column: str = ""
    widest_column_levels: int = 0
    # The last moment in the column that the splits go by, if that holds dates.
    newest_time: str | None = None
    # The end of a fitted model's training, if no row is newer. Such a model then has no jobs.
    awaits_rows_after: str | None = None
    # What later runs keep, as JSON; whether the classes were imbalanced in earlier ones; and how the data
    # contradict what those inferred.
    inferred: str | None = None
    was_imbalanced: bool | None = None
    contradiction: str | None = None
    # The roles that the inspection gave to the columns which the study leaves open.
    inferred_roles: dict[str, Role] = {}
    # The column by which the splits go forward, and the one whose whole values are the groups.
    inferred_time: str | None = None
    inferred_groups: str | None = None
    # Whether random splits keep the class shares, unless the study says otherwise.
    is_stratified: bool = False
    # The columns that the study drops, or uses for its splits or weights.
    dropped_columns: tuple[str, ...] = ()
    # The table that data alarms go by, where that is another one than the learners'.
    snapshot_hash: str | None = None
    # Why the rows without a label cannot be read as the others are.
    unlabelled_problem: str | None = None
    missing_cells: int = 0
    unlabelled_rows: int = 0
    # Rows of the source that repeat an earlier row, and what was done with them.
    copied_rows: int = 0
    duplicates: Duplicates = "keep"
    # Whether copies or ids bind some rows together in splits.
    has_groups: bool = False
    # Columns without any value, which are left out.
    empty_columns: tuple[str, ...] = ()
    # How many splits came with the data. They replace the study's resampling.
    official_splits: int = 0
    # Why this member of a suite takes no part, such as its being a clustering task.
    left_out: str | None = None
    source: str = ""
    credit: str = ""
    licence: str = ""
    # What the catalog says of the set.
    caveats: tuple[str, ...] = ()
    # What was done, such as leaving out an id, and how to set it otherwise.
    notes: tuple[str, ...] = ()
    # What may make the scores wrong.
    warnings: tuple[str, ...] = ()

    @computed_field  # type: ignore[prop-decorator]
    @property
    def class_labels(self) -> list[str]:
        return list(self.class_counts)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def class_rows(self) -> list[int]:
        return list(self.class_counts.values())

    @computed_field  # type: ignore[prop-decorator]
    @property
    def is_time_a_feature(self) -> bool:
        return any(column.role == "time" for column in self.table_schema.inputs)

    @property
    def class_sizes(self) -> dict[str, float]:
        """As the scores see them: shares of the weight if the rows have one, and else rows."""
        return dict(zip(self.class_counts, self.weight_shares or self.class_rows, strict=True))

    @property
    def features(self) -> list[str]:
        return list(self.table_schema.names)

    @property
    def looks_imbalanced(self) -> bool:
        sizes = self.class_sizes.values()
        return bool(sizes) and max(sizes) > _IMBALANCE * min(sizes)

    @property
    def is_imbalanced(self) -> bool:
        """What the default metric goes by. It stays as it was in the study's earlier runs."""
        return self.looks_imbalanced if self.was_imbalanced is None else self.was_imbalanced

    @property
    def rarest(self) -> tuple[str, str]:
        """The class, and its share in words such as "5.0% of the rows"."""
        sizes = self.class_sizes
        label = min(sizes, key=sizes.__getitem__)
        share = sizes[label] / sum(sizes.values())
        digits = 1 if share >= 0.001 else 3
        return label, f"{share:.{digits}%} of the {'weight' if self.weights else 'rows'}"

    def with_target(self, target: Array, classes: tuple[str, ...], weights: Array | None) -> DatasetSummary:
        if classes:
            counts = dict(zip(classes, np.bincount(target).tolist(), strict=True))
            shares = None if weights is None else (np.bincount(target, weights) / weights.sum()).tolist()
            if shares and 0 in shares:
                raise InputError(
                    f"{self.name}: every row of the class {classes[shares.index(0)]!r} has the weight 0 in "
                    f"column {self.weights!r}. Give them a weight, or remove them."
                )
            return self.model_copy(
                update={"classes": len(classes), "class_counts": counts, "weight_shares": shares}
            )
        return self.model_copy(
            update={
                "task": "regression",
                "target_range": (float(target.min()), float(target.max())),
                "target_mean": float(target.mean()),
                "target_sd": float(target.std()),
                "has_far_targets": bool((target != target.clip(*usual_range(target, USUAL_REACH / 2))).any()),
            }
        )

    @property
    def is_codable(self) -> bool:
        """The limit on one-hot coding binds only the learners that take a matrix."""
        width = self.bounded_width or self.coded_width
        return width <= limits.CODED_WIDTH and width * self.rows <= limits.CODED_CELLS

    def require_codable(self) -> None:
        if self.is_codable:
            return
        hint, name = "Use fewer rows or columns", self.widest_column
        if self.widest_column_levels > max(1, self.coded_width / 100):
            hint = f"Column {name!r} alone has {self.widest_column_levels:,} levels: set `drop: [{name}]`"
        raise InputError(
            f"{self.name} has {self.rows:,} rows and, after one-hot coding, {self.coded_width:,} columns. "
            f"The limits are {limits.CODED_WIDTH:,} columns and {limits.CODED_CELLS:,} cells. {hint}, or use "
            "only learners with `input: frame`."
        )
