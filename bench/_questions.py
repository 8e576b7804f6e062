"""Questions about a table that only its user can answer. Each answer is a setting of the data set."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from bench._errors import InputError
from bench._yaml import as_flow


class Answer(NamedTuple):
    # Such as "it is known when you predict".
    condition: str
    key: str
    # None for one that the user must type, such as a column's name.
    value: Any

    @property
    def as_setting(self) -> str:
        return f"{self.key}: {'COLUMN' if self.value is None else as_flow(self.value)}"


class Question(NamedTuple):
    text: str
    answers: tuple[Answer, ...]

    def __str__(self) -> str:
        ways = (f"\n  If {each.condition}, set `{each.as_setting}`." for each in self.answers)
        return self.text + "".join(ways)


class QuestionError(InputError):
    """A table cannot be read until these questions are answered."""

    def __init__(self, questions: Sequence[Question]) -> None:
        super().__init__("\n".join(map(str, questions)))
        self.questions = list(questions)

    def __reduce__(self) -> tuple[Any, ...]:
        return QuestionError, (self.questions,)


def question(text: str, *answers: Answer) -> QuestionError:
    return QuestionError([Question(text, answers)])


def with_answer(settings: Mapping[str, Any], answer: Answer) -> dict[str, Any]:
    """Add an answer to a data set's settings. Lists of columns and markers grow."""
    known = settings.get(answer.key, [])
    if not isinstance(answer.value, list):
        return {**settings, answer.key: answer.value}
    known = list(known) if isinstance(known, list | tuple) else [known]
    return {**settings, answer.key: list(dict.fromkeys([*known, *answer.value]))}
