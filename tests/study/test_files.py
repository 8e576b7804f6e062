import pytest

import bench
from bench._cluster.settings import load_cluster
from bench._study.loading import load_study
from tests.support.studies import write_study

PLAIN = "description: café\ndatasets: [sklearn-iris]\nlearners: [lda]\n"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"variant": ["pca"]}, "Did you mean 'variants'"),
        ({"learners": ["randomforrest"]}, "Did you mean 'randomForest'"),
        ({"datasets": ["irs"]}, "Did you mean 'iris'"),
        ({"variants": ["pac"]}, "Did you mean 'pca'"),
        ({"resampling": {"iteration": 3}}, "resampling.*Did you mean 'iterations'"),
        ({"resampling": {"kind": "cv", "iterations": 3}}, "iterations does not apply to kind cv"),
        ({"resampling": {"kind": "predefined"}}, "needs `column`"),
        ({"tuning": {"tuner": "krigging"}}, "tuner.*kriging"),
        ({"learners": ["lda", "lda"]}, "2 entries are called 'lda'"),
        ({"learners": []}, "learners: needs at least one"),
        ({"learners": [{"use": "rpart", "params": {"minsplt": 3}}]}, "Did you mean 'minsplit'"),
        ({"learners": [{"use": "knn", "params": {"weights": "far"}}]}, "knn.*'weights' parameter"),
        ({"learners": [{"use": "knn", "tune": {"p": {"low": 3, "high": 1}}}]}, "must be below"),
        ({"learners": ["sklearn.svm.SVR"]}, "it is a regressor, and the task is classification"),
        ({"learners": ["absent.Thing"]}, "beside the study file"),
        ({"job_timeout": "soon"}, "job_timeout"),
        ({"schedule": "0 0 31 2 *"}, "would never run"),
        ({"schedule": "@weakly"}, "Did you mean '@weekly'"),
        ({"resampling": {"iterations": 10**9}}, "the limit is 2,000,000"),
        ({"name": "../up"}, "name"),
    ],
    ids=str,
)
def test_a_mistake_names_the_file_the_field_and_the_fix(tmp_path, settings, message):
    path = write_study(tmp_path / "studies", **settings)
    with pytest.raises(bench.InputError, match=message) as raised:
        bench.plan(path)
    assert path.name in str(raised.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "key: value"),
        ("- a", "key: value"),
        ("a: [1", "line"),
        ("name:\xa0a\nseed: 1", "no-break spaces"),
        (PLAIN + "learners: [qda]", "learners.*twice"),
    ],
)
def test_a_file_that_is_no_study_is_refused(tmp_path, text, message):
    (tmp_path / "study.yaml").write_text(text)
    with pytest.raises(bench.InputError, match=message):
        bench.plan(tmp_path / "study.yaml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_study_reads_alike_however_an_editor_saved_it(tmp_path, encoding):
    (tmp_path / "study.yaml").write_text(PLAIN, encoding=encoding, newline="\r\n")
    assert load_study(tmp_path / "study.yaml").study.description == "café"


def test_a_key_without_a_value_means_its_default(tmp_path):
    (tmp_path / "study.yaml").write_text(PLAIN + "tuning:\n  # folds: 5\nvariants:\n")
    study = load_study(tmp_path / "study.yaml").study
    assert (study.tuning.folds, study.variants) == (3, ("none",))


def test_the_papers_studies_are_planned_without_a_download(home, tmp_path):
    assert [bench.plan(name).jobs for name in ("bischl", "sethia")] == [67_200, 100]
    assert not list(home.data.rglob("*.*"))
    (tmp_path / "more.yaml").write_text("extends: bischl\ndatasets: [sklearn-wine]")
    assert bench.plan(tmp_path / "more.yaml").jobs == 69_120


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("workdir: /x\npartion: a", "Did you mean 'partition'"),
        ("workdir: x", "must start with /"),
        ("workdir: /x\nmemory: lots", "500M or 4G"),
        ("workdir: /x\nssh: a\nssh_connection: b", "either ssh or"),
    ],
)
def test_a_mistake_in_a_cluster_file_is_named(home, text, message):
    home.clusters.mkdir()
    (home.clusters / "hpc.yaml").write_text(text)
    with pytest.raises(bench.InputError, match=f"hpc.yaml.*{message}"):
        load_cluster(home, "hpc")


@pytest.mark.parametrize(("written", "seconds"), [("4h", 14400), ("1:30:00", 5400), ("1-00:00:00", 86400)])
def test_a_time_limit_may_be_written_as_slurm_does(home, written, seconds):
    home.clusters.mkdir()
    (home.clusters / "hpc.yaml").write_text(f"workdir: /x\ntime_limit: {written}")
    assert load_cluster(home, "hpc").time_limit == seconds
