import json

from typer.testing import CliRunner

from bench._cli.datasets import app
from bench._errors import InputError


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def test_list_names_the_catalog():
    entries = {entry["name"]: entry for entry in json.loads(run("list", "--format", "json").stdout)}
    assert entries["poker"]["rows"] == 1_025_010
    assert [line.split()[0] for line in run("list").stdout.splitlines()] == ["name", *entries]


def test_show_tells_how_a_file_was_read(tmp_path):
    path = tmp_path / "churn.csv"
    path.write_text("id;[red];zip;Left\n1;1,5;10;yes\n2;-;20;no\n3;2,5;10;no\n4;1;10;\n")
    arguments = ["show", path, "--target", "left", "--missing", "-", "--categorical", "zip"]
    shown = json.loads(run(*arguments, "--format", "json").stdout)
    assert {key: shown[key] for key in ("rows", "numeric", "categorical", "classes", "missing")} == {
        "rows": 3,
        "numeric": ["[red]"],
        "categorical": ["zip"],
        "classes": {"no": 2, "yes": 1},
        "missing": 1,
    }
    words = " ".join(run(*arguments).stdout.split())
    for expected in ("semicolon", "Decimal mark: comma", "[red]", "1 row without a label", "it is an id"):
        assert expected in words


def test_show_takes_the_layout_from_options(tmp_path):
    path = tmp_path / "plain.txt"
    path.write_text("skip me\n1 0\n2 1\n3 2\n")
    options = "--skip-rows 1 --no-header --columns x,y --classes low=0 --classes high=1,2 --format json"
    assert json.loads(run("show", path, *options.split()).stdout)["classes"] == {"high": 2, "low": 1}


def test_show_keeps_progress_out_of_the_json(site):
    site.answer("https://data.test/a.csv", b"x,class\n1,a\n2,b\n")
    result = run("show", "https://data.test/a.csv", "--format", "json")
    assert json.loads(result.stdout)["rows"] == 2
    assert "downloading" in result.stderr


def test_show_suggests_a_catalog_name():
    error = run("show", "sklearn-irs").exception
    assert isinstance(error, InputError)
    assert "'sklearn-iris'" in str(error)
