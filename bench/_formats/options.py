"""The settings that say how a file becomes a table."""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, NonNegativeInt, field_validator, model_validator
from pydantic.json_schema import SkipJsonSchema

from bench._settings import Settings, TaskName

# The order of day, month and year in a written date.
DateOrder = Literal["ymd", "dmy", "mdy"]
# A decimal mark.
DecimalMark = Literal["point", "comma"]
Duplicates = Literal["auto", "keep", "drop", "group"]

SEPARATOR_NAMES = {"\t": "tab", ";": "semicolon", "|": "pipe", ",": "comma", " ": "whitespace"}
# The settings that say how to find a file's cells, as against those that say what the cells mean.
LAYOUT_SETTINGS = (
    "member",
    "sheet",
    "encoding",
    "separator",
    "skip_rows",
    "skip_footer",
    "header",
    "columns",
)


class ReadOptions(Settings):
    """How to read a table. None means that the setting is inferred from the file.

    A column is given by its name, its position from 1, or a range such as 2-10.
    """

    target: str | None = Field(
        default=None, description="The column to predict. By default, the one that the file declares."
    )
    task: TaskName | None = Field(
        default=None, description="The kind of target. By default, it is inferred from the target's values."
    )
    positive: str | None = Field(
        default=None,
        description="The class that precision and recall are about. By default `yes`, `true` or their "
        "like, and else the rarer of two.",
    )
    weights: str | None = Field(
        default=None,
        description="A column that says how much each row counts in fitting and in scores. It is no "
        "feature, unless it is under `keep` too.",
    )
    drop: tuple[str, ...] = Field(
        default=(), description="Columns to leave out, such as those that are not known when you predict."
    )
    keep: tuple[str, ...] = Field(
        default=(),
        description="Features to take as they are, though they look like an id, a group or target leakage.",
    )
    categorical: tuple[str, ...] = Field(default=(), description="Columns to read as categories.")
    numeric: tuple[str, ...] = Field(
        default=(), description="Columns to read as numbers. It wins over `categorical`."
    )
    letters: tuple[str, ...] = Field(
        default=(),
        description="Columns of equally long strings, such as DNA, that become one category for each letter.",
    )
    text: tuple[str, ...] = Field(default=(), description="Columns to read as text.")
    dates: tuple[str, ...] = Field(default=(), description="Columns to read as dates.")
    encode: Literal["auto", "plain"] | None = Field(
        default=None,
        description="With `plain`, no features are made from dates, text, units, codes and large "
        "categories. By default, `auto`.",
    )
    ordered: dict[str, tuple[str, ...]] = Field(
        default={}, description="Categories whose levels have an order, lowest first: `{size: [S, M, L]}`."
    )
    missing: tuple[str, ...] = Field(
        default=(), description="More texts that mean a missing value, in every column: `[unknown, -999]`."
    )
    classes: dict[str, tuple[str, ...]] = Field(
        default={},
        description="Classes and the labels that they gather: `{well: [0], ill: [1, 2]}`. Rows with other "
        "labels are left out.",
    )
    duplicates: Duplicates | None = Field(
        default=None,
        description="What to do with duplicate rows. By default `auto`, which keeps them on one side of "
        "each split if there are more than chance gives.",
    )
    subtotals: Literal["drop", "keep"] | None = Field(
        default=None, description="What to do with rows that sum up others. By default, benchgrid asks."
    )
    # The roles that the study's earlier runs inferred, by column. Planning sets it, and no user.
    earlier_roles: SkipJsonSchema[dict[str, str]] = {}  # noqa: RUF012
    splits: Literal["official", "study"] | Path | None = Field(
        default=None,
        union_mode="left_to_right",
        description="A file of folds, with a row for each row of the table and a column for each repeat. "
        "Or `official` or `study`: whose splits apply where the data bring their own.",
    )

    member: str | None = Field(
        default=None,
        description="The file inside an archive; `inner.zip/data.csv` for a nested one. By default, the "
        "only table.",
    )
    sheet: str | None = Field(
        default=None,
        description="A sheet's name or position. By default, the only one with a table or with the target.",
    )
    encoding: str | None = Field(
        default=None,
        description="The text encoding, such as `utf-8` or `cp1250`. By default, it is detected.",
    )
    separator: str | None = Field(
        default=None, description="A character, `tab` or `whitespace`. By default, it is detected."
    )
    decimal: DecimalMark | None = Field(
        default=None, description="The decimal mark. By default, it is detected."
    )
    date_order: DateOrder | None = Field(
        default=None,
        description="The order of day, month and year in dates such as `01/02/2024`. By default, it is "
        "detected.",
    )
    skip_rows: NonNegativeInt | None = Field(
        default=None, description="Lines above the table. By default, they are detected."
    )
    skip_footer: NonNegativeInt = Field(
        default=0, description="Lines under the table, not counting blank ones."
    )
    header: bool | None = Field(
        default=None, description="Whether the first row holds the names. By default, it is detected."
    )
    columns: tuple[str, ...] = Field(
        default=(), description="Names for all columns. By default the header's, or `column 1` and so on."
    )

    @field_validator("positive", mode="before")
    @classmethod
    def _label_as_text(cls, given: object) -> object:
        return given if given is None or isinstance(given, list | tuple | dict) else str(given)

    @field_validator("splits", mode="before")
    @classmethod
    def _word_or_file(cls, given: object) -> object:
        if given not in (None, "official", "study") and not {".", "/", "$"} & set(str(given)):
            raise ValueError(f"expected official, study or a file such as folds.csv, but got {given!r}")
        return given

    @field_validator("separator")
    @classmethod
    def _one_character(cls, given: str | None) -> str | None:
        by_name = {name: character for character, name in SEPARATOR_NAMES.items()} | {"\\t": "\t"}
        character = given and by_name.get(given.lower(), given)
        if character is not None and (len(character) != 1 or character in '"\r\n'):
            names = ", ".join(SEPARATOR_NAMES.values())
            raise ValueError(f"expected one character or one of {names}, but got {given!r}")
        return character

    @field_validator("decimal", mode="before")
    @classmethod
    def _name_the_mark(cls, given: object) -> object:
        return {".": "point", ",": "comma"}.get(given, given) if isinstance(given, str) else given

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, given: str | None) -> str | None:
        try:
            "a".encode(given or "utf-8")
        except (LookupError, ValueError):
            raise ValueError(f"unknown encoding {given!r}. Common ones: utf-8, utf-16, cp1252") from None
        return given

    @field_validator("classes", mode="before")
    @classmethod
    def _booleans_as_text(cls, given: object) -> object:
        """Turn the labels true and false, which YAML reads as booleans, back into text."""
        if isinstance(given, dict):
            return {
                cls._booleans_as_text(name): cls._booleans_as_text(labels) for name, labels in given.items()
            }
        if isinstance(given, list):
            return list(map(cls._booleans_as_text, given))
        return str(given).lower() if isinstance(given, bool) else given

    @field_validator("classes")
    @classmethod
    def _each_label_once(cls, given: dict[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
        for label, count in Counter(label for labels in given.values() for label in set(labels)).items():
            if count > 1:
                raise ValueError(f"the label {label!r} is in {count} classes. Keep it in one")
        return given

    @model_validator(mode="after")
    def _classes_need_their_task(self) -> Self:
        if self.task == "regression" and (self.classes or self.positive):
            raise ValueError("classes and positive do not apply to task regression")
        return self

    @property
    def whose_splits(self) -> Literal["official", "study"] | None:
        return "official" if isinstance(self.splits, Path) else self.splits

    def non_defaults(self) -> dict[str, object]:
        """Return the reader settings that differ from their defaults."""
        return self.model_dump(include=set(ReadOptions.model_fields), exclude_defaults=True)

    def overridden_by(self, by: ReadOptions) -> ReadOptions:
        """Merge in a user's settings. Lists of columns and markers add up, and the rest is replaced."""
        merged = self.non_defaults() | by.non_defaults()
        for key in ("drop", "keep", "categorical", "numeric", "letters", "missing", "dates"):
            merged[key] = getattr(self, key) + getattr(by, key)
        if by.target is not None or by.classes or by.task == "regression":
            for key in {"task", "classes", "positive"} - by.non_defaults().keys():
                merged.pop(key, None)
        return ReadOptions.model_validate(merged)


class NewRowsOptions(ReadOptions):
    """How to read rows to predict, among which a row of empty cells counts too."""

    # Read a workbook's percentages as they are shown: 90%, where it stores 0.9.
    shows_percent: bool = False
