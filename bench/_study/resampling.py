"""How a study splits its data sets."""

from __future__ import annotations

from typing import Annotated, Any, Literal, Self

from pydantic import Field, StrictInt, model_validator

from bench._settings import Settings

_KEYS_OF_KIND = {
    "subsample": ("iterations", "test_fraction", "stratify", "groups"),
    "cv": ("folds", "repeats", "stratify", "groups"),
    "predefined": ("column", "groups"),
}


class Resampling(Settings):
    kind: Literal["subsample", "cv", "predefined"] = "subsample"
    iterations: Annotated[StrictInt, Field(ge=1)] = 30
    test_fraction: Annotated[float, Field(gt=0, lt=1)] = 0.2
    folds: Annotated[StrictInt, Field(ge=2)] = 5
    repeats: Annotated[StrictInt, Field(ge=1)] = 1
    stratify: bool = False
    groups: str | None = None
    column: str | None = None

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
        return self

    @property
    def set_aside(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for name in (self.column, self.groups) if name is not None))

    @property
    def splits(self) -> int:
        """For a predefined column only the data can tell; this is then the least."""
        return {"subsample": self.iterations, "cv": self.folds * self.repeats, "predefined": 2}[self.kind]

    def describe(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in ("kind", *_KEYS_OF_KIND[self.kind])}

    def identity(self) -> dict[str, Any]:
        """What defines a split beside its number. Asking for more splits changes none of the earlier ones."""
        return {key: value for key, value in self.describe().items() if key not in ("iterations", "repeats")}
