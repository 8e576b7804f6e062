"""The paragraph that states a run's protocol.

It goes by what the jobs stored, not by what the study asked.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from bench._analysis.stored import StoredRun
from bench._report.formatting import TEST_NAMES
from bench._report.latex import escaped
from bench._report.paper.bibliography import Bibliography
from bench._report.rows import grouped
from bench._report.sentences.external import shared_splits, unranked_methods
from bench._report.sentences.scope import other_tuning_metrics
from bench._store.research_rows import Effort
from bench._store.result_rows import Comparison
from bench._store.tables import ColumnRow
from bench._study.protocol import Tuning
from bench._wording import counted, listed

_Item = TypeVar("_Item")
# A paper names all, however many.
_ALL = 10_000
_TUNERS = {
    "random": "random search",
    "kriging": "Bayesian optimisation with a Gaussian process",
    "skopt": "Bayesian optimisation with scikit-optimize",
    "compass": "coordinate search",
}


def protocol_paragraph(stored: StoredRun, bibliography: Bibliography) -> str:
    """Return the paragraph as LaTeX, a sentence to a line."""
    comparison = stored.comparison()
    assert comparison is not None
    writer = _Writer(stored, comparison, bibliography)
    parts = (writer.data, writer.learners, writer.tuning, writer.scoring, writer.published)
    return "".join(f"{sentence}\n" for part in parts for sentence in part())


def _names(names: Iterable[str]) -> str:
    return listed([escaped(name) for name in names], _ALL)


class _Writer:
    """Each method yields sentences in LaTeX."""

    def __init__(self, stored: StoredRun, comparison: Comparison, bibliography: Bibliography) -> None:
        self._stored, self._comparison, self._bibliography = stored, comparison, bibliography
        self._cite = bibliography.cite_method
        self._efforts = [row for row in stored.rows(Effort) if row.pipeline in stored.ranked]

    def _by_dataset(self, describe: Callable[[str], str]) -> str:
        """Describe the data sets in one clause, or in one for each that differs."""
        groups = grouped(self._comparison.datasets, describe)
        if len(groups) == 1:
            return next(iter(groups))
        return "; ".join(f"{text} for {_names(names)}" for text, names in groups.items())

    def data(self) -> Iterator[str]:
        datasets = [self._stored.datasets[name] for name in self._comparison.datasets]
        cited = [
            escaped(row.name) + self._bibliography.cite_text(row.name, row.credit, row.licence)
            for row in datasets
        ]
        sizes = sorted({row.rows or 0 for row in datasets})
        rows = f"{sizes[0]:,} to {sizes[-1]:,}" if len(sizes) > 1 else f"{sizes[0]:,}"
        yield f"We used {counted(len(datasets), 'data set')} of {rows} rows: {listed(cited, _ALL)}."
        yield f"Each learner was tested on the same outer splits: {self._by_dataset(self._splits)}."
        if changed := [row.name for row in datasets if row.copied_rows and row.duplicates == "drop"]:
            yield f"Duplicate rows were removed from {_names(changed)}."
        dropped = [row for row in self._stored.rows(ColumnRow) if row.role == "dropped"]
        for name, columns in grouped(dropped, lambda row: row.dataset).items():
            if name in self._comparison.datasets:
                yield f"Of {escaped(name)}, {counted(len(columns), 'column')} did not serve as features."

    def _splits(self, name: str) -> str:
        dataset, resampling = self._stored.datasets[name], self._stored.resampling_of(name)
        count = max((row.iterations or 0 for row in self._stored.dataset_scores.get(name, [])), default=0)
        if dataset.official_splits:
            given = counted(dataset.official_splits, "published split")
            return f"the {given}" if count == dataset.official_splits else f"{count} of the {given}"
        splits = counted(count, "split")
        if resampling.kind == "time":
            gap = counted(resampling.gap, "row") if isinstance(resampling.gap, int) else resampling.gap
            details = [f"test periods of {resampling.period}"] if resampling.period else []
            details += [f"a gap of {escaped(gap)}"] if resampling.gap else []
            if window := resampling.train_window:
                details.append(
                    f"a training window of {counted(window, 'row') if isinstance(window, int) else window}"
                )
            return f"{splits} forward in time" + (f", with {listed(details, _ALL)}" if details else "")
        if resampling.kind == "predefined":
            return f"{splits} given by a column"
        kind = f"random subsampling with {resampling.test_fraction * 100:g}\\% test rows"
        if resampling.kind == "cv":
            kind = f"{'repeated ' * (resampling.repeats > 1)}{resampling.folds}-fold cross-validation"
        is_grouped = any(row.dataset == name and row.role == "group" for row in self._stored.rows(ColumnRow))
        return f"{splits} of {'stratified ' * resampling.stratify}{'grouped ' * is_grouped}{kind}"

    def learners(self) -> Iterator[str]:
        stored = self._stored
        ranked = [row for name, row in stored.pipelines.items() if name in stored.ranked]
        uses = {row.learner.removesuffix(f"[{row.form}]"): row.uses for row in ranked}
        cited = [escaped(name) + self._cite(used) for name, used in uses.items()]
        yield f"The learners were {listed(cited, _ALL)}."
        variants = list(dict.fromkeys(row.variant for row in ranked))
        if variants != ["none"]:
            yield f"They ran with the pre-processing {_names(variants)}, fitted on training rows only."
        forms = {row.form for row in ranked}
        if "default" in forms:
            yield f"The form {escaped('[default]')} has its default hyperparameters."
        if "ensembled" in forms:
            yield (
                f"The form {escaped('[ensembled]')} is a weighted mean of the trials of the one search, "
                f"chosen by greedy selection{self._cite('ensemble')} on their out-of-fold predictions."
            )
        if (stored.run.seeds or 1) > 1:
            yield f"Each learner ran with {stored.run.seeds} seeds on every split, whose scores we averaged."

    def tuning(self) -> Iterator[str]:
        searched = [row for row in self._efforts if row.most_trials]
        for text, rows in grouped(searched, self._search).items():
            yield f"We tuned {_names(row.label for row in rows)} by {text}."
        for tuned_by, labels in other_tuning_metrics(self._stored).items():
            yield f"The search of {_names(labels)} went by {escaped(tuned_by)}."
        if searched:
            yield "The searches saw training rows only, and what they chose was fitted again on all of those."
        if cut_short := sum(row.cut_short for row in searched):
            yield f"A time limit ended {cut_short:,} of the searches."
        if calibrated := [row for row in self._efforts if row.calibrated]:
            counts = [f"{escaped(row.label)} ({counted(row.calibrated, 'fit')})" for row in calibrated]
            yield f"Probabilities were calibrated on the inner folds for {listed(counts, _ALL)}."
        if ruled := [row.label for row in self._efforts if row.thresholded]:
            yield f"The predicted class of {_names(ruled)} follows a decision threshold."

    def _search(self, effort: Effort) -> str:
        tuning = Tuning(**json.loads(self._stored.pipelines[effort.pipeline].tuning or "{}"))
        trials = counted(effort.most_trials, "trial")
        if effort.fewest_trials != effort.most_trials:
            trials = f"{effort.fewest_trials:,} to {trials}"
        pruning = ", in which losing trials were pruned" * tuning.drop_losers
        tuner = _TUNERS.get(tuning.tuner, escaped(tuning.tuner)) + self._cite(tuning.tuner)
        return f"{tuner} with {trials} and {tuning.folds} inner folds{pruning}"

    def scoring(self) -> Iterator[str]:
        stored, comparison = self._stored, self._comparison
        labels = {name: escaped(row.metric_label) for name, row in stored.baselines.items()}
        yield f"The metric was {self._by_dataset(lambda name: labels.get(name, 'undefined'))}."
        if costs := json.loads(stored.run.metric).get("cost"):
            prices = [
                f"{price:g} for predicting {escaped(predicted)} where {escaped(truth)} is true"
                for truth, by_predicted in costs.items()
                for predicted, price in by_predicted.items()
            ]
            yield f"The costs were {listed(prices, _ALL)}; else 1 for a mistake and 0 for none."
        if stored.control is not None:
            rope = json.loads(stored.run.compare or "{}").get("rope")
            within = f", with a region of practical equivalence of {rope:g}" if rope else ""
            yield f"The control was {escaped(str(stored.control))}{within}."
        if failures := sum(row.jobs_failed for row in self._efforts):
            yield f"{counted(failures, 'fit')} failed, and the split got a constant prediction's score."
        if len(comparison.datasets) > 1:
            yield f"We ranked the learners on each data set and averaged the ranks{self._cite('mean ranks')}."
        if test := comparison.among_best_by:
            yield (
                f"Each was compared with the best by {escaped(TEST_NAMES[test])}{self._cite(test)}, with the "
                f"level 0.05 shared among the rivals."
            )
        version = escaped(stored.run.benchgrid_version or "")
        yield f"The experiments ran in benchgrid {version} with the seed {stored.run.seed}."

    def published(self) -> Iterator[str]:
        stored = self._stored
        if not stored.with_external:
            return
        count = sum(row.is_external and bool(row.rank) for row in stored.with_external)
        citation = self._bibliography.cite_text("published scores", stored.run.external_citation)
        yield (
            f"The scores of {counted(count, 'further method')} are published ones{citation}. Ranks among "
            f"those go by {escaped(shared_splits(stored))}, on "
            f"{counted(len(stored.external_datasets), 'data set')}."
        )
        if lacking := unranked_methods(stored):
            yield f"We left out {counted(len(lacking), 'published method')} without a score on each of those."
