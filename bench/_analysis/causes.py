"""What differs between the definitions of two runs, and which results each difference can explain."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from bench._analysis.names import PipelineName, Row
from bench._analysis.stored import StoredRun
from bench._wording import listed


@dataclass(frozen=True)
class Edit:
    # data, code, settings, protocol, library, added or removed.
    kind: str
    detail: str
    dataset: str | None = None
    # None for an edit that concerns every pipeline.
    pipeline: PipelineName | None = None

    def explains(self, dataset: str, pipeline: PipelineName) -> bool:
        return self.dataset in (None, dataset) and self.pipeline in (None, pipeline)

    def __str__(self) -> str:
        kind = "library version" if self.kind == "library" else self.kind
        return f"changed {kind} ({self.detail})"


def edits_between(before: StoredRun, after: StoredRun) -> list[Edit]:
    found = [*_dataset_edits(before, after), *_pipeline_edits(before, after)]
    if before.run["seed"] != after.run["seed"]:
        found.append(Edit("protocol", f"seed {before.run['seed']} to {after.run['seed']}"))
    if detail := json_difference(before.run["resampling"], after.run["resampling"]):
        found.append(Edit("protocol", f"resampling: {detail}"))
    if detail := json_difference(*(run.run["metric"] or '{"name": "error"}' for run in (before, after))):
        found.append(Edit("protocol", f"metric: {detail}"))
    return found


def edit_rows(edits: list[Edit]) -> list[Row]:
    """The rows of run_edits: an edit that many pipelines share is given once."""
    affected: dict[tuple[str, str, str | None], list[str]] = {}
    for edit in edits:
        pipelines = affected.setdefault((edit.kind, edit.detail, edit.dataset), [])
        if edit.pipeline:
            pipelines.append(str(edit.pipeline))
    return [
        {"kind": kind, "detail": detail, "dataset": dataset, "pipelines": pipelines}
        for (kind, detail, dataset), pipelines in affected.items()
    ]


def json_difference(before: str | None, after: str | None) -> str:
    """Such as "cp 0.01 to 0.5" for two JSON objects; empty if they say the same."""
    old, new = json.loads(before or "{}") or {}, json.loads(after or "{}") or {}
    keys = [key for key in sorted({*old, *new}) if (key in old, old.get(key)) != (key in new, new.get(key))]
    return listed([f"{key} {_spelled(old, key)} to {_spelled(new, key)}" for key in keys])


def _spelled(values: dict[str, Any], key: str) -> str:
    if key not in values:
        return "unset"
    return str(values[key]) if isinstance(values[key], str) else json.dumps(values[key], ensure_ascii=False)


def _dataset_edits(before: StoredRun, after: StoredRun) -> Iterator[Edit]:
    old, new = ({row["dataset"]: row for row in run.rows("run_datasets")} for run in (before, after))
    yield from (Edit("removed", "data set", name) for name in old if name not in new)
    for name, now in new.items():
        then = old.get(name)
        if then is None:
            yield Edit("added", "data set", name)
        elif then["content_hash"] and now["content_hash"] and then["content_hash"] != now["content_hash"]:
            sizes = [
                f"{size.replace('_', ' ')} {then[size]} to {now[size]}"
                for size in ("rows", "numeric", "categorical", "classes", "missing_cells")
                if then[size] != now[size]
            ]
            yield Edit("data", listed(sizes) or "other values in a table of the same shape", name)


def _pipeline_edits(before: StoredRun, after: StoredRun) -> Iterator[Edit]:
    old, new = (
        {PipelineName(row["learner"], row["variant"]): row for row in run.rows("run_pipelines")}
        for run in (before, after)
    )
    yield from (Edit("removed", "pipeline", pipeline=name) for name in old if name not in new)
    for name, now in new.items():
        then = old.get(name)
        if then is None:
            yield Edit("added", "pipeline", pipeline=name)
            continue
        space = json_difference(then["space"], now["space"])
        # Format 1 stored no options, and only the study's tuning.
        options = json_difference(then["options"], now["options"]) if then["options"] else ""
        tuning = json_difference(then["tuning"] or before.run["tuning"], now["tuning"] or after.run["tuning"])
        is_tuned = now["tuning"] or json.loads(now["space"] or "{}")
        code = "the source of the learner or a step" if then["code"] != now["code"] else ""
        details = [
            ("code", f"uses {then['uses']} to {now['uses']}" if then["uses"] != now["uses"] else code),
            ("settings", json_difference(then["fixed"], now["fixed"])),
            ("settings", space and f"search space: {space}"),
            ("settings", options),
            ("protocol", f"tuning: {tuning}" if tuning and is_tuned else ""),
            ("library", json_difference(then["environment"], now["environment"])),
        ]
        yield from (Edit(kind, detail, pipeline=name) for kind, detail in details if detail)
