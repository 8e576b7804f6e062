"""The results page and `benchgrid status` in a crowded home: python -m tests.speed.page"""

import shutil
import time

import psutil
import pyarrow as pa
import pyarrow.parquet as pq

import bench
from bench._runs.state import Run
from bench._store.database import refresh_database
from tests.speed.harness import measured, scratch_home
from tests.support.airflow_up import api_server
from tests.support.studies import benchgrid, write_study

RUNS_PER_STUDY = 10


def model_run(home):
    """The last of three, so that it has a trend."""
    study = write_study(home.root / "model", learners=["lda", "gaussian_nb"], resampling={"iterations": 5})
    return [bench.run(study).run_id for _ in range(3)][-1]


def add_copies(home, model, studies, runs):
    """Copies of a real run under other names, which is quicker than making hundreds."""
    original = Run(home, model)
    tables = {path.name: pq.read_table(path) for path in (original.folder / "tables").glob("*.parquet")}
    for study in studies:
        write_study(home.studies, name=study)
        for number in range(runs):
            names = {"study": study, "run_id": f"{model}-{study}-{number}"}
            copy = Run(home, names["run_id"])
            shutil.copytree(original.folder, copy.folder, ignore=shutil.ignore_patterns("*.parquet"))
            copy.save(original.read().model_copy(update=names))
            for file, table in tables.items():
                for column, value in names.items():
                    place = table.schema.get_field_index(column)
                    table = table.set_column(place, column, pa.repeat(value, len(table)))
                pq.write_table(table, copy.folder / "tables" / file)
    refresh_database(home)


def status():
    with scratch_home() as home:
        model, made = model_run(home), 0
        for runs in (20, 200):
            add_copies(home, model, [f"study-{number}" for number in range(made, runs)], 1)
            made = runs
            with measured() as took:
                benchgrid("status")
            print(
                f"status of {runs} studies' runs: {took.wall:.2f} s, and {took.cpu:.2f} s of CPU", flush=True
            )


def page():
    with scratch_home() as home:
        model = model_run(home)
        add_copies(home, model, [f"study-{number}" for number in range(40)], RUNS_PER_STUDY)
        with api_server(home) as airflow:
            server = psutil.Process(airflow.process.pid)
            for occasion in ("first request", "same database", "new database", "same database"):
                if occasion == "new database":
                    add_copies(home, model, ["another"], 1)
                started, cpu = time.perf_counter(), sum(server.cpu_times()[:2])
                text = airflow.pages.get("/").raise_for_status().text
                wall, cpu = time.perf_counter() - started, sum(server.cpu_times()[:2]) - cpu
                studies, runs = text.count('class="card"'), text.count('href="/benchgrid/runs/')
                print(
                    f"page, {studies} studies, {runs} runs, {occasion}: {wall:.2f} s, and {cpu:.2f} s of CPU"
                )


if __name__ == "__main__":
    status()
    page()
