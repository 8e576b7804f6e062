"""The studies that become DAGs, and their trigger forms."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from airflow.sdk import Asset, Param

from bench._cluster.settings import cluster_names
from bench._datasets.spec import plain_name
from bench._errors import BenchgridError
from bench._home import Home
from bench._study.loading import load_study, study_paths
from bench._study.spec import Study, schedule_interval
from benchgrid_airflow._context import STUDY_MACRO, command_request


@dataclass(frozen=True)
class KnownStudy:
    dag_id: str
    path: str
    study: Study
    clusters: list[str]

    @property
    def asset(self) -> Asset:
        return Asset(f"benchgrid-{self.dag_id}")

    def dag_options(self) -> dict[str, Any]:
        study = self.study
        interval = study.schedule and schedule_interval(study.schedule)
        return {
            "description": study.description or None,
            "schedule": timedelta(seconds=interval) if interval else study.schedule,
            "catchup": False,
            "max_active_runs": 1,
            "tags": ["benchgrid"],
            "params": self._form(),
            "user_defined_macros": {STUDY_MACRO: self.path},
            # Every task can be repeated safely. A command has a user watching, who should hear at once.
            "default_args": {"retries": 0 if command_request() else 3, "retry_delay": timedelta(seconds=20)},
        }

    def _form(self) -> dict[str, Param]:
        study = self.study
        clusters = list(dict.fromkeys([*self.clusters, study.cluster]))
        return {
            "datasets": _some_of("Data sets", [each.name for each in study.datasets]),
            "learners": _some_of("Learners", [each.name for each in study.learners]),
            "variants": _some_of("Variants", study.variants),
            "iterations": Param(
                None,
                type=["integer", "null"],
                minimum=1,
                title="Iterations",
                description="Compute only this many of the splits. Leave it empty for all.",
            ),
            "cluster": Param(
                study.cluster,
                type="string",
                enum=clusters,
                title="Cluster",
                description="Where the jobs run. With local, they run where Airflow's tasks do.",
            ),
            "fresh": _switch(
                "Fresh", "Compute every job again, for new timings. Otherwise stored results are reused."
            ),
            "retry_failed": _switch("Retry failed", "Compute the jobs again in which a learner failed."),
            "skip_unavailable": _switch(
                "Skip unavailable", "Go on without data sets that cannot be downloaded."
            ),
        }


@dataclass(frozen=True)
class BrokenStudy:
    dag_id: str
    error: str

    def dag_options(self) -> dict[str, Any]:
        quoted = "".join(f"    {line}\n" for line in self.error.splitlines())
        return {
            "description": f"Broken: {self.error}"[:1000],
            "doc_md": f"This study's file has an error:\n\n{quoted}",
            "tags": ["benchgrid", "broken"],
        }


def discover() -> Iterator[KnownStudy | BrokenStudy]:
    home, request = Home.locate(), command_request()
    taken: dict[str, str] = {}
    for path in [request.study] if request else study_paths(home).values():
        try:
            study = load_study(path).study
            error = (
                f"{path}: name: {taken[study.name]} is called {study.name} too"
                if study.name in taken
                else None
            )
        except BenchgridError as problem:
            error = str(problem)
        if error is None:
            taken[study.name] = str(path)
            yield KnownStudy(study.name, str(path), study, cluster_names(home))
            continue
        dag_id = plain_name(path.stem)
        while dag_id in taken:
            dag_id += "-broken"
        taken[dag_id] = str(path)
        yield BrokenStudy(dag_id, error)


def _some_of(title: str, names: Sequence[str]) -> Param:
    return Param(
        None,
        type=["array", "null"],
        items={"type": "string", "enum": list(names)},
        examples=list(names),
        title=title,
        description=f"Compute only these {title.lower()}. Leave it empty for all.",
    )


def _switch(title: str, description: str) -> Param:
    return Param(False, type="boolean", title=title, description=description)
