"""SQL from a user who may see only some studies, and nothing of the machine."""

import re
import select
import socket

import pytest

from bench._errors import InputError
from bench._home import Home
from bench._runs.driving import finishing
from bench._store import confined_query as confined
from bench._store.confined_query import confined_query
from bench._store.database import connect
from benchgrid_airflow._page.sql_reference import recipes
from tests.support.studies import compute, write_study
from tests.support.weekly import Weekly, deliveries

SPACE, TUNING = {"low": 0.01, "high": 0.1}, {"tuner": "random", "evaluations": 2}


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """A home with a study of classes, and one of numbers whose every name has the word "secret"."""
    folder = tmp_path_factory.mktemp("confined")
    home = Home.open(folder / "home")
    tuned = {"name": "tree", "use": "sklearn.tree.DecisionTreeClassifier", "tune": {"ccp_alpha": SPACE}}
    study = write_study(folder, name="open", learners=["lda", tuned], tuning=TUNING)
    finishing.analyse(home, compute(home, study, workers=1).run_id)
    datasets = [{"name": "secret-table", "path": "deliveries.csv", "target": "minutes"}]
    ridge = {"name": "secret-ridge", "use": "sklearn.linear_model.Ridge", "tune": {"alpha": SPACE}}
    weekly = Weekly(
        home, folder, name="secret", datasets=datasets, learners=[ridge, "baseline"], tuning=TUNING
    )
    weekly.run(deliveries(42))
    return home


def answer(home, query, studies=("open",)):
    """What the child process would reply."""
    return confined._answer(str(home.database), query, studies, confined.MAX_ROWS)


def test_every_view_and_table_has_all_rows_of_the_permitted_study_and_no_other(shared):
    """It lists them from the database, so a new one is held to this too."""
    copy = confined._copy_of(shared.database, ["open"], with_outputs=True)
    own = "(job_key, run_id) IN (SELECT (job_key, computed_by) FROM run_jobs WHERE study = 'open')"
    have_hidden_rows = set()
    with connect(shared) as stored:
        names = {name for (name,) in stored.execute("SHOW TABLES").fetchall()} - {"about", "loaded_files"}
        assert {name for (name,) in copy.execute("SHOW TABLES").fetchall()} == names
        for name in names:
            whole = stored.sql(f'FROM "{name}"')
            expected = whole.filter("study = 'open'" if "study" in whole.columns else own)
            seen = copy.sql(f'FROM "{name}"')
            assert (seen.columns, len(seen)) == (expected.columns, len(expected)), name
            assert "secret" not in str(seen.project("COLUMNS(*)::VARCHAR").fetchall()), name
            if len(whole) > len(seen):
                have_hidden_rows.add(name)
    assert {"leaderboard", "publications", "predictions", "traces", "records"} <= have_hidden_rows


def test_a_user_without_a_study_gets_no_rows(shared):
    query = "SELECT (SELECT count(*) FROM records), (SELECT count(*) FROM record_outputs), count(*) FROM runs"
    assert answer(shared, query, studies=()).rows == [["0", "0", "0"]]


@pytest.mark.parametrize(
    ("query", "error"),
    [
        ("FROM read_parquet('{home}/records/*.parquet')", "cannot reach files"),
        ("FROM glob('{home}/*')", "cannot reach files"),
        ("FROM read_csv('http://127.0.0.1:{port}/table.csv')", "cannot reach files"),
        ("FROM stored.runs", "does not exist"),
        ("ATTACH '{home}/results.duckdb'", "read-only"),
        ("COPY runs TO '{home}/runs.csv'", "read-only"),
        ("SELECT 1; DELETE FROM runs", "read-only"),
        ("SET enable_external_access = true", "read-only"),
        ("SELEKT 1", "syntax error"),
    ],
)
def test_what_is_no_query_of_the_results_is_refused(shared, query, error):
    with socket.create_server(("127.0.0.1", 0)) as server:
        assert error in answer(shared, query.format(home=shared.root, port=server.getsockname()[1])).error
        assert select.select([server], [], [], 0)[0] == []


@pytest.mark.parametrize(
    ("study", "empty"),
    [("open", "for numbers|published|variants"), ("secret", "for classes|mislabelled|variants")],
)
def test_the_recipes_suit_a_study_of_classes_and_one_of_numbers(shared, study, empty):
    copy = confined._copy_of(shared.database, [study], with_outputs=True)
    for title, query in recipes(study):
        assert bool(confined._fetch(copy, query, 1).rows) != bool(re.search(empty, title)), title


def test_the_limits_on_rows_time_and_memory(shared):
    cut = confined_query(shared, "FROM range(1_000_000_000)", ["open"], rows_wanted=2)
    assert (cut.rows, cut.row_count, cut.is_whole) == ([["0"], ["1"]], confined.MAX_ROWS, False)
    with pytest.raises(InputError, match="stopped after 2 seconds"):
        confined_query(shared, "SELECT max(hash(range)) FROM range(1e15::BIGINT)", ["open"], seconds=2)
    with pytest.raises(InputError, match="more than 1,024 MiB of memory"):
        confined_query(shared, "SELECT len(range(1_000_000_000))", ["open"], seconds=120)
