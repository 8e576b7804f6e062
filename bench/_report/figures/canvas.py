"""The look that all figures share, and their rendering as SVG and PDF."""

from __future__ import annotations

import io
import warnings
from collections.abc import Callable, Iterable
from typing import Any

from matplotlib import style
from matplotlib.figure import Figure as Canvas

from bench._report.parts import Figure

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
BLUE, ORANGE, INK, GREY, FAINT = "#0072b2", "#d55e00", "#1c2430", "#8a929e", "#e6e9ed"
_COLOURS = (BLUE, "#e69f00", "#009e73", "#cc79a7", ORANGE, "#56b4e9", "#000000", GREY)
_MARKERS = "osD^vPX"
_LONGEST_LABEL = 36
_INCHES_PER_CHARACTER = 0.068
_STYLE = {
    "font.size": 8.5,
    # The page's text is set by the browser, which may lack the font that matplotlib brings.
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "svg.fonttype": "none",
    # Embedding a font is the slowest part of a figure, so there is just one: no bold and no fallback.
    "font.enable_last_resort": False,
    # A name with dollar signs is not a formula.
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.titlesize": 10.5,
    "axes.titlelocation": "left",
    "axes.axisbelow": True,
    "grid.color": FAINT,
    "legend.frameon": False,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
}


def draw(
    name: str, title: str, caption: str, paint: Callable[[], Canvas], *, is_one_of_many: bool = False
) -> Figure:
    # Many journals refuse Type 3 fonts, but embedding TrueType takes as long as all the rest of a figure.
    own = {"svg.hashsalt": name, "pdf.fonttype": 3 if is_one_of_many else 42}
    # Starting from the defaults keeps a user's matplotlibrc out. The salt makes the SVG's ids repeatable.
    with style.context(["default", _STYLE | own]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", message="Glyph .* missing from")
        canvas, svg, pdf = paint(), io.StringIO(), io.BytesIO()
        canvas.savefig(svg, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
        canvas.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return Figure(name, title, caption, svg.getvalue(), pdf.getvalue())


def short(text: str, longest: int = _LONGEST_LABEL) -> str:
    """A label that fits. It keeps both ends, since names often differ at the last."""
    text = "".join(character if character.isprintable() else " " for character in text)
    return text if len(text) <= longest else f"{text[: longest // 2]}…{text[-(longest - 1) // 2 + 1 :]}"


def label_inches(labels: Iterable[str]) -> float:
    return _INCHES_PER_CHARACTER * max(map(len, labels), default=0) + 0.2


def framed(
    width: float, height: float, *, left: float, bottom: float, right: float, top: float
) -> tuple[Canvas, Any]:
    """A canvas with one pair of axes. Margins in inches are much quicker than an automatic layout."""
    canvas = Canvas((width, height))
    box = (left / width, bottom / height, 1 - (left + right) / width, 1 - (bottom + top) / height)
    return canvas, canvas.add_axes(box)


def series_look(number: int) -> dict[str, Any]:
    """Colour and marker cycle at different lengths, so 56 series differ."""
    return {"color": _COLOURS[number % len(_COLOURS)], "marker": _MARKERS[number % len(_MARKERS)]}
