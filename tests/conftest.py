import os

import pytest
from hypothesis import HealthCheck, settings

from bench._home import Home

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """A home of its own for every test. Downloads go to a file URL that no client fetches."""
    for name in [name for name in os.environ if name.startswith(("AIRFLOW", "BENCHGRID"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("BENCHGRID_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("BENCHGRID_MIRROR", "file:///no-mirror-was-set-up")
    return Home.open()
