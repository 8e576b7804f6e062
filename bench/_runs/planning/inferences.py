"""Keeps the task, metric and positive class that a study has inferred, so that its runs stay comparable."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from pydantic import BaseModel

from bench._analysis.renamed_datasets import earlier_names
from bench._datasets.summary import DatasetSummary
from bench._errors import InputError
from bench._hashing import digest
from bench._home import Home
from bench._runs.planning.fetching import StudyDataset, requirements_of
from bench._settings import TaskName
from bench._sources.spec import DatasetSpec
from bench._store.run_tables import read_rows, read_run, runs_by_study
from bench._store.tables import DatasetRow
from bench._study.loading import StudyFile

# An edit to one of these has the data set's task, metric and positive class inferred anew.
_SETTINGS = {"target", "task", "classes", "weights", "positive"}


class Inferences(BaseModel):
    """What a run inferred from one data set."""

    # A hash of the settings under which they were made.
    settings: str
    task: TaskName
    positive: str | None
    # It decides the default metric.
    is_imbalanced: bool
    # Of the columns that the study leaves open, with a hash of the settings that can change them.
    roles: dict[str, str] = {}
    role_settings: str = ""


def with_earlier_inferences(
    home: Home, file: StudyFile, read: Callable[[StudyFile], list[StudyDataset]]
) -> list[StudyDataset]:
    """Read the study's data sets with `read`, and apply what its last finished run inferred from each."""
    datasets, specs = read(file), {spec.name: spec for spec in file.study.datasets}
    summaries = [
        dataset.summary for dataset in datasets if dataset.summary.rows and dataset.summary.name in specs
    ]
    preferred_task = requirements_of(file).task
    settings = {summary.name: _settings_hash(specs[summary.name], preferred_task) for summary in summaries}
    earlier = {
        name: inferences
        for name, inferences in _last_inferences(home, file, summaries).items()
        if inferences.settings == settings[name]
    }
    contradicted = {
        summary.name: summary.task
        for summary in summaries
        if summary.name in earlier and summary.task != earlier[summary.name].task
    }
    role_settings = {each.name: _role_settings_hash(specs[each.name], file) for each in summaries}
    roles = {name: each.roles for name, each in earlier.items() if each.role_settings == role_settings[name]}
    changes: dict[str, dict[str, object]] = defaultdict(dict)
    for name in contradicted:
        changes[name]["task"] = earlier[name].task
    for each in summaries:
        if any(
            roles.get(each.name, {}).get(name, role) != role for name, role in each.inferred_roles.items()
        ):
            changes[each.name]["earlier_roles"] = roles[each.name]
    if changes:
        stated = [spec.model_copy(update=changes.get(spec.name)) for spec in file.study.datasets]
        try:
            datasets = read(replace(file, study=file.study.model_copy(update={"datasets": tuple(stated)})))
        except InputError as error:
            if not contradicted:
                raise
            name = next(iter(contradicted))
            raise InputError(
                f"{error}\nThe task of {name} is {earlier[name].task}, as in the study's earlier runs. "
                "`task` sets another."
            ) from None

    def with_inferences(summary: DatasetSummary) -> DatasetSummary:
        """Apply the earlier inferences, and store this run's in the summary."""
        if summary.name in earlier:
            summary = _with_earlier(summary, earlier[summary.name], contradicted.get(summary.name))
        if summary.name not in settings:
            return summary
        inferences = Inferences(
            settings=settings[summary.name],
            task=summary.task,
            positive=summary.positive,
            is_imbalanced=summary.is_imbalanced,
            roles=dict(summary.inferred_roles),
            role_settings=role_settings[summary.name],
        )
        return summary.model_copy(update={"inferred": inferences.model_dump_json()})

    return [replace(dataset, summary=with_inferences(dataset.summary)) for dataset in datasets]


def _settings_hash(spec: DatasetSpec, preferred_task: TaskName | None) -> str:
    return digest(spec.model_dump(mode="json", include=_SETTINGS), preferred_task)


def _role_settings_hash(spec: DatasetSpec, file: StudyFile) -> str:
    return digest(
        spec.model_dump(mode="json", include={"splits", "encode"}), file.study.resampling.requirements
    )


def _last_inferences(
    home: Home, file: StudyFile, summaries: Sequence[DatasetSummary]
) -> dict[str, Inferences]:
    """Return the inferences of the study's last finished run, by each data set's present name.

    A table that has lost most of its columns is another one, whatever it is called.
    """
    for run_id in reversed(runs_by_study(home).get(file.study.name, [])):
        if read_run(home, run_id).state == "finished":
            rows = {row.dataset: row for row in read_rows(home, run_id, DatasetRow)}
            break
    else:
        return {}
    names = earlier_names(rows.values(), summaries)
    inferences = {}
    for summary in summaries:
        row = rows.get(names.get(summary.name, ""))
        if row is None or row.inferred is None or row.target != summary.target:
            continue
        earlier_features = row.features or ()
        kept_features = set(earlier_features) & set(summary.table_schema.source_names)
        if 2 * len(kept_features) >= len(earlier_features):
            inferences[summary.name] = Inferences.model_validate_json(row.inferred)
    return inferences


def _with_earlier(
    summary: DatasetSummary, earlier: Inferences, task_of_data: TaskName | None
) -> DatasetSummary:
    """Apply earlier inferences to a summary, with a note for each that today's data contradict."""
    changes: dict[str, object] = {"was_imbalanced": earlier.is_imbalanced}
    notes = []
    if task_of_data is not None:
        changes["contradiction"] = (
            f"The target {summary.target!r} now looks like one for {task_of_data}. The task stays "
            f"{earlier.task}, as in earlier runs; `task` sets another."
        )
        notes.append(changes["contradiction"])
    # With a third class, the one that was positive still is.
    if earlier.positive in summary.class_counts and summary.positive != earlier.positive:
        changes["positive"] = earlier.positive
        notes.append(
            f"The positive class stays {earlier.positive!r}, as in earlier runs; `positive` sets another."
        )
    return summary.model_copy(update=changes | {"notes": (*summary.notes, *notes)})
