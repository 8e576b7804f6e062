"""The commands `fit` and `predict`."""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from bench._cli.options import SetOption, parsed_settings, pointing_to_set
from bench._cli.terminal import say
from bench._home import Home
from bench._secrets import masked_settings
from bench._wording import moment_text, score_text


def fit(
    study: Annotated[str, typer.Argument(help="A study's file, or the name of one that has been run.")],
    output: Annotated[Path, typer.Option(help="The model file. Only an earlier model is replaced.")],
    dataset: Annotated[str | None, typer.Option(help="Needed if the study has several.")] = None,
    learner: Annotated[str | None, typer.Option(help="Default: the leader on the data set.")] = None,
    variant: Annotated[str | None, typer.Option(help="Default: the learner's best.")] = None,
    form: Annotated[
        Literal["pickle", "mlflow"], typer.Option("--format", help="With mlflow, the output is a folder.")
    ] = "pickle",
) -> None:
    """Tune and fit the choice, or a named pipeline, on all rows, and print the model's path last."""
    from bench._model.files import require_replaceable, save_model
    from bench._model.from_study import plan_fit
    from bench._model.mlflow_format import require_replaceable_folder, save_for_mlflow
    from bench._study.resampling import first_after

    output = output.expanduser()
    require_output = require_replaceable_folder if form == "mlflow" else require_replaceable
    save = save_for_mlflow if form == "mlflow" else save_model
    require_output(output)
    plan = plan_fit(Home.open(), study, dataset, learner, variant, lambda text: say(f"Warning: {text}"))
    model = plan.fit()
    save(model, output)
    until = f", up to {moment_text(first_after(plan.trained_until))}" if plan.trained_until else ""
    until += " less the `gap`" if until and plan.recipe.resampling.gap else ""
    print(f"Fitted {model.recipe!r}, on {len(plan.rows):,} rows{until}.")
    if model.params_:
        shown = masked_settings(model.params_, are_parameters=True)
        rounded = json.loads(json.dumps(shown), parse_float=lambda text: float(f"{float(text):.4g}"))
        print(f"Parameters: {json.dumps(rounded, ensure_ascii=False)}")
    if model.estimate_ is not None:
        print(_estimate_line(model.estimate_, is_timed=plan.recipe.resampling.kind == "time"))
    print(
        f"A model file runs code when it is loaded, so trust it as you would a program.\n\nModel:\n{output}"
    )


def _estimate_line(estimate: dict[str, Any], *, is_timed: bool) -> str:
    line = f"Expected {estimate['metric']} on new rows: {score_text(estimate['score'])}"
    if estimate["score_low"] is not None:
        low, high = score_text(estimate["score_low"]), score_text(estimate["score_high"])
        kind = "prediction interval for the next period" if is_timed else "confidence interval"
        line += f" (95% {kind} {low} to {high})"
    return f"{line}, by the benchmark."


def predict(
    model: Annotated[Path, typer.Argument(help="A file that `fit` wrote. Trust it as you would code.")],
    file: Annotated[
        Path, typer.Argument(help="A table with the model's columns, in any format that we read.")
    ],
    keep: Annotated[
        list[str] | None, typer.Option(help="A column to copy to the output, such as an id. Repeatable.")
    ] = None,
    settings: SetOption = None,
    force: Annotated[
        bool, typer.Option("--force", help="Predict a batch in which a column looks blank or recoded.")
    ] = False,
) -> None:
    """Print CSV with each row's prediction, and its probabilities or its 90% prediction interval."""
    from bench._model.files import load_model
    from bench._model.predicting import predictions_csv

    loaded = load_model(model.expanduser()).set_params(force=force)
    with pointing_to_set():
        given = parsed_settings(settings)
        for text in predictions_csv(loaded, file.expanduser(), given, keep or [], say):
            sys.stdout.buffer.write(text.encode())
