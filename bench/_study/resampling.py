"""How a study splits its data sets."""

from __future__ import annotations

from typing import Annotated, Any, Literal, Self

from pydantic import Field, StrictInt, field_validator, model_validator

from bench._datasets.spec import Demands
from bench._settings import Settings, seconds

_KEYS_OF_KIND = {
    "subsample": ("iterations", "test_fraction", "stratify", "groups"),
    "cv": ("folds", "repeats", "stratify", "groups"),
    "predefined": ("column", "groups", "test", "stratify"),
    "time": ("column", "folds", "gap"),
}
# These enter job keys only when they are used, so that results from before they existed stay reusable.
_ONLY_WHEN_USED = {"predefined": ("test", "stratify")}


class Resampling(Settings):
    kind: Literal["subsample", "cv", "predefined", "time"] = "subsample"
    iterations: Annotated[StrictInt, Field(ge=1)] = 30
    test_fraction: Annotated[float, Field(gt=0, lt=1)] = 0.2
    folds: Annotated[StrictInt, Field(ge=2)] = 5
    repeats: Annotated[StrictInt, Field(ge=1)] = 1
    stratify: bool = False
    groups: str | None = None
    column: str | None = None
    # The values of `column` that mark the test rows of a single, fixed split.
    test: tuple[str, ...] = ()
    # What lies unused between training and test rows: a number of rows, or a duration such as 7d.
    gap: int | str = 0

    @field_validator("test", mode="before")
    @classmethod
    def _values_as_text(cls, given: Any) -> Any:
        listed = given if isinstance(given, list | tuple) else [given]
        if not listed:
            raise ValueError("needs the value that marks a test row, such as [test]")
        return sorted({str(value) for value in listed})

    @field_validator("gap", mode="before")
    @classmethod
    def _rows_or_duration(cls, given: Any) -> Any:
        if isinstance(given, str):
            seconds(given)
        elif isinstance(given, bool) or not isinstance(given, int) or given < 0:
            raise ValueError(f"expected a number of rows or a duration such as 7d, but got {given!r}")
        return given

    @model_validator(mode="after")
    def _only_keys_of_its_kind(self) -> Self:
        allowed = _KEYS_OF_KIND[self.kind]
        foreign = sorted(self.model_fields_set - {"kind", *allowed})
        if foreign:
            raise ValueError(
                f"{foreign[0]} does not apply to kind {self.kind}, which takes {', '.join(allowed)}"
            )
        if self.kind == "predefined" and self.column is None:
            raise ValueError("kind predefined needs `column`, the column that names each row's test fold")
        if self.gap_seconds is not None and self.column is None:
            raise ValueError("a `gap` that is a duration needs `column`, the column of dates")
        return self

    @property
    def gap_seconds(self) -> float | None:
        return seconds(self.gap) if isinstance(self.gap, str) else None

    @property
    def demands(self) -> Demands:
        is_timed = self.kind == "time"
        return Demands(
            folds=None if is_timed else self.column,
            groups=self.groups,
            time=self.column if is_timed else None,
            test=self.test,
            time_scale="order" if self.gap_seconds is None else "duration",
            is_timed=is_timed,
            states_splits=bool(self.model_fields_set),
        )

    @property
    def splits(self) -> int:
        """For a column of folds only the data can tell; this is then the least."""
        if self.kind == "predefined":
            return 1 if self.test else 2
        return self.iterations if self.kind == "subsample" else self.folds * self.repeats

    def describe(self) -> dict[str, Any]:
        unused = [key for key in _ONLY_WHEN_USED.get(self.kind, ()) if not getattr(self, key)]
        return {key: getattr(self, key) for key in ("kind", *_KEYS_OF_KIND[self.kind]) if key not in unused}

    def identity(self) -> dict[str, Any]:
        """What defines a split beside its number. Asking for more splits changes none of the earlier ones."""
        return {key: value for key, value in self.describe().items() if key not in ("iterations", "repeats")}
