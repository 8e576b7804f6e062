"""The DAG bundle that adds benchgrid's studies to an Airflow."""

from __future__ import annotations

from typing import Any

from airflow.dag_processing.bundles.local import LocalDagBundle

from benchgrid_airflow._environment import dags_folder

__all__ = ["StudiesBundle"]


class StudiesBundle(LocalDagBundle):
    """Name `benchgrid_airflow.bundle.StudiesBundle` in `[dag_processor] dag_bundle_config_list`."""

    def __init__(self, **options: Any) -> None:
        super().__init__(path=str(dags_folder()), **options)
