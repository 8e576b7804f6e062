"""Features of text: the cross-fitted predictions of a linear model on its TF-IDF.

Prose is cut into words and pairs of words. Short strings, and scripts that have no spaces, are cut into
character n-grams, which also find the likeness of misspelt names.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

import numpy as np

from bench._arrays import Floats, Ints
from bench._columns.levelled import indexed
from bench._datasets.table_rows import TableRows
from bench._features.base import Feature, Learned, TrainingRows, outcome_names

# A scipy.sparse array of texts by terms.
_Sparse = Any
Analyzer = Literal["words", "pieces", "characters"]

_HASHED_TERMS = 2**20
# Anything between spaces and punctuation, so that the vowel signs of Indic scripts do not part a word.
_WORD = r"[^\s!-&(-/:-@\[-`{-~\u2000-\u2018\u201a-\u206f\u3000-\u303f]+|[!?]"
_MIN_WORDS_OF_PROSE = 8
# With longer words than this, the script has no spaces.
_MAX_WORD_LENGTH = 14
_SAMPLED_TEXTS = 500
_PENALTIES = (1.0, 4.0, 16.0)
# The z-score of the cross-fitted predictions from which they are kept.
_MIN_Z = 2.0


@dataclass(frozen=True)
class Vocabulary:
    """The hashed terms that at least two training rows of a column have, with their weights."""

    position: int
    analyzer: Analyzer
    terms: Ints
    inverse_frequencies: Floats

    @classmethod
    def learn(cls, rows: TableRows, position: int) -> Vocabulary:
        levels = indexed(rows.table.levels[position])
        used, of_row = _used_levels(rows, position)
        analyzer = _analyzer_for(
            [levels[index] for index in used[:: 1 + len(used) // _SAMPLED_TEXTS] if index >= 0]
        )
        counts = _term_counts(rows, position, used, analyzer, is_cached=True)
        frequencies = np.bincount(counts.indices, np.repeat(np.bincount(of_row), np.diff(counts.indptr)))
        terms = np.flatnonzero(frequencies >= 2)
        return cls(position, analyzer, terms, np.log((1 + len(rows)) / (1 + frequencies[terms])) + 1)

    def tf_idf(self, rows: TableRows, *, is_cached: bool) -> tuple[_Sparse, Ints]:
        """Weigh the terms of each distinct text. Also returns each row's index among those texts."""
        from scipy.sparse import csr_array

        used, of_row = _used_levels(rows, self.position)
        counts = _term_counts(rows, self.position, used, self.analyzer, is_cached=is_cached)
        columns = np.minimum(np.searchsorted(self.terms, counts.indices), len(self.terms) - 1)
        is_known = self.terms[columns] == counts.indices
        texts = np.repeat(np.arange(len(used)), np.diff(counts.indptr))[is_known]
        values = (1 + np.log(counts.data[is_known])) * self.inverse_frequencies[columns[is_known]]
        values /= np.sqrt(np.bincount(texts, values**2, len(used)))[texts]
        starts = np.searchsorted(texts, np.arange(len(used) + 1))
        return csr_array(
            (values, columns[is_known].astype(np.int32), starts.astype(np.int32)),
            (len(used), len(self.terms)),
        ), of_row


@dataclass(frozen=True)
class TextModel:
    """One linear model of all columns of text. Its features are each column's part of the prediction."""

    features: list[Feature]
    vocabularies: list[Vocabulary]
    # For each column: terms by outcomes, and its mean part in the training rows.
    coefficients: list[Floats]
    centres: list[Floats]

    def apply(self, rows: TableRows) -> list[Floats]:
        parts = []
        for vocabulary, coefficients, centre in zip(
            self.vocabularies, self.coefficients, self.centres, strict=True
        ):
            matrix, of_row = vocabulary.tf_idf(rows, is_cached=rows.is_validation)
            parts.append((matrix @ coefficients)[of_row] - centre)
        return _with_total(parts)


def learn_text(training: TrainingRows, positions: Sequence[int]) -> Learned | None:
    """None if the texts predict nothing."""
    from scipy.sparse import hstack

    rows = training.rows
    vocabularies = [Vocabulary.learn(rows, position) for position in positions] if training.folds else []
    vocabularies = [each for each in vocabularies if len(each.terms)]
    if not vocabularies:
        return None
    blocks = [
        matrix[of_row] for matrix, of_row in (each.tf_idf(rows, is_cached=True) for each in vocabularies)
    ]
    matrix, ends = hstack(blocks, format="csr"), np.cumsum([block.shape[1] for block in blocks])

    is_binary = training.target.dtype.kind != "f" and training.outcomes.shape[1] == 1

    def fit(known: Ints, penalty: float) -> tuple[list[Floats], list[Floats]]:
        weights = training.weights[known]
        coefficients = np.split(
            _coefficients(matrix[known], training.outcomes[known], weights, penalty, is_binary=is_binary),
            ends[:-1],
        )
        shares = weights / (weights.sum() or 1)
        return coefficients, [
            shares @ (block @ each)[known] for block, each in zip(blocks, coefficients, strict=True)
        ]

    def parts_of(encoded: Ints, model: tuple[list[Floats], list[Floats]]) -> Floats:
        return np.array(
            [(block @ each)[encoded] - centre for block, each, centre in zip(blocks, *model, strict=True)]
        )

    # The last fold chooses the penalty. Forward in time it has the most training rows.
    known, encoded = training.folds[-1]
    by_penalty = {penalty: parts_of(encoded, fit(known, penalty)) for penalty in _PENALTIES}
    penalty = max(
        _PENALTIES, key=lambda each: _correlation(by_penalty[each].sum(axis=0), training.outcomes[encoded])
    )
    crossed = np.zeros((len(blocks), *training.outcomes.shape))
    crossed[:, encoded] = by_penalty[penalty]
    for known, encoded in training.folds[:-1]:
        crossed[:, encoded] = parts_of(encoded, fit(known, penalty))
    if training.significance(crossed.sum(axis=0)) < _MIN_Z:
        return None

    names = [f"{rows.table.columns[each.position]}: text" for each in vocabularies]
    names += ["all text"] if len(names) > 1 else []
    features = [Feature(each) for name in names for each in outcome_names(name, crossed.shape[2])]
    model = TextModel(features, vocabularies, *fit(np.arange(len(rows)), penalty))
    return Learned(model, _with_total(list(crossed)))


def _with_total(parts: list[Floats]) -> list[Floats]:
    every = [*parts, np.sum(parts, axis=0)] if len(parts) > 1 else parts
    return [column for part in every for column in part.T]


def _coefficients(
    matrix: _Sparse, outcomes: Floats, weights: Floats, penalty: float, *, is_binary: bool
) -> Floats:
    """Fit a logistic regression for two classes, and else a ridge regression. Returns terms by outcomes."""
    from sklearn.linear_model import LogisticRegression, Ridge

    if not (weights.any() and np.ptp(outcomes[weights > 0])):
        return np.zeros((matrix.shape[1], outcomes.shape[1]))
    if is_binary:
        model = LogisticRegression(C=8 / penalty, solver="liblinear", dual=True, tol=0.1, random_state=0)
        model.fit(matrix, outcomes[:, 0] > 0, sample_weight=weights)
    else:
        model = Ridge(penalty, solver="lsqr", tol=1e-3).fit(matrix, outcomes, sample_weight=weights)
    return np.asarray(model.coef_).reshape(outcomes.shape[1], -1).T


def _correlation(predicted: Floats, outcomes: Floats) -> float:
    centred = predicted - predicted.mean(axis=0)
    return float((centred * outcomes).sum() / (np.sqrt(np.square(centred).sum()) + 1e-12))


def _analyzer_for(texts: Sequence[str]) -> Analyzer:
    words = sum(text.count(" ") + 1 for text in texts)
    if words >= _MIN_WORDS_OF_PROSE * len(texts):
        return "words"
    is_unspaced = sum(map(len, texts)) > _MAX_WORD_LENGTH * words and not all(map(str.isascii, texts))
    return "characters" if is_unspaced else "pieces"


def _used_levels(rows: TableRows, position: int) -> tuple[Ints, Ints]:
    """Find the levels that these rows have, with -1 for a missing value, and each row's index among them."""
    return np.unique(np.fmax(rows.values[:, position], -1).astype(np.int64), return_inverse=True)


def _term_counts(
    rows: TableRows, position: int, used: Ints, analyzer: Analyzer, *, is_cached: bool
) -> _Sparse:
    """Count the terms of these levels. Hashing learns nothing, so all splits can share a table's counts."""
    levels = rows.table.levels[position] or ()
    if not is_cached:
        return _vectoriser(analyzer).transform(
            [levels[index] if index >= 0 else "" for index in used.tolist()]
        )
    memo = indexed(levels).memo
    if analyzer not in memo:
        memo[analyzer] = _vectoriser(analyzer).transform([*levels, ""])
    return memo[analyzer][used]


@cache
def _vectoriser(analyzer: Analyzer) -> Any:
    from sklearn.feature_extraction.text import HashingVectorizer

    settings = {
        "words": {"analyzer": "word", "token_pattern": _WORD, "ngram_range": (1, 2)},
        "pieces": {"analyzer": "char_wb", "ngram_range": (2, 4)},
        "characters": {"analyzer": "char", "ngram_range": (1, 2)},
    }[analyzer]
    return HashingVectorizer(n_features=_HASHED_TERMS, norm=None, alternate_sign=False, **settings)
