"""The manual's examples run, its commands exist, and its links lead somewhere."""

import re
import shlex
import subprocess
import sys

import numpy as np
import pytest
import typer

import bench
from bench._cli.app import app
from bench._cluster.settings import load_cluster
from bench._runs.driving import finishing
from tests.support.needs import ROOT
from tests.support.studies import compute, rows

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(f"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def file_name(block):
    """A block that is a whole file names it in its first line."""
    named = re.match(r"# (\S+\.(?:py|yaml))\n", block)
    return named and named[1]


@pytest.fixture
def written(home):
    examples = [block for page in PAGES for block in blocks(page, "(?:yaml|python)") if file_name(block)]
    for block in examples:
        (home.root / file_name(block)).parent.mkdir(parents=True, exist_ok=True)
        (home.root / file_name(block)).write_text(block)
    (home.root / "examples").symlink_to(ROOT / "examples")
    spent = np.random.default_rng(0).normal(50, 10, 80)
    lines = [f"{row},0{row % 3}1,{value:.2f},{value + row % 9 > 54}\n" for row, value in enumerate(spent)]
    (home.root / "churn.csv").write_text("id,zip,spent,left\n" + "".join(lines))
    return [home.root / file_name(block) for block in examples]


def test_the_example_files_and_programs_run(home, written):
    for path in written:
        if path.parent == home.clusters:
            assert load_cluster(home, path.stem).workdir
        elif path.suffix == ".yaml":
            state = compute(home, path, iterations=1)
            assert (state.state, state.failed) == ("finished", 0)
        else:
            subprocess.run([sys.executable, path], check=True)
    programs = [block for page in PAGES for block in blocks(page, "python") if not file_name(block)]
    subprocess.run([sys.executable, "-c", "\n".join(programs)], cwd=home.root, check=True)


def test_the_sql_recipes_give_rows(home):
    state = compute(home, "quickstart", learners=["lda", "rpart"], iterations=3)
    finishing.analyse(home, state.run_id)
    recipes = blocks(ROOT / "docs" / "sql.md", "sql")
    assert len(recipes) >= 10
    for recipe in recipes:
        assert rows(recipe), recipe
    for page in PAGES:
        for query in blocks(page, "sql"):
            assert len(bench.sql(query).columns)


@pytest.mark.parametrize(
    "study", [*ROOT.glob("examples/*.yaml"), *ROOT.glob("docker/studies/*.yaml")], ids=str
)
def test_the_shipped_studies_are_valid(study):
    assert bench.plan(study, cluster="local").jobs >= 100


@every_page
def test_the_commands_take_their_options(page):
    for line in re.findall(r"^(?:\$ )?benchgrid (.*)", "".join(blocks(page, "(?:console|sh)")), re.MULTILINE):
        command, words = typer.main.get_command(app), shlex.split(line, comments=True)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        options = {option for each in command.params for option in (*each.opts, *each.secondary_opts)}
        assert {word for word in words if word.startswith("--")} <= options, line


@every_page
def test_links_lead_to_a_file_and_a_heading(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / (target or page.name)
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
