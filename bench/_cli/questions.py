"""`init`'s questions: asked at a terminal, and elsewhere listed with the options that answer them."""

from __future__ import annotations

import shlex

import typer

from bench._errors import InputError
from bench._questions import Answer, Question, QuestionError


def ask_at_terminal(question: Question) -> Answer:
    typer.echo(f"\n{question.text}", err=True)
    [first, *others] = question.answers
    if first.value is None and not others:
        return first._replace(value=typer.prompt(first.key.capitalize(), err=True))
    for number, answer in enumerate(question.answers, 1):
        typer.echo(
            f"  {number}. {answer.condition[0].upper()}{answer.condition[1:]} ({answer.as_setting})", err=True
        )
    number = 0
    while not 1 <= number <= len(question.answers):
        number = typer.prompt("Number", type=int, err=True)
    return question.answers[number - 1]


def with_options(error: QuestionError) -> InputError:
    lines = []
    for question in error.questions:
        lines += [
            question.text,
            *(f"  If {each.condition}, add {_as_option(each)}" for each in question.answers),
        ]
    return InputError("\n".join(lines))


def _as_option(answer: Answer) -> str:
    if answer.key == "target":
        return "--target COLUMN"
    if answer.key in ("keep", "drop"):
        return " ".join(f"--{answer.key} {shlex.quote(each)}" for each in answer.value)
    return f"--set {shlex.quote(answer.as_setting)}"
