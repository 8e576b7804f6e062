"""How stored rows name a pipeline."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

Row = dict[str, Any]


class PipelineName(NamedTuple):
    learner: str
    variant: str

    @classmethod
    def of(cls, row: Mapping[str, Any], suffix: str = "") -> PipelineName:
        return cls(row[f"learner{suffix}"], row[f"variant{suffix}"])

    def __str__(self) -> str:
        return self.learner if self.variant == "none" else f"{self.learner} ({self.variant})"

    def columns(self, suffix: str = "") -> Row:
        return {f"learner{suffix}": self.learner, f"variant{suffix}": self.variant}


def label(row: Mapping[str, Any], suffix: str = "") -> str:
    return str(PipelineName.of(row, suffix))
