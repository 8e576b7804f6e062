"""How a study splits its data sets."""

from __future__ import annotations

import re
from datetime import UTC, date, datetime, time, timedelta
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple, Self

from pydantic import Field, StrictInt, field_validator, model_validator

from bench._settings import Settings, seconds
from bench._sources.requirements import SplitRequirements

if TYPE_CHECKING:
    from bench._datasets.summary import DatasetSummary

_KEYS_OF_KIND = {
    "subsample": ("iterations", "test_fraction", "stratify", "groups"),
    "cv": ("folds", "repeats", "stratify", "groups"),
    "predefined": ("column", "groups", "test", "stratify"),
    "time": ("column", "folds", "gap", "period", "last", "train_window", "test_after"),
}
# These enter job keys only when they are used, so that results from before they existed stay reusable.
_ONLY_WHEN_USED = {"predefined": ("test", "stratify"), "time": ("period", "train_window", "test_after")}
_SPAN_WORDS = {"hour": "1h", "day": "1d", "week": "1w", "month": "1mo", "quarter": "3mo", "year": "1y"}


class Span(NamedTuple):
    """A length of time on the calendar. One of the two is zero."""

    months: int
    microseconds: int

    @classmethod
    def of(cls, text: str) -> Span:
        """Parse a length such as 12h, 7d or 1mo, or a word such as `week`."""
        match = re.fullmatch(r"([1-9]\d{0,3}) ?(h|d|w|mo|y)", _SPAN_WORDS.get(text, text))
        if match is None:
            raise ValueError(f"expected a length such as 12h, 7d, 2w, 1mo or 1y, but got {text!r}")
        if match[2] in ("mo", "y"):
            return cls(int(match[1]) * (12 if match[2] == "y" else 1), 0)
        return cls(0, round(seconds(match[1] + match[2]) * 1e6))


class Resampling(Settings):
    """A study's `resampling` block: subsampling, cross-validation, predefined folds, or splits in time."""

    kind: Literal["subsample", "cv", "predefined", "time"] = Field(
        default="subsample",
        description="Random subsamples, k-fold cross-validation, folds that a column gives, or splits "
        "forward in time.",
    )
    iterations: Annotated[StrictInt, Field(ge=1)] = Field(
        default=30, description="For `subsample`: the number of splits."
    )
    test_fraction: Annotated[float, Field(gt=0, lt=1)] = Field(
        default=0.2, description="For `subsample`: the share of the rows that each split tests."
    )
    folds: Annotated[StrictInt, Field(ge=2)] = Field(
        default=5, description="For `cv` and `time`: the number of test folds."
    )
    repeats: Annotated[StrictInt, Field(ge=1)] = Field(
        default=1, description="For `cv`: how often it is repeated, with new folds."
    )
    stratify: bool = Field(
        default=False,
        description="Keep the class shares in each fold. By default, true for `subsample` and `cv`, except "
        "on the catalog's data sets. For `predefined`, it concerns the inner folds.",
    )
    groups: str | None = Field(
        default=None,
        description="A column, such as a patient's id, whose rows stay on one side of every split. It is "
        "no feature.",
    )
    column: str | None = Field(
        default=None,
        description="For `time`: the column of dates, without which the order of rows is their time. For "
        "`predefined`: the column of folds.",
    )
    test: tuple[str, ...] = Field(
        default=(),
        description="For `predefined`: the values of `column` that mark the test rows of a single split.",
    )
    gap: int | str = Field(
        default=0,
        description="For `time`: the embargo between training and test rows, as a number of rows or a "
        "duration such as `7d`.",
    )
    period: str | None = Field(
        default=None,
        description="For `time`, in place of `folds`: test calendar periods of this length, such as `7d` "
        "or `1mo`.",
    )
    last: Annotated[StrictInt, Field(ge=1)] = Field(
        default=5, description="With `period`: how many of the newest periods are tested."
    )
    train_window: Annotated[StrictInt, Field(ge=1)] | str | None = Field(
        default=None, description="For `time`: train on no more than this many rows, or this length of time."
    )
    test_after: str | None = Field(
        default=None, description="For `time`: test no row up to this day or moment."
    )

    @field_validator("period", "train_window")
    @classmethod
    def _length_of_time(cls, given: int | str | None) -> int | str | None:
        if isinstance(given, str):
            Span.of(given)
        return given

    @field_validator("test_after", mode="before")
    @classmethod
    def _day_or_moment(cls, given: object) -> str:
        first_after(str(given))
        return str(given)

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
        """Refuse keys of another kind, and keys that lack the one that they depend on."""
        allowed = _KEYS_OF_KIND[self.kind]
        unexpected = sorted(self.model_fields_set - {"kind", *allowed})
        if unexpected:
            raise ValueError(
                f"{unexpected[0]} does not apply to kind {self.kind}, which takes {', '.join(allowed)}"
            )
        if self.kind == "predefined" and self.column is None:
            raise ValueError("kind predefined needs `column`, the column that names each row's test fold")
        if self.gap_seconds is not None and self.column is None:
            raise ValueError("a `gap` that is a duration needs `column`, the column of dates")
        if self.is_on_calendar and self.column is None:
            raise ValueError(
                "period, test_after and a train_window of time need `column`, the column of dates"
            )
        if "last" in self.model_fields_set and self.period is None:
            raise ValueError("`last` counts periods, so it needs `period`, such as 7d")
        if "folds" in self.model_fields_set and self.period is not None:
            raise ValueError("with `period`, give the number of splits as `last`, not `folds`")
        return self

    @property
    def is_on_calendar(self) -> bool:
        return bool(self.period or self.test_after or isinstance(self.train_window, str))

    @property
    def first_tested(self) -> int | None:
        """The earliest time that `test_after` lets be tested, in microseconds since 1970."""
        return None if self.test_after is None else first_after(self.test_after)

    def seed_number(self, iteration: int) -> int:
        """Return the number that stands for a split in its seeds and job keys.

        It is 0 for every period, whose iteration shifts as the table grows while its result must not.
        """
        return iteration if self.period is None else 0

    @property
    def gap_seconds(self) -> float | None:
        return seconds(self.gap) if isinstance(self.gap, str) else None

    @property
    def _time_scale(self) -> Literal["calendar", "duration", "order"]:
        if self.is_on_calendar:
            return "calendar"
        return "order" if self.gap_seconds is None else "duration"

    @property
    def requirements(self) -> SplitRequirements:
        """What these splits need of a table, such as a column of groups or times."""
        is_timed = self.kind == "time"
        return SplitRequirements(
            folds=None if is_timed else self.column,
            groups=self.groups,
            time=self.column if is_timed else None,
            test=self.test,
            time_scale=self._time_scale,
            is_timed=is_timed,
            states_splits=bool(self.model_fields_set),
            states_kind="kind" in self.model_fields_set,
        )

    def applied_to(self, dataset: DatasetSummary) -> Resampling:
        """Fill in what the study leaves to the data set: splits in time, and stratification."""
        if dataset.inferred_time is not None:
            return Resampling(kind="time", column=dataset.inferred_time)
        is_open = self.kind in ("subsample", "cv") and "stratify" not in self.model_fields_set
        return self.model_copy(update={"stratify": True}) if is_open and dataset.is_stratified else self

    @property
    def splits(self) -> int:
        """The number of splits. For a column of folds only the data can tell, and this is the minimum."""
        if self.kind == "predefined":
            return 1 if self.test else 2
        if self.period is not None:
            return self.last
        return self.iterations if self.kind == "subsample" else self.folds * self.repeats

    def describe(self) -> dict[str, Any]:
        """Return the keys that apply to this kind, as a study file would have them."""
        unused = [key for key in _ONLY_WHEN_USED.get(self.kind, ()) if not getattr(self, key)]
        if self.kind == "time":
            unused.append("last" if self.period is None else "folds")
        return {key: getattr(self, key) for key in ("kind", *_KEYS_OF_KIND[self.kind]) if key not in unused}

    def identity(self) -> dict[str, Any]:
        """Return what defines a split beside its number, for job keys.

        Asking for more splits changes none of the earlier ones.
        """
        # A period's rows are in its keys, and they show what the window and `test_after` left.
        excluded = (
            ("iterations", "repeats") if self.period is None else ("last", "train_window", "test_after")
        )
        return {key: value for key, value in self.describe().items() if key not in excluded}


def first_after(text: str) -> int:
    """Return the first microsecond, counted from 1970, after a whole day or after a moment."""
    try:
        is_day = len(text) <= len("2026-06-30")
        moment = (
            datetime.combine(date.fromisoformat(text), time.max) if is_day else datetime.fromisoformat(text)
        )
    except ValueError:
        raise ValueError(f"expected a date such as 2026-06-30, but got {text!r}") from None
    since = moment.replace(tzinfo=moment.tzinfo or UTC) - datetime.fromtimestamp(0, UTC)
    return since // timedelta(microseconds=1) + 1
