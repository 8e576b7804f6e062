import pytest

from bench._home import Home
from tests.support.synthetic import MadeUpRuns


@pytest.fixture(scope="module")
def shared_home(tmp_path_factory):
    return Home.open(tmp_path_factory.mktemp("analysis"))


@pytest.fixture
def runs(shared_home, request):
    """Each test has a study of its own in one home, since a new database takes long."""
    return MadeUpRuns(shared_home, request.node.name)
