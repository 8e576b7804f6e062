"""A table's labels are text. A model gives them back as the numbers or booleans that they were."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

from bench._arrays import Array

_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,17}")
_FRACTION = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")


def own_labels(labels: Sequence[str], *, are_strings: bool) -> Array:
    """As pandas would read them, except that a code such as 01 stays text."""
    values: list[object] = list(labels)
    if are_strings:
        return np.array(values, dtype=object)
    if all(label.lower() in ("true", "false") for label in labels):
        values = [label.lower() == "true" for label in labels]
    elif all(map(_WHOLE.fullmatch, labels)):
        values = [int(label) for label in labels]
    elif all(map(_FRACTION.fullmatch, labels)):
        values = [float(label) for label in labels]
    # 2.1 and 2.10 are two classes, and one number.
    if isinstance(values[0], str) or len(set(values)) < len(labels):
        return np.array(labels, dtype=object)
    return np.array(values)
