"""What a release stored must open in every later one. The archives are never made again."""

import tarfile
from pathlib import Path

import pytest
import yaml
from sklearn.metrics import matthews_corrcoef

import bench
from bench._home import Home
from bench._publishing.kept_models import kept_models
from bench._runs.housekeeping.archive import import_study
from bench._store.run_tables import runs_by_study
from bench._yaml import as_yaml, parse_yaml
from tests.support.studies import rows


def unpacked(version, folder):
    with tarfile.open(Path(__file__).with_name(f"format-{version}.tar.gz")) as archive:
        archive.extractall(folder / "released", filter="data")
    return folder / "released"


@pytest.fixture
def released(tmp_path):
    return unpacked(1, tmp_path)


def opened(saved, source, empty_home):
    """The saved home itself, or the empty one with the saved export in it."""
    if source == "home":
        return Home.open(saved / "home")
    import_study(empty_home, saved / "export.zip")
    return empty_home


def assert_whole(home, mean_error=0.272222):
    [(jobs, failures, error)] = rows("SELECT count(*), count(message), avg(error) FROM results", home)
    assert (jobs, failures, error) == (12, 4, pytest.approx(mean_error, abs=1e-6))
    counts = [rows(f"SELECT count(*) FROM {view}", home) for view in ("predictions", "traces", "leaderboard")]
    assert counts == [[(360,)], [(24,)], [(6,)]]


def test_a_home_opens_and_its_results_are_reused(released):
    home = Home.open(released / "home")
    assert_whole(home)
    study = home.studies / "released.yaml"
    study.write_text(study.read_text() + "reuse: any-version\n")
    assert bench.run("released", home=home.root).computed == 0


def test_an_export_imports(home, released):
    import_study(home, released / "export.zip")
    assert_whole(home)


@pytest.mark.parametrize("source", ["home", "export"])
def test_older_results_get_the_newer_metrics_from_their_predictions(home, released, source):
    home = opened(released, source, home)
    found = dict(rows("SELECT job_key, value FROM scores WHERE metric = 'mcc'", home))
    predictions = bench.sql("FROM predictions", home=home.root).groupby("job_key")
    expected = {key: matthews_corrcoef(job["truth"], job["predicted"]) for key, job in predictions}
    assert len(expected) == 12
    assert found == pytest.approx(expected)


@pytest.mark.parametrize("source", ["home", "export"])
def test_format_2_opens_with_its_metric_its_steps_and_its_verdicts(home, tmp_path, source):
    saved = unpacked(2, tmp_path)
    home = opened(saved, source, home)
    assert_whole(home, mean_error=0.263889)
    costs = rows("SELECT count(*), avg(value) FROM scores WHERE metric = 'cost'", home)
    assert costs == [(12, pytest.approx(0.488889, abs=1e-6))]
    assert rows("SELECT DISTINCT learner, metric FROM leaderboard WHERE rank = 1", home) == [("lda", "cost")]
    study = saved / "home" / "studies" / "released.yaml"
    # A cost now brings a decision rule, which is another method. The changelog's step keeps the earlier one.
    settings = yaml.safe_load(study.read_text()) | {"reuse": "any-version"}
    entries = [{"use": each} if isinstance(each, str) else each for each in settings["learners"]]
    study.write_text(
        yaml.safe_dump(settings | {"learners": [each | {"threshold": False} for each in entries]})
    )
    assert bench.plan(study, home=home.root).finished == 12


@pytest.mark.parametrize("source", ["home", "export"])
def test_format_3_opens_with_both_tasks_its_choice_and_its_explanations(home, tmp_path, source):
    saved = unpacked(3, tmp_path)
    home = opened(saved, source, home)
    counts = {"results": 12, "predictions": 480, "importances": 12, "subgroup_scores": 18}
    counts |= {"learning_curves": 12, "period_scores": 12, "control_tests": 6}
    assert {view: rows(f"SELECT count(*) FROM {view}", home)[0][0] for view in counts} == counts
    means = "SELECT dataset, avg(value) FROM scores WHERE metric IN ('mae', 'balanced_accuracy') GROUP BY 1"
    assert dict(rows(means, home)) == pytest.approx({"prices": 0.897856, "sales": 0.749899}, abs=1e-6)
    assert rows("SELECT learner, reason FROM choices", home) == [("elastic_net", "control_stays")]
    assert rows("SELECT count(threshold) FROM results", home) == [(6,)]
    study = saved / "home" / "studies" / "released.yaml"
    _edit_datasets(study, encode="plain")
    result = bench.run(study, home=home.root)
    assert (result.computed, "relies most on 'size'" in " ".join(result.answer)) == (4, True)
    # These are the ensemble's, which the example holds in an older revision.
    records = dict(rows("SELECT learner, count(DISTINCT job_key) FROM history GROUP BY 1", home))
    assert records == {"elastic_net": 4, "randomForest": 4, "ensemble": 8}


def _edit_datasets(path, **settings):
    study = parse_yaml(path.read_bytes(), path)
    datasets = [each | settings for each in study["datasets"]]
    path.write_text(as_yaml(study | {"datasets": datasets, "reuse": "any-version"}))


@pytest.mark.parametrize("encode", ["plain", "auto"])
def test_a_weekly_study_of_format_3_keeps_its_alarm_and_its_model(encode, tmp_path):
    saved = unpacked("3-weekly", tmp_path)
    home = Home.open(saved / "home")
    _edit_datasets(home.studies / "eta.yaml", encode=encode)
    old = (home.studies / "eta.model").read_bytes()
    [(since,)] = rows("SELECT since_run_id FROM alarms", home)
    assert bench.run("eta", home=home.root, workers=1).computed == 0 or encode == "auto"
    assert rows("SELECT kind, feature, since_run_id FROM alarms", home) == [("blank", "rain", since)]
    (saved / "repaired.csv").replace(home.studies / "deliveries.csv")
    bench.run("eta", home=home.root, workers=1)
    assert rows("SELECT outcome FROM publications", home) == [("alarm",), ("published",)]
    assert (home.studies / "eta.previous.model").read_bytes() == old


@pytest.mark.parametrize("source", ["home", "export"])
def test_format_4_opens_with_its_forms_seeds_published_scores_and_model(home, tmp_path, source):
    saved = unpacked(4, tmp_path)
    home = opened(saved, source, home)
    counts = {"results": 12, "predictions": 1500, "traces": 12, "leaderboard": 5, "external_scores": 5}
    counts |= {"seed_spreads": 3, "tuning_curves": 3, "columns": 7, "publications": 1, "run_acceptances": 1}
    assert {view: rows(f"SELECT count(*) FROM {view}", home)[0][0] for view in counts} == counts
    assert rows("SELECT avg(value) FROM scores WHERE metric = 'rmse'", home) == [(pytest.approx(4.976572),)]
    kept = kept_models(home, runs_by_study(home)["released"])
    assert [model.label for model in kept] == ["elastic_net[ensembled]"] * (source == "home")
    study = saved / "home" / "studies" / "released.yaml"
    _edit_datasets(study)
    assert bench.plan(study, home=home.root).finished == 12
