import pytest

from bench import InputError
from benchgrid_airflow._environment import ensure_database


def test_a_users_own_airflow_in_the_home_is_left_alone(home):
    """As with BENCHGRID_HOME=~, where ~/airflow is Airflow's own default."""
    home.airflow.mkdir()
    (home.airflow / "airflow.db").write_text("the user's")
    with pytest.raises(InputError, match="did not set up"):
        ensure_database(home)
    assert {path.name: path.read_text() for path in home.airflow.iterdir()} == {"airflow.db": "the user's"}
