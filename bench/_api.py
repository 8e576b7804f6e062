"""The public functions. They import their work when called, so that `import bench` stays quick."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bench._home import Home
from bench._outcomes import Forecast, RunResult

if TYPE_CHECKING:
    import pandas as pd

_Path = str | os.PathLike[str]


def run(
    study: _Path,
    *,
    cluster: str | None = None,
    workers: int | None = None,
    fresh: bool = False,
    retry_failed: bool = False,
    skip_unavailable: bool = False,
    datasets: Sequence[str] = (),
    learners: Sequence[str] = (),
    variants: Sequence[str] = (),
    iterations: int | None = None,
    home: _Path | None = None,
) -> RunResult:
    """Run a study to its report, as `benchgrid run --no-airflow` does with the same options.

    `study` is a built-in name, a name in the home's `studies/`, or a file. `home` defaults to
    BENCHGRID_HOME. Raises InputError, IncompleteRunError or RegressionError; a learner's failure is
    a result and raises nothing.
    """
    import pandas as pd

    from bench._analysis.stages import leaderboard
    from bench._runs.direct import run_directly
    from bench._runs.driving.finishing import require_success
    from bench._runs.request import new_request
    from bench._runs.state import Run

    opened = Home.open(home)
    request = new_request(
        opened,
        study,
        cluster=cluster,
        workers=workers,
        fresh=fresh,
        retry_failed=retry_failed,
        skip_unavailable=skip_unavailable,
        datasets=datasets,
        learners=learners,
        variants=variants,
        iterations=iterations,
    )
    run_id, path = run_directly(opened, request, lambda line: None, lambda state: None)
    require_success(opened, run_id)
    state = Run(opened, run_id).read()
    return RunResult(run_id, state.jobs, state.to_compute, pd.DataFrame(leaderboard(opened, run_id)), path)


def plan(study: _Path, *, cluster: str | None = None, home: _Path | None = None) -> Forecast:
    """Check a study and forecast its work. Nothing is downloaded, and no cluster is contacted."""
    from bench._runs.planning.planner import forecast
    from bench._runs.request import new_request

    opened = Home.open(home)
    return forecast(opened, new_request(opened, study, cluster=cluster))


def report(
    study: _Path, *, run_id: str | None = None, metric: str | None = None, home: _Path | None = None
) -> Path:
    """Build the report of a study's newest run, or of `run_id`, from the results that exist by now.

    With `metric`, the stored predictions are judged by that metric. No job is computed, the report goes into
    a folder of its own, and the database keeps the verdicts by the study's metric.
    """
    from bench._runs.direct import report_again

    return report_again(Home.open(home), study, run_id, metric)[0]


def sql(query: str, parameters: Sequence[Any] = (), *, home: _Path | None = None) -> pd.DataFrame:
    """Query the results, read-only. `parameters` fill the query's question marks."""
    from bench._store.database import querying

    with querying(Home.open(home), query, parameters) as result:
        return result.df()


def compare(
    scores: pd.DataFrame,
    *,
    higher_is_better: bool = False,
    control: str | None = None,
    rope: float | None = None,
    method: str | Sequence[str] = (),
    block: str | Sequence[str] = (),
    score: str | None = None,
) -> dict[str, Any]:
    """Test a table of scores, with a row per block (such as a data set) and a column per method.

    A long table, with a row per method and block or per run, works too. `method`, `block` and `score` name
    its columns where their names leave that open. Repeated runs are averaged.

    Returns what `benchgrid compare --format json` prints: `friedman` with `statistic` and `p`, and
    `pairs`, each with `a`, `b`, `nemenyi_p` and `wilcoxon_holm_p`. `control` names a method to compare the
    others with, and `rope` is the largest difference in score that counts as equal.
    """
    from bench._analysis.compare import compare as compare_scores
    from bench._analysis.score_file import frame_scores

    roles = {"method": method, "block": block, "score": score}
    scores = frame_scores(scores, roles, higher_is_better=higher_is_better)
    return compare_scores(scores, higher_is_better=higher_is_better, control=control, rope=rope)
