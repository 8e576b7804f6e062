"""The manual's pages, their code blocks, and the comparison of printed output with what a page shows."""

import math
import re

from tests.support.needs import ROOT

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]
_NUMBER = r"(?<![\w.])(-?\d[\d,]*\.\d+)"
# Another processor rounds differently, which a search or a network can carry into the second digit.
_TOLERANCE = {"rel_tol": 0.08, "abs_tol": 0.04}


def page_id(page):
    return page.relative_to(ROOT).as_posix()


def blocks(page, languages=r"\w+"):
    """Return the language and the text of each code block."""
    return re.findall(f"^```({languages})\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def file_name(block):
    """A block that is a whole file names it in its first line."""
    named = re.match(r"# (\S+\.(?:py|yaml))\n", block)
    return named and named[1]


def commands(block):
    """Return each command of a console block, with the output that is shown under it."""
    return re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE)


def is_shown(shown, printed):
    """Whether the output is as shown. Three dots stand for any text, and line breaks do not count."""
    pattern, numbers = [], []
    for part in " ".join(shown.split()).split("..."):
        pieces = re.split(_NUMBER, part.strip())
        numbers += pieces[1::2]
        pattern.append(r"(-?\d[\d,]*\.?\d*)".join(map(re.escape, pieces[::2])))
    match = re.fullmatch(".*?".join(pattern), " ".join(printed.split()))
    return bool(match) and all(
        math.isclose(float(ours.replace(",", "")), float(theirs.replace(",", "")), **_TOLERANCE)
        for ours, theirs in zip(numbers, match.groups(), strict=True)
    )
