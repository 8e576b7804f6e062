"""The roles that a study's settings give to a file's columns."""

from __future__ import annotations

from dataclasses import dataclass

from bench._columns.schema import Role
from bench._datasets.target import find_target
from bench._diagnostics import Diagnostics
from bench._errors import InputError
from bench._formats.options import ReadOptions
from bench._formats.raw_table import RawTable
from bench._sources.requirements import SplitRequirements
from bench._wording import quoted


@dataclass(frozen=True)
class StatedRoles:
    """All columns are given by their positions."""

    # None while that is a question.
    target: int | None
    weights: int | None
    time: int | None
    # The columns that splits are made from, by their names in the study.
    for_splits: dict[str, int]
    # The columns that learners may get. Inspection can still drop some.
    candidates: set[int]
    # Those that the study wants as features, whatever they look like.
    kept: set[int]
    # For each column that is no plain feature: its role, and why.
    others: dict[int, tuple[Role, str]]


def stated_roles(
    raw: RawTable, options: ReadOptions, requirements: SplitRequirements, diagnostics: Diagnostics
) -> StatedRoles:
    kept, dropped = raw.find_all(options.keep, "keep"), raw.find_all(options.drop, "drop")
    for_splits = {
        name: raw.find_one(name, "the study's fold, group or time column") for name in requirements.columns
    }
    weights = None if options.weights is None else raw.find_one(options.weights, "weights")
    taken = {*for_splits.values(), *(() if weights is None else (weights,))}
    target = find_target(raw, options, dropped | taken, diagnostics, guesses=requirements.guesses_target)
    if target is not None and target in taken:
        raise InputError(
            f"{raw.origin}: {raw.names[target]!r} is the target, so it cannot define folds, groups or "
            f"weights."
        )
    if target is not None and target in dropped:
        raise InputError(f"{raw.origin}: {raw.names[target]!r} is the target. Take it out of `drop`.")
    ignored = sorted(raw.ignored - kept - {target, *taken})
    if ignored:
        marked = quoted([raw.names[index] for index in ignored])
        diagnostics.format.append(f"Left out, as the publisher marks them as no features: {marked}.")

    others: dict[int, tuple[Role, str]] = dict.fromkeys(
        ignored, ("dropped", "The source marks it as no feature")
    )
    others |= dict.fromkeys(dropped, ("dropped", "The study lists it under `drop`"))
    split_roles: tuple[tuple[str | None, Role], ...] = (
        (requirements.folds, "fold"),
        (requirements.groups, "group"),
        (requirements.time, "time"),
    )
    for column, role in split_roles:
        if column is not None:
            others[for_splits[column]] = (role, "The study's `resampling` names it")
    if requirements.is_time_inferred:
        others[for_splits[str(requirements.time)]] = ("time", "The target, or a model's errors, depend on it")
    if weights is not None:
        others[weights] = ("weight", "The study names it as `weights`")
    if target is not None:
        others[target] = (
            "target",
            "The study names it" if options.target else "The source has it as the target",
        )
    candidates = set(range(len(raw.names))) - others.keys()
    # A column of weights, such as an exposure, is a feature too only under `keep`.
    candidates |= kept & (taken - set(for_splits.values()))
    time = for_splits.get(requirements.time or "")
    if (
        time is not None
        and time not in dropped
        and (time in kept or requirements.is_time_inferred or options.encode != "plain")
    ):
        candidates.add(time)
    return StatedRoles(target, weights, time, for_splits, candidates, kept, others)
