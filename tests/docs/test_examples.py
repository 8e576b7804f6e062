"""Every example of the manual runs on the shipped files, and prints what its page shows.

A `console` or `pycon` block is run and compared. A `sh` block needs a server, a cluster or a package index,
so test_pages.py checks only its options.
"""

import doctest
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

import bench
from bench._cluster.settings import load_cluster
from bench._home import Home
from tests.docs.pages import PAGES, blocks, commands, file_name, is_shown, page_id
from tests.support.needs import ROOT
from tests.support.studies import benchgrid, compute

# What a block of keys is completed with.
STUDY = {
    "datasets": [{"path": "churn.csv", "target": "left"}],
    "learners": [{"use": "elastic_net", "tune": False}],
}
RUNNABLE = "console|pycon|python|yaml|sql"


@pytest.fixture(scope="module")
def _examples(tmp_path_factory):
    """A copy of examples/ and a home, with the files that the pages spell out."""
    folder = shutil.copytree(ROOT / "examples", tmp_path_factory.mktemp("manual") / "examples")
    home = Home.open(folder.parent / "home")
    for page in PAGES:
        for _, block in blocks(page, "yaml|python"):
            if name := file_name(block):
                path = path_of(name, folder, home)
                assert not path.exists(), f"{page_id(page)} would overwrite {name}"
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(block)
    return folder, home


@pytest.fixture
def examples(_examples, monkeypatch):
    folder, home = _examples
    monkeypatch.chdir(folder)
    monkeypatch.setenv("BENCHGRID_HOME", str(home.root))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    return _examples


def path_of(name, folder, home):
    return (home.root if name.startswith(("clusters/", "studies/", "airflow/")) else folder) / name


def run_console(block):
    """Yield each command whose output is not as shown. Airflow calls the same stages."""
    for command, shown in commands(block):
        direct = re.sub(r"^benchgrid run", "benchgrid run --no-airflow", command)
        ended = subprocess.run(
            direct, shell=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        if ended.returncode != (2 if shown.startswith("Error") else 0) or not is_shown(shown, ended.stdout):
            yield f"$ {command}\n{ended.stdout}[exit code {ended.returncode}]"


class Checker(doctest.OutputChecker):
    def check_output(self, want, got, optionflags):
        return is_shown(want, got)


def run_session(block, names):
    reports = []
    session = doctest.DocTestParser().get_doctest(block, names, "example", None, 0)
    doctest.DocTestRunner(Checker(), verbose=False).run(session, out=reports.append, clear_globs=False)
    names.update(session.globs)
    return reports


def run_study(path, home):
    """Compute one split of a study. One whose data are elsewhere is validated."""
    study = yaml.safe_load(path.read_text())
    files = [each.get("path", "elsewhere") for each in study.get("datasets", []) if isinstance(each, dict)]
    files += [study["external_scores"]["path"]] if "external_scores" in study else []
    if all((path.parent / file).is_file() for file in files) and "budget" not in study:
        state = compute(home, path, iterations=1)
        assert (state.state, state.failed) == ("finished", 0), path
    else:
        benchgrid("check", path)


def run_yaml(block, page, folder, home):
    name = file_name(block)
    if not name:
        keys = yaml.safe_load(block)
        path = folder / f"keys-{page.stem}-{page.read_text().index(block)}.yaml"
        path.write_text(yaml.safe_dump(STUDY | keys))
        run_study(path, home)
    elif name.startswith("clusters/"):
        assert load_cluster(home, Path(name).stem).workdir
    elif f"$ benchgrid run {name}" not in page.read_text():
        run_study(path_of(name, folder, home), home)


@pytest.mark.parametrize("page", [page for page in PAGES[1:] if blocks(page, RUNNABLE)], ids=page_id)
def test_the_examples_run_and_print_what_is_shown(page, examples, monkeypatch):
    folder, home = examples
    for secret in re.findall(r"\$\{([A-Z_]+)\}", page.read_text()):
        monkeypatch.setenv(secret, "made-up-secret")
    names, differences = {"__name__": "example"}, []
    for language, block in blocks(page, RUNNABLE):
        if language == "console":
            differences += run_console(block)
        elif language == "pycon":
            differences += run_session(block, names)
        elif language == "yaml":
            run_yaml(block, page, folder, home)
        elif language == "sql":
            assert len(bench.sql(block).columns), block
        elif file_name(block):
            subprocess.run([sys.executable, path_of(file_name(block), folder, home)], check=True)
        else:
            exec(block, names)
    assert not differences, "\n\n".join(differences)


def test_the_readme_shows_what_the_demo_prints(examples):
    [(_, shown)] = blocks(PAGES[0], "text")
    assert not list(run_console(f"$ benchgrid run demo.yaml\n...\n{shown}...\n"))


@pytest.mark.parametrize(
    "study", [*ROOT.glob("examples/*.yaml"), *ROOT.glob("docker/studies/*.yaml")], ids=page_id
)
def test_the_shipped_studies_are_valid(study):
    assert bench.plan(study, cluster="local").jobs >= 20


@pytest.mark.parametrize(
    ("shown", "is_same"),
    [
        ("AUC is 0.81 on\n  3 sets", True),
        ("... 0.80 on ...", True),
        ("AUC is 0.71 on 3 sets", False),
        ("AUC is 0.81 on 4 sets", False),
        ("AUC is 0.81", False),
        ("", False),
    ],
)
def test_shown_output_must_match(shown, is_same):
    assert is_shown(shown, "AUC is 0.812 on 3 sets\n") == is_same
