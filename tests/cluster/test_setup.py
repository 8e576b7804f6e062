"""`cluster setup` with real venv and pip, on a login node whose only index is a folder of tiny wheels."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from bench._cluster import setup
from bench._cluster.settings import Cluster

pytestmark = pytest.mark.slow_fault
MINOR = sys.version_info.minor


def write_wheel(folder, version, oldest_python):
    with zipfile.ZipFile(folder / f"numpy-{version}-py3-none-any.whl", "w") as wheel:
        about = (
            f"Metadata-Version: 2.1\nName: numpy\nVersion: {version}\nRequires-Python: >={oldest_python}\n"
        )
        wheel.writestr(f"numpy-{version}.dist-info/METADATA", about)
        wheel.writestr(f"numpy-{version}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"numpy-{version}.dist-info/RECORD", "")
        wheel.writestr("numpy.py", f"print('{version}')")


@pytest.fixture
def set_up_from_a_newer_python(home, tmp_path, monkeypatch):
    """This machine has the next Python and a numpy that needs it. The cluster has the Python of this test."""
    programs = tmp_path / "bin"
    programs.mkdir()
    (programs / "python3").symlink_to(Path(sys.executable).resolve())
    for name in ("mktemp", "mv"):
        (programs / name).symlink_to(shutil.which(name))
    write_wheel(tmp_path, "2.4", f"3.{MINOR}")
    write_wheel(tmp_path, "2.5", f"3.{MINOR + 1}")
    monkeypatch.setattr(setup, "WORKER_LIBRARIES", ("numpy",))
    monkeypatch.setattr(setup, "installed_versions", lambda names: {"numpy": "2.5"})
    monkeypatch.setattr(setup, "OCCASIONAL_LIBRARIES", (), raising=False)
    monkeypatch.setattr(setup, "sys", SimpleNamespace(version_info=(3, MINOR + 1)), raising=False)
    lines = [f"export PATH={programs} PIP_NO_INDEX=1 PIP_FIND_LINKS={tmp_path}"]
    cluster = Cluster(workdir=str(tmp_path / "work"), setup=lines)

    def set_up():
        said = []
        setup.set_up(home, cluster, [], said.append)
        return "\n".join(said)

    return set_up


def test_an_older_python_gets_the_newest_versions_that_fit(set_up_from_a_newer_python, tmp_path):
    (tmp_path / "work" / "env").mkdir(parents=True)
    (tmp_path / "work" / "env" / "left-by-a-purge").touch()
    said = set_up_from_a_newer_python()
    assert f"Python is 3.{MINOR} there and 3.{MINOR + 1} here" in said
    assert subprocess.check_output([tmp_path / "work/env/bin/python", "-c", "import numpy"]) == b"2.4\n"
    assert list(tmp_path.glob("work/env-broken-*/env/left-by-a-purge"))


def test_this_machines_python_is_preferred_to_an_older_one(set_up_from_a_newer_python, tmp_path):
    newer = tmp_path / "bin" / f"python3.{MINOR + 1}"
    newer.write_text(f'#!/bin/bash\n[ "$1" = -c ] && echo 3 {MINOR + 1} || {{ echo chosen >&2; exit 1; }}\n')
    newer.chmod(0o755)
    (tmp_path / "bin" / f"python3.{MINOR}").symlink_to(Path(sys.executable).resolve())
    with pytest.raises(setup.ClusterError, match="chosen"):
        set_up_from_a_newer_python()
