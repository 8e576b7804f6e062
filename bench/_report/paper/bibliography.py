"""BibTeX for the data sets, methods and tests that a run used."""

from __future__ import annotations

import re
from functools import cache
from pathlib import Path

from bench._report.latex import escaped

# The keys in methods.bib, by the name of a built-in learner, tuner or test, or the package of a class.
_KEYS = {
    "adaboost": "adaboost",
    "catboost": "catboost",
    "decision_tree": "cart",
    "elastic_net": "elastic-net",
    "ensemble": "ensemble-selection",
    "extra_trees": "extra-trees",
    "gradient_boosting": "gradient-boosting",
    "hist_gradient_boosting": "gradient-boosting",
    "lightgbm": "lightgbm",
    "linear_svm": "svm",
    "randomForest": "random-forest",
    "random_forest_10": "random-forest",
    "rbfsvm": "svm",
    "rpart": "cart",
    "sklearn": "scikit-learn",
    "tabicl": "tabicl",
    "xgboost": "xgboost",
    "kriging": "kriging",
    "skopt": "kriging",
    "random": "random-search",
    "corrected_t": "corrected-t",
    "paired_rows": "jackknife",
    "wilcoxon": "wilcoxon",
    "mean ranks": "demsar",
}


@cache
def _methods() -> dict[str, str]:
    entries = Path(__file__).with_name("methods.bib").read_text(encoding="utf-8").strip().split("\n\n")
    return {re.split("[{,]", entry)[1]: entry for entry in entries}


class Bibliography:
    """Collects the entries that a text cites. Each method returns the citation, or nothing if it has none."""

    def __init__(self) -> None:
        self._entries: dict[str, str] = {}
        self._keys_of_texts: dict[str, str] = {}

    def cite_method(self, name: str) -> str:
        key = _KEYS.get(name.partition(".")[0])
        if key is None:
            return ""
        self._entries[key] = _methods()[key]
        return rf"~\cite{{{key}}}"

    def cite_text(self, subject: str, citation: str | None, licence: str | None = None) -> str:
        """Cite a data set or published scores by the free text that their study or catalog gives."""
        if not citation:
            return ""
        note = f"{citation.rstrip('.')}. Licence: {licence}" if licence else citation
        if note not in self._keys_of_texts:
            stem = re.sub("[^a-z0-9]+", "-", subject.lower()).strip("-") or "data"
            key = f"{stem}-{len(self._keys_of_texts) + 1}"
            # BibTeX counts braces even where they are escaped, and takes @ for the start of an entry.
            text = escaped(note).replace(r"\{", r"\textbraceleft{}").replace(r"\}", r"\textbraceright{}")
            self._keys_of_texts[note] = key
            self._entries[key] = f"@misc{{{key},\n  key = {{{key}}},\n  howpublished = {{{text}}}\n}}"
        return rf"~\cite{{{self._keys_of_texts[note]}}}"

    def __str__(self) -> str:
        return "".join(f"{entry}\n\n" for entry in self._entries.values())
