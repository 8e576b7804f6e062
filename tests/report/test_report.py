import csv
import io
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import sync_playwright

from bench._analysis.stages import leaderboard
from bench._home import Home
from bench._report.answer import summary
from bench._report.build import build_report
from bench._report.parts import ReportTable, TableColumn
from bench._report.sections.preprocessing import _table_5
from bench._report.table_files import as_csv, as_latex
from tests.support.needs import program
from tests.support.synthetic import Learner, Study, add_run, failure, paper_sized_study

MARKUP = "<img src=x onerror=document.title=1>"
FORMULA = "=1+1"
MATH = r"_a$\frac{$ & 50% 猫"
CLOSING = "</svg></script>'; --\x07"
QUIET = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"
)


class Sandboxing(SimpleHTTPRequestHandler):
    """Serves with the policy of the report's tab in Airflow."""

    def end_headers(self):
        self.send_header("Content-Security-Policy", "sandbox allow-scripts")
        super().end_headers()

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module")
def visit():
    """Opens a report, and gives the page with all that it asked for or complained of."""
    chromium = program("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium, args=[*QUIET.split(), "--disable-sync"]
        )

        def open_page(path):
            page, events = browser.new_page(viewport={"width": 1280, "height": 900}), []
            page.on("request", lambda request: events.append(request.url.rsplit("/", 1)[-1]))
            page.on("pageerror", events.append)
            page.on("console", events.append)
            with ThreadingHTTPServer(("127.0.0.1", 0), partial(Sandboxing, directory=path.parent)) as server:
                threading.Thread(target=server.serve_forever, args=[0.01]).start()
                try:
                    page.goto(f"http://127.0.0.1:{server.server_port}/{path.name}")
                finally:
                    server.shutdown()
            return page, events

        yield open_page
        browser.close()


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    """A second run with every section, whose names would all be code somewhere."""
    home = Home.open(tmp_path_factory.mktemp("awkward"))
    space = {MARKUP: {"low": 1, "high": 9, "log": False, "integer": False}}
    learners = {
        MARKUP: Learner(0.1, 2.0),
        FORMULA: Learner(0.2, 0.003),
        MATH: Learner(0.4, 0.09, space=space, effects={"pca": -0.25}),
    }
    study = Study(learners, (f"iris {MATH}", CLOSING), ("none", "pca"), description=MARKUP)
    study.adjust = lambda job: failure(MARKUP) if (job["learner"], job["iteration"]) == (FORMULA, 0) else None
    add_run(home, study, stages=())
    run = add_run(
        home, replace(study, learners=learners | {FORMULA: Learner(0.7, 0.003, fixed={"a": MARKUP})})
    )
    return home, run, build_report(home, run)


def sections(page):
    return page.locator("section").evaluate_all("sections => sections.map(section => section.id)")


def test_the_page_opens_with_the_answer_and_needs_nothing_else(awkward, visit):
    home, run, path = awkward
    page, events = visit(path)
    assert path == home.reports / "made-up" / run / "report.html"
    assert page.locator("#answer dd").all_text_contents() == summary(home, run)
    assert sections(page) == [
        *("leaderboard", "datasets", "across", "preprocessing", "time", "tuning", "changes", "failures"),
        "provenance",
    ]
    assert events == ["report.html"]
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_users_text_stays_text_on_the_page(awkward, visit):
    page, _ = visit(awkward[2])
    assert (page.title(), page.locator("img").count(), page.locator("script").count()) == (
        "made-up: benchgrid report",
        0,
        1,
    )
    assert {MARKUP, FORMULA, MATH} <= set(page.locator("#table-leaderboard td").all_text_contents())
    assert MATH in page.locator("#figure-trend-error text").all_text_contents()


def test_the_leaderboard_sorts_by_value_in_the_sandbox(awkward, visit):
    home, run, path = awkward
    page, _ = visit(path)
    by_time = [row["rank"] for row in sorted(leaderboard(home, run), key=lambda row: row["train_seconds"])]
    for expected in (by_time, by_time[::-1]):
        page.locator("#table-leaderboard").get_by_role("button", name="Train").click()
        assert (
            list(map(int, page.locator("#table-leaderboard tbody td:first-child").all_text_contents()))
            == expected
        )


def test_every_table_and_figure_is_also_a_file(awkward, visit):
    home, run, path = awkward
    page, _ = visit(path)
    for kind, suffixes in (("table", ("csv", "tex")), ("figure", ("svg", "pdf"))):
        shown = page.locator(f"[id^={kind}-]").evaluate_all("parts => parts.map(part => part.id)")
        expected = sorted(
            f"{name.removeprefix(f'{kind}-')}.{suffix}" for name in shown for suffix in suffixes
        )
        assert sorted(file.name for file in (path.parent / f"{kind}s").iterdir()) == expected
    assert all(ElementTree.parse(file).getroot().tag.endswith("svg") for file in path.parent.glob("*/*.svg"))
    assert all(file.read_bytes().startswith(b"%PDF") for file in path.parent.glob("*/*.pdf"))
    with (path.parent / "tables/leaderboard.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert [float(row["Error"]) for row in rows] == [row["error"] for row in leaderboard(home, run)]
    assert f"'{FORMULA}" in [row["Pipeline"] for row in rows]


@given(st.text(st.sampled_from([*"=+-@\t\r\n \"',a1é"]), min_size=1, max_size=6))
def test_no_csv_cell_is_a_formula(text):
    table = ReportTable(
        "t", "", "", [TableColumn(text, "name"), TableColumn("x", "x", str)], [{"name": text, "x": -0.5}]
    )
    head, row = csv.reader(io.StringIO(as_csv(table).decode("utf-8-sig"), newline=""))
    assert head[0] == row[0] in (text, f"'{text}")
    assert not row[0].lstrip().startswith(tuple("=+-@"))
    assert row[0][0] not in "\t\r"
    assert row[1] == "-0.5"


def test_latex_is_escaped():
    table = ReportTable(
        "t", "a\nb", "", [TableColumn("50%", "name")], [{"name": "[1] \\input{x} & $a_b^c$ #~\n\n"}]
    )
    assert as_latex(table).decode().splitlines()[:6] == [
        "% a b",
        r"\begin{tabular}{l}",
        r"\hline",
        r"50\% \\",
        r"\hline",
        r"{[}1] \textbackslash{}input\{x\} \& \$a\_b\textasciicircum{}c\$ \#\textasciitilde{}   \\",
    ]


TWO = {"a": Learner(0.1), "b": Learner(0.3)}


@pytest.mark.parametrize(
    ("study", "lost", "expected"),
    [
        (Study(TWO), None, ["leaderboard", "datasets", "time"]),
        (Study({"a": Learner(0.0)}, iterations=1), None, ["leaderboard", "datasets", "time"]),
        (Study(TWO, ("x", "y"), iterations=1), None, ["leaderboard", "across", "datasets", "time"]),
        (Study(TWO, adjust=lambda job: failure()), None, ["leaderboard", "datasets", "failures"]),
        (Study(TWO), lambda job: True, []),
    ],
    ids=["two learners", "one job", "one split", "all fail", "no results"],
)
def test_sections_that_do_not_apply_are_left_out(home, visit, study, lost, expected):
    page, events = visit(build_report(home, add_run(home, study, lost=lost)))
    assert sections(page) == [*expected, "provenance"]
    assert events == ["report.html"]
    assert not {"nan", "None"} & set(page.locator("body").text_content().split())


def test_64_pipelines_fit_the_page_and_their_labels_do_not_collide(home, visit):
    study = paper_sized_study(datasets=2, iterations=2, points_per_parameter=0)
    page, _ = visit(build_report(home, add_run(home, study)))
    assert page.locator("#table-leaderboard tbody tr").count() == 64
    faults = page.locator(".picture svg").evaluate_all(
        """pictures => pictures.flatMap(picture => {
            const frame = picture.getBoundingClientRect();
            const texts = [...picture.querySelectorAll("text")];
            const boxes = texts.map(text => text.getBoundingClientRect());
            const overlap = (a, b) => Math.min(
                Math.min(a.right, b.right) - Math.max(a.left, b.left),
                Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top));
            const outside = a => Math.max(
                frame.left - a.left, a.right - frame.right, frame.top - a.top, a.bottom - frame.bottom);
            return texts
                .filter((_, i) => outside(boxes[i]) > 1
                    || boxes.slice(0, i).some(other => overlap(boxes[i], other) > 2))
                .map(text => `${picture.parentElement.id}: ${text.textContent}`);
        })"""
    )
    assert faults == []
    assert page.locator("#table-leaderboard").evaluate(
        "table => table.offsetWidth <= table.parentElement.clientWidth"
    )


def test_building_again_gives_the_same_files_and_drops_stale_ones(home):
    run = add_run(home, Study(TWO))
    folder = build_report(home, run).parent
    first = {path: path.read_bytes() for path in folder.rglob("*.*")}
    (folder / "figures" / "errors-2-gone.svg").touch()
    build_report(home, run)
    assert {path: path.read_bytes() for path in folder.rglob("*.*")} == first


def test_of_equal_gains_table_5_shows_the_confirmed_one():
    gain = {"dataset": "d", "learner": "nnet", "paper_verdict": "better"}
    effects = [
        gain | {"variant": "pca+fil", "reduction": 0.1 + 0.2, "verdict": "tie"},
        gain | {"variant": "pca", "reduction": 0.3, "verdict": "better"},
    ]
    assert [row["variant"] for row in _table_5(effects).rows] == ["pca"]
