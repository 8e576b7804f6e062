"""How stored rows name a pipeline."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from bench._arrays import Array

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


def pipeline_rows(pipelines: Sequence[PipelineName], columns: Mapping[str, Array]) -> list[Row]:
    """A row for each pipeline, from columns that have a value for each."""
    lists = {name: values.tolist() for name, values in columns.items()}
    return [
        pipeline.columns() | {name: values[place] for name, values in lists.items()}
        for place, pipeline in enumerate(pipelines)
    ]
