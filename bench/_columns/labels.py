"""Labels and levels as people type them."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence

from bench._errors import InputError, unknown_name

_AFFIRMATIVE = ("true", "yes", "y", 1.0, "positive", "+")
_INITIALS = ({"y", "n"}, {"t", "f"}, {"m", "f"})
# Three zeros may be thousands.
_WHOLE_NUMBER = re.compile(r"\+?(-?(?:0|[1-9]\d*))(?:[.,](?:00?|0{4,}))?")


def find_label(typed: object, labels: Sequence[str]) -> str | None:
    """The label that is meant: 1 finds "1.0", and true finds "TRUE". None if there is not just one."""
    text = str(typed).strip()
    if text in labels:
        return text
    alike = [label for label in labels if _meaning(label) == _meaning(text)]
    return alike[0] if len(alike) == 1 else None


def positive_class(typed: str | None, class_counts: Mapping[str, int], dataset: str) -> str | None:
    """By default true, yes or 1; else the rarer of two classes, or the later of two equally common ones."""
    labels = sorted(class_counts)
    if typed is not None:
        label = find_label(typed, labels)
        if label is None:
            raise InputError(f"{dataset}: positive: {unknown_name('label', typed, labels)}")
        return label
    if len(labels) != 2:
        return None
    affirmative = [label for label in labels if _meaning(label) in _AFFIRMATIVE]
    # Beside 2, the label 1 is no yes.
    if not {0.0, -1.0} & set(map(_meaning, labels)):
        affirmative = [label for label in affirmative if _meaning(label) != 1.0]
    return min(reversed(affirmative or labels), key=class_counts.__getitem__)


def usual_spellings(texts: Sequence[str], counts: Sequence[int]) -> dict[str, str]:
    """For each text that is another spelling of a commoner one, such as yes of Yes or 1.0 of 1, that one."""
    rows: dict[str, int] = defaultdict(int)
    for text, count in zip(texts, counts, strict=True):
        rows[text] += count
    alike: dict[str, list[str]] = defaultdict(list)
    for text in rows:
        number = _WHOLE_NUMBER.fullmatch(text)
        alike[number[1] if number else unicodedata.normalize("NFKC", text).casefold()].append(text)
    are_initials = alike.keys() in _INITIALS
    usual: dict[str, str] = {}
    for key, spellings in alike.items():
        if len(spellings) > 1 and (are_initials or not _case_has_meaning(key, spellings)):
            commonest = min(spellings, key=lambda text: (-rows[text], len(text), text))
            usual |= {text: commonest for text in spellings if text != commonest}
    return usual


def _case_has_meaning(key: str, spellings: Sequence[str]) -> bool:
    """As in the grades a and A, the genotypes Aa and aa, the ratings Aaa and AAA, and the units mW and MW."""
    letters = "".join(filter(str.isalpha, key))
    if not letters or letters in ("no", "ok"):
        return False
    if len(letters) < 3 or re.fullmatch(r"(?:(.)\1)+|[abc]+", letters):
        return True
    return not all(
        text in (text.lower(), text.upper(), text.title(), text.capitalize()) for text in spellings
    )


def _meaning(text: str) -> str | float:
    try:
        return float(text)
    except ValueError:
        return text.casefold()
