import pytest

from bench import _errors
from tests.support.stored_home import StoredHome


@pytest.fixture(scope="session")
def _stored_home(tmp_path_factory):
    return StoredHome.compute(tmp_path_factory.mktemp("stored") / "work")


@pytest.fixture
def stored(_stored_home, monkeypatch):
    _stored_home.put_back()
    _errors.warn.cache_clear()
    monkeypatch.setenv("BENCHGRID_HOME", str(_stored_home.home.root))
    return _stored_home
