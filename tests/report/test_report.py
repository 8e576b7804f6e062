import csv
import io
import re
import shutil
import subprocess
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import sync_playwright

from bench._analysis.stored import StoredRun
from bench._home import Home
from bench._report import build
from bench._report.answer import summary
from bench._report.figures import canvas
from bench._report.latex import as_latex
from bench._report.parts import ReportTable, TableColumn
from bench._report.sections.bischl import table_5
from bench._report.table_files import as_csv
from bench._report.text import leaderboard_lines
from bench._store.result_rows import Effect
from bench._wording import score_text, shortened
from tests.support.needs import program
from tests.support.synthetic import Learner, Study, add_run, failure, leaderboard, paper_sized_study


def build_report(home, run):
    return build.build_report(home, run)[0]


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

        def open_page(path, width=1280, media="screen"):
            page, events = browser.new_page(viewport={"width": width, "height": 900}), []
            page.set_default_timeout(300_000)
            page.emulate_media(media=media)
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
    study = Study(
        learners,
        (f"iris {MATH}", CLOSING),
        ("none", "pca"),
        description=MARKUP,
        compare={"control": MARKUP, "rope": 0.01},
        has_predictions=True,
    )
    study.adjust = lambda job: failure(MARKUP) if (job["learner"], job["iteration"]) == (FORMULA, 0) else None
    add_run(home, study, stages=())
    run = add_run(
        home, replace(study, learners=learners | {FORMULA: Learner(0.7, 0.003, fixed={"a": MARKUP})})
    )
    return home, run, build_report(home, run)


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    home = Home.open(tmp_path_factory.mktemp("large"))
    return build_report(
        home, add_run(home, paper_sized_study(datasets=2, iterations=2, points_per_parameter=0))
    )


@pytest.fixture
def report(request):
    return (
        request.getfixturevalue("large")
        if request.param == "large"
        else request.getfixturevalue("awkward")[2]
    )


small_and_large = pytest.mark.parametrize(
    "report", ["awkward", pytest.param("large", marks=pytest.mark.slow_fault)], indirect=True
)


def sections(page):
    return page.locator("section").evaluate_all("sections => sections.map(section => section.id)")


def test_the_page_opens_with_the_answer_and_needs_nothing_else(awkward, visit):
    home, run, path = awkward
    page, events = visit(path)
    assert path == home.reports / "made-up" / run / "report.html"
    assert page.locator("#answer dd").all_text_contents() == summary(home, run)
    assert sections(page) == [
        *("leaderboard", "control", "datasets", "predictions", "preprocessing", "time", "tuning", "changes"),
        *("failures", "papers", "provenance"),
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
    by_time = [
        row["rank"] for row in sorted(leaderboard(home, run), key=lambda row: row["train_seconds_per_row"])
    ]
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
    assert [float(row["Error"]) for row in rows] == [row["score"] for row in leaderboard(home, run)]
    assert f"'{FORMULA}" in [row["Pipeline"] for row in rows]


@given(st.text(st.sampled_from([*"=+-@\t\r\n \"',a1é"]), min_size=1, max_size=6))
def test_no_csv_cell_is_a_formula(text):
    table = ReportTable(
        "t", "", "", [text], columns=[TableColumn(text, str), TableColumn("x", lambda row: -0.5, str)]
    )
    head, row = csv.reader(io.StringIO(as_csv(table).decode("utf-8-sig"), newline=""))
    assert head[0] == row[0] in (text, f"'{text}")
    assert not row[0].lstrip().startswith(tuple("=+-@"))
    assert row[0][0] not in "\t\r"
    assert row[1] == "-0.5"


def test_latex_is_escaped():
    table = ReportTable("t", "a\nb", "", ["[1] \\x{} & $a_b^c$ #~\n\n"], columns=[TableColumn("50%", str)])
    lines = as_latex(table).decode().splitlines()
    assert lines[0] == "% a b"
    assert lines[4:7] == [
        r"50\% \\",
        r"\midrule",
        r"{[}1] \textbackslash{}x\{\} \& \$a\_b\textasciicircum{}c\$ \#\textasciitilde{}   \\",
    ]


@small_and_large
def test_every_latex_table_compiles_and_fits_an_a4_article(report, tmp_path):
    # pdfLaTeX has no Chinese.
    tables = [
        file.read_text().replace("猫", "") for file in report.parent.glob("*/*.tex") if file.stem != "paper"
    ]
    document = [
        r"\documentclass[a4paper]{article}\usepackage{booktabs,graphicx}\sloppy\begin{document}",
        *tables,
        r"\end{document}",
    ]
    (tmp_path / "all.tex").write_text("\n".join(document))
    command = [program("pdflatex"), "-interaction=nonstopmode", "-halt-on-error", "-draftmode", "all.tex"]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert log.returncode == 0, log.stdout[-2000:]
    assert "Overfull" not in (tmp_path / "all.log").read_text(errors="replace")
    results = (report.parent / "tables/results.tex").read_text()
    assert re.search(r"\\textbf\{0\.\d+ \S+pm\S* 0\.\d+\}", results)


def test_exported_tables_and_diagrams_name_their_test(awkward):
    folder = awkward[2].parent
    for name in (
        "leaderboard.csv",
        "leaderboard.tex",
        "control.csv",
        "effects.tex",
        "significant-win-tie-loss.csv",
    ):
        assert "against the best" in (folder / "tables" / name).read_text()
    assert "by Nemenyi" in (folder / "figures/critical-difference.svg").read_text()
    assert "corrected t-test" in (folder / "figures/effects.svg").read_text()


@small_and_large
def test_print_loses_no_column_and_no_folded_table(report, visit):
    # A4 within its margins.
    page, _ = visit(report, width=703, media="print")
    headings = set(page.locator(".scroll th").all_text_contents())
    printed = page.locator("th").evaluate_all(
        """cells => cells.filter(cell => cell.checkVisibility()).map(cell => [
            cell.dataset.heading, cell.closest("table").id, cell.getBoundingClientRect().right,
            getComputedStyle(cell).position])"""
    )
    assert {cell[0] for cell in printed} == headings
    assert [cell for cell in printed if cell[2] > 703.5 or cell[3] != "static"] == []


def test_on_a_phone_the_names_stay_in_view(awkward, visit):
    page, _ = visit(awkward[2], width=390)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    page.locator("#table-leaderboard").evaluate("table => table.parentElement.scrollLeft = 9999")
    box = page.locator("#table-leaderboard td", has_text=MARKUP).first.bounding_box()
    assert 0 <= box["x"] < box["x"] + box["width"] < 200
    page.locator("section > .picture.cut-off").first.wait_for()


@given(st.lists(st.text("ab\n", max_size=30), unique=True, max_size=6), st.integers(8, 20))
def test_shortened_labels_fit_and_stay_distinct(middles, longest):
    labels = shortened([f"a long start {middle} and a long end" for middle in middles], longest)
    assert len(set(labels)) == len(middles)
    assert all(len(text) <= longest for text in labels)


def test_the_printed_leaderboard_fits_100_columns(home):
    learners = {f"{'gradient_boosting_' * 3}{depth}{'_tuned' * 9}": Learner() for depth in range(3)}
    study = Study(learners, metric="f1_positive", adjust=lambda job: None if job["iteration"] else failure())
    lines = list(leaderboard_lines(StoredRun(home, add_run(home, study))))
    assert max(map(len, lines)) <= 100
    assert len({line.split()[1] for line in lines[2:]}) == 3


TWO = {"a": Learner(0.1), "b": Learner(0.3)}


@pytest.mark.parametrize(
    ("study", "lost", "expected"),
    [
        (Study(TWO), None, ["leaderboard", "datasets", "time", "papers"]),
        (Study({"a": Learner(0.0)}, iterations=1), None, ["leaderboard", "datasets", "time", "papers"]),
        (Study(TWO, ("x", "y"), iterations=1), None, ["leaderboard", "datasets", "time", "papers"]),
        (Study(TWO, adjust=lambda job: failure()), None, ["failures"]),
        (Study(TWO), lambda job: True, []),
    ],
    ids=["two learners", "one job", "one split", "all fail", "no results"],
)
def test_sections_that_do_not_apply_are_left_out(home, study, lost, expected):
    page = build_report(home, add_run(home, study, lost=lost)).read_text()
    assert re.findall('<section id="(.*?)"', page) == [*expected, "provenance"]
    assert not {"nan", "None"} & set(re.sub("<[^>]*>", " ", page).split())


@pytest.mark.slow_fault
def test_64_pipelines_fit_the_page_and_their_labels_do_not_collide(large, visit):
    page, _ = visit(large)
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


def test_drawing_again_gives_the_same_files_and_a_rerun_draws_nothing(home, monkeypatch):
    def files(folder):
        return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.*")}

    run = add_run(home, Study(TWO))
    folder = build_report(home, run).parent
    first = files(folder)
    shutil.rmtree(folder / "figures")
    build_report(home, run)
    assert files(folder) == first
    drawn, render = [], canvas._render
    monkeypatch.setattr(
        canvas, "_render", lambda figure, kinds: drawn.append(figure.name) or render(figure, kinds)
    )
    assert files(build_report(home, add_run(home, Study(TWO))).parent / "figures") == files(
        folder / "figures"
    )
    assert drawn == []
    build_report(home, add_run(home, Study(TWO, seed=2)))
    assert "errors-1-iris" in drawn


def test_of_equal_gains_table_5_shows_the_confirmed_one():
    shared = dict.fromkeys(["iterations", "score", "basic_score", "error", "basic_error", "reduction"])
    shared |= {"dataset": "d", "learner": "nnet", "metric": "error", "failures": 0, "basic_failures": 0}
    effects = [
        Effect(**shared, paper_verdict="better", variant="pca+fil", gain=0.1 + 0.2, holm_verdict="tie"),
        Effect(**shared, paper_verdict="better", variant="pca", gain=0.3, holm_verdict="better"),
    ]
    assert [row.variant for row in table_5(effects, "error").rows] == ["pca"]


def test_scores_of_any_size_show_their_digits_and_none_from_ten_up_reads_as_thousands():
    scores = [0.1234, 3.7461, 10, -95.485, 99.999, 443.14, 999.96, 18590.2, 9.1e16, 3e-14, 1e-17]
    texts = [
        "0.123",
        "3.746",
        "10.00",
        "-95.48",
        "100.0",
        "443.1",
        "1,000",
        "18,590",
        "9.100e+16",
        "3.0e-14",
        "0.000",
    ]
    assert list(map(score_text, scores)) == texts
