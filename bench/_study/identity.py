"""Job keys and seeds. Stored results depend on every detail here, and tests/methods/test_pins.py holds them.

A setting that is newer than format 1 counts only where it is used, so that earlier results stay reusable.
"""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

from bench._hashing import derive_seed, digest
from bench._study.protocol import Pipeline, learner_part
from bench._study.resampling import Resampling

if TYPE_CHECKING:
    from bench._arrays import Ints
    from bench._datasets.table import Table

# In every key. It covers splits, coding and the scores that have a column in `records`.
JOB_REVISION = 1
# Raise it when a change alters the results of the form `ensembled`.
_TRIAL_ENSEMBLE_REVISION = 1
# The fold of the final fit.
OUTER_FOLD = -1

_OPTIONS = {
    "own_steps",
    "input",
    "varied",
    "start",
    "cores",
    "gpus",
    "objective",
    "calibration",
    "threshold",
    "rule_for",
}


def options(pipeline: Pipeline) -> dict[str, Any]:
    """Return the settings newer than format 1 that the pipeline uses."""
    return pipeline.model_dump(mode="json", include={*_OPTIONS, "tuned_by"}, exclude_defaults=True)


def method_hash(pipeline: Pipeline) -> str:
    """Hash what the pipeline does to any data set."""
    tuning = pipeline.tuning.describe() if pipeline.is_tuned else None
    parts = [
        pipeline.estimator,
        pipeline.variant,
        pipeline.fixed,
        pipeline.described_space(),
        pipeline.code,
        tuning,
    ]
    used = options(pipeline)
    # What a cost matrix or a function is called changes no result.
    for name, metric in (("tuned_by", pipeline.tuned_by), ("rule_for", pipeline.rule_for)):
        if metric is not None and (metric.cost is not None or metric.use is not None):
            del used[name]["name"]
    if pipeline.form == "ensembled":
        used["ensemble of trials"] = _TRIAL_ENSEMBLE_REVISION
    if pipeline.decides:
        used["folds"] = pipeline.tuning.folds
    if pipeline.members:
        used["members"] = [
            [name, method_hash(member), member.tuning.folds] for name, member in pipeline.members.items()
        ]
    return digest(*parts, used) if used else digest(*parts)


def job_keys(
    contents: Sequence[str], seed: int, resampling: Resampling, method: str, dataset_inputs: Mapping[str, Any]
) -> list[str]:
    """Return a job key for each split. `contents` has a hash of each split's data.

    `dataset_inputs` is what the pipeline takes from the data set beyond its content, such as the columns'
    names.
    """
    parts = [seed, resampling.identity(), method, *([dataset_inputs] if dataset_inputs else [])]
    stems = {content: digest(content, *parts) for content in set(contents)}
    return [
        hashlib.sha256(f"{stems[content]}:{resampling.seed_number(iteration)}".encode()).hexdigest()[:32]
        for iteration, content in enumerate(contents)
    ]


def period_hashes(table: Table, splits: Sequence[tuple[Ints, Ints]]) -> list[str]:
    """Hash the rows that each split in time uses, so that appending later rows changes no hash."""
    rows = table.row_hashes()
    # A record names its test rows by their positions.
    return [
        digest(
            table.classes,
            int(test[0]),
            len(train),
            hashlib.sha256(rows[train].tobytes() + rows[test].tobytes()).hexdigest(),
        )
        for train, test in splits
    ]


def learner_hash(pipeline: Pipeline) -> str:
    """Hash the learner's class and fixed hyperparameters, whatever the variant."""
    return digest(pipeline.estimator, learner_part(pipeline.fixed))


def seeded_as(pipeline: Pipeline) -> str:
    """Return the identity that seeds a learner: `learner_hash`, but the same for all learners of a grid."""
    shared = {
        name: value for name, value in learner_part(pipeline.fixed).items() if name not in pipeline.varied
    }
    return digest(pipeline.estimator, shared, *([pipeline.seed] if pipeline.seed else []))


@cache
def method_seed(study_seed: int, iteration: int, fold: int | None, method: str) -> int:
    """Derive a method's seed. `method` is a step's id or a learner's `seeded_as`. A search has no fold."""
    return derive_seed(study_seed, iteration, fold, method)


def split_seed(study_seed: int, number: int, purpose: str) -> int:
    return derive_seed(study_seed, number, purpose)
