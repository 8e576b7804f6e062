"""benchgrid deletes and overwrites only what it wrote."""

import zipfile

import duckdb
import pytest

import bench
from bench._report.folder import write_report
from tests.support.stored_home import command
from tests.support.studies import compute, rows


def test_a_load_and_prune_leave_a_users_files(stored):
    home, old = stored.home, stored.tiny_run
    page = home.report("tiny", old)
    write_report(page, "page", {"tables/ours.csv": b"", "figures/ours.svg": b""})
    names = [".env.tmpl", ".notes.tmp", "records/mine.parquet", f"runs/{old}/notes.txt"]
    own = [home.root / name for name in names] + [page.parent / "tables" / "mine.csv"]
    for path in own:
        path.write_text("mine")
    (home.root / ".cache.tmp").mkdir()
    leftover = home.root / ".0123456789ab.tmp"
    leftover.touch()

    write_report(page, "page", {"tables/other.csv": b""})
    compute(home, stored.tiny)
    command("prune", "--keep=1", "--yes")

    assert [path.read_text() for path in own] == ["mine"] * len(own)
    assert not leftover.exists()
    left = [path for folder in (home.runs / old, page.parent) for path in folder.rglob("*") if path.is_file()]
    assert set(left) == set(own[-2:])
    assert rows("SELECT count(*) FROM predictions") == [(4 * 30 + 2 * 36,)]


def test_export_replaces_only_an_earlier_export(stored, tmp_path):
    (tmp_path / "data.csv").write_text("x,y\n1,a\n")
    (tmp_path / "link.zip").symlink_to(tmp_path / "data.csv")
    with zipfile.ZipFile(tmp_path / "data.zip", "w") as archive:
        archive.writestr("data.csv", "x,y\n1,a\n")
    for name in ("data.csv", "link.zip", "data.zip"):
        before = (tmp_path / name).read_bytes()
        with pytest.raises(bench.InputError, match="not an earlier export"):
            command("export", "tiny", tmp_path / name)
        assert (tmp_path / name).read_bytes() == before

    # As mktemp leaves it.
    (tmp_path / "out.zip").touch()
    for study in ("other", "tiny"):
        command("export", study, tmp_path / "out.zip")
        assert f"study/{study}.yaml" in zipfile.ZipFile(tmp_path / "out.zip").namelist()


def test_a_users_table_in_the_database_outlives_a_rebuild(stored, capsys):
    home = stored.home
    with duckdb.connect(home.database) as database:
        database.execute("CREATE TABLE mine AS SELECT 42; UPDATE about SET layout = 'of an older release'")
    assert rows("SELECT count(*) FROM results") == [(6,)]
    [kept] = home.root.glob("results-kept-*.duckdb")
    assert kept.name in capsys.readouterr().err
    with duckdb.connect(kept) as database:
        assert database.execute("FROM mine").fetchall() == [(42,)]
