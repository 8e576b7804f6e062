"""What was edited between two runs of a study: its data, pipelines, protocol and libraries."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from bench._analysis.stored import StoredRun
from bench._store.history_rows import Edit
from bench._study.safe_settings import is_library, safe_value
from bench._wording import listed

_SIZES = ("rows", "numeric", "categorical", "classes", "missing_cells")


def edits_between(before: StoredRun, after: StoredRun) -> list[Edit]:
    """List the edits. One that many pipelines share is given once."""
    old, new = before.run, after.run
    shared: dict[tuple[str, str], list[str]] = {}
    for kind, detail, pipeline in _pipeline_edits(before, after):
        shared.setdefault((kind, detail), []).append(pipeline)
    protocol = {
        "seed ": f"{old.seed} to {new.seed}" if old.seed != new.seed else "",
        "resampling: ": json_difference(old.resampling, new.resampling),
        "metric: ": json_difference(old.metric, new.metric),
    }
    return [
        *(
            Edit(kind=kind, detail=detail, dataset=name, pipelines=[])
            for kind, detail, name in _dataset_edits(before, after)
        ),
        *(Edit(kind=kind, detail=detail, pipelines=names) for (kind, detail), names in shared.items()),
        *(
            Edit(kind="protocol", detail=what + detail, pipelines=[])
            for what, detail in protocol.items()
            if detail
        ),
    ]


def json_difference(before: str | None, after: str | None, *, are_versions: bool = False) -> str:
    """Describe how two JSON objects differ, such as "cp 0.01 to 0.5". Empty if they are equal.

    It goes into alarms, which are mailed, so it quotes only values that are known to be safe.
    """
    old, new = json.loads(before or "{}") or {}, json.loads(after or "{}") or {}
    texts = []
    for key in sorted({*old, *new}):
        if (key in old, old.get(key)) == (key in new, new.get(key)):
            continue
        then, now = (_value_text(values, key, are_versions) for values in (old, new))
        if are_versions and not is_library(key):
            texts.append("a file that the learner reads")
        else:
            texts.append(f"another {key}" if then == now else f"{key} {then} to {now}")
    return listed(list(dict.fromkeys(texts)))


def _value_text(values: dict[str, Any], key: str, is_version: bool) -> str:
    if key not in values:
        return "unset"
    value = values[key] if is_version else safe_value(values[key], key=key)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _dataset_edits(before: StoredRun, after: StoredRun) -> Iterator[tuple[str, str, str]]:
    yield from (("renamed", f"data set {old}", new) for old, new in before.new_names.items())
    yield from (("removed", "data set", name) for name in before.datasets if name not in after.datasets)
    for name, now in after.datasets.items():
        then = before.datasets.get(name)
        if then is None:
            yield "added", "data set", name
        elif then.content_hash and now.content_hash and then.content_hash != now.content_hash:
            sizes = ((size.replace("_", " "), getattr(then, size), getattr(now, size)) for size in _SIZES)
            changed = [f"{size} {old} to {new}" for size, old, new in sizes if old != new]
            yield "data", listed(changed) or "other values in a table of the same shape", name


def _pipeline_edits(before: StoredRun, after: StoredRun) -> Iterator[tuple[str, str, str]]:
    yield from (
        ("removed", "pipeline", str(name)) for name in before.pipelines if name not in after.pipelines
    )
    for name, now in after.pipelines.items():
        then = before.pipelines.get(name)
        if then is None:
            yield "added", "pipeline", str(name)
            continue
        space = json_difference(then.space, now.space)
        tuning = json_difference(then.tuning or before.run.tuning, now.tuning or after.run.tuning)
        code = "the source of the learner or a step" if then.code != now.code else ""
        details = [
            ("code", f"uses {then.uses} to {now.uses}" if then.uses != now.uses else code),
            ("settings", json_difference(then.fixed, now.fixed)),
            ("settings", space and f"search space: {space}"),
            ("settings", json_difference(then.options, now.options) if then.options else ""),
            (
                "protocol",
                f"tuning: {tuning}" if tuning and (now.tuning or json.loads(now.space or "{}")) else "",
            ),
            ("library", json_difference(then.environment, now.environment, are_versions=True)),
        ]
        yield from ((kind, detail, str(name)) for kind, detail in details if detail)
