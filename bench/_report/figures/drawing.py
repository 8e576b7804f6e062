"""Turns a figure into SVG and PDF, unless an earlier report has the very same one."""

from __future__ import annotations

import hashlib
import io
import logging
import warnings
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from bench._report.figures.canvas import STYLE
from bench._report.parts import Figure


def drawn(figure: Figure, run_id: str, earlier_folders: Sequence[Path]) -> tuple[bytes, bytes]:
    """Drawing is most of a report's cost. The SVG ends in a hash of all that both files depend on."""
    recipe = repr(
        (figure.paint.func.__name__, figure.paint.args, figure.paint.keywords, figure.is_one_of_many)
    )
    # Stored rows name their run, which no figure shows.
    key = hashlib.sha256(_drawing_code() + recipe.replace(run_id, "").encode()).hexdigest()
    stamp = f"<!-- {key} -->\n".encode()
    for folder in earlier_folders:
        with suppress(OSError):
            svg = (folder / f"{figure.name}.svg").read_bytes()
            if svg.endswith(stamp):
                return svg, (folder / f"{figure.name}.pdf").read_bytes()
    svg, pdf = _render(figure)
    return svg + stamp, pdf


@cache
def _drawing_code() -> bytes:
    sources = sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).digest()


def _render(figure: Figure) -> tuple[bytes, bytes]:
    from matplotlib import style

    # It logs some hundred lines for each font that it embeds.
    logging.getLogger("fontTools").setLevel(logging.WARNING)
    # Many journals refuse Type 3 fonts, but embedding TrueType takes as long as all the rest of a figure.
    own = {"svg.hashsalt": figure.name, "pdf.fonttype": 3 if figure.is_one_of_many else 42}
    # Starting from the defaults keeps a user's matplotlibrc out. The salt makes the SVG's ids repeatable.
    with style.context(["default", STYLE | own]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", message="Glyph .* missing from")
        canvas, svg, pdf = figure.paint(), io.BytesIO(), io.BytesIO()
        canvas.savefig(svg, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
        canvas.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return svg.getvalue(), pdf.getvalue()
