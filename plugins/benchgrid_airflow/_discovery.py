"""The studies that become DAGs, and their trigger forms."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from airflow.sdk import Asset, Param, get_parsing_context

from bench._cluster.settings import cluster_names
from bench._home import Home
from bench._study.operations import AssetSchedule, schedule_interval
from benchgrid_airflow._context import command_request
from benchgrid_airflow._study_summaries import StudySummary, dag_id_of, study_summaries, summaries_for_dag
from benchgrid_airflow._task_group import retrying

_MAX_TITLE_LENGTH = 200
_MAX_DESCRIPTION_LENGTH = 1000


@dataclass(frozen=True)
class KnownStudy:
    """A study, with the clusters that its form offers.

    A broken study keeps its tasks, form and schedule: a run goes on, and a new one fails in plain view.
    """

    summary: StudySummary
    clusters: list[str]

    @property
    def dag_id(self) -> str:
        return dag_id_of(self.summary.name)

    def refused(self, error: Exception) -> KnownStudy:
        """Return the study as broken, after Airflow has refused its DAG with this error."""
        path = self.summary.path
        return KnownStudy(
            StudySummary(name=self.summary.name, path=path, error=f"{path}: {error}"), self.clusters
        )

    def dag_options(self) -> dict[str, Any]:
        """Return the arguments of the study's DAG."""
        owner = self.summary.labels.owner
        return {
            **self._captions(),
            "schedule": self._schedule(),
            "catchup": False,
            "max_active_runs": 1,
            "params": self._form(),
            "default_args": retrying() | ({"owner": owner} if owner else {}),
        }

    def _schedule(self) -> Any:
        schedule = self.summary.schedule
        if isinstance(schedule, AssetSchedule):
            return [Asset(name=asset.name, uri=asset.uri or asset.name) for asset in schedule.assets]
        interval = schedule and schedule_interval(schedule)
        return timedelta(seconds=interval) if interval else schedule

    def _captions(self) -> dict[str, Any]:
        """Return the DAG's title, description and tags, which show a broken study's error."""
        study = self.summary
        if study.error is None:
            return {
                "dag_display_name": study.name,
                "description": study.description or None,
                "tags": ["benchgrid", *study.labels.tags],
            }
        # The title is the only text that both the list of DAGs and a DAG's page show without a click.
        cause = study.error.removeprefix(f"{study.path}:")
        return {
            "dag_display_name": textwrap.shorten(f"{study.name} is broken: {cause}", _MAX_TITLE_LENGTH),
            "description": f"Broken: {study.error}"[:_MAX_DESCRIPTION_LENGTH],
            "doc_md": f"This study's file has an error:\n\n{textwrap.indent(study.error, '    ')}",
            "tags": ["benchgrid", "broken", *study.labels.tags],
        }

    def _form(self) -> dict[str, Param]:
        """Return the fields of the trigger form."""
        study = self.summary
        clusters = list(dict.fromkeys([*self.clusters, study.cluster]))
        return {
            "datasets": _multi_select("Data sets", study.datasets, are_all_known=not study.has_suite),
            "learners": _multi_select("Learners", study.learners),
            "variants": _multi_select("Variants", study.variants),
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


def discover() -> list[KnownStudy]:
    """Return the studies to define DAGs for: a command's, the one that a task needs, or all."""
    home, request, wanted = Home.locate(), command_request(), get_parsing_context().dag_id
    if request:
        summaries = [StudySummary.of(request.study)]
    else:
        summaries = summaries_for_dag(home, wanted) if wanted else study_summaries(home)
    clusters = cluster_names(home)
    return [KnownStudy(summary, clusters) for summary in summaries]


def _multi_select(title: str, names: Sequence[str], *, are_all_known: bool = True) -> Param:
    """Return a form field that narrows the run to some of these names."""
    return Param(
        None,
        type=["array", "null"],
        items={"type": "string", "enum": list(names)} if are_all_known else {"type": "string"},
        examples=list(names),
        title=title,
        description=f"Compute only these {title.lower()}. Leave it empty for all.",
    )


def _switch(title: str, description: str) -> Param:
    return Param(False, type="boolean", title=title, description=description)
