"""A table's schema: each column's name, type and role, and how its source was laid out."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, SerializeAsAny

from bench._arrays import Floats
from bench._columns.base import ColumnType, EncodingName, Levels
from bench._columns.category import Category
from bench._columns.number import Number
from bench._columns.registry import type_from_json
from bench._formats.options import DecimalMark

Role = Literal["feature", "target", "weight", "group", "time", "fold", "dropped"]


class Column(BaseModel):
    model_config = ConfigDict(frozen=True)

    name: str
    role: Role = "feature"
    # Why it has this role.
    reason: str = ""
    # None for a column that was dropped unread.
    type: Annotated[SerializeAsAny[ColumnType] | None, BeforeValidator(type_from_json)] = None
    # Whether learners get it: every feature, and a column of another role that is kept as one too.
    is_input: bool = True
    # For one letter of a column of strings, that column's name.
    part_of: str | None = None
    # False for the splits' time column, which a learner that takes the raw frame gets only under `keep`.
    is_in_frames: bool = True
    # It is read as numbers, which seem to name kinds.
    is_code: bool = False

    @property
    def kind(self) -> str | None:
        if self.type is None:
            return None
        return "category" if self.is_code else self.type.kind


class Schema(BaseModel):
    model_config = ConfigDict(frozen=True)

    # In the source's order. The letters of a column follow it.
    columns: tuple[Column, ...] = ()
    # False if the columns were known only by their positions.
    has_header: bool = True
    # The texts that mean no value.
    missing: tuple[str, ...] = ()
    encoding: str | None = None
    decimal: DecimalMark | None = None
    # Whether features are made from its columns. False under `encode: plain`.
    is_encoded: bool = False

    @classmethod
    def plain(cls, names: Sequence[str], levels: Sequence[Levels | None]) -> Schema:
        """Describe numbers and categories of which no more is known."""
        types = (Number() if each is None else Category() for each in levels)
        return cls(
            columns=tuple(Column(name=name, type=each) for name, each in zip(names, types, strict=True))
        )

    @cached_property
    def inputs(self) -> tuple[Column, ...]:
        """The columns that learners get, in the order of a table's values."""
        return tuple(each for each in self.columns if each.is_input)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(each.name for each in self.inputs)

    @cached_property
    def types(self) -> tuple[ColumnType, ...]:
        return tuple(each.type for each in self.inputs if each.type is not None)

    @cached_property
    def source_names(self) -> tuple[str, ...]:
        return tuple(each.name for each in self.columns if each.part_of is None)

    @cached_property
    def needed(self) -> tuple[str, ...]:
        """The source's columns that the inputs are made from."""
        return tuple(dict.fromkeys(each.part_of or each.name for each in self.inputs))

    @cached_property
    def encodings(self) -> dict[int, tuple[EncodingName, ...]]:
        """By the position of each input from which features are made, the ways that are tried."""
        types = self.types if self.is_encoded else ()
        return {position: each.encodings for position, each in enumerate(types) if each.encodings}

    def with_role(self, role: Role) -> list[str]:
        return [each.name for each in self.columns if each.role == role]

    def profiled(self, values: Floats) -> Schema:
        """Return the schema with the profiles of these training rows."""
        by_name = dict(zip(self.names, values.T, strict=True))

        def profiled(column: Column) -> Column:
            if not column.is_input or column.type is None:
                return column
            profile = column.type.profile_of(by_name[column.name])
            return column.model_copy(update={"type": column.type.model_copy(update={"profile": profile})})

        layout = {name: getattr(self, name) for name in type(self).model_fields}
        return Schema(**layout | {"columns": tuple(map(profiled, self.columns))})
