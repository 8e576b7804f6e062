"""The manual's commands exist, its links lead somewhere, and its reference is that of the code."""

import ast
import re
import runpy
import shlex

import pytest
import typer

from bench._cli.app import app
from bench._study.json_schema import study_schema
from tests.docs.pages import DOCS, PAGES, blocks, page_id
from tests.support.needs import ROOT
from tests.support.studies import benchgrid

every_page = pytest.mark.parametrize("page", [*PAGES, *ROOT.glob("examples/*/README.md")], ids=page_id)
REFERENCE = runpy.run_path(str(DOCS / "generate_reference.py"))


@every_page
def test_the_commands_take_their_options(page):
    lines = "".join(block for _, block in blocks(page, "console|sh"))
    for line in re.findall(r"^(?:\$ )?benchgrid (.*)", lines, re.MULTILINE):
        command, words = typer.main.get_command(app), shlex.split(line, comments=True)
        while hasattr(command, "commands") and not words[0].startswith("--"):
            command = command.commands[words.pop(0)]
        options = {option for each in command.params for option in (*each.opts, *each.secondary_opts)}
        assert {word for word in words if word.startswith("--")} <= options, line


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md", *ROOT.glob("examples/*/*.md")], ids=page_id)
def test_links_lead_to_a_file_and_a_heading(page):
    broken = []
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / (target or page.name)
        headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE) if anchor and path.exists() else []
        anchors = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
        if not path.exists() or (anchor and anchor not in anchors):
            broken.append(f"{target}#{anchor}")
    assert not broken


@pytest.mark.parametrize("name", REFERENCE["PAGES"])
def test_the_reference_is_that_of_the_code(name):
    assert (DOCS / "reference" / name).read_text() == REFERENCE["page"](name), "run `make docs`"


def test_the_reference_has_every_block_of_a_study_and_every_key_has_a_description():
    schema = study_schema()
    del schema["$defs"]["JsonValue"]
    assert {block.__name__ for block in REFERENCE["STUDY_BLOCKS"].values()} == {"Study", *schema["$defs"]}
    for block in (schema, *schema["$defs"].values()):
        [keys] = [form["properties"] for form in block.get("anyOf", [block]) if "properties" in form]
        assert all(key["description"].endswith(".") for key in keys.values())


def test_help_cuts_no_summary_off():
    for group in ([], ["datasets"], ["cluster"]):
        assert "..." not in benchgrid(*group, "--help").stdout.partition("Commands:")[2]


def test_troubleshooting_quotes_real_messages():
    texts = "\n".join(
        node.value
        for path in ROOT.glob("bench/**/*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    )
    first_cells = re.findall(r"^\| (.*?) \|", (DOCS / "troubleshooting.md").read_text(), re.MULTILINE)
    quotes = re.findall(r'"([^"]+)"', " ".join(first_cells))
    assert len(quotes) > 80
    assert not [quote for quote in quotes if quote not in texts]


def test_the_sql_page_has_the_manuals_recipes():
    in_manual = "\n".join(block for _, block in blocks(DOCS / "sql.md", "sql"))
    assert in_manual == (ROOT / "plugins/benchgrid_airflow/_page/recipes.sql").read_text()
