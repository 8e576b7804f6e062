"""What a DAG needs to know of its study, also while the study's file has an error."""

from __future__ import annotations

import json
import os
import re
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

from bench._atomic import write_text
from bench._errors import BenchgridError, InputError
from bench._hashing import digest
from bench._home import Home
from bench._secrets import masked, masked_settings
from bench._sources.spec import plain_name
from bench._study.loading import find_study, load_study, study_paths
from bench._study.operations import AirflowLabels, AssetSchedule, Notification
from bench._study.spec import Study
from bench._yaml import read_yaml


class StudySummary(BaseModel):
    """The settings of a study that shape its DAG."""

    name: str
    path: Path
    description: str = ""
    schedule: str | AssetSchedule | None = None
    labels: AirflowLabels = AirflowLabels()
    notify: tuple[Notification, ...] = ()
    publishes: bool = False
    cluster: str = "local"
    datasets: list[str] = []
    # The members of an OpenML suite are data sets too, but are not known before it is fetched.
    has_suite: bool = False
    learners: list[str] = []
    variants: list[str] = []
    # What is wrong with the file. The other fields are then those of its last valid version.
    error: str | None = None

    @classmethod
    def of(cls, path: Path) -> StudySummary:
        """Load a study file and summarise it."""
        study = load_study(path).study
        return cls(
            name=study.name,
            path=path,
            description=study.description,
            schedule=study.schedule,
            labels=study.airflow,
            notify=study.notify,
            publishes=study.publish is not None,
            cluster=study.cluster,
            datasets=[dataset.name for dataset in study.datasets],
            has_suite=any(dataset.openml_suite is not None for dataset in study.datasets),
            learners=[learner.name for learner in study.learners],
            variants=list(study.variants),
        )


def dag_id_of(study: str) -> str:
    """Return the study's name, with the combining marks that Airflow refuses, as in Thai, in hex."""
    return re.sub(r"[^\w.-]", lambda mark: f"_{ord(mark[0]):x}", study)


def study_summaries(home: Home) -> list[StudySummary]:
    """Summarise every study file, under distinct names. A valid study keeps its name against a broken one."""
    summaries = [_load_summary(home, path) for path in study_paths(home).values()]
    named: dict[str, StudySummary] = {}
    for summary in sorted(summaries, key=lambda summary: summary.error is not None):
        if summary.name in named:
            error = f"{summary.path}: name: {named[summary.name].path} is called {summary.name} too"
            summary = StudySummary(
                name=plain_name(summary.path.stem), path=summary.path, error=summary.error or error
            )
        while summary.name in named:
            summary.name += "-broken"
        named[summary.name] = summary
    return list(named.values())


def summaries_for_dag(home: Home, dag_id: str) -> list[StudySummary]:
    """Return the summary of the study behind a DAG, in a list that is empty if there is none.

    A task parses the DAG file again, and other studies' files must not hold it up.
    """
    known = {path: _cached(home, path) for path in study_paths(home).values()}
    paths = [path for path, summary in known.items() if summary and dag_id_of(summary.name) == dag_id]
    matching = [_load_summary(home, path) for path in paths]
    is_clear = len(matching) == 1 and dag_id_of(matching[0].name) == dag_id
    return (
        matching
        if is_clear
        else [summary for summary in study_summaries(home) if dag_id_of(summary.name) == dag_id]
    )


def summary_of(home: Home, reference: str | os.PathLike[str], folder: Path) -> StudySummary:
    """Summarise a study by its name, or by its file as seen from `folder`."""
    try:
        is_file = Path(reference).suffix in (".yaml", ".yml")
        return _load_summary(
            home, folder / Path(reference).expanduser() if is_file else find_study(home, reference)
        )
    except InputError as error:
        return StudySummary(name=plain_name(str(reference)), path=folder / reference, error=str(error))


def _cache_path(home: Home, path: Path) -> Path:
    return home.scratch / "dag-outlines" / f"{digest(str(path))}.json"


def _cached(home: Home, path: Path) -> StudySummary | None:
    try:
        return StudySummary.model_validate_json(_cache_path(home, path).read_bytes())
    except (OSError, ValidationError):
        return None


def _load_summary(home: Home, path: Path) -> StudySummary:
    """Summarise a file, and cache that. A broken file gets its cached summary, with the error."""
    cached = _cached(home, path)
    try:
        summary = StudySummary.of(path)
    except Exception as error:
        cause = str(error) if isinstance(error, BenchgridError) else masked(f"{path}: {error!r}")
        return (cached or _salvaged(path)).model_copy(update={"error": cause})
    shareable = masked_settings(summary.model_dump(mode="json"))
    if cached is None or cached.model_dump(mode="json") != shareable:
        # A full disk must not take the DAGs away.
        with suppress(OSError):
            write_text(_cache_path(home, path), json.dumps(shareable))
    return summary


def _salvaged(path: Path) -> StudySummary:
    """Return the name and schedule of a file that has never been valid, as far as they are themselves."""
    summary = StudySummary(name=plain_name(path.stem), path=path)
    with suppress(Exception):
        content = read_yaml(path)
        for key in content.keys() & {"name", "schedule"}:
            with suppress(ValidationError):
                minimal = {"name": "any", "datasets": ["sklearn-iris"], "learners": ["lda"]}
                setattr(summary, key, getattr(Study.model_validate(minimal | {key: content[key]}), key))
    return summary
