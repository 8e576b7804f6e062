"""`publish` puts a whole model in place, keeps the one before it, and knows when to do nothing."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

import bench
from bench._model.files import load_model
from bench._model.publishing import publish_choice
from bench._runs.driving import finishing
from bench._runs.outcome import Publication
from bench._runs.state import Run
from tests.support.killing import call_and_kill
from tests.support.studies import compute, write_study


def write_table(folder, seed, *, signal=2.0, is_blank=False):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(300, 2)), columns=["x", "z"])
    table["y"] = signal * table["x"] + random.normal(size=300) > 0
    table.loc[: 200 if is_blank else -1, "z"] = np.nan
    table.to_csv(folder / "t.csv", index=False)


def analysed(home, folder, options=None, **settings):
    usual = {
        "datasets": [{"path": "t.csv", "target": "y"}],
        "learners": ["gaussian_nb", "baseline"],
        "resampling": {"iterations": 5},
        "publish": {"path": "models/m.model"},
        "fail_on_regression": True,
    }
    study = write_study(folder, **usual | settings)
    run_id = compute(home, study, **options or {}).run_id
    finishing.analyse(home, run_id)
    return study, run_id


def publish(home, study, run_id):
    publish_choice(home, study, run_id, lambda line: None)
    return Publication.model_validate_json(Run(home, run_id).publication_path.read_bytes())


@pytest.mark.slow_fault
def test_the_choice_is_fitted_on_the_runs_data_and_the_model_before_it_is_kept(home, tmp_path):
    path = tmp_path / "models" / "m.model"
    write_table(tmp_path, 1)
    study, first = analysed(home, tmp_path)
    (tmp_path / "t.csv").write_text("changed since the run")
    assert publish(home, study, first).model == str(path)
    about = json.loads((path.parent / "m.model.json").read_text())
    assert (about["run_id"], about["learner"], about["rows"]) == (first, "gaussian_nb", 300)
    assert about["score"] == load_model(path).estimate_["score"] < 0.25
    assert "has this model already" in publish(home, study, first).sentence

    old = path.read_bytes()
    write_table(tmp_path, 2)
    _, second = analysed(home, tmp_path)
    assert f"run {second} is newer" in publish(home, study, first).sentence
    publish(home, study, second)
    assert load_model(path).estimate_["run_id"] == second
    assert (path.parent / "m.previous.model").read_bytes() == old
    assert json.loads((path.parent / "m.previous.model.json").read_text()) == about


@pytest.mark.slow_fault
def test_nothing_is_published_that_should_not_be(home, tmp_path):
    def sentence(options=None, **settings):
        published = publish(home, *analysed(home, tmp_path, options, **settings))
        assert published.model is None
        return published.sentence

    write_table(tmp_path, 1)
    assert "only a part" in sentence({"iterations": 2})
    assert "the control, gaussian_nb, stays" in sentence(compare={"control": "gaussian_nb"})
    write_table(tmp_path, 2, is_blank=True)
    assert "an alarm about the data is open" in sentence()
    write_table(tmp_path, 3, signal=0)
    assert "better than guessing" in sentence(name="noise")

    write_table(tmp_path, 1)
    study, run_id = analysed(home, tmp_path, name="edited")
    study.write_text(study.read_text() + "seed: 5\n")
    assert "changed after this run" in publish(home, study, run_id).sentence
    assert not (tmp_path / "models").exists()
    with pytest.raises(bench.InputError, match="is no benchgrid model"):
        publish(home, *analysed(home, tmp_path, name="careless", publish={"path": "t.csv"}))


@pytest.mark.slow_fault
def test_a_kill_at_any_point_leaves_a_whole_model_and_a_retry_keeps_the_old_one(home, tmp_path):
    models, before = tmp_path / "models", tmp_path / "before"
    write_table(tmp_path, 1)
    study, first = analysed(home, tmp_path)
    publish(home, study, first)
    shutil.copytree(models, before)
    write_table(tmp_path, 2)
    _, second = analysed(home, tmp_path)
    changes, seen = 0, set()
    while call_and_kill(changes, publish_choice, home, study, second, print):
        seen.add(load_model(models / "m.model").estimate_["run_id"])
        publish(home, study, second)
        assert load_model(models / "m.model").estimate_["run_id"] == second
        assert json.loads((models / "m.model.json").read_text())["run_id"] == second
        assert (models / "m.previous.model").read_bytes() == (before / "m.model").read_bytes()
        shutil.rmtree(models)
        shutil.copytree(before, models)
        changes += 1
    assert seen == {first, second}


def test_a_study_that_extends_another_does_not_replace_its_model(tmp_path):
    from bench._study.loading import load_study

    base = write_study(tmp_path, publish={"path": "m.model"})
    (tmp_path / "trial.yaml").write_text(f"extends: {base.name}\n")
    assert load_study(tmp_path / "trial.yaml").study.publish is None
