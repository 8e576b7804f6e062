"""The style that all figures share, and drawing one as SVG and PDF. matplotlib is imported only then."""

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

from bench._report.formatting import short_duration
from bench._report.parts import Figure
from bench._wording import shortened

if TYPE_CHECKING:
    import matplotlib.figure

Canvas: TypeAlias = "matplotlib.figure.Figure"

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
BLUE = "#0072b2"
ORANGE = "#d55e00"
INK = "#1c2430"
GREY = "#8a929e"
FAINT = "#e6e9ed"
GREY_TEXT = "#566070"
_COLOURS = (BLUE, "#e69f00", "#009e73", "#cc79a7", ORANGE, "#56b4e9", "#000000", GREY)
_MARKERS = "osD^vPX"
_MAX_LABEL_LENGTH = 36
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
    "axes.formatter.useoffset": False,
    "grid.color": FAINT,
    "legend.frameon": False,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
}
# Left out, so that the same figure gives the same bytes.
_CHANGING_METADATA = {"svg": ("Date", "Creator", "Format", "Type"), "pdf": ("CreationDate",)}


def short(text: str, longest: int = _MAX_LABEL_LENGTH) -> str:
    """Shorten a label that stands alone. Several go through `shortened`, which keeps them apart."""
    return shortened([text], longest)[0]


def footnote(canvas: Canvas, text: str) -> None:
    """Write a line at the bottom. A figure travels without its caption, so it names its test itself."""
    width, height = canvas.get_size_inches()
    canvas.text(0.08 / width, 0.05 / height, text, fontsize=7, color=GREY_TEXT)


def label_inches(labels: Iterable[str]) -> float:
    """Estimate the margin that the longest of these labels needs."""
    return _INCHES_PER_CHARACTER * max(map(len, labels), default=0) + 0.2


def new_canvas(
    width: float, height: float, *, left: float, bottom: float, right: float, top: float
) -> tuple[Canvas, Any]:
    """Create a canvas with one pair of axes. Margins in inches are much quicker than an automatic layout."""
    import matplotlib.figure

    canvas = matplotlib.figure.Figure((width, height))
    box = (left / width, bottom / height, 1 - (left + right) / width, 1 - (bottom + top) / height)
    return canvas, canvas.add_axes(box)


def series_style(number: int) -> dict[str, Any]:
    """Return a series' colour and marker. They cycle at different lengths, so 56 series differ."""
    return {"color": _COLOURS[number % len(_COLOURS)], "marker": _MARKERS[number % len(_MARKERS)]}


def log_time_axis(axes: Any, which: str, seconds: list[float]) -> None:
    """Make the x or y axis logarithmic, and label it in units of time however narrow its range."""
    from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

    low = min(seconds) / 2.3
    high = max(seconds) * 2.3
    axes.set(**{f"{which}scale": "log", f"{which}lim": (low, high)})
    if high / low < 30:
        locator = LogLocator(subs=(1, 2, 5), numticks=99)
    elif high / low < 300:
        locator = LogLocator(subs=(1, 3), numticks=99)
    else:
        locator = LogLocator(subs=(1,), numticks=6)
    axis = getattr(axes, f"{which}axis")
    axis.set_major_locator(locator)
    axis.set_major_formatter(FuncFormatter(lambda value, _: short_duration(value)))
    axis.set_minor_formatter(NullFormatter())
    axes.tick_params(axis=which, which="minor", length=0)


def figure_files(figure: Figure, earlier_folders: Sequence[Path]) -> dict[str, bytes]:
    """Return a figure's files by suffix: from one of these folders if it has not changed, or else drawn.

    Drawing is most of a report's cost. The SVG is written last, and ends in a hash of all they depend on.
    """
    plot = figure.plot
    inputs = repr((plot.func.__name__, plot.args, plot.keywords, figure.is_one_of_many))
    key = hashlib.sha256(_drawing_code_hash() + inputs.encode()).hexdigest()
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
def _drawing_code_hash() -> bytes:
    sources = sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).digest()


def _write_amounts_in_full(canvas: Canvas) -> bool:
    """Label axes as 1,200,000, and not as 1.2 with a power in a corner. Returns whether labels are long."""
    from matplotlib.ticker import FuncFormatter, MaxNLocator, ScalarFormatter

    has_long_labels = False
    for axes in canvas.axes:
        for axis in (axes.xaxis, axes.yaxis):
            largest = max(map(abs, axis.get_view_interval()))
            if isinstance(axis.get_major_formatter(), ScalarFormatter) and 1000 <= largest < 1e15:
                axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:z,.15g}"))
                if largest >= 1e5:
                    axis.set_major_locator(MaxNLocator(3 if largest >= 1e7 else 4, steps=[1, 2, 5, 10]))
                has_long_labels |= largest >= 1e4
    return has_long_labels


def _render(figure: Figure, suffixes: Sequence[str]) -> dict[str, bytes]:
    from matplotlib import style

    # It logs some hundred lines for each font that it embeds.
    logging.getLogger("fontTools").setLevel(logging.WARNING)
    # Many journals refuse Type 3 fonts, but embedding TrueType takes as long as all the rest of a figure.
    per_figure = {"svg.hashsalt": figure.name, "pdf.fonttype": 3 if figure.is_one_of_many else 42}
    # Starting from the defaults keeps a user's matplotlibrc out. The salt makes the SVG's ids repeatable.
    with style.context(["default", _STYLE | per_figure]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", message="Glyph .* missing from")
        canvas = figure.plot()
        # Long labels may not fit the margins. Measuring them takes a second drawing.
        bounds = "tight" if _write_amounts_in_full(canvas) else None
        files = {suffix: io.BytesIO() for suffix in suffixes}
        for suffix, file in files.items():
            metadata = dict.fromkeys(_CHANGING_METADATA[suffix])
            canvas.savefig(file, format=suffix, metadata=metadata, bbox_inches=bounds)
    return {suffix: file.getvalue() for suffix, file in files.items()}
