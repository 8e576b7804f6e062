"""Reads a study's `external_scores`, and gives them the units of its own metrics."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bench._analysis.score_columns import parse_scores, text_values
from bench._datasets.summary import DatasetSummary
from bench._diagnostics import Diagnostics
from bench._errors import InputError, unknown_name
from bench._formats.detect import read_file
from bench._formats.options import ReadOptions
from bench._formats.raw_column import RawColumn
from bench._formats.raw_table import RawTable, normalise_name
from bench._methods import registry
from bench._methods.metrics.base import Metric
from bench._runs.planning.fetching import StudyDataset
from bench._secrets import expanded
from bench._sources.spec import anchored_path, plain_name
from bench._store.tables import ExternalScore
from bench._study.loading import StudyFile
from bench._study.resolving import Resolved
from bench._wording import quoted

_COMPLEMENT = re.compile(r"1\s*[-\u2212]\s*(.+)")
_NO_SCORE = ("NA", "N/A", "n/a", "NaN", "nan", "null", "#N/A", "-", "\N{EN DASH}", "\N{EM DASH}")


def external_scores(
    file: StudyFile, resolved: Resolved, datasets: Sequence[StudyDataset]
) -> list[ExternalScore]:
    """Return the published scores on the study's data sets. Raises InputError if they do not fit."""
    settings = file.study.external_scores
    if settings is None:
        return []
    try:
        path = anchored_path(Path(expanded(str(settings.path))), file.path.parent)
        return _Reader(file, resolved, read_file(path, ReadOptions(), Diagnostics())).scores(datasets)
    except (InputError, ValueError) as error:
        raise InputError(f"{file.path}: external_scores: {error}") from None


class _Reader:
    def __init__(self, file: StudyFile, resolved: Resolved, table: RawTable) -> None:
        assert file.study.external_scores is not None
        self._file, self._settings, self._resolved, self._table = (
            file,
            file.study.external_scores,
            resolved,
            table,
        )
        self._positions = {normalise_name(name): position for position, name in enumerate(table.names)}
        # A row without a score says that the method lacks the data set.
        self._table = table.filter_rows(self._column(self._settings.score).codes >= 0)
        self._datasets, self._methods = self._texts("dataset"), self._texts("method")
        self._values = self._numbers(self._settings.score)
        # What each row's number is, where the file says so.
        self._units = self._texts("metric") if "metric" in self._positions else None
        self._iterations = self._read_iterations()

    def _position(self, name: str) -> int:
        if normalise_name(name) not in self._positions:
            raise ValueError(
                f"{self._table.origin} has no column {name!r}, only {quoted(self._table.names, 10)}. It "
                f"needs dataset, method, and the column that `score` names."
            )
        return self._positions[normalise_name(name)]

    def _texts(self, name: str) -> list[str]:
        return [str(text) for text in text_values(self._table, self._position(name))]

    def _numbers(self, name: str) -> list[float]:
        return list(parse_scores([self._column(name)], self._table, None, Diagnostics())[:, 0].tolist())

    def _column(self, name: str) -> RawColumn:
        return RawColumn.of(name, self._table.columns[self._position(name)], _NO_SCORE)

    def _read_iterations(self) -> list[int | None]:
        if "iteration" not in self._positions:
            if others := {"split", "fold", "repeat"} & self._positions.keys():
                raise ValueError(
                    f"{self._table.origin} has a column {min(others)!r}. Number the splits in a column "
                    f"`iteration` instead: from 0, through the folds of one repeat and then those of the "
                    f"next."
                )
            return [self._settings.iteration] * len(self._values)
        numbers = self._numbers("iteration")
        if not all(number >= 0 and number.is_integer() for number in numbers):
            raise ValueError(f"{self._table.origin}: column 'iteration' must hold each row's split, from 0")
        return [int(number) for number in numbers]

    def scores(self, datasets: Sequence[StudyDataset]) -> list[ExternalScore]:
        wanted = set(self._settings.methods)
        for method in sorted(wanted - set(self._methods)):
            raise ValueError(f"methods: {unknown_name('method', method, set(self._methods))}")
        by_name = {_comparable(dataset.summary.name): dataset.summary for dataset in datasets}
        matches = {name: by_name.get(_comparable(name)) for name in set(self._datasets)}
        if not any(matches.values()):
            raise ValueError(
                f"{self._table.origin} has none of the study's data sets, but {quoted(sorted(matches))}. "
                f"Give each data set the `name` that it has there."
            )
        metrics = {problem_type: metric.method() for problem_type, metric in self._resolved.metrics.items()}
        scores: dict[tuple[str, str, int | None], ExternalScore] = {}
        for row, (name, method, iteration) in enumerate(
            zip(self._datasets, self._methods, self._iterations, strict=True)
        ):
            summary = matches[name]
            is_wanted = (not wanted or method in wanted) and self._settings.iteration in (None, iteration)
            # The metric of a data set that has not been read is unknown.
            if summary is None or not summary.rows or not is_wanted:
                continue
            if not method:
                raise ValueError(f"{self._table.location(row)}: the method is empty. Fill it in.")
            if (summary.name, method, iteration) in scores:
                raise ValueError(
                    f"{self._table.location(row)}: {method} has a second score on {name}. Keep one, or "
                    f"number the splits in a column `iteration`."
                )
            self._require_shared_split(summary, iteration)
            metric = metrics[self._resolved.problem_type(summary)]
            scores[summary.name, method, iteration] = ExternalScore(
                dataset=summary.name,
                method=method,
                iteration=iteration,
                metric=metric.name,
                value=self._score(row, metric),
            )
        own = {named.learner for named in self._resolved.pipelines}
        for method in sorted(own & {method for _, method, _ in scores}):
            raise ValueError(f"the method {method!r} has the name of one of the study's learners. Rename one")
        return list(scores.values())

    def _require_shared_split(self, summary: DatasetSummary, iteration: int | None) -> None:
        if iteration and iteration == summary.official_splits and 0 not in self._iterations:
            raise ValueError(
                f"{summary.name} has no split {iteration}, as its {iteration} splits are counted from 0. "
                "Subtract 1 from each `iteration`."
            )
        is_given = summary.official_splits or self._file.study.resampling.kind in ("predefined", "time")
        if iteration is not None and not is_given:
            raise ValueError(
                f"the scores are from split {iteration}, but the splits of {summary.name} are drawn at "
                f"random here. Give it the publisher's `splits`, or leave out `iteration` to compare means."
            )

    def _score(self, row: int, metric: Metric) -> float:
        """Convert a row's number to the metric. Refuse another metric's, and one out of range."""
        unit = self._units[row] if self._units else self._settings.score
        complement = _COMPLEMENT.fullmatch(unit)
        is_error = normalise_name(self._settings.score) == "error" and (self._units is None or not complement)
        named = _metric_called(complement[1] if complement else unit)
        is_generic = self._units is None and (is_error or named is None)
        if (
            not is_generic
            and (named is None or named.id != metric.id)
            and normalise_name(unit) != normalise_name(metric.name)
        ):
            raise ValueError(
                f"{self._table.location(row)}: the score on {self._datasets[row]} is {unit}, but the study's "
                f"metric there is {metric.name}. Set `metric` to match"
            )
        is_complement = bool(complement) or (is_error and metric.higher_is_better)
        if is_complement and metric.bounds[1] != 1:
            raise ValueError(f"{metric.name} has no best value of 1, so an error does not tell its score")
        score = 1 - self._values[row] if is_complement else self._values[row]
        low, high = metric.bounds
        if not (low <= score <= high and np.isfinite(score)):
            raise ValueError(
                f"{self._table.location(row)}: {self._values[row]:g} is no possible {unit} for "
                f"{metric.label}, which lies between {low:g} and {high:g}. Divide percentages by 100"
            )
        return score


def _comparable(name: str) -> str:
    return plain_name(name).lower().replace("_", "-")


def _metric_called(name: str) -> Metric | None:
    key = re.sub(r"[\W_]", "", name.lower())
    for metric in registry.builtin_metrics():
        if key in (
            re.sub(r"[\W_]", "", known.lower()) for known in (metric.name, metric.label, *metric.aliases)
        ):
            return metric
    return None
