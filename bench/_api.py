"""The public functions. They import their work when called, so that `import bench` stays quick."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bench._errors import InputError
from bench._home import Home
from bench._run_result import Forecast, RunResult

if TYPE_CHECKING:
    import pandas as pd

    from bench._model.estimator import FittedModel

_Path = str | os.PathLike[str]
_Study = _Path | Mapping[str, Any]


def run(
    study: _Study,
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
    progress: bool = True,
    home: _Path | None = None,
) -> RunResult:
    """Run a study to its report, as `benchgrid run --no-airflow` does with the same options.

    `study` is a built-in name, a name in the home's `studies/`, a file, or a dict with a file's keys. In a
    dict, a data set can be a `frame`, and `use` can be an estimator, a class or a function. `progress`
    shows a bar in a notebook or on a terminal. `home` defaults to BENCHGRID_HOME. Raises InputError,
    IncompleteRunError or RegressionError; a learner's failure is a result and raises nothing.
    """
    import pandas as pd

    from bench._analysis.stored import StoredRun
    from bench._direct_driver import run_directly
    from bench._notebook.dict_study import note_run
    from bench._report.answer import answer
    from bench._runs.outcome import require_success
    from bench._runs.progress_bar import progress_callbacks
    from bench._runs.request import new_request
    from bench._runs.state import Run

    opened = Home.open(home)
    with progress_callbacks(is_wanted=progress) as callbacks, _reference(opened, study) as reference:
        request = new_request(
            opened,
            reference,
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
        run_id, path, publish_error = run_directly(opened, request, callbacks.say, callbacks.on_progress)
        if publish_error:
            raise publish_error
    if isinstance(study, Mapping):
        note_run(request.study, run_id)
    require_success(opened, run_id)
    state, findings = Run(opened, run_id).read(), answer(opened, run_id)
    stored = StoredRun(opened, run_id)
    return RunResult(
        run_id=run_id,
        jobs=state.jobs,
        computed=state.to_compute,
        leaderboard=pd.DataFrame(
            [
                {"study": state.study, "run_id": run_id} | vars(row)
                for row in stored.with_external or stored.leaderboard
            ]
        ),
        report=path,
        study=state.study,
        answer=tuple(finding.text for finding in findings),
        _findings=tuple(findings),
        _home=opened,
    )


def plan(study: _Study, *, cluster: str | None = None, home: _Path | None = None) -> Forecast:
    """Check a study and forecast its work. Nothing is downloaded, and no cluster is contacted."""
    from bench._runs.planning.planner import forecast
    from bench._runs.request import new_request

    opened = Home.open(home)
    with _reference(opened, study) as reference:
        return forecast(opened, new_request(opened, reference, cluster=cluster))


def report(
    study: _Study, *, run_id: str | None = None, metric: str | None = None, home: _Path | None = None
) -> Path:
    """Build the report of a study's newest run, or of `run_id`, from the results that exist by now.

    With `metric`, the stored predictions are judged by that metric. No job is computed, the report goes into
    a folder of its own, and the database keeps the verdicts by the study's metric.
    """
    from bench._runs.stored_studies import report_again
    from bench._study.loading import UNNAMED

    if isinstance(study, Mapping):
        study = str(study.get("name") or UNNAMED)
    return report_again(Home.open(home), study, run_id, metric)[0]


def fit(
    study: _Study,
    *,
    dataset: str | None = None,
    learner: str | None = None,
    variant: str | None = None,
    home: _Path | None = None,
) -> FittedModel:
    """Tune and fit one pipeline on all rows of a data set, by the study's own protocol.

    `study` is as for `run`, or the name of a study that has been run. The pipeline is the last run's leader
    on the data set, among those that `learner` and `variant` leave. `dataset` is needed if there are several.
    Returns a scikit-learn classifier or regressor that takes the raw columns by name.
    """
    from bench._model.from_study import plan_fit

    opened = Home.open(home)
    messages: list[str] = []
    with _reference(opened, study) as reference:
        model = plan_fit(opened, reference, dataset, learner, variant, messages.append).fit()
    for text in messages:
        warnings.warn(text, stacklevel=2)
    return model


def sql(query: str, parameters: Sequence[Any] = (), *, home: _Path | None = None) -> pd.DataFrame:
    """Query the results, read-only. `parameters` fill the query's question marks."""
    from bench._store.database import querying

    with querying(Home.open(home), query, parameters) as result:
        return result.df()


def compare(
    scores: pd.DataFrame,
    *,
    higher_is_better: bool | None = None,
    control: str | None = None,
    rope: float | None = None,
    method: str | Sequence[str] = (),
    block: str | Sequence[str] = (),
    score: str | None = None,
) -> dict[str, Any]:
    """Test a table of scores, with a row per block (such as a data set) and a column per method.

    A long table, with a row per method and block or per run, works too. `method`, `block` and `score` name
    its columns where their names leave that open. Repeated runs are averaged. `higher_is_better` is needed
    unless the score's name tells, as accuracy or error do.

    Returns what `benchgrid compare --format json` prints: `friedman` with `statistic` and `p`, and
    `pairs`, each with `a`, `b`, `nemenyi_p` and `wilcoxon_holm_p`. `control` names a method to compare the
    others with, and `rope` is the largest difference in score that counts as equal.
    """
    from bench._analysis.compare import compare as compare_scores
    from bench._analysis.score_file import frame_scores, has_units, require_one_direction, with_direction

    roles = {"method": method, "block": block, "score": score}
    scores = frame_scores(scores, roles)
    if higher_is_better is None:
        scores, higher_is_better = with_direction(scores, "Set higher_is_better to True or False.")
    else:
        require_one_direction(scores, "Leave out higher_is_better, and each gets its own.")
    return compare_scores(
        scores, higher_is_better=higher_is_better, control=control, rope=rope, has_units=has_units(scores)
    )


@contextmanager
def _reference(home: Home, study: _Study) -> Iterator[_Path]:
    """Yield a study's name or file. A dict becomes a file in the home."""
    if isinstance(study, str | os.PathLike):
        yield study
    elif isinstance(study, Mapping):
        from bench._notebook.dict_study import as_study_file

        with as_study_file(home, study) as path:
            yield path
    else:
        raise InputError(f"A study is a name, a file or a dict, but got a {type(study).__name__}.")
