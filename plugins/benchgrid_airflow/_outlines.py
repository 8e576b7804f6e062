"""What a DAG needs to know of its study, also while the study's file has an error."""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

from bench._atomic import write_text
from bench._datasets.spec import plain_name
from bench._errors import BenchgridError
from bench._hashing import digest
from bench._home import Home
from bench._study.loading import load_study, study_paths
from bench._study.spec import Study
from bench._yaml import read_yaml


class Outline(BaseModel):
    name: str
    path: Path
    description: str = ""
    schedule: str | None = None
    cluster: str = "local"
    datasets: list[str] = []
    # The members of an OpenML suite are data sets too, but are not known before it is fetched.
    has_suite: bool = False
    learners: list[str] = []
    variants: list[str] = []
    # What is wrong with the file. The other fields are then those of its last sound version.
    error: str | None = None

    @classmethod
    def of(cls, path: Path) -> Outline:
        study = load_study(path).study
        return cls(
            name=study.name,
            path=path,
            description=study.description,
            schedule=study.schedule,
            cluster=study.cluster,
            datasets=[each.name for each in study.datasets],
            has_suite=any(each.openml_suite is not None for each in study.datasets),
            learners=[each.name for each in study.learners],
            variants=list(study.variants),
        )


def dag_id_of(study: str) -> str:
    """The study's name. Airflow refuses the combining marks of scripts such as Thai, so those are spelled."""
    return re.sub(r"[^\w.-]", lambda mark: f"_{ord(mark[0]):x}", study)


def outlines(home: Home) -> list[Outline]:
    """One for each study file, under distinct names. A sound study keeps its name against a broken one."""
    found = [_outline(home, path) for path in study_paths(home).values()]
    named: dict[str, Outline] = {}
    for outline in sorted(found, key=lambda outline: outline.error is not None):
        if outline.name in named:
            error = f"{outline.path}: name: {named[outline.name].path} is called {outline.name} too"
            outline = Outline(
                name=plain_name(outline.path.stem), path=outline.path, error=outline.error or error
            )
        while outline.name in named:
            outline.name += "-broken"
        named[outline.name] = outline
    return list(named.values())


def _outline(home: Home, path: Path) -> Outline:
    memory = home.scratch / "dag-outlines" / f"{digest(str(path))}.json"
    try:
        remembered = Outline.model_validate_json(memory.read_bytes())
    except (OSError, ValidationError):
        remembered = None
    try:
        outline = Outline.of(path)
    except BenchgridError as error:
        return (remembered or _salvaged(path)).model_copy(update={"error": str(error)})
    if outline != remembered:
        # A full disk must not take the DAGs away.
        with suppress(OSError):
            write_text(memory, outline.model_dump_json())
    return outline


def _salvaged(path: Path) -> Outline:
    """The name and schedule of a file that has never been sound, as far as they are valid themselves."""
    outline = Outline(name=plain_name(path.stem), path=path)
    with suppress(BenchgridError):
        content = read_yaml(path)
        for key in content.keys() & {"name", "schedule"}:
            with suppress(ValidationError):
                least = {"name": "any", "datasets": ["sklearn-iris"], "learners": ["lda"]}
                setattr(outline, key, getattr(Study.model_validate(least | {key: content[key]}), key))
    return outline
