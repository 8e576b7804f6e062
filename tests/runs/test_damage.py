"""A damaged file is named, rebuilt if it can be, and stops nothing else."""

import json
import random
import tarfile
from pathlib import Path

import duckdb
import pyarrow.parquet as pq
import pytest

import bench
from bench._analysis.stored import StoredRun
from bench._errors import DamagedFileError
from bench._store.database import refresh_database
from bench._store.records import read_records, record_files
from tests.support import synthetic
from tests.support.stored_home import command
from tests.support.studies import compute, plan_run, rows, scores


def flip(path, place, bit=0):
    content = bytearray(path.read_bytes())
    content[place] ^= 1 << bit
    path.write_bytes(content)


def record_file_of(stored, run_id):
    return next(path for path in record_files(stored.home) if run_id in str(pq.read_table(path)["run_id"]))


@pytest.mark.parametrize("written_by", ["this release", "format 1"])
def test_no_flipped_bit_changes_a_record(stored, tmp_path, written_by):
    source = record_file_of(stored, stored.tiny_run)
    if written_by == "format 1":
        with tarfile.open(Path(__file__).parents[1] / "store" / "format-1.tar.gz") as archive:
            archive.extractall(tmp_path, filter="data")
        source = max((tmp_path / "home" / "records").iterdir(), key=lambda path: path.stat().st_size)
    content, sound, chance = source.read_bytes(), read_records(source), random.Random(1)
    for _ in range(300):
        (tmp_path / "flipped").write_bytes(content)
        flip(tmp_path / "flipped", chance.randrange(len(content)), chance.randrange(8))
        found = read_records(tmp_path / "flipped")
        assert found is None or found.equals(sound)


def test_a_damaged_record_is_left_out_and_computed_again(stored, capsys):
    before, path = scores(), record_file_of(stored, stored.other_run)
    columns = pq.read_metadata(path).row_group(0).to_dict()["columns"]
    [error] = [column for column in columns if column["path_in_schema"] == "train_seconds"]
    flip(path, error["data_page_offset"] + error["total_compressed_size"] - 2)
    assert rows("SELECT study, count(*) FROM results GROUP BY 1") == [("tiny", 4)]
    assert rows("SELECT DISTINCT study FROM predictions") == [("tiny",)]
    assert f"{path} is damaged" in capsys.readouterr().err
    assert compute(stored.home, stored.folder / "other.yaml", workers=1).to_compute == 2
    assert scores() == before


def test_an_empty_state_is_rebuilt(stored, capsys):
    command("status", "--format=json")
    before = json.loads(capsys.readouterr().out)
    path = stored.home.runs / stored.tiny_run / "state.json"
    path.write_text("")
    command("status", "--format=json")
    printed = capsys.readouterr()
    assert json.loads(printed.out) == before
    assert str(path) in printed.err


@pytest.mark.parametrize("name", ["state.json", "todo.parquet", "work/plan.json"])
def test_a_damaged_run_under_way_does_not_stop_the_next(stored, name):
    home = stored.home
    run_id = plan_run(home, stored.tiny, driver="process:1:gone:never")
    (home.runs / run_id / name).write_text("")
    state = compute(home, stored.tiny)
    assert (state.state, state.run_id > run_id) == ("finished", True)
    assert rows("SELECT count(*) FROM runs WHERE state = 'running'") == [(0,)]


def damage(home, run_id, name, how):
    path = home.runs / run_id / "tables" / f"{name}.parquet"
    if how == "lost":
        path.unlink()
    else:
        flip(path, 100)
    return path


@pytest.mark.parametrize(("name", "how"), [("runs", "lost"), ("run_jobs", "lost"), ("run_jobs", "flipped")])
def test_a_manifest_is_never_restored_from_the_database(stored, capsys, name, how):
    path = damage(stored.home, stored.tiny_run, name, how)
    refresh_database(stored.home)
    assert rows("SELECT DISTINCT study FROM results") == [("other",)]
    assert f"{path} is damaged or missing, so run {stored.tiny_run} is left out" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "how"), [("run_rankings", "flipped"), ("run_choices", "lost"), ("run_no_skill", "lost")]
)
def test_the_report_computes_a_damaged_table_again(stored, capsys, name, how):
    tables = stored.home.runs / stored.tiny_run / "tables"
    before = {path: pq.read_table(path) for path in tables.iterdir()}
    path = damage(stored.home, stored.tiny_run, name, how)
    refresh_database(stored.home)
    assert rows("SELECT count(*) FROM leaderboard") == [(2 if name == "run_no_skill" else 0,)]
    assert f"{path} is damaged or missing" in capsys.readouterr().err
    bench.report("tiny")
    assert all(pq.read_table(path).equals(table) for path, table in before.items())
    assert rows("SELECT count(*) FROM leaderboard") == [(2,)]


def test_lost_alarms_are_not_taken_for_none_and_the_next_run_inherits_them(home):
    worse = synthetic.Study({"a": synthetic.Learner(0.4, code="2")})
    synthetic.add_run(home, synthetic.Study({"a": synthetic.Learner(0.1)}))
    raising = synthetic.add_run(home, worse)
    damage(home, raising, "run_alarms", "lost")
    with pytest.raises(DamagedFileError, match=f"--run {raising}` computes"):
        synthetic.alarms(home, raising)
    [alarm] = StoredRun(home, synthetic.add_run(home, worse)).alarms
    assert alarm.since_run_id == raising
    assert len(synthetic.alarms(home, raising)) == 1


def test_a_run_with_a_damaged_manifest_is_left_out_and_its_results_stay(stored, capsys):
    home, path = stored.home, stored.home.runs / stored.tiny_run / "tables" / "runs.parquet"
    path.write_bytes(path.read_bytes()[:500])
    compute(home, stored.folder / "other.yaml")
    command("prune", "--keep=1", "--yes")
    command("status")
    assert rows("SELECT DISTINCT study FROM results") == [("other",)]
    assert f"{path} is damaged" in capsys.readouterr().err
    assert compute(home, stored.tiny).to_compute == 0


@pytest.mark.parametrize("seen_by_the_system", [True, False])
def test_a_bad_block_in_the_database_is_rebuilt(stored, capsys, seen_by_the_system):
    home, before = stored.home, scores()
    with duckdb.connect(home.database, read_only=True) as database:
        [(size,)] = database.execute("SELECT block_size FROM pragma_database_size()").fetchall()
        [(block,)] = database.execute("SELECT max(block_id) FROM pragma_storage_info('records')").fetchall()
    flip(home.database, 3 * 4096 + block * size + 100)
    if not seen_by_the_system:
        from bench._store.database_file import note_as_readable

        note_as_readable(home)
        with pytest.raises(bench.BenchgridError, match=r"results\.duckdb was damaged"):
            rows("FROM records")
    refresh_database(home)
    assert scores() == before
    assert ("results.duckdb is damaged" in capsys.readouterr().err) == seen_by_the_system


def test_a_damaged_table_is_prepared_again(stored):
    before = {path: path.read_bytes() for path in (stored.home.data / "tables").iterdir()}
    for path in before:
        flip(path, 200)
    for study in ("tiny", "other"):
        bench.plan(stored.folder / f"{study}.yaml")
    assert {path: path.read_bytes() for path in before} == before
