"""Parts of a folder that are unfinished, copied, stray or at odds, and codes that are stored as text."""

import shutil
import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import pytest

from bench._datasets.prepare import fetch_in_detail
from bench._errors import InputError
from bench._sources import queries
from bench._sources.spec import DatasetSpec
from tests.datasets.conftest import Read


def rows(seed, count=40, **columns):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": random.integers(10**6, size=count), "label": random.choice(["a", "b"], count)})
    return frame.assign(**{name: np.resize(np.array(each), count) for name, each in columns.items()})


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "data"


@pytest.fixture
def write(folder):
    def write(name, frame, **options):
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        writers = {".parquet": frame.to_parquet, ".xlsx": frame.to_excel}
        writers.get(path.suffix, frame.to_csv)(path, index=False, **options)

    return write


@pytest.fixture
def table(home, folder):
    def table(**settings):
        source = {} if "sql" in settings else {"path": folder}
        spec = DatasetSpec(**source | {"target": "label", "keep": ["x"]} | settings)
        return Read(fetch_in_detail(spec, home)[0], home)

    return table


def test_unfinished_files_are_skipped_with_a_note(write, table):
    endings = [
        "_COPYING_",
        "part",
        "filepart",
        "crdownload",
        "inprogress",
        "inprogress.7f-3a",
        "partial",
        "tmp",
    ]
    unfinished = [f"c.csv.{ending}" for ending in endings]
    # Dask calls its finished parts 0.part and 1.part.
    for seed, name in enumerate(["a.part.csv", "0.part", "d.csv.download/d.csv", *unfinished]):
        write(name, rows(seed))
    got = table()
    assert (got.summary.rows, got.prepared.format[0]) == (80, "2 files: '0.part', 'a.part.csv'.")
    [note] = [note for note in got.summary.notes if "still being written" in note]
    assert all(repr(name) in note for name in [*unfinished, "d.csv.download/"])


@pytest.mark.parametrize("name", ["b.csv.gz", "b (1).csv", "backup/b.csv", "other.parquet", "other.xlsx"])
def test_a_copy_is_named_whatever_its_name_format_and_order(write, table, name):
    write("a.csv", rows(0, price=[0.5]))
    write("b.csv", rows(1, price=[1.25, None, 3]))
    assert not table().warnings
    write(name, rows(1, price=[1.25, None, 3]).iloc[::-1, ::-1])
    assert f"{name!r} has the same 40 rows as 'b.csv'." in table().warnings
    kept = table(duplicates="keep")
    assert "repeat the rows" in kept.notes
    assert "repeat the rows" not in kept.warnings


def test_parts_that_overlap_are_named(write, table):
    write("monday.csv", rows(0))
    write("week.csv", pd.concat([rows(0)[:35], rows(1)]))
    assert "'monday.csv' shares 35 rows with 'week.csv'" in table().warnings


@pytest.mark.parametrize("levels", [2, 10, 40, 200])
def test_rows_that_recur_by_chance_are_no_copies(write, table, levels):
    for seed in range(12):
        write(f"{seed}.csv", rows(seed, 20 + 30 * seed).assign(x=lambda frame: frame["x"] % levels))
    assert "repeat the rows" not in table().warnings


@pytest.mark.parametrize("other", ["a.parquet", "a.xlsx", "a.csv", "z.parquet"])
def test_one_part_s_decimal_mark_says_nothing_of_another_kind_of_file(write, table, other):
    write(other, rows(0, price=[1101.5, 2.25]))
    write("b.csv", rows(1, price=["1.101", "2.500"]), sep=";")
    with pytest.raises(InputError, match=r"b.csv, line 2: '1.101' .* may have decimals"):
        table()
    assert set(table(decimal="point").column("price")) == {1101.5, 2.25, 1.101, 2.5}
    write("c.csv", rows(2, price=["0,5", "1.200,25"]), sep=";")
    assert set(table().column("price")) == {1101.5, 2.25, 1101, 2500, 0.5, 1200.25}


@pytest.mark.parametrize("other", ["a.parquet", "a.xlsx"])
def test_a_stated_decimal_comma_leaves_stored_numbers_alone(write, table, other):
    write(other, rows(0, price=[1.125, 2.0]))
    write("b.csv", rows(1, price=["1.101", "NA"]), sep=";")
    assert set(table(decimal="comma").column("price")) == {1.125, 2, 1101, None}


@pytest.mark.parametrize("words", [(0, 1), (0.0, 1.0), ("f", "t"), ("No", "Yes"), ("FALSE", "TRUE")])
def test_booleans_in_other_words_are_the_same_classes(write, table, words):
    write("a.parquet", rows(0, label=[False, True], member=[True, False, False, False]))
    write("b.csv", rows(1, label=[words[0], *[words[1]] * 3], member=words[:1]))
    got = table()
    assert {label.title(): size for label, size in got.summary.class_counts.items()} == {
        "False": 30,
        "True": 50,
    }
    assert got.column("member").count("False") == 70


def test_a_target_of_numbers_here_and_words_there_is_refused(write, table):
    write("a.csv", rows(0, label=[1, 2]))
    write("b.csv", rows(1, label=["cat", "dog"]))
    with pytest.raises(InputError, match=r"'1', '2' in .*a.csv, but words such as 'cat', 'dog' in .*b.csv"):
        table()
    assert table(classes={"cat": ["1", "cat"], "dog": ["2", "dog"]}).summary.class_counts == {
        "cat": 40,
        "dog": 40,
    }


def test_a_file_must_agree_with_its_partition(write, table):
    write("store=01/day=2026-01-05/a.parquet", rows(0, store=[1], day=[np.datetime64("2026-01-05T08:30:00")]))
    write("store=2/day=2026-01-06/a.csv", rows(1, store=[2.0], day=["2026-01-06"]))
    assert table().summary.rows == 80
    write("store=3/day=2026-01-06/a.csv", rows(2, store=[3, 7], day=["2026-01-06"]))
    with pytest.raises(InputError, match=r"a.csv, line 3: column 'store' is '7', but .* says store=3"):
        table()
    assert table(drop=["store"]).summary.rows == 120


@pytest.mark.parametrize("target", ["lake/day=1", "lake/day=1/0.parquet"])
def test_a_link_into_a_delta_table_is_refused(write, table, folder, tmp_path, target):
    write("../lake/day=1/0.parquet", rows(0))
    write("../lake/_delta_log/00000000000000000000.json", rows(0))
    (folder / "link").symlink_to(tmp_path / target)
    for path in (folder, folder / "*", *[folder / "link"] * (tmp_path / target).is_dir()):
        with pytest.raises(InputError, match=f"{tmp_path}/lake is a Delta table"):
            table(path=path)


@pytest.mark.parametrize("text", ["2024-01-01 12:00 started\n2024-01-01 12:01 done\n", "at,step\n1,a\n2,b\n"])
def test_a_stray_file_is_named_with_the_ways_to_leave_it_out(write, table, folder, text):
    write("monday.csv", rows(0))
    (folder / "export.log").write_text(text)
    with pytest.raises(InputError, match=r"If export.log is no part .* move it .* glob such as `\*.csv`"):
        table()


@pytest.mark.parametrize(("module", "scheme"), [(sqlite3, "sqlite"), (duckdb, "duckdb")])
def test_a_database_file_under_path_is_pointed_to_sql(table, tmp_path, module, scheme):
    with closing(module.connect(tmp_path / "shop.db")) as database:
        database.execute("create table t (x integer)")
    with pytest.raises(InputError, match=f'sql: .* connection: "{scheme}:///{tmp_path}/shop.db"'):
        table(path=tmp_path / "shop.db")


@pytest.fixture(params=["query", "file", "parts", "partitions", "delta"])
def stored(request, write, table, folder, monkeypatch):
    """Reads a frame from a source with types. No batch or part has two codes that are one number."""
    monkeypatch.setattr(queries, "_FIRST_BATCH_ROWS", 1)
    monkeypatch.setattr(queries, "_BATCH_CELLS", 1)

    def stored(frame, **settings):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        if request.param == "query":
            with closing(sqlite3.connect(folder / "shop.db")) as database:
                frame.to_sql("t", database, index=False)
            return table(sql="select * from t", connection=f"sqlite:///{folder}/shop.db", **settings)
        if request.param == "file":
            write("t.parquet", frame)
            return table(path=folder / "t.parquet", **settings)
        if request.param == "delta":
            pytest.importorskip("deltalake").write_deltalake(folder, frame)
        elif request.param == "partitions":
            frame.to_parquet(folder, partition_cols=["code"], index=False)
        else:
            for code, part in frame.groupby("code"):
                write(f"{code}.parquet", part)
        return table(**settings)

    return stored


def test_text_codes_that_are_equal_as_numbers_stay_apart(stored):
    for codes in (["2.1", "2.10", "2.2"], ["250", "250.0", "250.00"]):
        got = stored(rows(0, 30, code=codes))
        assert set(got.column("code")) == set(codes)
        assert f"{codes[0]!r} and {codes[1]!r} would be one number" in got.notes
    assert set(stored(rows(0, 30, code=["2.1", "2.10", "2.2"]), numeric=["code"]).column("code")) == {
        2.1,
        2.2,
    }
    assert set(stored(rows(0, 30, code=["2.1", "2.20"])).column("code")) == {2.1, 2.2}


def test_a_target_of_such_codes_has_a_class_for_each(write, table):
    codes = [f"2.{minor}" for minor in range(25)]
    write("t.parquet", rows(0, 250, label=codes))
    assert table().summary.class_counts == dict.fromkeys(codes, 10)
