"""The look that all figures share. matplotlib is imported only once a figure is painted."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TypeAlias

from bench._wording import shortened

if TYPE_CHECKING:
    import matplotlib.figure

Canvas: TypeAlias = "matplotlib.figure.Figure"

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
BLUE, ORANGE, INK, GREY, FAINT = "#0072b2", "#d55e00", "#1c2430", "#8a929e", "#e6e9ed"
GREY_TEXT = "#566070"
_COLOURS = (BLUE, "#e69f00", "#009e73", "#cc79a7", ORANGE, "#56b4e9", "#000000", GREY)
_MARKERS = "osD^vPX"
_LONGEST_LABEL = 36
_INCHES_PER_CHARACTER = 0.068
STYLE = {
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


def short(text: str, longest: int = _LONGEST_LABEL) -> str:
    """For a label that stands alone. Several go through `shortened`, which keeps them apart."""
    return shortened([text], longest)[0]


def footnote(canvas: Canvas, text: str) -> None:
    """A figure travels without its caption, so it names its test itself."""
    width, height = canvas.get_size_inches()
    canvas.text(0.08 / width, 0.05 / height, text, fontsize=7, color=GREY_TEXT)


def label_inches(labels: Iterable[str]) -> float:
    return _INCHES_PER_CHARACTER * max(map(len, labels), default=0) + 0.2


def framed(
    width: float, height: float, *, left: float, bottom: float, right: float, top: float
) -> tuple[Canvas, Any]:
    """A canvas with one pair of axes. Margins in inches are much quicker than an automatic layout."""
    from matplotlib.figure import Figure

    canvas = Figure((width, height))
    box = (left / width, bottom / height, 1 - (left + right) / width, 1 - (bottom + top) / height)
    return canvas, canvas.add_axes(box)


def series_look(number: int) -> dict[str, Any]:
    """Colour and marker cycle at different lengths, so 56 series differ."""
    return {"color": _COLOURS[number % len(_COLOURS)], "marker": _MARKERS[number % len(_MARKERS)]}
