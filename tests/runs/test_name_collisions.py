"""Studies that share a name, or share jobs, do not harm each other."""

import shutil

import pytest

import bench
from bench._analysis_stages import statistics
from bench._notebook.dict_study import as_study_file
from tests.support.stored_home import command
from tests.support.studies import compute, plan_run, rows, troubled, write_study


def study_on(folder, dataset, more=""):
    folder.mkdir(exist_ok=True)
    (folder / "study.yaml").write_text(
        f"datasets: [{dataset}]\nlearners: [lda]\nresampling: {{iterations: 2}}\n{more}"
    )
    return folder / "study.yaml"


def study_with_own_table(folder, step, more=""):
    path = study_on(folder, "{path: data.csv, target: y}", more)
    (folder / "data.csv").write_text("x,y\n" + "".join(f"{n * step % 11},{'ab'[n % 2]}\n" for n in range(40)))
    return path


def runs_of(study):
    return [run for (run,) in rows(f"SELECT run_id FROM runs WHERE study = '{study}' ORDER BY 1")]


def test_an_unrelated_file_of_the_same_stem_is_refused(home, tmp_path):
    first = study_with_own_table(tmp_path / "a", 2)
    plan_run(home, first)
    second = study_with_own_table(tmp_path / "b", 3)
    for arguments in (["run", second, "--no-airflow"], ["report", second], ["prune", second]):
        with pytest.raises(bench.InputError, match=f"already the name of {first}.*name: study-2"):
            command(*arguments)

    assert bench.plan(study_with_own_table(tmp_path / "b", 3, "name: study-2")).study == "study-2"
    # The name is now the user's word for it: a clone whose rows were renewed.
    [warning] = bench.plan(study_with_own_table(tmp_path / "b", 3, "name: study")).warnings[:1]
    assert f"continues the study study of {first}" in warning


def test_a_study_may_be_edited_moved_and_cloned(stored, tmp_path):
    home = stored.home
    compute(home, study_on(tmp_path / "a", "sklearn-wine"))
    compute(home, study_on(tmp_path / "a", "sklearn-iris"))
    shutil.move(tmp_path / "a", tmp_path / "moved")
    assert not bench.plan(tmp_path / "moved" / "study.yaml").warnings
    moved = compute(home, tmp_path / "moved" / "study.yaml").run_id
    clone = compute(home, study_on(tmp_path / "clone", "sklearn-iris, sklearn-wine")).run_id
    command("prune", "--keep=1", "--yes")
    assert runs_of("study") == [moved, clone]


def test_an_unrelated_study_whose_file_is_gone_is_neither_compared_nor_pruned(stored, tmp_path):
    home = stored.home
    first = compute(home, study_on(tmp_path / "a", "{name: data, catalog: sklearn-wine}")).run_id
    shutil.rmtree(tmp_path / "a")
    study = study_on(tmp_path / "b", "{name: data, catalog: sklearn-iris}")
    assert "an earlier study called study" in bench.plan(study).warnings[0]
    second = compute(home, study).run_id
    statistics(home, second)
    assert rows(f"SELECT previous_run_id FROM run_coverage WHERE run_id = '{second}'") == [(None,)]
    command("prune", "--keep=1", "--yes")
    assert runs_of("study") == [first, second]


def test_another_studys_time_outs_change_nothing(stored, tmp_path, monkeypatch):
    home = stored.home
    views = ("results", "predictions", "traces", "scores")

    def shown():
        return [str(rows(f"FROM {view} WHERE study = 'tiny' ORDER BY ALL")) for view in views]

    before = shown()
    settings = {"learners": ["lda", troubled("none")], "job_timeout": 1e-6}
    copy = write_study(tmp_path, name="copy", **settings)
    with monkeypatch.context() as patch:
        # A job that ends between two looks of its supervisor is not timed out.
        patch.setenv("TROUBLED_DELAY_SECONDS", "60")
        compute(home, copy, fresh=True, workers=1, learners=["none"], iterations=1)
    assert rows("SELECT status FROM results WHERE study = 'copy' AND status != 'ok'") == [("timeout",)]
    assert shown() == before

    assert compute(home, stored.tiny, learners=["lda"]).to_compute == 0
    assert shown() == before
    # Until a fresh run has its own results, every view has the earlier ones.
    plan_run(home, stored.tiny, fresh=True)
    command("prune", "--keep=1", "--yes")
    assert shown() == before

    compute(home, write_study(tmp_path, name="third", **settings))
    assert rows("SELECT DISTINCT status FROM results WHERE study = 'third'") == [("ok",)]


def test_studies_in_python_are_one_study_by_their_name_or_else_by_their_data(home):
    for naming, warnings in (({}, 1), ({"name": "mine"}, 0)):
        with as_study_file(home, naming | {"datasets": ["sklearn-iris"], "learners": ["lda"]}) as path:
            plan_run(home, path)
        unrelated = naming | {"datasets": ["sklearn-wine"], "learners": ["lda"]}
        assert len(bench.plan(unrelated).warnings) == warnings
