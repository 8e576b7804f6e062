"""What an expert would do about a table's ids, dates, free text and other troublesome columns."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

import numpy as np

from bench._datasets.cells import listed
from bench._datasets.pitfalls import held_out_parts
from bench._datasets.prepared import Prepared
from bench._datasets.table import Table

_ID_OF_A_GROUP = re.compile(r"(?i:(^|[\W_])(id|uuid|guid)$)|[a-z](Id|ID)$|^(?i:patient|subject|participant)$")
# Fewer ids than this, or more rows for each, rather mean a kind of thing, such as a region.
_LEAST_GROUPS = 20
_MOST_ROWS_A_GROUP = 200


@dataclass
class ColumnAdvice:
    # The columns to drop, by the reason.
    dropped: dict[str, list[str]] = field(default_factory=dict)
    groups: str | None = None
    # Other ways to split that the table suggests: the reason, and the study's `resampling`.
    other_splits: list[tuple[str, dict[str, object]]] = field(default_factory=list)

    @property
    def drop(self) -> list[str]:
        return [name for names in self.dropped.values() for name in names]


def advise_on_columns(prepared: Prepared, table: Table) -> ColumnAdvice:
    advice, pitfalls = ColumnAdvice(), prepared.pitfalls
    ids, dates = pitfalls.get("id", []), pitfalls.get("dates", [])
    advice.groups = next(
        (name for name in table.columns if name not in ids and _names_groups(name, table)), None
    )
    reasons = {
        "an id, which says nothing about a new row": ids,
        "free text, which these learners cannot read": pitfalls.get("text", []),
        "a date or time, and new rows will have other ones": dates,
        "the mark of training and test rows": pitfalls.get("parts", []),
    }
    # A table of nothing but such columns still needs a feature.
    if sum(map(len, reasons.values())) + bool(advice.groups) < len(table.columns):
        advice.dropped = {reason: names for reason, names in reasons.items() if names}
    elif len(table.columns) == 1:
        advice.groups = None

    for name in dates[:1]:
        reason = f"{listed([name])} holds dates. To predict later rows from earlier ones, use this instead:"
        advice.other_splits.append((reason, {"kind": "time", "column": name, "folds": 5}))
    for name in pitfalls.get("parts", [])[:1]:
        parts = held_out_parts(table.levels[table.columns.index(name)] or ())
        reason = f"{listed([name])} marks a test set. For that one split, use this instead:"
        advice.other_splits.append((reason, {"kind": "predefined", "column": name, "test": parts}))
    for name in [name for name in ids if _has_repeats(name, table)][:1]:
        reason = f"Some values of {listed([name])} repeat. If such rows belong together, use this instead:"
        advice.other_splits.append((reason, {"kind": "cv", "stratify": True, "groups": name}))
    return advice


def _names_groups(name: str, table: Table) -> bool:
    if not (_ID_OF_A_GROUP.search(name) and _has_repeats(name, table)):
        return False
    groups = len(np.unique(table.values[:, table.columns.index(name)]))
    return groups >= max(_LEAST_GROUPS, len(table.target) / _MOST_ROWS_A_GROUP)


def _has_repeats(name: str, table: Table) -> bool:
    """False for a column with gaps, which cannot define groups."""
    cells = table.values[:, table.columns.index(name)]
    return not np.isnan(cells).any() and len(np.unique(cells)) < len(cells)
