"""`check` and `schema`."""

import json

import jsonschema
import pytest

import bench
from bench._cli.study_files import check, schema
from bench._study.loading import BUILTIN_FOLDER
from bench._yaml import parse_yaml, read_yaml
from tests.docs.pages import PAGES, blocks, file_name
from tests.support.needs import ROOT
from tests.support.studies import troubled, write_study


def test_check_needs_no_data_secret_cluster_or_home(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("BENCHGRID_HOME", str(tmp_path / "unmade"))
    datasets = [{"path": "absent.csv", "target": "y"}, {"url": "https://example.org/t.csv?token=${UNSET}"}]
    learners = [troubled("none", kind="${UNSET}")]
    study = write_study(tmp_path / "studies", datasets=datasets, learners=learners, cluster="elsewhere")
    check([str(study.parent)])
    assert capsys.readouterr().out == f"ok: {study}\n"
    assert not (tmp_path / "unmade").exists()


def test_check_names_every_wrong_file(tmp_path):
    wrong = {
        "Did you mean 'lda'": {"learners": ["lad"]},
        "unknown parameter 'dept'": {"learners": [troubled("none", dept=1)]},
        "schedule: assets: is required|schedule.assets": {"schedule": {}},
        "needs a destination": {"publish": {"dataset": "a"}},
        "no Airflow notifier": {"notify": [{"use": "troubled.Troubled"}]},
        "Did you mean 'alarm'": {"notify": [{"use": "a.B", "when": ["alarms"]}]},
    }
    for number, settings in enumerate(wrong.values()):
        write_study(tmp_path, name=f"wrong-{number}", **settings)
    (tmp_path / "twin.yaml").write_text(write_study(tmp_path).read_text())
    with pytest.raises(bench.InputError) as refusal:
        check([str(tmp_path)])
    for pattern in [*wrong, "is called tiny too"]:
        assert refusal.match(pattern)


def test_the_schema_takes_every_shipped_study_and_refuses_typos(capsys):
    schema()
    described = json.loads(capsys.readouterr().out)
    jsonschema.Draft202012Validator.check_schema(described)
    validator = jsonschema.Draft202012Validator(described)
    studies = [read_yaml(path) for path in (*BUILTIN_FOLDER.iterdir(), *ROOT.glob("examples/**/*.yaml"))]
    written = [
        each
        for page in PAGES
        for _, each in blocks(page, "yaml")
        if "clusters/" not in (file_name(each) or "")
    ]
    for study in [*studies, *(parse_yaml(each.encode(), each) for each in written)]:
        validator.validate(study)
    typos = ({"lerners": []}, {"resampling": {"kind": "cross"}}, {"datasets": [{"pth": "a"}]}, {"seed": "x"})
    assert not any(map(validator.is_valid, typos))
