"""What goes to a journal: the table, the paragraph, the bibliography and the export."""

import io
import subprocess
import zipfile

import pandas as pd
import pyarrow.parquet as pq
import pytest
import sklearn

import bench
from bench._home import Home
from bench._runs.housekeeping.archive import export_study, import_study
from bench._store.run_tables import runs_by_study
from tests.paper.test_fair_baselines import FORMS, RANDOM, TREE
from tests.paper.test_protocol import METRICS, PUBLISHED
from tests.support.needs import program
from tests.support.studies import compute, rows, write_study


def compiled(folder):
    """The text of the paper, which must compile without an overfull box or an undefined citation."""
    latex = [program("pdflatex"), "-interaction=nonstopmode", "-halt-on-error", "paper"]
    for command in (latex, [program("bibtex"), "paper"], latex, latex):
        finished = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
        assert finished.returncode == 0, finished.stdout[-2000:]
    assert "Overfull" not in finished.stdout
    assert "undefined" not in finished.stdout
    return " ".join((folder / name).read_text() for name in ("table.tex", "protocol.tex", "references.bib"))


def test_the_papers_files_compile_and_state_the_protocol_as_it_ran(tmp_path, tables):
    (tmp_path / "published.csv").write_text(PUBLISHED.replace("weak", "we_ak & 5% {"))
    datasets = [
        tables["two"] | {"citation": "Müller & Co } (1988) @home", "licence": "CC0"},
        tables["three"],
        tables["number"],
    ]
    study = write_study(
        tmp_path,
        datasets=datasets,
        learners=[TREE | {"forms": FORMS}],
        metric=METRICS,
        tuning=RANDOM,
        seeds=2,
        external_scores={"path": "published.csv", "score": "error", "iteration": 0, "citation": "A survey"},
    )
    report = bench.run(study, iterations=2).report

    text = compiled(report.parent / "paper")
    for stated in (
        "2 of the 6 published splits",
        r"random search~\cite{random-search} with 5 trials and 3 inner folds",
        "2 seeds",
        "AUC for two; log loss for three; RMSE for number",
        "We left out 1 published method",
        r"\midrule Mean rank",
        r"\textbf{10.0}",
    ):
        assert stated in text
    assert (report.parent / "figures/tuning-time.pdf").exists()
    assert len(list(report.parent.glob("figures/convergence-*.svg"))) == 3
    [(last, tuned)] = rows(
        """SELECT (SELECT arg_max(score, evaluation) FROM tuning_curves), score FROM run_rankings
        WHERE learner = 'tree[tuned]' AND family = 'all'"""
    )
    assert last == pytest.approx(tuned)


def everything_in(archive):
    with zipfile.ZipFile(archive) as opened:
        contents = {name: opened.read(name) for name in opened.namelist()}
    return " ".join(
        str(pq.read_table(io.BytesIO(content)).to_pydict()) if name.endswith(".parquet") else content.decode()
        for name, content in contents.items()
    )


@pytest.fixture
def private_study(tmp_path, tables):
    folder = tmp_path / "Secret Lab" / "secret_project"
    folder.mkdir(parents=True)
    for name in ("two.csv", "folds.csv"):
        (tmp_path / name).rename(folder / name)
    (folder / "failing.py").write_text(
        "from sklearn.dummy import DummyClassifier\n\nclass Reader(DummyClassifier):\n"
        "    def fit(self, X, y):\n        open(__file__ + '.weights')\n"
    )
    return write_study(
        folder,
        description="By Private Person",
        datasets=[{"path": str(folder / "two.csv"), "target": "y", "splits": str(folder / "folds.csv")}],
        learners=["lda", "failing.Reader"],
        airflow={"owner": "private-person"},
    )


def test_no_export_shows_a_folder_and_an_anonymous_one_no_name(home, tmp_path, private_study):
    bench.run(private_study)
    runs = runs_by_study(home)["tiny"]
    export_study(home, "tiny", runs, tmp_path / "plain.zip")
    for _ in range(2):
        export_study(home, "tiny", runs, tmp_path / "review.zip", is_anonymous=True)

    plain, anonymous = everything_in(tmp_path / "plain.zip"), everything_in(tmp_path / "review.zip")
    assert "failing.py.weights" in plain
    for folder in (tmp_path.name, "Secret", "secret_project", "/tmp"):
        assert folder not in plain + anonymous
    assert "private" in plain
    assert "private" not in anonymous.lower()
    with zipfile.ZipFile(tmp_path / "review.zip") as archive:
        assert f"scikit-learn=={sklearn.__version__}" in archive.read("requirements.txt").decode()
        exported = pd.read_csv(archive.open("folds/two.csv"))
    folds = pd.read_csv(private_study.with_name("folds.csv"))
    assert ((exported.split_4 == "test") == (folds.repeat_1 == 1)).all()

    other = Home.open(tmp_path / "reviewer")
    folder = import_study(other, tmp_path / "review.zip").folder
    bench.report("tiny", home=other.root)
    scores = "SELECT learner, rank, score FROM leaderboard"
    assert rows(scores, other) == rows(scores)
    private_study.with_name("two.csv").rename(folder / "two.csv")
    answer = bench.run(folder / "tiny.yaml", fresh=True, home=other.root).answer
    assert "Reproduced: 12 jobs computed here scored as in the imported run." in answer


def test_running_an_import_says_what_was_not_reproduced(home, tmp_path, tables):
    settings = {"datasets": [tables["number"]], "learners": [TREE | {"tune": {}}, "baseline"]}
    compute(home, write_study(tmp_path, **settings))
    export_study(home, "tiny", runs_by_study(home)["tiny"], tmp_path / "results.zip")
    other = Home.open(tmp_path / "other")
    import_study(other, tmp_path / "results.zip")
    settings["learners"][0]["params"] = {"max_depth": 1}

    answer = " ".join(bench.run(write_study(tmp_path, **settings), home=other.root).answer)
    assert "Not reproduced: 6 of the 6 jobs computed here scored otherwise" in answer
    assert "(tree). The data, settings or code of 6 jobs differ" in answer
    assert "6 results came from the import and so were not checked" in answer


def test_import_names_the_results_that_the_study_here_does_not_list(home, tmp_path):
    other = Home.open(tmp_path / "other")
    compute(home, write_study(tmp_path, learners=["lda"]))
    compute(other, write_study(tmp_path, learners=["lda", "qda"]))
    export_study(other, "tiny", runs_by_study(other)["tiny"], tmp_path / "results.zip")
    [message] = import_study(home, tmp_path / "results.zip").diagnostics
    assert "results for qda, which your study does not list" in message


def test_a_path_among_hyperparameters_stays_in_an_export_and_stops_an_anonymous_one(home, tmp_path):
    arms = {"use": "troubled.Troubled", "grid": {"trouble": ["/data/a/m.bin", "/data/b/m.bin"]}}
    compute(home, write_study(tmp_path, learners=[arms]))
    runs = runs_by_study(home)["tiny"]
    with pytest.raises(bench.InputError, match="/data/a/m"):
        export_study(home, "tiny", runs, tmp_path / "review.zip", is_anonymous=True)
    assert not (tmp_path / "review.zip").exists()
    export_study(home, "tiny", runs, tmp_path / "plain.zip")
    assert tmp_path.name not in everything_in(tmp_path / "plain.zip")
    other = Home.open(tmp_path / "other")
    folder = import_study(other, tmp_path / "plain.zip").folder
    assert len(rows("SELECT DISTINCT learner FROM results", other)) == 2
    assert bench.plan(folder / "tiny.yaml", home=other.root).finished == 4
