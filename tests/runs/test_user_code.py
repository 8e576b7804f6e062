"""A result is reused only while the user's code, and all that it read, are as they were."""

import sys
from importlib import metadata
from importlib.util import spec_from_file_location

import pytest

from bench._study.user_code import trace_imports
from bench._worker.environment import installed_versions
from tests.support.studies import compute, rows, write_study

READER = """
from pathlib import Path
from sklearn.naive_bayes import GaussianNB

BESIDE = float(Path(__file__).with_name("beside.txt").read_text())

class Reader(GaussianNB):
    def fit(self, X, y):
        folder = Path({folder!r})
        self.var_smoothing = BESIDE * float((folder / "else" f"where.txt").read_text())
        with (folder / "logs" / "fits").open("a") as log:
            log.write("fitted")
        return super().fit(X, y)
"""


def test_a_file_that_own_code_reads_counts_and_one_that_it_writes_does_not(home, tmp_path):
    study = write_study(tmp_path, learners=["gaussian_nb", "reader.Reader"], resampling={"iterations": 1})
    (tmp_path / "reader.py").write_text(READER.format(folder=str(tmp_path)))
    (tmp_path / "logs").mkdir()
    for name in ("beside.txt", "elsewhere.txt"):
        (tmp_path / name).write_text("0.1")

    def computed():
        state = compute(home, study)
        assert (state.state, state.failed) == ("finished", 0), state.message
        return state.to_compute

    assert (computed(), computed()) == (2, 0)
    (tmp_path / "elsewhere.txt").write_text("0.2")
    assert computed() == 1
    (tmp_path / "elsewhere.txt").write_text("0.1")
    assert computed() == 0
    before = trace_imports(["reader.Reader"], [tmp_path])
    (tmp_path / "beside.txt").write_text("0.3")
    assert set(before.files) == {"reader.py", "beside.txt"}
    assert trace_imports(["reader.Reader"], [tmp_path]).hash() != before.hash()


@pytest.mark.parametrize(
    ("read", "computed_while_absent"),
    [("float(open(PATH).read())", 0), ("float(numpy.loadtxt(PATH))", 1)],
    ids=["opened", "checked first"],
)
def test_a_job_that_failed_for_a_missing_file_runs_again_once_it_exists(
    home, tmp_path, read, computed_while_absent
):
    (tmp_path / "reader.py").write_text(
        f"import numpy\nfrom sklearn.naive_bayes import GaussianNB\nPATH = '{tmp_path}/smoothing'\n"
        "class Reader(GaussianNB):\n"
        "    def fit(self, X, y):\n"
        f"        self.var_smoothing = {read}\n"
        "        return super().fit(X, y)\n"
    )
    study = write_study(tmp_path, learners=["reader.Reader"], resampling={"iterations": 1})
    assert compute(home, study).failed == 1
    assert compute(home, study).to_compute == computed_while_absent
    (tmp_path / "smoothing").write_text("0.1")
    assert compute(home, study).to_compute == 1
    assert rows("SELECT status FROM results") == [("ok",)]
    assert compute(home, study).to_compute == 0


def test_a_file_that_the_studys_metric_reads_counts_too(home, tmp_path):
    read = f"float(open('{tmp_path}/price').read())"
    (tmp_path / "priced.py").write_text(f"def cost(truth, said):\n    return {read} + (truth != said).mean()")
    study = write_study(tmp_path, metric={"use": "priced.cost", "higher_is_better": False})
    for price in (10, 20):
        (tmp_path / "price").write_text(str(price))
        compute(home, study, workers=1)
        assert rows("SELECT DISTINCT floor(value) FROM scores WHERE metric = 'cost'") == [(price,)]


def test_an_editable_install_is_found_through_its_import_hook(tmp_path, monkeypatch):
    source = tmp_path / "checkout" / "src"
    source.mkdir(parents=True)
    (source / "__init__.py").write_text("from teamlib.models import Mine")
    (source / "models.py").write_text("Mine = 1")
    # A folder of the same name beside the study is no package.
    (tmp_path / "teamlib").mkdir()

    class Hook:
        @staticmethod
        def find_spec(name, path=None, target=None):
            return spec_from_file_location(name, source / "__init__.py") if name == "teamlib" else None

    monkeypatch.setattr(sys, "meta_path", [*sys.meta_path, Hook])
    before = trace_imports(["teamlib.Mine"], [tmp_path])
    assert set(before.files) == {"teamlib/__init__.py", "teamlib/models.py"}
    (source / "models.py").write_text("Mine = 2")
    assert trace_imports(["teamlib.Mine"], [tmp_path]).hash() != before.hash()


def test_both_builds_of_xgboost_count_as_one_library():
    [build] = metadata.packages_distributions()["xgboost"]
    assert set(installed_versions(["xgboost", "xgboost-cpu"]).items()) == {
        (name, metadata.version(build)) for name in ("xgboost", "xgboost-cpu")
    }
