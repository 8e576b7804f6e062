"""Whether a target of numbers names classes, or holds counts, scores and other numbers to predict."""

from __future__ import annotations

import numpy as np

from bench._arrays import Floats, Ints
from bench._datasets.inspection.quick_model import MAX_ROWS, ranks, standardised
from bench._diagnostics import Diagnostics
from bench._errors import InputError
from bench._formats.numbers import matches
from bench._formats.raw_column import RawColumn
from bench._formats.raw_table import RawTable
from bench._formats.units import DIMENSIONS, terms_of
from bench._settings import TaskName

# Up to this many values can be classes, whatever they are; and up to the second, if they are whole numbers.
_FEW_CLASSES = 20
_MAX_NUMBERED_CLASSES = 100
# Counts and scores thin out: their rarest end has at most this share of the commonest value's rows.
_THIN_END = 0.2
# The von Neumann ratio of the features' means by value is near 1 for classes, and near 0 for a scale.
_MIN_ROUGHNESS = 0.65
# Classes that were collected in equal numbers differ in size by no more than this.
_EVEN_RATIO = 1.25
_MAX_COLUMNS = 50


def infer_task(
    raw: RawTable, position: int, column: RawColumn, leaning: TaskName | None, diagnostics: Diagnostics
) -> TaskName:
    """`leaning` is the only task that the study's metric and learners serve, if there is one."""
    count, rows, is_number = len(column.distinct), int(column.counts.sum()), column.parsed.is_number
    is_scattered = count > max(_FEW_CLASSES, rows / 2)
    are_codes = column.is_text and matches(column.distinct, r"^0\d+$").any()
    if count > _FEW_CLASSES and not is_number.all() and all(map(_has_known_unit, column.texts)):
        diagnostics.notes.append(
            f"The target {column.name!r} has numbers with a unit, so the task is regression."
        )
        return "regression"
    if not count or is_number.mean() <= 0.9 or are_codes:
        if is_scattered:
            raise InputError(
                f"{raw.origin}: the target {column.name!r} has {count:,} distinct labels in {rows:,} rows, "
                "like an id or free text. Choose another `target`, or set `task: classification` if they "
                "really are classes."
            )
        return "classification"
    values = column.per_row(np.fmin(column.parsed.point, column.parsed.comma))
    numbers, sizes = np.unique(values[~np.isnan(values)], return_counts=True)
    are_whole = bool((numbers % 1 == 0).all())
    has = f"The target {column.name!r} has {len(numbers):,} distinct numbers"
    if is_scattered or count > (_MAX_NUMBERED_CLASSES if are_whole else _FEW_CLASSES):
        diagnostics.notes.append(f"{has}, so the task is regression.")
        return "regression"
    is_open = leaning is None or (leaning == "classification" and len(numbers) > _FEW_CLASSES)
    if is_open and len(numbers) > 3:
        is_rough = _differ_like_classes(raw, position, values)
        if len(numbers) > _FEW_CLASSES and is_rough is None:
            is_scale = sizes.max() > _EVEN_RATIO * sizes.min()
        else:
            is_scale = (len(numbers) > _FEW_CLASSES or not are_whole or _thin_out(sizes)) and not is_rough
        task: TaskName = "regression" if is_scale else "classification"
        reason = "they look like counts or scores" if is_scale else "they look like the names of classes"
    else:
        task = leaning or "classification"
        reason = "the study's metric or learners are for that" if leaning else "they are few"
    if len(numbers) > 2 or task == "regression":
        other = "classification" if task == "regression" else "regression"
        diagnostics.notes.append(
            f"{has}. The task is {task}, as {reason}. For the other, set `task: {other}`."
        )
    return task


def _has_known_unit(text: str) -> bool:
    # The last dimension has the multiples, such as the B of a code 34B.
    terms = terms_of(text) or ()
    return bool(terms) and all(any(term.unit in sizes for sizes in DIMENSIONS[:-1]) for term in terms)


def _thin_out(sizes: Ints) -> bool:
    """Whether the values' counts have one peak, up to sampling noise, and fall far from it."""
    peak = int(sizes.argmax())
    for side in (sizes[peak:], sizes[peak::-1]):
        lowest = np.minimum.accumulate(side)
        if (side - lowest > 3 * np.sqrt(side + lowest)).any():
            return False
    return bool(min(sizes[0], sizes[-1]) <= _THIN_END * sizes[peak])


def _differ_like_classes(raw: RawTable, position: int, values: Floats) -> bool | None:
    """Whether the rows of neighbouring values differ in their features as much as any others do.

    None if the features do not tell.
    """
    rows = np.flatnonzero(~np.isnan(values))
    rows = rows[:: 1 + len(rows) // MAX_ROWS]
    _, labels, sizes = np.unique(values[rows], return_inverse=True, return_counts=True)
    features = []
    for index in [each for each in range(len(raw.names)) if each != position][:_MAX_COLUMNS]:
        column = RawColumn.of("", raw.columns[index].take(rows), ()).among_numbers
        if column.parsed.is_number.all():
            features.append(ranks(column.per_row(np.fmin(column.parsed.point, column.parsed.comma))))
        else:
            features += [column.codes == level for level in np.argsort(-column.counts, kind="stable")[:5]]
    if not features or len(sizes) < 4:
        return None
    scaled = standardised(np.array(features, float).T)
    means = np.column_stack([np.bincount(labels, each) for each in scaled.T]) / sizes[:, None]
    # Squared distances between each pair of values' means, less what sampling noise gives.
    noise = (1 / sizes[:, None] + 1 / sizes) * np.square(scaled - means[labels]).mean(axis=0).sum()
    excess = np.square(means[:, None] - means).sum(axis=2) - noise
    precision = (1 - np.eye(len(sizes))) / (noise + 1e-3)
    of_any = np.average(excess, weights=precision)
    of_neighbours = np.average(excess.diagonal(1), weights=precision.diagonal(1))
    if of_any < 2 * np.average(noise, weights=precision):
        return None
    # On a scale of few values, most pairs are neighbours. This is the ratio that a straight line would have.
    steps = np.square(np.arange(len(sizes))[:, None] - np.arange(len(sizes)))
    of_a_line = 1 / np.average(steps, weights=precision)
    return bool(of_neighbours / of_any > of_a_line + _MIN_ROUGHNESS * (1 - of_a_line))
