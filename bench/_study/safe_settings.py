"""Which of a study's settings may leave the team, as on a mailed page.

Any text may be a folder, a host or a user name, and no pattern tells them from other words. So a value is
shown only if it is known to be safe: a number, a date, a duration, or a word of a fixed vocabulary.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from datetime import date
from functools import cache
from typing import Any

from bench._methods import registry
from bench._study.spec import Study

HIDDEN = "(not shown)"
_QUANTITY = re.compile(
    r"[-+]?\d+(\.\d+)?(e[-+]?\d+)? ?(%|[smhdwy]|[KMGT]B?|(second|minute|hour|day|week|month|year)s?)?"
    r"|\d{4}-\d\d-\d\d"
)
_CODE_NAME = re.compile(r"[A-Za-z_]\w*(\.[A-Za-z_]\w*)*")
# The keys within these are names in code: of hyperparameters, or of steps.
_BLOCKS_OF_NAMES = ("params", "tune", "grid", "start", "steps")
# The usual choices of hyperparameters in scikit-learn and the boosting libraries, and of periods.
_CHOICES = """
    true false null none auto default balanced balanced_subsample best random uniform distance sqrt log2
    linear poly rbf sigmoid cosine euclidean manhattan minkowski chebyshev ball_tree kd_tree brute
    l1 l2 elasticnet lbfgs liblinear newton-cg newton-cholesky sag saga sgd adam svd lsqr eigen cholesky
    gini entropy hinge squared_hinge huber squared_error absolute_error friedman_mse poisson gamma tweedie
    quantile exponential relu tanh identity constant adaptive invscaling isotonic ovr ovo multinomial
    gbdt dart goss gbtree gblinear hist exact approx depthwise lossguide cpu gpu cuda
    mean median most_frequent prior stratified hard soft hour day week month quarter year
"""


def safe_settings(settings: Mapping[Any, Any], known: Collection[str] = ()) -> dict[Any, Any]:
    """Hide what is not known to be safe in a block of settings or of hyperparameters.

    `known` are further safe words, such as the names of columns.
    """
    return {
        key: safe_value(value, known, key)
        for key, value in settings.items()
        if _is_code_name(key) or is_safe(key, known)
    }


def safe_value(value: Any, known: Collection[str] = (), key: object = None) -> Any:
    """Return a setting's value, with `HIDDEN` for each part that is not known to be safe."""
    if isinstance(value, Mapping) and key == "use":
        return {task: safe_value(used, known, key) for task, used in value.items() if is_safe(task)}
    if isinstance(value, Mapping):
        has_safe_keys = key in _BLOCKS_OF_NAMES or all(is_safe(name, known) for name in value)
        return safe_settings(value, known) if has_safe_keys else HIDDEN
    if isinstance(value, list | tuple):
        return [safe_value(item, known) for item in value]
    return value if is_safe(value, known) or (key == "use" and _is_code_name(value)) else HIDDEN


def is_safe(value: object, known: Collection[str] = ()) -> bool:
    if isinstance(value, str):
        return value in known or value in _vocabulary() or bool(_QUANTITY.fullmatch(value))
    return value is None or isinstance(value, int | float | date)


def is_library(name: str) -> bool:
    """Return whether an entry of a job's environment is a library, and not a file that its code has read."""
    return bool(re.fullmatch(r"\w[\w.-]*", name))


def _is_code_name(value: object) -> bool:
    return isinstance(value, str) and bool(_CODE_NAME.fullmatch(value))


@cache
def _vocabulary() -> frozenset[str]:
    methods = [*registry.LEARNERS, *registry.STEPS, *registry.TUNERS]
    metrics = [metric.name for metric in registry.builtin_metrics()]
    return frozenset([*_CHOICES.split(), *methods, *metrics, *_schema_words(Study.model_json_schema())])


def _schema_words(schema: Any) -> Iterator[str]:
    """Yield the keys of a study, and the values of those that have a fixed choice."""
    if isinstance(schema, dict):
        yield from schema.get("properties", ())
        choices = [*schema.get("enum", ()), schema.get("const")]
        yield from (choice for choice in choices if isinstance(choice, str))
        schema = list(schema.values())
    if isinstance(schema, list):
        for part in schema:
            yield from _schema_words(part)
