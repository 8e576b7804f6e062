"""The commands `models` and `rollback`."""

from __future__ import annotations

from typing import Annotated

import typer

from bench._cli.options import Comment
from bench._cli.terminal import print_table
from bench._home import Home
from bench._wording import score_text

_Study = Annotated[str, typer.Argument(help="A study's name or file.")]


def models(study: _Study) -> None:
    """List the models that the home keeps of a study, newest first, and mark the one in place."""
    from bench._publishing.kept_models import kept_models, sha256_in_place
    from bench._runs.stored_studies import stored_study

    home = Home.open()
    name, runs = stored_study(home, study)
    kept = kept_models(home, runs)
    if not kept:
        print(f"The home keeps no model of {name}. A run keeps each that its `publish` puts in place.")
        return
    in_place = sha256_in_place(home, runs)
    rows = [
        (
            model.id,
            "in place" if model.sha256 == in_place else "",
            model.origin,
            model.label,
            f"{model.card.metric} {score_text(model.card.score)}" if model.card.metric else "",
            model.run_id,
        )
        for model in kept
    ]
    print_table(("model", "now", "origin", "pipeline", "expected score", "run_id"), rows)
    print(f"\nTheir files are in {home.runs}/RUN_ID/models/.")


def rollback(
    study: _Study,
    to: Annotated[
        str | None,
        typer.Option(metavar="MODEL", help="One that `models` lists. Default: the one before that in place."),
    ] = None,
    comment: Comment = None,
) -> None:
    """Put an earlier model back in place. The one that is taken out is not published again."""
    from bench._publishing.rollback import roll_back
    from bench._runs.sign_off import SignOff

    print(*roll_back(Home.open(), study, to, SignOff.of(comment)), sep="\n")
