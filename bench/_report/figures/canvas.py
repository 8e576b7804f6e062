"""The look that all figures share, and drawing one as SVG and PDF. matplotlib is imported only then."""

from __future__ import annotations

import hashlib
import io
import logging
import warnings
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from bench._report.parts import Figure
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
# Left out, so that the same figure gives the same bytes.
_CHANGING_METADATA = {"svg": ("Date", "Creator", "Format", "Type"), "pdf": ("CreationDate",)}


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
    import matplotlib.figure

    canvas = matplotlib.figure.Figure((width, height))
    box = (left / width, bottom / height, 1 - (left + right) / width, 1 - (bottom + top) / height)
    return canvas, canvas.add_axes(box)


def series_look(number: int) -> dict[str, Any]:
    """Colour and marker cycle at different lengths, so 56 series differ."""
    return {"color": _COLOURS[number % len(_COLOURS)], "marker": _MARKERS[number % len(_MARKERS)]}


def drawn(figure: Figure, earlier_folders: Sequence[Path]) -> dict[str, bytes]:
    """Its files by suffix.

    Drawing is most of a report's cost. The SVG is written last, and ends in a hash of all they depend on.
    """
    recipe = repr(
        (figure.paint.func.__name__, figure.paint.args, figure.paint.keywords, figure.is_one_of_many)
    )
    key = hashlib.sha256(_drawing_code() + recipe.encode()).hexdigest()
    stamp = f"<!-- {key} -->\n".encode()
    suffixes = ("pdf", "svg") if figure.has_pdf else ("svg",)
    for folder in earlier_folders:
        with suppress(OSError):
            files = {suffix: (folder / f"{figure.name}.{suffix}").read_bytes() for suffix in suffixes}
            if files["svg"].endswith(stamp):
                return files
    files = _render(figure, suffixes)
    return files | {"svg": files["svg"] + stamp}


@cache
def _drawing_code() -> bytes:
    sources = sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).digest()


def _render(figure: Figure, suffixes: Sequence[str]) -> dict[str, bytes]:
    from matplotlib import style

    # It logs some hundred lines for each font that it embeds.
    logging.getLogger("fontTools").setLevel(logging.WARNING)
    # Many journals refuse Type 3 fonts, but embedding TrueType takes as long as all the rest of a figure.
    own = {"svg.hashsalt": figure.name, "pdf.fonttype": 3 if figure.is_one_of_many else 42}
    # Starting from the defaults keeps a user's matplotlibrc out. The salt makes the SVG's ids repeatable.
    with style.context(["default", _STYLE | own]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", message="Glyph .* missing from")
        canvas, files = figure.paint(), {suffix: io.BytesIO() for suffix in suffixes}
        for suffix, file in files.items():
            canvas.savefig(file, format=suffix, metadata=dict.fromkeys(_CHANGING_METADATA[suffix]))
    return {suffix: file.getvalue() for suffix, file in files.items()}
