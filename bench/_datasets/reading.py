"""The settings that say how a file becomes a table."""

from __future__ import annotations

from collections import Counter
from typing import Literal

from pydantic import NonNegativeInt, field_validator

from bench._settings import Settings

SEPARATOR_NAMES = {"\t": "tab", ";": "semicolon", "|": "pipe", ",": "comma", " ": "whitespace"}
# The settings that get at a file's cells, as against those that say what the cells mean.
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


class Reading(Settings):
    """None means: find it out from the file. A column is a name, a position from 1, or a range like 2-10."""

    target: str | None = None
    drop: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()
    # Columns of equally long strings, such as DNA, that become one category per letter.
    letters: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    # Each class with the labels that it gathers. Rows with other labels are left out.
    classes: dict[str, tuple[str, ...]] = {}  # noqa: RUF012

    member: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    separator: str | None = None
    decimal: Literal["point", "comma"] | None = None
    skip_rows: NonNegativeInt | None = None
    skip_footer: NonNegativeInt = 0
    header: bool | None = None
    columns: tuple[str, ...] = ()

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
    def _truth_as_text(cls, given: object) -> object:
        """YAML reads the labels true and false as no text."""
        if isinstance(given, dict):
            return {cls._truth_as_text(name): cls._truth_as_text(labels) for name, labels in given.items()}
        if isinstance(given, list):
            return list(map(cls._truth_as_text, given))
        return str(given).lower() if isinstance(given, bool) else given

    @field_validator("classes")
    @classmethod
    def _each_label_once(cls, given: dict[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
        for label, count in Counter(label for labels in given.values() for label in set(labels)).items():
            if count > 1:
                raise ValueError(f"the label {label!r} is in {count} classes. Keep it in one")
        return given

    def choices(self) -> dict[str, object]:
        """The reader settings that differ from their defaults."""
        return self.model_dump(include=set(Reading.model_fields), exclude_defaults=True)

    def amended(self, by: Reading) -> Reading:
        """These settings with a user's on top: lists of columns and markers add up, the rest is replaced."""
        merged = self.choices() | by.choices()
        for key in ("drop", "categorical", "numeric", "letters", "missing"):
            merged[key] = getattr(self, key) + getattr(by, key)
        if by.target is not None and not by.classes:
            merged.pop("classes", None)
        return Reading.model_validate(merged)
