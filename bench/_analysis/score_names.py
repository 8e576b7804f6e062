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
    "gain": r"(.*\W)?(accuracy|acc|bacc|auc|auroc|f1|f ?score|precision|recall|mcc|kappa|r2)(\W.*)?",
    "loss": r"(.*\W)?(error|err|loss|logloss|brier|rmse|mse|mae|time|runtime|duration|seconds)(\W.*)?",
}
Meaning = Literal["method", "block", "repeat", "row", "measure", "summary", "spread", "gain", "loss"]


def means(name: str, *meanings: Meaning) -> bool:
    return any(re.fullmatch(_NAMES[meaning], fold(name)) for meaning in meanings)
