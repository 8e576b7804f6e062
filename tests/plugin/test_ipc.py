"""An error keeps its exit code on its way from the DAG to the command."""

import pytest

from bench._cluster.backend import ClusterError
from bench._errors import IncompleteRunError, InputError, RegressionError
from benchgrid_airflow._ipc import IpcFolder


class MoreSpecificError(InputError):
    pass


@pytest.mark.parametrize(
    ("raised", "received"),
    [
        (InputError, InputError),
        (MoreSpecificError, InputError),
        (RegressionError, RegressionError),
        (ClusterError, IncompleteRunError),
    ],
)
def test_the_first_error_arrives_as_its_kind(tmp_path, raised, received):
    ipc = IpcFolder(tmp_path)
    ipc.post_error(raised("first"))
    ipc.post_error(InputError("second"))
    error = ipc.read_error()
    assert (type(error), str(error)) == (received, "first")
