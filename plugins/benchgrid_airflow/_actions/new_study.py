"""From an uploaded table to a study, by way of `init`'s reading, questions and study file."""

from __future__ import annotations

import os
import re
import shutil
from pathlib import Path

from bench._errors import InputError
from bench._home import Home
from bench._yaml import as_flow
from benchgrid_airflow._actions.store import (
    ACTIONS_DAG,
    Action,
    ActionFiles,
    InspectedColumn,
    Preview,
    Result,
)
from benchgrid_airflow._study_summaries import dag_id_of, study_summaries
from benchgrid_airflow._trigger_queue import Trigger, enqueue

NAME_PATTERN = r"[A-Za-z0-9][A-Za-z0-9_\-]{0,59}"
NAME_TAKEN = "That name is taken. Choose another."
_EXAMPLES = 3
_MAX_EXAMPLE_LENGTH = 40
_MAX_COLUMNS = 2000
_STARTER_KEYS = {
    "name",
    "datasets",
    "metric",
    "threshold",
    "resampling",
    "learners",
    "compare",
    "explain",
    "tuning",
}


def require_free_name(home: Home, name: str) -> None:
    """Raise InputError unless a new study can have this name. Some file systems ignore case."""
    from bench._store.run_tables import runs_by_study
    from bench._study.loading import study_paths

    if not re.fullmatch(NAME_PATTERN, name):
        raise InputError(
            "A name has up to 60 of A-Z, a-z, 0-9, - and _, and starts with a letter or a digit."
        )
    studies = [*study_paths(home), *(summary.name for summary in study_summaries(home)), *runs_by_study(home)]
    if name.lower() in {dag_id_of(other).lower() for other in (*studies, ACTIONS_DAG)}:
        raise InputError(NAME_TAKEN)


def inspect_table(home: Home, action: Action, result: Result) -> None:
    """Read the upload. Once it has a target, find its columns' roles and the study that it would get."""
    from bench._starter import write_starter

    result.preview = _preview(home, action)
    if "target" not in action.settings:
        return
    table = _uploaded_file(home, action)
    draft = ActionFiles(home, action.id).folder / "study.yaml"
    starter = write_starter(home, table, action.settings, draft)
    summary = starter.summary
    result.notes, result.warnings = list(summary.notes), list(summary.warnings)
    result.columns = [
        InspectedColumn(name=column.name, kind=column.kind, role=column.role, reason=column.reason)
        for column in summary.table_schema.columns
        if column.part_of is None
    ]
    result.study_text = starter.text.replace(os.path.relpath(table, starter.path.parent), "...")


def create_study(home: Home, action: Action, result: Result) -> None:
    """Write the study with a copy of its table, and have its DAG triggered."""
    from bench._starter import write_starter

    name = str(action.new_name)
    # The columns that the user has ticked can bring new questions, which come before anything is written.
    inspect_table(home, action, result)
    folder, draft = home.uploads / action.id, home.studies / f".{action.id}.yaml"
    table = folder / "table"
    with home.lock("new-study"):
        require_free_name(home, name)
        try:
            folder.mkdir(parents=True)
            shutil.copyfile(_uploaded_file(home, action), table)
            starter = write_starter(home, table, {**action.settings, "name": name}, draft)
            draft.write_text(f"name: {as_flow(name)}\n{starter.text}", encoding="utf-8")
            _require_no_code(draft, table)
            draft.rename(home.studies / f"{name}.yaml")
        except BaseException:
            draft.unlink(missing_ok=True)
            shutil.rmtree(folder, ignore_errors=True)
            raise
    enqueue(home, Trigger(dag_id=name, dag_run_id="manual__first", user=action.user_name, unpauses=True))


def _uploaded_file(home: Home, action: Action) -> Path:
    assert action.upload is not None
    if not action.upload.path(home).exists():
        raise InputError("The upload is no longer kept. Upload the table again.")
    return action.upload.path(home)


def _preview(home: Home, action: Action) -> Preview:
    from bench._diagnostics import Diagnostics
    from bench._formats.detect import read_file
    from bench._formats.options import ReadOptions
    from bench._settings import validate

    options = validate(ReadOptions, action.settings, "Reader settings")
    raw = read_file(_uploaded_file(home, action), options, Diagnostics())
    if len(raw.names) > _MAX_COLUMNS:
        raise InputError(
            f"The table has {len(raw.names):,} columns, and this page takes {_MAX_COLUMNS:,}. "
            "`benchgrid init` takes more."
        )
    examples = [
        [str(value)[:_MAX_EXAMPLE_LENGTH] for value in column.drop_null()[:_EXAMPLES].to_pylist()]
        for column in raw.columns
    ]
    return Preview(rows=len(raw.lines), names=raw.names, examples=examples)


def _require_no_code(path: Path, table: Path) -> None:
    """Raise unless the study reads only its table, and names only built-in methods.

    The table's own text stands in the file's values and comments. Should it ever break out of those, the
    file must not become a DAG.
    """
    from bench._methods import registry
    from bench._study.loading import load_study
    from bench._study.metric import MetricSpec

    study = load_study(path).study
    sources = [Path(str(dataset.path)).resolve() for dataset in study.datasets]
    has_only_built_in_learners = all(
        learner.use in registry.LEARNERS
        and not (learner.params or learner.tune or learner.grid or learner.model)
        for learner in study.learners
    )
    metrics = [study.metric] if isinstance(study.metric, MetricSpec) else dict(study.metric).values()
    has_only_built_in_metrics = not any(metric and metric.use for metric in metrics)
    if (
        sources != [table.resolve()]
        or not (has_only_built_in_learners and has_only_built_in_metrics)
        or not study.model_fields_set <= _STARTER_KEYS
    ):
        raise InputError("The table's text does not give a plain study. Rename its columns, and try again.")
