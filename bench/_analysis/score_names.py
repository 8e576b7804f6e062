"""What the columns of published tables of scores are usually called."""

from __future__ import annotations

import re
from typing import Literal

from bench._datasets.cells import fold

_KEY = r"s?( ?(name|id|no\.?|number))?"
_NAMES = {
    "method": "(model|method|learner|algorithm|algo|classifier|clf|estimator|framework|pipeline|approach)"
    + _KEY,
    "block": "(data ?set|data|task|problem|block|benchmark)" + _KEY,
    "repeat": "(fold|split|iteration|repetition|repeat|rep|run|seed|trial)" + _KEY,
    "row": r"(row|index|id)( ?(id|no\.?|number))?|unnamed: 0|#|no\.?|row names",
    "measure": "(metric|measure|function)" + _KEY,
    "summary": r"((grand )?total|sum|(average|avg\.?|mean|median)( rank)?):?",
    "spread": r"(.*\W)?(std|stdev|stddev|sd|se|sem|ci)\)?|(std|sd)\W.*",
    "gain": r"(.*\W)?(accurac(y|ies)|acc|bacc|aucs?|auroc|auprc|f1|f ?score|precision|recall|sensitivity"
    r"|specificity|mcc|kappa|r2|spearman|pearson|ndcg|profit)(\W.*)?",
    "loss": r"(.*\W)?(errors?|err|loss(es)?|logloss|cross.?entropy|brier|rmse|rmsle|mse|mae|mape|deviance"
    r"|cost|regret|ranks?|times?|runtimes?|duration|latency|seconds)(\W.*)?",
}
Meaning = Literal["method", "block", "repeat", "row", "measure", "summary", "spread", "gain", "loss"]


def means(name: str, *meanings: Meaning) -> bool:
    return any(re.fullmatch(_NAMES[meaning], fold(name)) for meaning in meanings)


def direction_of(name: str) -> bool | None:
    """Whether higher is better for a score of this name; None if the name leaves that open."""
    is_gain, is_loss = means(name, "gain"), means(name, "loss")
    if is_gain == is_loss or re.search(r"reduction|improvement|gain|drop|diff|delta|^1 ?-", fold(name)):
        return None
    # As scikit-learn's neg_log_loss.
    return is_gain != bool(re.search(r"\bneg(ated)?\b", fold(name)))
