"""The stages of a run, and the one place that says in which order they come.

The DAG makes a task of each stage, under its name. Without Airflow, `_direct_driver` takes them one by one.
"""

from __future__ import annotations

from enum import StrEnum


class Stage(StrEnum):
    """A step of a run. Its value is the id of its Airflow task."""

    CHOOSE_DATASETS = "choose_datasets"
    FETCH = "fetch"
    PLAN = "plan"
    SUBMIT = "submit"
    WAIT = "wait"
    CANCEL_LEFTOVERS = "cancel_leftovers"
    LOAD = "load"
    STATISTICS = "statistics"
    TIME_ANALYSIS = "time_analysis"
    PUBLISH = "publish"
    ANSWER = "answer"
    REPORT = "report"
    NOTIFY = "notify"


def stage_graph(*, publishes: bool, notifies: bool) -> dict[Stage, list[Stage]]:
    """Map each stage of a study to those that it directly follows. No stage is listed before one of those."""
    graph: dict[Stage, list[Stage]] = {
        Stage.CHOOSE_DATASETS: [],
        Stage.FETCH: [Stage.CHOOSE_DATASETS],
        Stage.PLAN: [Stage.CHOOSE_DATASETS, Stage.FETCH],
        Stage.SUBMIT: [Stage.PLAN],
        Stage.WAIT: [Stage.SUBMIT],
        Stage.CANCEL_LEFTOVERS: [Stage.WAIT],
        Stage.LOAD: [Stage.WAIT],
        Stage.STATISTICS: [Stage.LOAD],
        Stage.TIME_ANALYSIS: [Stage.LOAD],
    }
    before_answer = [Stage.STATISTICS, Stage.TIME_ANALYSIS]
    if publishes:
        graph[Stage.PUBLISH] = before_answer
        before_answer = [Stage.PUBLISH]
    graph[Stage.ANSWER] = before_answer
    # It is the last stage that can fail, and so decides the DAG run's state. `notify` must not follow it.
    graph[Stage.REPORT] = [*before_answer, Stage.ANSWER]
    if notifies:
        graph[Stage.NOTIFY] = [Stage.ANSWER]
    return graph
