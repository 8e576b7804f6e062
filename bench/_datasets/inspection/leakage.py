"""Suspected target leakage: one column, or a few together, that all but determine the target.

Whether such a column is known when the prediction is made, only the user can say.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import lgamma, log

import numpy as np

from bench._arrays import Bools, Floats, Ints
from bench._datasets.inspection.quick_model import MIN_ROWS, Folds, Sample, ranks, standardised

# The share of the baseline's errors, or of the variance, that is left by one column and by a few together.
# The best column of the Iris data leaves 0.06.
_ERRORS_OF_ONE, _ERRORS_OF_A_FEW = 0.035, 0.02
_VARIANCE_OF_ONE, _VARIANCE_OF_A_FEW = 0.01, 0.001
_A_FEW = 4
# A search for a few columns is made where the quick model leaves no more of the baseline's errors.
_ERRORS_TO_SEARCH = 0.25
_MIN_BASELINE_ERRORS = 5
_LOG_CHANCE = log(1e-4)
_FEW_VALUES = 50
_MAX_COLUMNS_IN_A_SUM = 100
_MAX_DATES = 6


@dataclass(frozen=True)
class Leak:
    # The one that tells most comes first.
    columns: tuple[str, ...]
    # What follows their names in a sentence.
    finding: str
    # The predictions of the simple rule that was found, if it does better than the quick model may.
    predicted: Floats | None = None


def find_leaks(sample: Sample, kept: Collection[str], folds: Folds, time: str | None = None) -> list[Leak]:
    """`kept` are the columns that the user has vouched for, and `time` is the one that the splits go by."""
    with_time = sample
    if not sample.has_classes:
        sample = sample.without([time or ""])
    baseline_errors = len(sample) - np.bincount(sample.target).max() if sample.has_classes else len(sample)
    if len(sample) < MIN_ROWS or baseline_errors < _MIN_BASELINE_ERRORS or len(with_time.columns) < 2:
        return []
    if (distance := _of_a_distance(with_time)) and distance.columns[0] not in kept:
        return [distance]
    if len(sample.columns) < 2:
        return []
    alone = [leak for position in range(len(sample.columns)) if (leak := _of_one(sample, position))]
    # Where most of many columns tell the classes apart, those are just far apart.
    if len(alone) == len(sample.columns) or (len(alone) > 2 and 2 * len(alone) > len(sample.columns)):
        return []
    if alone:
        return [each for each in alone if each.columns[0] not in kept]
    together = _of_a_few_classes(sample, folds) if sample.has_classes else _of_a_sum(sample)
    is_open = together and together.columns[0] not in kept and len(together.columns) < len(sample.columns)
    return [together] if together and is_open else []


def _of_one(sample: Sample, position: int) -> Leak | None:
    column, values = sample.columns[position], sample.values[:, position]
    is_missing, name = np.isnan(values), (column.name,)
    codes = np.unique(values, return_inverse=True)[1]
    is_ordered = column.levels is None or not column.type.can_drift
    rules: list[Floats | None] = []
    if not is_ordered or codes.max() < _FEW_VALUES:
        rules.append(_by_level(sample, codes))
    if is_ordered and sample.has_classes:
        rules.append(_by_ranges(sample, ranks(values)))
    elif column.levels is None and column.type.can_drift and not is_missing.all():
        rules.append(_by_curve(sample, values))
    if sample.has_classes and "text" in column.type.encodings and column.levels:
        rules.append(_by_word(sample, column.levels, values))
    limit = _ERRORS_OF_ONE if sample.has_classes else _VARIANCE_OF_ONE
    for predicted in rules:
        if predicted is not None and sample.unexplained(predicted) <= limit:
            return Leak(name, "all but determines the target", predicted)
    if sample.has_classes:
        if is_missing.any() and (
            _marks_a_class(is_missing, sample.target) or _marks_a_class(~is_missing, sample.target)
        ):
            return Leak(name, "tells a class by whether it has a value")
    elif codes.max() < min(_FEW_VALUES, len(sample) / 4) and _is_cut_from(sample.target, codes):
        return Leak(name, "has a range of the target for each of its values, as if it were cut from it")
    return None


def _of_a_distance(sample: Sample) -> Leak | None:
    """Look for two dates, or two times of day, between which the target is the time."""
    for encoding in ("date", "clock"):
        positions = [at for at, each in enumerate(sample.columns) if encoding in each.type.encodings]
        for pair in combinations(positions[:_MAX_DATES], 2):
            distances = sample.values[:, pair[1]] - sample.values[:, pair[0]]
            if np.isnan(distances).mean() > 0.5:
                continue
            # The later one comes first, as it is the one that is not known in time.
            if np.nanmedian(distances) < 0:
                distances, pair = -distances, (pair[1], pair[0])
            distances = np.round(distances % 1 if encoding == "clock" else distances, 7)
            predicted = (
                _by_ranges(sample, ranks(distances)) if sample.has_classes else _by_curve(sample, distances)
            )
            limit = _ERRORS_OF_ONE if sample.has_classes else _VARIANCE_OF_ONE
            if predicted is not None and sample.unexplained(predicted) <= limit:
                names = (sample.columns[pair[1]].name, sample.columns[pair[0]].name)
                return Leak(names, "all but determine the target by the time between them", predicted)
    return None


def _by_word(sample: Sample, texts: Sequence[str], values: Floats) -> Floats | None:
    """Predict the class by whether a text has the most telling word, such as "cancelled"."""
    from sklearn.feature_extraction.text import HashingVectorizer

    sizes = sample.outcomes.sum(axis=0)
    # Among many words, one would mark a few rows by chance.
    if len(sample.classes) != 2 or sizes.min() < MIN_ROWS:
        return None
    vectoriser = HashingVectorizer(n_features=2**18, binary=True, norm=None, alternate_sign=False)
    has_word = vectoriser.transform(["" if np.isnan(each) else texts[int(each)] for each in values])
    with_word = has_word.T @ sample.outcomes
    word = (with_word.max(axis=1) + (sizes - with_word).max(axis=1)).argmax()
    return _by_level(sample, has_word[:, [word]].toarray().ravel().astype(np.int64))


def _by_level(sample: Sample, codes: Ints) -> Floats:
    """Predict each row by the other rows of its level."""
    outcomes = sample.outcomes
    sums = np.column_stack([np.bincount(codes, each) for each in outcomes.T])
    others = np.bincount(codes)[codes, None] - 1
    return np.asarray((sums[codes] - outcomes + 1e-6 * outcomes.mean(axis=0)) / (others + 1e-6))


def _by_ranges(sample: Sample, order: Floats) -> Floats | None:
    """Cut the column into a range for each class, and one more for its missing values."""
    target, classes = sample.target, len(sample.classes)
    in_order = target[np.lexsort((np.random.default_rng(0).random(len(order)), order))]
    baseline_errors = len(target) - np.bincount(target).max()
    if np.count_nonzero(np.diff(in_order)) > classes + 3 * _ERRORS_OF_ONE * baseline_errors:
        return None
    if _log_chance_of_sorting(np.bincount(target)) + log(len(sample.columns)) > _LOG_CHANCE:
        return None
    from sklearn.tree import DecisionTreeClassifier

    tree = DecisionTreeClassifier(max_leaf_nodes=classes + 1, random_state=0).fit(order[:, None], target)
    return np.asarray(tree.predict(order[:, None])[:, None] == sample.classes, float)


def _by_curve(sample: Sample, values: Floats) -> Floats | None:
    """Fit a monotone curve, as for a price in another currency, with tax or as a logarithm."""
    is_known = ~np.isnan(values)
    if is_known.mean() < 0.5 or not (np.ptp(values[is_known]) and np.ptp(sample.target[is_known])):
        return None
    order, target = ranks(values[is_known]), sample.target[is_known]
    correlation = np.corrcoef(order, ranks(target))[0, 1]
    # Ranks alone would pass a column that misses the large values, and a line one that follows a single
    # outlier.
    if correlation**2 < 0.9:
        return None
    line = np.polyval(np.polyfit(standardised(values[is_known]), target, 1), standardised(values[is_known]))
    is_monotone = correlation**2 >= 1 - _VARIANCE_OF_A_FEW
    predicted = np.full((len(values), 1), np.nan)
    predicted[is_known, 0] = (
        np.quantile(target, order if correlation > 0 else 1 - order, method="inverted_cdf")
        if is_monotone
        else line
    )
    return predicted


def _marks_a_class(is_marked: Bools, target: Ints) -> bool:
    """Whether the marked rows are of one class, and are most of it."""
    sizes = np.bincount(target)
    marked = np.bincount(target[is_marked], minlength=len(sizes))
    label = marked.argmax()
    share = sizes[label] / len(target)
    expected_others = marked.sum() * (1 - share)
    is_pure = marked.sum() - marked[label] <= _ERRORS_OF_A_FEW * expected_others
    is_beyond_chance = marked[label] * log(share) < _LOG_CHANCE and expected_others >= 3
    # Of many classes, one may well have a measurement of its own.
    is_most = marked[label] >= max(sizes[label], len(target) - sizes.max()) / 2
    return bool(is_pure and is_most and is_beyond_chance)


def _is_cut_from(target: Floats, bands: Ints) -> bool:
    """Whether the bands' ranges of the target touch without overlapping.

    A band with a single value, such as the sales of closed days, is no cut.
    """
    sizes = np.bincount(bands)
    lowest, highest = np.full(len(sizes), np.inf), np.full(len(sizes), -np.inf)
    np.minimum.at(lowest, bands, target)
    np.maximum.at(highest, bands, target)
    order = np.argsort(lowest)
    distances = lowest[order][1:] - highest[order][:-1]
    if len(order) < 2 or (distances <= 0).any() or (lowest == highest)[sizes > 2].any():
        return False
    # At a cut, the step to the next value is like the steps around it.
    distinct = np.unique(target)
    steps, cuts = np.diff(distinct), np.searchsorted(distinct, highest[order][:-1])
    usual = [np.median(steps[max(0, cut - 10) : cut + 11]) for cut in cuts]
    return bool(np.median(distances / usual) <= 20 and _log_chance_of_sorting(sizes) < _LOG_CHANCE)


def _log_chance_of_sorting(sizes: Ints) -> float:
    """The chance that a random order keeps each of these groups together."""
    sizes = sizes[sizes > 0]
    return lgamma(len(sizes) + 1) + sum(lgamma(size + 1) for size in sizes) - lgamma(sizes.sum() + 1)


def _of_a_sum(sample: Sample) -> Leak | None:
    """Look for a few numbers whose sum or product is the target, by backward elimination."""
    numeric = [
        position
        for position, each in enumerate(sample.columns)
        if each.levels is None and each.type.can_drift
    ]
    numeric = [each for each in numeric if np.isnan(sample.values[:, each]).mean() < 0.1][
        :_MAX_COLUMNS_IN_A_SUM
    ]
    is_complete = ~np.isnan(sample.values[:, numeric]).any(axis=1)
    values, target = sample.values[is_complete][:, numeric], sample.target[is_complete]
    if len(numeric) < 2 or len(target) < max(MIN_ROWS, 2 * len(numeric)):
        return None
    forms: list[tuple[Ints, Floats, Floats, np.ufunc]] = [
        (np.arange(len(numeric)), values, target, np.positive)
    ]
    if (target > 0).all():
        positive = np.flatnonzero((values > 0).all(axis=0))
        forms.append((positive, np.log(values[:, positive]), np.log(target), np.exp))
    for usable, inputs, outputs, inverse in forms:
        inputs = standardised(inputs)
        needed = _needed_terms(inputs, standardised(outputs))
        if not 2 <= len(needed) <= _A_FEW:
            continue
        fitted = (
            outputs.mean()
            + inputs[:, needed] @ np.linalg.lstsq(inputs[:, needed], outputs - outputs.mean())[0]
        )
        # One huge row alone can be fitted exactly.
        if np.corrcoef(ranks(fitted), ranks(outputs))[0, 1] < 0.9:
            continue
        predicted = np.full((len(sample), 1), np.nan)
        predicted[is_complete, 0] = inverse(fitted)
        needed.sort(key=lambda each: -abs(inputs[:, each] @ standardised(outputs)))
        columns = tuple(sample.columns[numeric[usable[each]]].name for each in needed)
        return Leak(columns, "together all but determine the target", predicted)
    return None


def _needed_terms(inputs: Floats, outputs: Floats) -> list[int]:
    """Drop the weakest term for as long as the rest leave almost no variance.

    Empty if all together do not.
    """
    covariances, with_output = inputs.T @ inputs / len(inputs), inputs.T @ outputs / len(inputs)
    terms, needed = list(range(inputs.shape[1])), []
    while terms:
        inverse = np.linalg.inv(covariances[np.ix_(terms, terms)] + 1e-9 * np.eye(len(terms)))
        coefficients = inverse @ with_output[terms]
        if 1 - coefficients @ with_output[terms] > _VARIANCE_OF_A_FEW:
            break
        needed = list(terms)
        del terms[int(np.argmin(coefficients**2 / inverse.diagonal()))]
    return needed


def _of_a_few_classes(sample: Sample, folds: Folds) -> Leak | None:
    """Try the two or three most important columns, with the quick model and with a linear boundary."""
    if len(sample.columns) < 3 or len(sample) < 5 * MIN_ROWS:
        return None
    candidates: list[Sequence[int]] = []
    if sample.unexplained(sample.predicted(folds[-1:])) <= _ERRORS_TO_SEARCH:
        candidates.append(np.argsort(-sample.importances(), kind="stable").tolist())
    # Trees miss a class that hangs on the small difference of two large numbers.
    numeric = np.flatnonzero([each.levels is None for each in sample.columns])[:_MAX_COLUMNS_IN_A_SUM]
    inputs, centred = standardised(sample.values[:, numeric]), sample.outcomes - sample.outcomes.mean(axis=0)
    coefficients = np.linalg.lstsq(inputs, centred)[0]
    if len(numeric) > 1 and np.square(centred - inputs @ coefficients).sum() < 0.6 * np.square(centred).sum():
        candidates.append(numeric[np.argsort(-np.abs(coefficients).sum(axis=1), kind="stable")].tolist())
    for count in (2, 3):
        for columns in dict.fromkeys(
            tuple(sample.columns[each].name for each in order[:count]) for order in candidates
        ):
            few = sample.only(columns)
            for predicted in (few.predicted(folds), _by_linear_boundary(few, folds)):
                if sample.unexplained(predicted) <= _ERRORS_OF_A_FEW:
                    return Leak(columns, "together all but determine the target", predicted)
    return None


def _by_linear_boundary(sample: Sample, folds: Folds) -> Floats:
    import warnings

    from sklearn.linear_model import LogisticRegression

    inputs, predicted = standardised(sample.values), np.zeros(sample.outcomes.shape)
    with warnings.catch_warnings(action="ignore"):
        for train, test in folds:
            if np.ptp(sample.target[train]):
                model = LogisticRegression(C=1e5, max_iter=200).fit(inputs[train], sample.target[train])
                predicted[test] = model.predict(inputs[test])[:, None] == sample.classes
    predicted[np.setdiff1d(np.arange(len(sample)), np.concatenate([test for _, test in folds]))] = np.nan
    return predicted
