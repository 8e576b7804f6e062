"""Run the DAG of the study that `benchgrid run` was given, in this process and without a scheduler."""

from __future__ import annotations

import os
import runpy
import sys

from airflow.sdk import DAG

from benchgrid_airflow._environment import dags_folder

if __name__ == "__main__":
    defined = runpy.run_path(os.fspath(dags_folder() / "studies.py"))
    [dag] = [value for value in defined.values() if isinstance(value, DAG)]
    sys.exit(dag.test().state != "success")
