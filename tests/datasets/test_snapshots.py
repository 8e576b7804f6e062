"""Queries, folders, globs and object stores, against PostgreSQL, SQLite and an S3 server on loopback."""

import json
import os
import shutil
import struct
import subprocess
import sys
import uuid
import zlib

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sqlalchemy import create_engine

from bench._datasets.prepare import describe, fetch
from bench._errors import InputError
from bench._sources import queries, transfer
from bench._sources.errors import UnavailableError
from bench._sources.spec import DatasetSpec
from tests.support.postgres import running_postgres
from tests.support.relay import relay_to
from tests.support.slurm_lab import free_port
from tests.support.studies import rows, write_study

PASSWORD = "made-up-pass-7391"
RANDOM = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "id": range(60),
        "spent": RANDOM.normal(50, 10, 60).round(3),
        "visits": [None, *RANDOM.integers(9, size=59).tolist()],
        "plan": RANDOM.choice(["basic", "50% off"], 60),
        "day": pd.date_range("2026-01-05", periods=3).repeat(20).date,
        "label": RANDOM.choice(["yes", "no"], 60),
    }
)
QUERY = "select * from churn where plan like '%' and ':x' <> '' order by id"


def content(home, **entry):
    [summary] = fetch(DatasetSpec(**{"target": "label"} | entry), home)
    return summary.content_hash


def stored(home):
    return {path: path.read_bytes() for path in home.data.rglob("*") if path.is_file()}


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(transfer, "FIRST_PAUSE_SECONDS", 0.001)


@pytest.fixture
def expected(home, tmp_path):
    FRAME.to_csv(tmp_path / "whole.csv", index=False)
    return content(home, path=tmp_path / "whole.csv")


@pytest.fixture
def sqlite(tmp_path):
    FRAME.to_sql("churn", url := f"sqlite:///{tmp_path}/shop.db", index=False)
    return url


@pytest.fixture
def parts(tmp_path):
    (folder := tmp_path / "parts").mkdir()
    FRAME[:20].to_parquet(folder / "part-9.parquet")
    FRAME[20:].astype({"visits": int}).iloc[:, ::-1].to_parquet(folder / "part-10.parquet")
    FRAME[:0].to_parquet(folder / "part-11.parquet")
    (folder / "_SUCCESS").touch()
    return folder


@pytest.fixture(scope="module")
def postgres():
    with running_postgres(PASSWORD) as url:
        engine = create_engine(url)
        FRAME.to_sql("churn", engine, index=False)
        engine.dispose()
        yield url


@pytest.fixture
def s3(parts, monkeypatch):
    """The address of a server that holds the parts."""
    server = pytest.importorskip("moto.server").ThreadedMotoServer(
        "127.0.0.1", port := free_port(), verbose=False
    )
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    settings = {"ENDPOINT_URL": f"http://127.0.0.1:{port}", "EC2_METADATA_DISABLED": "true"}
    settings |= {"ACCESS_KEY_ID": "made-up", "SECRET_ACCESS_KEY": PASSWORD, "DEFAULT_REGION": "us-east-1"}
    for name, value in settings.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    server.start()
    files = pytest.importorskip("s3fs").S3FileSystem(skip_instance_cache=True)
    files.makedirs("lake", exist_ok=True)
    files.put(f"{parts}/", "lake/churn", recursive=True)
    yield settings["ENDPOINT_URL"]
    server.stop()


def test_every_source_gives_the_table_of_the_plain_file(
    home, expected, sqlite, postgres, parts, s3, monkeypatch
):
    monkeypatch.setattr(queries, "_BATCH_CELLS", 5)
    monkeypatch.setattr(queries, "_FIRST_BATCH_ROWS", 1)
    assert content(home, sql=QUERY, connection=sqlite) == expected
    assert (
        content(
            home, sql=QUERY.replace("*", "id, spent::numeric, visits, plan, day, label"), connection=postgres
        )
        == expected
    )
    for path in (parts, parts / "*.parquet", "s3://lake/churn/*.parquet", "s3://lake/churn"):
        assert content(home, path=path) == expected


def test_a_delta_table_in_a_store_gives_its_current_rows(home, tmp_path, expected, s3):
    deltalake = pytest.importorskip("deltalake")
    gone = FRAME.assign(id=FRAME["id"] + 100)
    deltalake.write_deltalake(tmp_path / "delta", pd.concat([gone, FRAME], ignore_index=True))
    deltalake.DeltaTable(tmp_path / "delta").create_checkpoint()
    deltalake.DeltaTable(tmp_path / "delta").delete("id >= 100")
    pytest.importorskip("s3fs").S3FileSystem(skip_instance_cache=True).put(
        f"{tmp_path}/delta/", "lake/delta", recursive=True
    )
    assert content(home, path="s3://lake/delta/") == expected
    with pytest.raises(InputError, match=r"lake/delta is a Delta table.* Set `path` to exactly"):
        content(home, path="s3://lake/delta/*.parquet")


def test_rows_that_a_deletion_vector_marks_are_not_read(home, tmp_path, expected, s3):
    """Databricks deletes in this way. deltalake does not, so the vector follows Delta's protocol."""
    deltalake = pytest.importorskip("deltalake")
    table, rows = tmp_path / "delta", pd.concat([FRAME[:2].assign(id=[100, 101]), FRAME], ignore_index=True)
    # In one batch, since deltalake writes several in any order.
    batch = pa.Table.from_pandas(rows).combine_chunks()
    deltalake.write_deltalake(table, batch, configuration={"delta.enableDeletionVectors": "true"})
    # A roaring bitmap of the rows 0 and 1.
    bitmap = struct.pack("<IQIIIHHIHH", 1681511377, 1, 0, 12346, 1, 0, 1, 16, 0, 1)
    (table / f"deletion_vector_{uuid.UUID(int=0)}.bin").write_bytes(
        struct.pack(">BI", 1, len(bitmap)) + bitmap + struct.pack(">I", zlib.crc32(bitmap))
    )
    first = table / "_delta_log" / f"{0:020}.json"
    [added] = [each["add"] for each in map(json.loads, first.read_text().splitlines()) if "add" in each]
    vector = {"storageType": "u", "pathOrInlineDv": "0" * 20, "offset": 1, "cardinality": 2}
    actions = [
        {"remove": {"path": added["path"], "dataChange": True}},
        {"add": added | {"deletionVector": vector | {"sizeInBytes": len(bitmap)}}},
    ]
    first.with_stem(f"{1:020}").write_text("\n".join(map(json.dumps, actions)))
    pytest.importorskip("s3fs").S3FileSystem(skip_instance_cache=True).put(
        f"{table}/", "lake/vectors", recursive=True
    )
    assert content(home, path=table) == expected
    shutil.rmtree(home.data)
    assert content(home, path="s3://lake/vectors") == expected


def test_a_store_whose_connection_is_cut_is_asked_again(home, expected, s3, monkeypatch):
    with relay_to(int(s3.rpartition(":")[2])) as relay:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{relay.port}")
        relay.cut_after["down"] = 2500
        assert content(home, path="s3://lake/churn") == expected
        assert relay.cuts == 1


def test_folders_that_are_called_after_a_value_give_a_column(home, tmp_path, expected):
    FRAME.to_parquet(tmp_path / "by=day", partition_cols=["day"], index=False)
    assert (
        content(home, path=tmp_path / "by=day") == content(home, path=tmp_path / "by=day/day=*") == expected
    )


def test_a_plan_goes_by_the_last_snapshot_and_a_run_takes_a_new_one(home, sqlite):
    spec = DatasetSpec(sql=QUERY, connection=sqlite, target="label")
    assert describe(spec, home)[0].content_hash is None
    first = fetch(spec, home)
    FRAME.to_sql("churn", sqlite, index=False, if_exists="append")
    assert describe(spec, home) == first
    assert fetch(spec, home)[0].rows == 120


@pytest.mark.parametrize(
    ("sql", "error", "message"),
    [
        ("select * from churn where id < 0", InputError, "The query gave no rows"),
        ("select * from chrun", InputError, 'refused the query: relation "chrun" does not exist'),
        ("select id, * from churn", InputError, "several columns called 'id'"),
        (
            "select *, pg_terminate_backend(pg_backend_pid()) from churn",
            UnavailableError,
            "query was interrupted",
        ),
    ],
)
def test_a_query_that_fails_says_why_and_changes_nothing(home, postgres, sql, error, message):
    content(home, sql=QUERY, connection=postgres)
    before = stored(home)
    with pytest.raises(error, match=message):
        content(home, sql=sql, connection=postgres)
    assert stored(home) == before


def test_a_database_that_cannot_be_reached_is_named_without_its_password(home, tmp_path):
    with pytest.raises(UnavailableError, match=r"query: the connection failed: .*refused") as caught:
        content(home, sql=QUERY, connection=f"postgresql://me:{PASSWORD}@127.0.0.1:{free_port()}/shop")
    assert PASSWORD not in str(caught.value)
    with pytest.raises(InputError, match=r"absent\.db does not exist"):
        content(home, sql=QUERY, connection=f"sqlite:///{tmp_path}/absent.db")


def test_a_part_at_fault_is_named(home, parts):
    FRAME.rename(columns={"spent": "spend"}).to_csv(parts / "part-12.csv", index=False)
    with pytest.raises(
        InputError, match=r"part-12.csv has other columns .* lacks 'spent' and also has 'spend'"
    ):
        content(home, path=parts)
    FRAME.assign(spent=[*range(59), "lots"]).to_csv(parts / "part-12.csv", index=False)
    with pytest.raises(InputError, match=r"part-12.csv, \w+ 61: column 'spent'"):
        content(home, path=parts)
    with pytest.raises(InputError, match="matches no file"):
        content(home, path=parts / "*.xlsx")
    assert not stored(home)


@pytest.mark.slow_fault
@pytest.mark.parametrize("options", [[], ["--no-airflow"]], ids=["airflow", "direct"])
def test_airflow_s_connections_give_the_same_results_and_leave_no_password(
    home, tmp_path, sqlite, postgres, parts, s3, monkeypatch, options
):
    lake = {"conn_type": "aws", "login": "made-up", "password": PASSWORD, "extra": {"endpoint_url": s3}}
    monkeypatch.setenv("AIRFLOW_CONN_LAKE", json.dumps(lake))
    monkeypatch.setenv("AIRFLOW_CONN_WAREHOUSE", postgres.replace("postgresql", "postgres", 1))
    for name in ("AIRFLOW_HOME", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name)
    datasets = [
        {"name": "warehouse", "sql": QUERY, "connection": "warehouse"},
        {"name": "lake", "path": "s3://lake/churn/*.parquet", "connection": "lake"},
        {"name": "sqlite", "sql": QUERY, "connection": "sqlite:///../shop.db"},
        {"name": "glob", "path": "../parts/*.parquet"},
    ]
    study = write_study(tmp_path / "study", datasets=[each | {"target": "label"} for each in datasets])
    done = subprocess.run(
        [sys.executable, "-m", "bench", "run", study, *options], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert rows("SELECT count(DISTINCT dataset), count(DISTINCT job_key) FROM results") == [(4, 2)]
    assert PASSWORD not in done.stdout + done.stderr
    assert not [
        path for path in home.root.rglob("*") if path.is_file() and PASSWORD.encode() in path.read_bytes()
    ]
