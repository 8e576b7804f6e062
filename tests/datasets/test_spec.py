import subprocess
import sys
from pathlib import Path

import pytest

from bench._errors import InputError
from bench._settings import validate
from bench._sources.spec import DatasetSpec, plain_name


@pytest.mark.parametrize(
    ("given", "name"),
    [
        ("hayes-roth", "hayes-roth"),
        ({"name": "bank", "drop": ["duration"]}, "bank"),
        ({"catalog": "bank", "name": "fair-bank", "drop": ["duration"]}, "fair-bank"),
        ({"uci": 17}, "uci-17"),
        ({"openml": 31}, "openml-31"),
        ({"openml_suite": 99}, "openml-suite-99"),
        ({"url": "https://data.test/a/my%20set.csv.gz?raw=1", "sha256": "AB" * 32}, "my-set"),
        ({"path": "data/Kündigung 2024.xlsx", "target": 3, "separator": "tab"}, "Kundigung-2024"),
        ({"path": "数据.csv", "classes": {"a": [1, 2]}}, "数据"),
        ({"path": "Клиенты (2024).csv"}, "Клиенты-2024"),
        ({"path": "ग्राहक.csv"}, "ग्राहक"),
        ({"openml_task": 31, "splits": "study"}, "openml-task-31"),
        ({"name": "coronary-heart-surgery", "path": "own.csv"}, "coronary-heart-surgery"),
    ],
)
def test_an_entry_has_a_name_and_round_trips(given, name):
    spec = DatasetSpec.model_validate(given)
    assert spec.name == name
    assert DatasetSpec.model_validate(spec.model_dump(mode="json")) == spec


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("hayes_roth", "Did you mean 'hayes-roth'"),
        ("churn.csv", "{path: churn.csv"),
        ({"name": "churn"}, "unknown data set"),
        ({"target": "y"}, "needs a catalog name"),
        ({"pth": "a.csv"}, "Did you mean 'path'"),
        ({"uci": 1, "openml": 2}, "one source"),
        ({"uci": 0}, "greater than 0"),
        ({"url": "ftp://data.test/a.csv"}, "http"),
        ({"url": "https://data.test/a.csv", "sha256": "abc"}, "64 hex digits"),
        ({"uci": 1, "sha256": "a" * 64}, "pins a url or a path"),
        ({"openml_suite": 99, "target": "y"}, "whole suite"),
        ({"name": "iris", "separator": ";"}, "the catalog sets separator"),
        ({"path": "a", "separator": "::"}, "one character"),
        ({"path": "a", "encoding": "rot13"}, "unknown encoding"),
        ({"path": "a", "classes": {"a": [1], "b": [1]}}, "in 2 classes"),
        ({"path": "a", "name": "../up"}, "letters, digits"),
    ],
)
def test_a_wrong_entry_is_explained(given, message):
    with pytest.raises(InputError) as caught:
        validate(DatasetSpec, given, "study.yaml")
    assert message in str(caught.value)


def test_a_study_named_in_another_script_keeps_its_name():
    assert [plain_name(stem) for stem in ("研究 2", "ग्राहक")] == ["研究-2", "ग्राहक"]


def test_only_a_relative_path_is_anchored():
    assert DatasetSpec(path="a.csv").anchored(Path("/studies")).path == Path("/studies/a.csv")
    assert DatasetSpec(path="/data/a.csv").anchored(Path("/studies")).path == Path("/data/a.csv")
    assert DatasetSpec(uci=1).anchored(Path("/studies")).path is None


def test_parsing_a_study_loads_no_heavy_library():
    code = (
        "import sys, bench._cli.datasets; from bench._sources.spec import DatasetSpec;"
        "DatasetSpec.model_validate('iris');"
        "print({'numpy', 'pandas', 'pyarrow', 'httpx'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
