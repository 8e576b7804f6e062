"""Class labels as people type them in a study."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from bench._errors import InputError, unknown_name


def find_label(typed: object, labels: Sequence[str]) -> str | None:
    """The label that is meant: 1 finds "1.0", and true finds "TRUE". None if there is not just one."""
    text = str(typed).strip()
    if text in labels:
        return text
    alike = [label for label in labels if _meaning(label) == _meaning(text)]
    return alike[0] if len(alike) == 1 else None


def positive_class(typed: str | None, class_counts: Mapping[str, int], dataset: str) -> str | None:
    """By default the rarer of two classes, or the later one (1, yes, True) if they are equally common."""
    labels = sorted(class_counts)
    if typed is None:
        return min(reversed(labels), key=class_counts.__getitem__) if len(labels) == 2 else None
    label = find_label(typed, labels)
    if label is None:
        raise InputError(f"{dataset}: positive: {unknown_name('label', typed, labels)}")
    return label


def _meaning(text: str) -> str | float:
    try:
        return float(text)
    except ValueError:
        return text.casefold()
