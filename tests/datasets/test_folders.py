"""Which files of a folder are read, and which folders are refused."""

import os
import zipfile
from decimal import Decimal

import fsspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from fsspec.implementations.memory import MemoryFileSystem

from bench._datasets.prepare import describe, fetch, fetch_in_detail
from bench._datasets.table import Table
from bench._errors import InputError
from bench._sources import transfer
from bench._sources.errors import TransientError, UnavailableError
from bench._sources.requirements import SplitRequirements
from bench._sources.spec import DatasetSpec


def rows(seed, count=20):
    random = np.random.default_rng(seed)
    return pd.DataFrame({"x": random.normal(size=count).round(4), "label": random.choice(["a", "b"], count)})


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(transfer, "FIRST_PAUSE_SECONDS", 0.001)


@pytest.fixture
def folder(tmp_path):
    """Writes 20 rows into each file that has the name of a table, and a word into the others."""

    def folder(*names):
        for seed, name in enumerate(names):
            (path := tmp_path / "data" / name).parent.mkdir(parents=True, exist_ok=True)
            if path.suffix == ".parquet":
                rows(seed).to_parquet(path)
            else:
                path.write_text(rows(seed).to_csv(index=False) if path.suffix == ".csv" else "word")
        return tmp_path / "data"

    return folder


def prepared(home, path):
    return fetch_in_detail(DatasetSpec(path=path, target="label", keep=["x"]), home)[0]


def test_a_table_is_read_whatever_its_name_starts_with_and_every_other_file_is_named(home, folder):
    tables = ["licensed.csv", "unlicensed.csv", "license.csv", "readme_scores.csv", "licences/2026.csv"]
    others = ["README.md", "LICENSE", "licence.txt", "_SUCCESS", ".part.csv.crc", "study.yaml", ".git/a.csv"]
    got = prepared(home, folder(*tables, *others, "_old.csv", "_archive/2020.csv", "a.csv.bak"))
    assert got.summary.rows == 100
    assert all(repr(name.replace("/a.csv", "/")) in " ".join(got.format) for name in others)
    assert "Skipped '_archive/', '_old.csv', 'a.csv.bak'" in got.summary.notes[0]


def test_an_archive_takes_no_table_for_a_licence(home, tmp_path):
    with zipfile.ZipFile(tmp_path / "both.zip", "w") as archive:
        for name in ("licensed.csv", "unlicensed.csv", "LICENSE.txt"):
            archive.writestr(name, rows(0).to_csv(index=False))
    with pytest.raises(InputError, match=r"one of 'licensed.csv', 'unlicensed.csv'\."):
        prepared(home, tmp_path / "both.zip")


def test_a_partition_may_have_any_name(home, folder):
    path = folder("license_type=a/_my%3Aday=1/0.parquet", "license_type=b/_my%3Aday=2/0.parquet")
    for each in (path, path / "*" / "*" / "*.parquet", path / "**" / "*.parquet", path / "license_type=*"):
        assert prepared(home, each).summary.table_schema.source_names == (
            "x",
            "label",
            "license_type",
            "_my:day",
        )


def test_a_glob_reads_only_what_it_matches(home, folder):
    path = folder("a/1.csv", "a/deeper/2.csv", "b/3.csv", "b/notes.json", "4.csv")
    counts = {"*.csv": 20, "*/*.csv": 40, "**/*.csv": 80, "a*": 40, "a/**": 40, "[b]/?.csv": 20}
    assert {glob: prepared(home, path / glob).summary.rows for glob in counts} == counts
    assert prepared(home, folder("[old]/1.csv") / "[old]/*.csv").summary.rows == 20


def test_a_part_without_rows_is_named_and_one_that_was_cut_off_is_refused(home, folder):
    path = folder("monday.csv")
    (path / "sunday.csv").touch()
    assert prepared(home, path).summary.notes[0] == "Skipped 'sunday.csv', without rows of data."
    for start in (b"", b"PAR"):
        (path / "tuesday.parquet").write_bytes(start)
        with pytest.raises(UnavailableError, match=f"tuesday.parquet has {len(start)} bytes"):
            prepared(home, path)


def test_a_folder_that_spark_is_writing_is_waited_for(home, folder):
    path = folder("part-0.parquet", "_temporary/0/task_1/part-1.parquet")
    for each in (path, path / "*.parquet"):
        with pytest.raises(TransientError, match="is still being written"):
            fetch(DatasetSpec(path=each, target="label"), home)
    assert describe(DatasetSpec(path=path, target="label"), home)[0].content_hash is None

    def commit(line):
        (path / "_temporary/0/task_1/part-1.parquet").rename(path / "part-1.parquet")
        (path / "_SUCCESS").touch()

    assert fetch(DatasetSpec(path=path, target="label"), home, on_progress=commit)[0].rows == 40
    # A later job has begun to append.
    os.utime(path / "_SUCCESS", (0, 0))
    with pytest.raises(TransientError, match="is still being written"):
        fetch(DatasetSpec(path=path, target="label"), home)


def test_links_are_followed_and_give_no_row_twice(home, folder, tmp_path):
    path = folder("2026/a.csv", "../elsewhere/b.csv")
    for name, target in {
        "latest": "2026",
        "more": "../elsewhere",
        "again": ".",
        "0.csv": "2026/a.csv",
    }.items():
        (path / name).symlink_to(target)
    assert prepared(home, path).summary.rows == 40
    (path / "gone.csv").symlink_to("nowhere")
    with pytest.raises(InputError, match=r"gone.csv is a broken link"):
        prepared(home, path)


@pytest.mark.parametrize(
    ("marker", "named"),
    [
        (".hoodie/hoodie.properties", "an Apache Hudi table"),
        ("metadata/00001-ab.metadata.json", "an Apache Iceberg table"),
        ("snapshot/snapshot-1", "an Apache Paimon table"),
        ("_spark_metadata/0", "the output of Spark Structured Streaming"),
        ("_delta_log/00000000000000000000.json", "a Delta table"),
    ],
)
def test_the_files_of_a_table_with_a_log_are_never_read_without_it(home, folder, marker, named):
    table = folder("t/data/day=1/0.parquet", f"t/{marker}") / "t"
    paths = [
        table.parent,
        table / "data",
        table / "data/day=1",
        table / "**/*.parquet",
        table.parent / "*/data",
    ]
    for path in paths if "Delta" in named else [table, *paths]:
        with pytest.raises(InputError, match=f"{table} is {named}"):
            prepared(home, path)


def test_a_transactional_hive_table_is_refused_and_a_folder_called_metadata_is_not(home, folder):
    assert prepared(home, folder("metadata/1.parquet", "snapshot/2.parquet")).summary.rows == 40
    with pytest.raises(InputError, match="is a transactional Hive table"):
        prepared(home, folder("base_0000005/0.parquet", "delta_0000006_0000006_0000/0.parquet"))


def test_a_delta_table_is_read_at_its_newest_version(home, tmp_path):
    deltalake = pytest.importorskip("deltalake")
    path = tmp_path / "my table"
    deltalake.write_deltalake(path, rows(0, 300), configuration={"delta.columnMapping.mode": "name"})
    assert prepared(home, path).summary.rows == 300
    deltalake.write_deltalake(path, rows(1, 200), mode="overwrite")
    got = prepared(home, path)
    assert (got.summary.rows, got.summary.table_schema.source_names) == (200, ("x", "label"))
    assert "at version 1" in got.format[0]
    deltalake.write_deltalake(path, rows(2), mode="append")
    os.remove(deltalake.DeltaTable(path).file_uris()[0])  # noqa: PTH107
    with pytest.raises(InputError, match="cannot be read as a Delta table"):
        prepared(home, path)


class ShorteningStore(MemoryFileSystem):
    """As adlfs, it lists abfss://container@account.dfs.core.windows.net/a as container/a."""

    protocol = "shortening"
    failures = 0

    @classmethod
    def _strip_protocol(cls, path):
        return super()._strip_protocol(path.removeprefix("shortening://").replace("@account.example", ""))

    def ls(self, path, detail=True, **options):
        if path.endswith("day=2") and ShorteningStore.failures:
            ShorteningStore.failures -= 1
            raise ConnectionResetError("The store hung up")
        return super().ls(path, detail, **options)


@pytest.fixture
def store(folder, monkeypatch):
    monkeypatch.setattr(ShorteningStore, "store", {})
    monkeypatch.setattr(ShorteningStore, "pseudo_dirs", [""])
    fsspec.register_implementation("shortening", ShorteningStore, clobber=True)
    path = folder("day=1/0.parquet", "day=2/0.parquet", "_staging/0.parquet")
    ShorteningStore().put(f"{path}/", "/lake/t", recursive=True)
    return "shortening://lake@account.example/t"


def test_a_store_that_shortens_its_urls_keeps_its_partitions(home, store):
    for path in (store, f"{store}/", f"{store}/*/*.parquet"):
        got = prepared(home, path)
        assert (got.summary.rows, got.summary.table_schema.source_names) == (40, ("x", "label", "day"))
    assert prepared(home, f"{store}/day=1/0.parquet").summary.rows == 20


def test_a_folder_that_cannot_be_listed_is_asked_again_and_never_passed_over(home, store, monkeypatch):
    monkeypatch.setattr(ShorteningStore, "failures", 4)
    assert prepared(home, store).summary.rows == 40
    ShorteningStore.failures = 5
    with pytest.raises(UnavailableError, match=r"hung up \(5 attempts\)"):
        prepared(home, store)


@pytest.mark.parametrize(
    "kinds", [(pa.decimal128(38, 0),) * 2, (pa.decimal128(38, 2), pa.int64()), (pa.float64(), pa.uint64())]
)
def test_long_ids_stay_apart_across_parts(home, tmp_path, kinds):
    (path := tmp_path / "parts").mkdir()
    short = [12345678901 + number for number in range(10)]
    for part, (ids, kind) in enumerate(
        zip([short * 4, [*short, *range(2**60, 2**60 + 10)] * 2], kinds, strict=True)
    ):
        column = pa.array(map(Decimal, ids)).cast(kind)
        table = pa.Table.from_pandas(rows(part, 40)).append_column("customer_id", column)
        pq.write_table(table, path / f"{part}.parquet")
    [summary] = fetch(DatasetSpec(path=path, target="label"), home, SplitRequirements(groups="customer_id"))
    assert len(set(Table.read(home.table(summary.content_hash)).set_aside["customer_id"])) == 20


def test_durations_are_seconds_in_whatever_unit_they_are_stored(home, tmp_path):
    (path := tmp_path / "parts").mkdir()
    for unit in ("s", "ns"):
        waits = pd.to_timedelta([1, 2] * 10, "min").as_unit(unit)
        rows(0).assign(wait=waits).to_parquet(path / f"{unit}.parquet")
    table = Table.read(home.table(prepared(home, path).summary.content_hash))
    assert set(table.values[:, 1]) == {60, 120}
