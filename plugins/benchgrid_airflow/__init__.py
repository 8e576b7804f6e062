"""Everything in benchgrid that knows Airflow. Only `StudyTaskGroup` and `bundle.StudiesBundle` are public."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from benchgrid_airflow._task_group import StudyTaskGroup

__all__ = ["StudyTaskGroup"]


def __getattr__(name: str) -> Any:
    # Late, since `benchgrid run` imports this package before it has set up Airflow.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from benchgrid_airflow._task_group import StudyTaskGroup

    return StudyTaskGroup
