"""What a study has inferred from its data stays as it was, so that its runs can be compared."""

from __future__ import annotations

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
    # A hash of the settings under which they were made.
    settings: str
    task: TaskName
    positive: str | None
    # It decides the default metric.
    is_imbalanced: bool


def with_earlier_inferences(
    home: Home, file: StudyFile, read: Callable[[StudyFile], list[StudyDataset]]
) -> list[StudyDataset]:
    """Read the study's data sets with `read`, and hold each to what its last finished run went by."""
    datasets, specs = read(file), {spec.name: spec for spec in file.study.datasets}
    own = [each.summary for each in datasets if each.summary.rows and each.summary.name in specs]
    leaning = requirements_of(file).task
    settings = {each.name: _settings_hash(specs[each.name], leaning) for each in own}
    earlier = {
        name: found
        for name, found in _last_inferences(home, file, own).items()
        if found.settings == settings[name]
    }
    contradicted = {
        each.name: each.task for each in own if each.name in earlier and each.task != earlier[each.name].task
    }
    if contradicted:
        stated = [
            spec.model_copy(update={"task": earlier[spec.name].task}) if spec.name in contradicted else spec
            for spec in file.study.datasets
        ]
        try:
            datasets = read(replace(file, study=file.study.model_copy(update={"datasets": tuple(stated)})))
        except InputError as error:
            name = next(iter(contradicted))
            raise InputError(
                f"{error}\nThe task of {name} is {earlier[name].task}, as in the study's earlier runs. "
                "`task` sets another."
            ) from None

    def held(summary: DatasetSummary) -> DatasetSummary:
        if summary.name in earlier:
            summary = _held_to(summary, earlier[summary.name], contradicted.get(summary.name))
        if summary.name not in settings:
            return summary
        inferences = Inferences(
            settings=settings[summary.name],
            task=summary.task,
            positive=summary.positive,
            is_imbalanced=summary.is_imbalanced,
        )
        return summary.model_copy(update={"inferred": inferences.model_dump_json()})

    return [replace(each, summary=held(each.summary)) for each in datasets]


def _settings_hash(spec: DatasetSpec, leaning: TaskName | None) -> str:
    return digest(spec.model_dump(mode="json", include=_SETTINGS), leaning)


def _last_inferences(
    home: Home, file: StudyFile, summaries: Sequence[DatasetSummary]
) -> dict[str, Inferences]:
    """A table that has lost most of its columns is another one, whatever it is called."""
    for run_id in reversed(runs_by_study(home).get(file.study.name, [])):
        if read_run(home, run_id).state == "finished":
            rows = {row.dataset: row for row in read_rows(home, run_id, DatasetRow)}
            break
    else:
        return {}
    names, found = earlier_names(rows.values(), summaries), {}
    for summary in summaries:
        row = rows.get(names.get(summary.name, ""))
        if row is None or row.inferred is None or row.target != summary.target:
            continue
        if 2 * len(set(row.features or ()) & set(summary.table_schema.source_names)) >= len(
            row.features or ()
        ):
            found[summary.name] = Inferences.model_validate_json(row.inferred)
    return found


def _held_to(summary: DatasetSummary, earlier: Inferences, task_of_data: TaskName | None) -> DatasetSummary:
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
