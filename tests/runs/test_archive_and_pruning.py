import json
import zipfile

import pytest

import bench
from bench._home import Home
from bench._runs.housekeeping import pruning
from bench._runs.housekeeping.archive import export_study, import_study
from bench._runs.housekeeping.pruning import plan_pruning
from bench._runs.request import process_driver
from bench._runs.state import Run
from bench._store.run_tables import runs_by_study
from tests.support.stored_home import command
from tests.support.studies import benchgrid, compute, plan_run, rows, scores, troubled, write_study


def export(home, study, path):
    export_study(home, study, runs_by_study(home)[study], path)
    return path


def everything(home):
    names = rows("SELECT name FROM (SHOW TABLES) WHERE name NOT IN ('about', 'loaded_files')", home)
    return {name: str(rows(f"SELECT * FROM {name} ORDER BY ALL", home)) for (name,) in names}


def files(home):
    return {path: path.stat().st_mtime_ns for path in home.root.rglob("*.*") if path.suffix != ".lock"}


def test_an_import_gives_the_same_answers_and_a_second_changes_nothing(home, stored, tmp_path):
    archive = export(stored.home, "tiny", tmp_path / "tiny.zip")
    assert import_study(home, archive).records == 4
    import_study(home, export(stored.home, "other", tmp_path / "other.zip"))
    [(origin,)] = rows("SELECT origin FROM runs WHERE study = 'tiny' LIMIT 1", stored.home)
    folder = origin.removesuffix("tiny.yaml")
    assert everything(home) == {
        name: text.replace(folder, "") for name, text in everything(stored.home).items()
    }
    before = files(home)
    assert import_study(home, archive).records == 0
    assert files(home) == before

    study = home.root / "imported" / "tiny" / "tiny.yaml"
    study.write_text(study.read_text().replace("- lda", "- lda\n- qda"))
    forecast = bench.plan(study, home=home.root)
    assert (forecast.jobs, forecast.finished) == (6, 4)


def test_an_imported_study_is_exported_with_its_modules(home, stored, tmp_path):
    folder = import_study(home, export(stored.home, "tiny", tmp_path / "tiny.zip")).folder
    (folder / "troubled.py").write_text("edited since")
    with zipfile.ZipFile(export(home, "tiny", tmp_path / "again.zip")) as archive:
        assert archive.read("study/troubled.py") == (stored.folder / "troubled.py").read_bytes()


def test_a_newer_export_replaces_files_unless_they_were_edited(home, stored, tmp_path):
    module = stored.folder / "troubled.py"

    def new_version(number):
        study = write_study(
            stored.folder, learners=["lda", troubled("none")], description=f"version {number}"
        )
        module.write_text(f"{module.read_text()}VERSION = {number}\n")
        plan_run(stored.home, study)
        return export(stored.home, "tiny", tmp_path / f"{number}.zip")

    first = export(stored.home, "tiny", tmp_path / "1.zip")
    folder = import_study(home, first).folder
    for archive in (new_version(2), first):
        import_study(home, archive)
        assert "version 2" in (folder / "tiny.yaml").read_text()
        assert "VERSION = 2" in (folder / "troubled.py").read_text()

    (folder / "troubled.py").write_text("my own edit")
    diagnostics = import_study(home, new_version(3)).diagnostics
    assert "version 3" in (folder / "tiny.yaml").read_text()
    assert (folder / "troubled.py").read_text() == "my own edit"
    [beside] = folder.glob("troubled.py.from-*")
    assert beside.read_bytes() == module.read_bytes()
    assert beside.name in diagnostics[-1]


def test_an_unrelated_study_of_the_same_name_is_imported_under_another(home, stored, tmp_path):
    archive = export(stored.home, "tiny", tmp_path / "tiny.zip")
    plan_run(home, write_study(tmp_path, datasets=["sklearn-wine"]))
    with pytest.raises(bench.InputError, match="--name tiny-2"):
        import_study(home, archive)
    folder = import_study(home, archive, "theirs").folder
    assert import_study(home, archive).study == "theirs"
    assert rows("SELECT study, count(*) FROM results GROUP BY 1", home) == [("theirs", 4)]
    forecast = bench.plan(folder / "theirs.yaml", home=home.root)
    assert (forecast.study, forecast.finished) == ("theirs", 4)


@pytest.mark.parametrize(
    ("member", "content", "message"),
    [
        ("benchgrid.json", json.dumps({"format_version": 99, "study": "tiny"}), "format version 99"),
        ("benchgrid.json", json.dumps({"format_version": 1, "study": "../up"}), "no study name"),
        ("records/more.parquet", "cut off", "damaged"),
    ],
)
def test_an_unsound_archive_changes_nothing(home, stored, tmp_path, member, content, message):
    archive = export(stored.home, "tiny", tmp_path / "tiny.zip")
    with zipfile.ZipFile(archive) as sound, zipfile.ZipFile(tmp_path / "bad.zip", "w") as bad:
        for name, text in ({name: sound.read(name) for name in sound.namelist()} | {member: content}).items():
            bad.writestr(name, text)
    with pytest.raises(bench.InputError, match=message):
        import_study(home, tmp_path / "bad.zip")
    assert not files(home)


def test_the_import_command_says_what_it_brought(stored, tmp_path, monkeypatch, capsys):
    command("export", "tiny", tmp_path / "tiny.zip")
    monkeypatch.setenv("BENCHGRID_HOME", str(Home.open(tmp_path / "elsewhere").root))
    command("import", tmp_path / "tiny.zip")
    assert "1 new runs and 4 new results of tiny" in capsys.readouterr().out


def test_prune_shows_what_goes_and_keeps_what_is_in_use(stored):
    home = stored.home
    compute(home, write_study(stored.folder, name="other", datasets=["sklearn-iris"]))
    newest = compute(home, write_study(stored.folder, learners=[troubled("none")])).run_id
    before = scores()
    assert "2 runs and 2 results would go" in benchgrid("prune", "--keep=1", expect=2).stdout
    assert rows("SELECT count(*) FROM records") == [(6,)]
    command("prune", "--keep=1", "--yes")
    assert scores() == before
    assert rows("SELECT count(*) FROM records") == [(4,)]
    assert rows("SELECT run_id FROM runs WHERE study = 'tiny'") == [(newest,)]
    assert len(list(home.runs.iterdir())) == 2
    assert not pruning.plan_pruning(home, 1, []).runs


def test_prune_leaves_a_run_that_is_still_being_analysed(stored):
    compute(stored.home, stored.tiny)
    with Run(stored.home, stored.tiny_run).lease.held_by(process_driver()):
        assert stored.tiny_run not in plan_pruning(stored.home, 1, ()).runs
    assert stored.tiny_run in plan_pruning(stored.home, 1, ()).runs
