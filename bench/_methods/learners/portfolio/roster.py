"""Which members a table gets, and how many folds. Both go by its shape alone."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bench._methods.learners.portfolio.base import Member, Problem
from bench._methods.learners.portfolio.boosting import Boosting
from bench._methods.learners.portfolio.forest import Forest
from bench._methods.learners.portfolio.gaussian_process import GaussianProcess
from bench._methods.learners.portfolio.network import Network

_FEW_ROWS = 5000
# By the most rows that it suits: the number of inner folds, and how many of them are used.
_FOLDS = ((25_000, 5, 5), (60_000, 8, 3), (200_000, 10, 2), (math.inf, 20, 1))
# Forward in time, only the newest folds are used, since the others have few rows to learn from.
_FORWARD_FOLDS, _USED_FORWARD_FOLDS = 7, 3
# Beyond these, the forest and the Gaussian process would take most of the time and memory.
_MAX_ROWS_FOR_ALL, _MAX_COLUMNS_FOR_ALL = 120_000, 300
# Boosting grows a tree for each class in each round.
_MAX_CLASSES_FOR_ALL = 12
_MAX_COLUMNS_OF_A_NETWORK = 1000


class Roster(NamedTuple):
    folds: int
    used_folds: int
    #: It is fitted first, and its residuals say which columns to make up.
    scout: Boosting
    others: list[Member]


def roster(rows: int, columns: int, problem: Problem, *, is_forward: bool = False) -> Roster:
    folds, used_folds = next((folds, used) for most, folds, used in _FOLDS if rows <= most)
    if is_forward:
        folds, used_folds = max(folds, _FORWARD_FOLDS), min(used_folds, _USED_FORWARD_FOLDS)
    scout, *boosted = _boosted_trees(rows)
    others: list[Member] = [*boosted] if problem.classes <= _MAX_CLASSES_FOR_ALL else []
    if columns <= _MAX_COLUMNS_OF_A_NETWORK:
        others += _networks(rows, problem)
    if rows <= _MAX_ROWS_FOR_ALL and columns <= _MAX_COLUMNS_FOR_ALL:
        is_long = rows >= 3000
        others += [
            GaussianProcess(
                name="Gaussian process",
                columns="formulas",
                steps=50 if is_long else 24,
                batch=360 if is_long else 256,
            ),
            Forest(
                name="extra trees",
                columns="formulas",
                trees=40,
                column_share=0.4 if problem.classes else 0.6,
                min_leaf=max(2 if problem.classes else 1, rows // 15_000),
            ),
        ]
    return Roster(folds, used_folds, scout, others)


def _boosted_trees(rows: int) -> list[Boosting]:
    leaves = int(np.clip(math.sqrt(rows) / 3, 6, 96))
    return [
        Boosting(name="boosted trees", columns="own", rate=0.08, leaves=leaves, column_share=0.5, min_leaf=8),
        Boosting(name="boosted trees on crosses", columns="all", rate=0.06, leaves=leaves, column_share=0.35),
        Boosting(
            name="boosted random trees",
            columns="formulas",
            rate=0.08,
            leaves=leaves * 3 // 2,
            column_share=0.8,
            parameters={"extra_trees": True},
        ),
        Boosting(
            name="boosted shallow trees",
            columns="formulas",
            rate=0.12,
            leaves=3,
            column_share=0.5,
            min_leaf=8,
            parameters={"bagging_fraction": 0.7, "lambda_l2": 5},
        ),
    ]


def _networks(rows: int, problem: Problem) -> list[Network]:
    # Classes are noisier than a continuous target, and need more regularisation.
    dropout, decay, embedding_decay = (0.15, 0.6, 0.05) if problem.classes else (0.03, 0.15, 0.015)
    batch = int(np.clip(rows // 100, 192, 1024))
    width = 64 if rows <= _FEW_ROWS else 96 if rows <= 12_000 else 128
    network = Network(
        name="network",
        columns="formulas",
        units=(width, width),
        batch=batch,
        max_steps=int(np.clip(48 * rows // batch, min(1500, 5 * rows), 8000)),
        dropout=dropout,
        decay=decay,
        embedding_decay=embedding_decay,
        refits=2 if rows <= _FEW_ROWS else 1,
    )
    if rows > _FEW_ROWS:
        return [network]
    smooth = replace(network, name="smooth network", flexibility=0.3, embedding_rate=0.02, batch=96)
    return [network, replace(smooth, decay=decay / 2)]
