"""A second worker's gain and a job's overhead, on two idle cores: python -m tests.speed.workers"""

from tests.speed.harness import WHOLE_CELL, compile_kernels, compute, measured, scratch_home
from tests.support.studies import benchgrid, rows, write_study


def two_workers(cells):
    walls = []
    for workers in (1, 2):
        with scratch_home() as home, measured() as took:
            study = write_study(home.studies, **WHOLE_CELL | {"resampling": {"iterations": cells}})
            compute(home, study, workers=workers)
        walls.append(took.wall)
        print(f"{cells} Iris cells, {workers} at a time: {took.wall:.1f} s, and {took.cpu:.1f} s of CPU")
    print(f"ratio: {walls[0] / walls[1]:.2f}", flush=True)


def overhead():
    with scratch_home() as home:
        study = write_study(home.studies, learners=["gaussian_nb", "lda"], resampling={"iterations": 2500})
        with measured() as took:
            benchgrid("run", study, "--no-airflow", "--workers=1")
        [(jobs, own)] = rows("SELECT count(*), sum(train_seconds + predict_seconds) FROM results")
    print(
        f"{jobs:,} tiny jobs, whole command, one worker: {took.wall:.1f} s; fits and predictions {own:.1f} s"
    )
    print(f"overhead: {1000 * (took.wall - own) / jobs:.1f} ms a job")


if __name__ == "__main__":
    compile_kernels()
    two_workers(6)
    two_workers(16)
    overhead()
