import subprocess
import sys

import numpy as np
import pytest

import bench
from bench._home import Home
from tests.support.needs import ROOT
from tests.support.studies import benchgrid, compute, rows, write_study

READER = """
import sys, duckdb
database = duckdb.connect(sys.argv[1], read_only=True)
print(duckdb.__version__, flush=True)
for query in sys.stdin:
    print(database.execute(query).fetchall(), flush=True)
"""


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    compute(Home.open(folder / "home"), write_study(folder, learners=["lda", "rpart", "knn"]))
    return Home.open(folder / "home")


def test_every_table_view_and_column_has_a_comment(stored):
    for listing in ("duckdb_tables()", "duckdb_views()", "duckdb_columns()"):
        own = f"FROM {listing} WHERE database_name = 'benchgrid' AND NOT internal"
        [(every, commented)] = rows(f"SELECT count(*), count(nullif(comment, '')) {own}", stored)
        assert every == commented > 10


def test_results_has_the_promised_columns(stored):
    assert " ".join(bench.sql("FROM results", home=stored.root).columns) == (
        "study run_id job_key dataset learner variant iteration status message error accuracy f1 auc "
        "cross_entropy train_seconds predict_seconds tuning_seconds train_rows test_rows attributes "
        "evaluations params threshold rmse mae r2 period_start period_end period_unfinished seed"
    )


def test_standardised_follows_sethias_equations(stored):
    found = bench.sql("FROM standardised", home=stored.root)
    for phase, counted in (("train", 120), ("predict", 30)):
        t = found[f"{phase}_seconds"] * 1e6 / (4 * counted)
        np.testing.assert_allclose(found[f"t_{phase}"], t)
        for metric in ("accuracy", "f1", "auc", "cross_entropy"):
            np.testing.assert_allclose(found[f"{metric}_by_{phase}"], found[metric] / np.exp(t))


def test_an_old_client_reads_everything_and_never_blocks_a_load(home, tmp_path):
    old_client = ROOT / ".venv" / "duckdb-1"
    if not old_client.exists():
        pytest.skip("`make test` installs the old client")
    compute(home, write_study(tmp_path, learners=["rpart"]))
    names = [name for (name,) in rows("SHOW TABLES")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", READER, home.database], cwd=old_client, **pipes) as reader:
        assert reader.stdout.readline().startswith("1.")
        compute(home, write_study(tmp_path, learners=["rpart", "lda"]))
        queries = ["SELECT count(*) FROM results", *(f"SELECT * FROM {name} LIMIT 1" for name in names)]
        answers = reader.communicate("\n".join(queries))[0].splitlines()
    assert (answers[0], len(answers)) == ("[(2,)]", len(queries))
    assert rows("SELECT count(*) FROM results") == [(4,)]


def test_a_newer_format_is_refused_and_left_alone(home):
    assert rows("SELECT format_version FROM about") == [(4,)]
    (home.root / "format-version").write_text("5")
    before = home.database.read_bytes()
    assert "format version 5" in benchgrid("sql", "SELECT 1", expect=2).stderr
    assert home.database.read_bytes() == before


def test_sql_cannot_write(stored):
    with pytest.raises(bench.InputError, match="read-only"):
        bench.sql("DELETE FROM records", home=stored.root)
