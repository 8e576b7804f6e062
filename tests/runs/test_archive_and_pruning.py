import json
import zipfile

import pytest

import bench
from bench._home import Home
from bench._runs.driving import finishing
from bench._runs.housekeeping import pruning
from bench._runs.housekeeping.archive import import_study
from tests.support.studies import benchgrid, compute, rows, scores, troubled, write_study


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported")
    home = Home.open(folder / "home")
    study = write_study(folder, learners=["rpart", troubled("none")])
    finishing.analyse(home, compute(home, study).run_id)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BENCHGRID_HOME", str(home.root))
        benchgrid("export", "tiny", folder / "tiny.zip")
    return home, folder / "tiny.zip"


def everything(home):
    names = rows("SELECT name FROM (SHOW TABLES) WHERE name NOT IN ('about', 'loaded_files')", home)
    return {name: str(rows(f"SELECT * FROM {name} ORDER BY ALL", home)) for (name,) in names}


def files(home):
    return {path: path.stat().st_mtime_ns for path in home.root.rglob("*.*") if path.suffix != ".lock"}


def test_an_import_gives_the_same_answers_and_a_second_changes_nothing(home, exported):
    source, archive = exported
    assert "4 new results" in benchgrid("import", archive).stdout
    assert everything(home) == everything(source)
    before = files(home)
    assert import_study(home, archive).records == 0
    assert files(home) == before

    study = home.root / "imported" / "tiny" / "tiny.yaml"
    study.write_text(study.read_text().replace("- rpart", "- rpart\n- lda"))
    state = compute(home, study)
    assert (state.jobs, state.to_compute) == (6, 2)


@pytest.mark.parametrize(
    ("member", "content", "message"),
    [
        ("benchgrid.json", json.dumps({"format_version": 99, "study": "tiny"}), "format version 99"),
        ("benchgrid.json", json.dumps({"format_version": 1, "study": "../up"}), "no study name"),
        ("records/more.parquet", "cut off", "damaged"),
    ],
)
def test_an_unsound_archive_changes_nothing(home, exported, tmp_path, member, content, message):
    with zipfile.ZipFile(exported[1]) as sound, zipfile.ZipFile(tmp_path / "bad.zip", "w") as bad:
        for name, text in ({name: sound.read(name) for name in sound.namelist()} | {member: content}).items():
            bad.writestr(name, text)
    with pytest.raises(bench.InputError, match=message):
        import_study(home, tmp_path / "bad.zip")
    assert not files(home)


def test_prune_shows_what_goes_and_keeps_what_is_in_use(home, tmp_path):
    compute(home, write_study(tmp_path, name="other", learners=["qda"]))
    compute(home, write_study(tmp_path, learners=["lda", "qda", "naiveBayes"]))
    newest = compute(home, write_study(tmp_path)).run_id
    before = scores()
    assert "1 runs and 2 results would go" in benchgrid("prune", "--keep=1", expect=2).stdout
    assert rows("SELECT count(*) FROM records") == [(6,)]
    benchgrid("prune", "--keep=1", "--yes")
    assert scores() == before
    assert rows("SELECT count(*) FROM records") == [(4,)]
    assert rows("SELECT run_id FROM runs WHERE study = 'tiny'") == [(newest,)]
    assert not pruning.what_goes(home, 1, []).runs
