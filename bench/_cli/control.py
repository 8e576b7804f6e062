"""The commands `status`, `accept`, `cancel` and `replay`."""

from __future__ import annotations

import json
import traceback
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from bench._cli.options import Comment
from bench._cli.terminal import print_table, say
from bench._errors import BenchgridError, DamagedFileError, InputError
from bench._home import Home
from bench._secrets import masked

if TYPE_CHECKING:
    from bench._runs.planning.unplanned import UnplannedRun
    from bench._runs.state import RunState

_StudyOrRun = Annotated[
    str | None, typer.Argument(metavar="[STUDY]", help="A study's name or file, or a run's id.")
]
_FAILURES_SHOWN = 5


def _runs(home: Home, which: str | None) -> tuple[list[RunState], list[UnplannedRun]]:
    """Return all runs, one run, or one study's runs: those that have a plan, and those that have none yet."""
    from bench._runs.planning.unplanned import unplanned_runs
    from bench._runs.state import run_states

    # In this order, a run that is being planned just now is in at least one of the two.
    unplanned, states = unplanned_runs(home), run_states(home)
    running = {state.driver for state in states if state.state == "running"}
    unplanned = [run for run in unplanned if run.driver not in running]
    if which is None:
        return states, unplanned
    if any(state.run_id == which for state in states):
        return [state for state in states if state.run_id == which], []
    name = _study_name(home, which, {run.study for run in unplanned})
    return [state for state in states if state.study == name], [run for run in unplanned if run.study == name]


def _study_name(home: Home, reference: str, unplanned_studies: set[str]) -> str:
    """Return the name of a study that has been run, or whose first run is fetching."""
    from bench._runs.stored_studies import stored_study
    from bench._study.loading import find_study, name_in

    try:
        return stored_study(home, reference)[0]
    except InputError:
        name: str | None = reference
        if reference not in unplanned_studies:
            with suppress(InputError):
                name = name_in(find_study(home, reference))
        if name is None or name not in unplanned_studies:
            raise
        return name


def status(
    which: _StudyOrRun = None, output: Annotated[Literal["table", "json"], typer.Option("--format")] = "table"
) -> None:
    """Show the progress, failures and open alarms of active runs, and of each study's newest run."""
    home = Home.open()
    states, unplanned = _runs(home, which)
    newest = {state.study: state.run_id for state in states}
    rows = [
        _status_row(home, state)
        for state in states
        if state.state == "running" or newest[state.study] == state.run_id
    ]
    failures = _failures(home, [row["run_id"] for row in rows])
    for row in rows:
        row["failures"] = failures[row["run_id"]]
        row["alarms"] = _alarms(home, row["study"])
    rows += map(_unplanned_row, unplanned)
    if output == "json":
        print(json.dumps(rows))
        return
    if not rows:
        print("No study has been run yet.")
        return
    columns = ("study", "run_id", "cluster", "state", "progress")
    print_table(columns, [[row[name] or "" for name in columns] for row in rows])
    for row in rows:
        _print_problems(row)


def _print_problems(row: dict[str, Any]) -> None:
    """Print why a run stopped, its study's open alarms, and its learners' failures."""
    study, failures = row["study"], row["failures"]
    if row["state"] in ("incomplete", "cancelled"):
        print(f"\n{study}: {row['message']}")
    if row["alarms"]:
        print(f"\nOpen alarms of {study}, which `benchgrid accept {study}` closes:")
        for alarm in row["alarms"]:
            print(f"{alarm['message']} Since run {alarm['since_run_id']}.")
    if failures:
        print(f"\nLearner failures in {study}:")
        print_table(list(failures[0]), [list(failure.values()) for failure in failures[:_FAILURES_SHOWN]])


def _status_row(home: Home, state: RunState) -> dict[str, Any]:
    """Describe a run. One that has no driver has its results collected first."""
    from bench._cluster.backend import ClusterError
    from bench._runs.progress import observe

    progress = observe(home, state)
    if state.state == "running" and not progress.is_attended:
        from bench._runs.driving.reconciling import refresh

        try:
            state = refresh(home, state.run_id)
        except (ClusterError, DamagedFileError) as error:
            say(f"Run {state.run_id} is shown as last seen: {error}")
        progress = observe(home, state)
    return {
        **{name: getattr(state, name) for name in ("study", "run_id", "state", "jobs", "done")},
        "eta_seconds": progress.eta_seconds,
        "message": progress.message,
        "cluster": state.cluster_name,
        "progress": progress.line,
    }


def _unplanned_row(run: UnplannedRun) -> dict[str, Any]:
    """Describe a run that has no plan yet, with the keys of one that has."""
    return {
        **dict.fromkeys(("run_id", "jobs", "done", "eta_seconds", "cluster")),
        "study": run.study,
        "state": "fetching",
        "message": run.progress_line,
        "progress": run.progress_line,
        "failures": [],
        "alarms": [],
    }


def _failures(home: Home, run_ids: list[str]) -> dict[str, list[dict[str, Any]]]:
    """Return the learners' failures in each of these runs."""
    from bench._runs.progress import failures_so_far
    from bench._store.database import connect, refresh_database

    if not run_ids:
        return {}
    refresh_database(home)
    with connect(home) as database:
        return failures_so_far(database, run_ids)


def _alarms(home: Home, study: str) -> list[dict[str, Any]]:
    """Return the study's open alarms."""
    from bench._store.database import connect
    from bench._store.database_file import literal

    with connect(home) as database:
        columns = "kind, dataset, learner, feature, since_run_id, message"
        rows = database.execute(f"SELECT {columns} FROM alarms WHERE study = {literal(study)}").fetchall()
    return [dict(zip(columns.split(", "), row, strict=True)) for row in rows]


def accept(
    study: Annotated[str, typer.Argument(help="A study's name or file.")], comment: Comment = None
) -> None:
    """Close a study's alarms, and compare its later runs with the newest one."""
    from bench._runs.driving import finishing
    from bench._runs.sign_off import SignOff
    from bench._runs.stored_studies import stored_study

    home = Home.open()
    name, runs = stored_study(home, study)
    reference, closed = finishing.accept(home, runs, SignOff.of(comment))
    for message in closed:
        print(f"Closed: {message}")
    print(f"Run {reference} is now the reference of {name}.")


def cancel(
    which: _StudyOrRun = None,
    every: Annotated[bool, typer.Option("--all", help="Cancel every active run.")] = False,
) -> None:
    """Stop a run and its tasks. Finished results are kept."""
    from bench._runs.driving import closing, finishing
    from bench._runs.planning.unplanned import ask_to_cancel
    from bench._runs.state import run_of_driver

    home = Home.open()
    states, unplanned = _runs(home, which)
    active = [state for state in states if state.state == "running" or state.is_staged]
    names = [f"{state.run_id} ({state.study})" for state in active]
    names += [f"{run.study} (fetching)" for run in unplanned]
    if len(names) > 1 and which is None and not every:
        raise InputError(f"Several runs are active: {', '.join(names)}. Name one, or use --all.")
    if not names:
        print("No run is active.")
    for run in unplanned:
        ask_to_cancel(home, run.driver)
        just_planned = run_of_driver(home, run.driver)
        if just_planned is not None and just_planned.state == "running":
            active.append(just_planned)
        else:
            print(f"Cancelled the run of {run.study}, which was fetching its data.")
    for state in active:
        state = closing.cancel(home, state.run_id)
        finishing.load(home, state.run_id)
        if state.is_staged:
            raise BenchgridError(state.message)
        print(f"Cancelled run {state.run_id} of {state.study}.")


def replay(job_key: Annotated[str, typer.Argument(help="A job's key, or its start.")]) -> None:
    """Run one job in the foreground, and show its traceback if it fails. Nothing is stored."""
    from bench._runs.housekeeping import replay as replaying

    job_row, plan, split, job = replaying.find_job(Home.open(), job_key)
    say("Replaying {dataset}, {learner}, {variant}, split {iteration}".format(**job_row))
    try:
        record = replaying.replay(plan, split, job)
    except Exception:
        say(masked(traceback.format_exc()))
        raise typer.Exit(1) from None
    scores = dict(zip(record["score_ids"], record["score_values"], strict=True))
    shown = {name: record[name] for name in ("status", "train_seconds", "predict_seconds", "params", "notes")}
    for name, value in (shown | scores).items():
        print(f"{name:16} {value}")
