"""Fits a portfolio: its members on the inner folds, their weights, and the final models."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from bench._arrays import Floats, Ints
from bench._methods.greedy_selection import greedy_weights
from bench._methods.learners.portfolio.base import Fit, Job, Member, Problem, Rows
from bench._methods.learners.portfolio.boosting import BoostedTrees
from bench._methods.learners.portfolio.columns import Columns, TrainingColumns
from bench._methods.learners.portfolio.links import Link
from bench._methods.learners.portfolio.mixture import FittedMember, Mixture
from bench._methods.learners.portfolio.roster import roster
from bench._methods.row_splitter import RowSplitter

# The pseudo-count of the prior on the weights. The members are more alike than a study's learners.
_PRIOR = 20
# A member below this weight is dropped: at the end, and after any fold once so many rows have been scored.
_MIN_WEIGHT, _MIN_ROWS_TO_RACE = 0.04, 2500


class Trained(NamedTuple):
    mixture: Mixture
    #: Each training row's output from the fold that left it out, and NaN where none did.
    out_of_fold: Floats
    #: By the members' names, with 0 for those that were dropped.
    weights: dict[str, float]


@dataclass(eq=False)
class _Candidate:
    """A member, with its fits on the folds so far."""

    member: Member
    fits: list[Fit] = field(default_factory=list)


class Training:
    def __init__(
        self, problem: Problem, columns: Columns, rows: Rows, splitter: RowSplitter, seed: int, cores: int
    ) -> None:
        self._problem, self._rows, self._seed, self._cores = problem, rows, seed, cores
        self._is_forward = splitter.is_forward
        self._table = TrainingColumns(columns, rows, problem, splitter)
        self._roster = roster(len(rows), len(columns.knots), problem, is_forward=splitter.is_forward)
        self._members = [self._roster.scout, *self._roster.others]
        folds = [
            (train, validation)
            for train, validation in splitter.inner_folds(self._roster.folds)
            if np.ptp(rows.target[train]) and rows.weights[train].any() and rows.weights[validation].any()
        ]
        self._folds = folds[-self._roster.used_folds :]

    def run(self, own_columns: int) -> Trained:
        """Fit it. Formulas and crosses are made of the first `own_columns`, which use no target."""
        out_of_fold = np.full((len(self._rows), self._problem.score_count), np.nan)
        if self._folds:
            candidates = self._cross_validate(own_columns)
            links, means = self._linked(candidates, len(self._folds))
            weights = self._weights(means, len(self._folds))
            out_of_fold[self._scored(len(self._folds))] = np.tensordot(weights, means, 1)
        else:
            # Nothing can be validated, so the scout stands alone.
            candidates, links, weights = [_Candidate(self._roster.scout)], [None], np.ones(1)
        everything = self._table.training(np.arange(len(self._rows)))
        members = {
            each.member.name: self._finished(each, weight, link, everything)
            for each, weight, link in zip(candidates, weights.tolist(), links, strict=True)
            if weight
        }
        by_name = {
            each.name: members[each.name].weight if each.name in members else 0.0 for each in self._members
        }
        columns = self._table.columns.up_to({each.columns for each in members.values()})
        mixture = Mixture(self._problem, columns, list(members.values()))
        return Trained(mixture, self._problem.output(out_of_fold), by_name)

    def _cross_validate(self, own_columns: int) -> list[_Candidate]:
        """Fit the members on the folds, and return those that lasted."""
        scout, *others = candidates = [_Candidate(each) for each in self._members]
        importances = np.zeros(self._table.columns.widths["own"])
        for fold in self._folds:
            scout.fits.append(self._fit(scout, *self._table.fold(*fold)))
            trees = scout.fits[-1].predictor
            assert isinstance(trees, BoostedTrees)
            importances += trees.importances()
        self._table.make_up(
            self._scored(len(self._folds)),
            self._linked([scout], len(self._folds))[1][0],
            np.argsort(-importances[:own_columns], kind="stable").tolist(),
        )
        for done, fold in enumerate(self._folds, start=1):
            train, validation = self._table.fold(*fold)
            for each in others:
                each.fits.append(self._fit(each, train, validation))
            if done < len(self._folds) and len(self._scored(done)) >= _MIN_ROWS_TO_RACE:
                weights = self._weights(self._linked(candidates, done)[1], done)
                candidates = [each for each, weight in zip(candidates, weights, strict=True) if weight]
                others = [each for each in candidates if each is not scout]
        return candidates

    def _fit(self, candidate: _Candidate, train: Rows, validation: Rows | None, repeat: int = 0) -> Fit:
        member, columns = candidate.member, self._table.columns
        width = columns.widths[member.columns]
        seeds = np.random.SeedSequence([self._seed, self._members.index(member), len(candidate.fits), repeat])
        job = Job(
            self._problem,
            columns.knots[:width],
            train.first_columns(width),
            None if validation is None else validation.first_columns(width),
            [each.settings for each in candidate.fits],
            int(seeds.generate_state(1)[0]),
            self._cores,
        )
        return member.fit(job)

    def _scored(self, folds: int) -> Ints:
        """Return the validation rows of the first folds."""
        return np.concatenate([validation for _, validation in self._folds[:folds]])

    def _linked(self, candidates: list[_Candidate], folds: int) -> tuple[list[Link | None], Floats]:
        """Return each candidate's link, and its predictions of the first folds' validation rows."""
        rows, links, means = self._rows.take(self._scored(folds)), [], []
        for each in candidates:
            fitted = np.concatenate([np.asarray(fit.validation_means) for fit in each.fits[:folds]])
            link = Link.learn(self._problem, fitted, rows) if each.member.needs_link(self._problem) else None
            links.append(link)
            means.append(fitted if link is None else link.apply(fitted))
        return links, np.array(means)

    def _weights(self, means: Floats, folds: int) -> Floats:
        scored = self._scored(folds)
        loss = self._problem.loss_on(self._rows.target[scored], self._rows.weights[scored])
        weights, _ = greedy_weights(means, loss, prior=_PRIOR)
        weights[weights < _MIN_WEIGHT] = 0
        return np.asarray(weights / weights.sum())

    def _finished(self, candidate: _Candidate, weight: float, link: Link | None, rows: Rows) -> FittedMember:
        """Fit a member on all rows. No fold that goes forward in time has learned from the newest."""
        member = candidate.member
        fits = [self._fit(candidate, rows, None, repeat) for repeat in range(member.refits)]
        if member.keeps_folds(candidate.fits) and not self._is_forward:
            fits += candidate.fits
        return FittedMember(weight, member.columns, [each.predictor for each in fits], link)
