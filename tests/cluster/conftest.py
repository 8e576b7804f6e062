import pytest

from bench._home import Home
from tests.support.studies import Gate, compute, scores, write_study
from tests.support.trial import Trial


@pytest.fixture(scope="session")
def undisturbed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    gate, home = Gate(folder / "gate"), Home.open(folder / "home")
    study = write_study(folder, learners=["gaussian_nb", gate.learner], resampling={"iterations": 3})
    compute(home, study)
    return study, gate, scores(home)


@pytest.fixture
def trial(home, lab, undisturbed):
    trial = Trial(home, lab, undisturbed)
    yield trial
    trial.gate.open()
    for path in trial.gate.folder.glob("held.*"):
        path.unlink()
