"""Model files of every released format load, and predict what they did when they were written."""

import io
import pickle
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from typer.testing import CliRunner

import bench
from bench._cli.app import app
from bench._pipeline.tuning import NestedSearch, Tuned

pytestmark = pytest.mark.filterwarnings("ignore:The model was fitted with", "ignore:Column 'colour'")

# Each holds NAME.model, what `predict` printed for new.csv as NAME.csv, and the training rows.
ARCHIVES = sorted(Path(__file__).parent.glob("format-*.tar.gz"))


def models_in(archive):
    with tarfile.open(archive) as opened:
        return [name.removesuffix(".model") for name in opened.getnames() if name.endswith(".model")]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    for archive in ARCHIVES:
        with tarfile.open(archive) as opened:
            opened.extractall(folder / archive.name, filter="data")
    return folder


@pytest.mark.parametrize(
    ("archive", "name"), [(archive.name, name) for archive in ARCHIVES for name in models_in(archive)]
)
def test_it_predicts_what_it_did(saved, archive, name):
    folder = saved / archive
    expected = pd.read_csv(folder / f"{name}.csv")
    printed = CliRunner().invoke(app, ["predict", str(folder / f"{name}.model"), str(folder / "new.csv")])
    assert printed.exit_code == 0, printed.output
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(printed.stdout)), expected, atol=1e-6)

    model = pickle.loads(pickle.dumps(pickle.loads((folder / f"{name}.model").read_bytes())))
    assert list(model.predict(pd.read_csv(folder / "new.csv"))) == pytest.approx(list(expected["predicted"]))
    assert model.study_ == "shop"


@pytest.mark.parametrize("name", ["rpart", "lightgbm-pca+fil", "mine"])
def test_one_of_the_first_format_can_be_fitted_again(saved, name, monkeypatch):
    folder = saved / "format-1.tar.gz"
    model, rows = pickle.loads((folder / f"{name}.model").read_bytes()), pd.read_csv(folder / "customers.csv")
    assert clone(model).fit(rows, rows["label"]).params_.keys() == model.params_.keys()
    # Its tuner, `random`, draws other trials today. With the same choice, it is the same model.
    monkeypatch.setattr(NestedSearch, "run", lambda search: Tuned(chosen=model.params_))
    again = clone(model).fit(rows, rows["label"])
    np.testing.assert_allclose(again.predict_proba(rows), model.predict_proba(rows), atol=1e-9)


def test_a_newer_format_is_refused(saved):
    model = pickle.loads((saved / "format-1.tar.gz" / "lda.model").read_bytes())
    with pytest.raises(bench.InputError, match="in a newer format"):
        model.__setstate__(model.__getstate__() | {"format": 99})
