import shutil

import pandas as pd
import pytest

import bench
from bench._datasets.prepare import fetch
from bench._home import Home
from bench._runs.housekeeping.archive import export_study, import_study
from bench._study.loading import load_study
from tests.support.studies import compute, rows, troubled, write_study

TABLE = "x,y\n" + "".join(f"{row % 7 + row % 2},{'ab'[row % 2]}\n" for row in range(40))


@pytest.fixture
def chain(tmp_path):
    """Three files in three folders. The first brings a table and a module."""
    own = {"datasets": [{"path": "data.csv", "target": "y"}], "learners": [troubled("none")]}
    write_study(tmp_path / "team", name="base", description="Shared", seed=5, **own)
    (tmp_path / "team" / "data.csv").write_text(TABLE)
    (tmp_path / "mine" / "deep").mkdir(parents=True)
    (tmp_path / "mine" / "middle.yaml").write_text("extends: ../team/base.yaml\nlearners: [lda]\nseed: 6")
    top = tmp_path / "mine" / "deep" / "top.yaml"
    top.write_text("extends: ../middle.yaml\ndatasets:\nlearners: [naiveBayes]")
    return top


def test_a_chain_adds_up_and_its_export_needs_none_of_the_files(home, chain, tmp_path):
    study = load_study(chain).study
    assert (study.name, study.description, study.seed) == ("top", "", 6)
    assert [each.name for each in study.learners] == ["none", "lda", "naiveBayes"]
    run_id = compute(home, chain).run_id
    assert rows("SELECT status, count(*) FROM results GROUP BY 1") == [("ok", 6)]

    export_study(home, "top", [run_id], tmp_path / "top.zip")
    shutil.rmtree(tmp_path / "team")
    shutil.rmtree(tmp_path / "mine")
    other = Home.open(tmp_path / "other")
    imported = import_study(other, tmp_path / "top.zip").folder / "top.yaml"
    [dataset] = load_study(imported).study.datasets
    dataset.path.parent.mkdir()
    dataset.path.write_text(TABLE)
    assert bench.plan(imported, home=other.root).finished == 6


def test_two_modules_of_one_name_are_refused_unless_they_are_the_same(chain, tmp_path):
    shutil.copy(tmp_path / "team" / "troubled.py", chain.parent)
    assert bench.plan(chain).jobs == 6
    with (chain.parent / "troubled.py").open("a") as source:
        source.write("CHANGED = True\n")
    with pytest.raises(bench.InputError, match="different modules of one name"):
        bench.plan(chain)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "extends: ../mine/deep/top.yaml",
            "circle: .*top.yaml -> .*middle.yaml -> .*base.yaml -> .*top.yaml",
        ),
        ("extends: base.yaml", "circle"),
        ("extends: gone.yaml", r"base\.yaml: extends: there is no file .*gone\.yaml"),
        ("extends: quikstart", "Did you mean 'quickstart'"),
        ("extends: [a.yaml, b.yaml]", "expected one"),
        ("datasets: [sklearn-iris]\nsed: 1", r"with .*base\.yaml.*Did you mean 'seed'"),
        ("datasets: [", r"base\.yaml, line 1"),
    ],
)
def test_a_mistake_in_a_chain_names_the_file(chain, tmp_path, text, message):
    (tmp_path / "team" / "base.yaml").write_text(text)
    with pytest.raises(bench.InputError, match=message):
        load_study(chain)


@pytest.mark.parametrize("url", ["sqlite:///shop.db", "sqlite:///file:shop.db?mode=ro&uri=true"])
def test_a_base_s_database_file_lies_beside_the_base(home, chain, tmp_path, url):
    for folder, count in ((tmp_path / "team", 40), (chain.parent, 10)):
        table = pd.read_csv(tmp_path / "team" / "data.csv")[:count]
        table.to_sql("t", f"sqlite:///{folder}/shop.db", index=False)
    entry = {"sql": "select * from t", "connection": url, "target": "y"}
    write_study(tmp_path / "team", name="base", datasets=[entry], learners=["rpart"])
    [dataset] = load_study(chain).study.datasets
    assert fetch(dataset, home)[0].rows == 40
