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

# Left out, so that the same figure gives the same bytes.
_CHANGING_METADATA = {"svg": ("Date", "Creator", "Format", "Type"), "pdf": ("CreationDate",)}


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
    with style.context(["default", STYLE | own]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", message="Glyph .* missing from")
        canvas, files = figure.paint(), {suffix: io.BytesIO() for suffix in suffixes}
        for suffix, file in files.items():
            canvas.savefig(file, format=suffix, metadata=dict.fromkeys(_CHANGING_METADATA[suffix]))
    return {suffix: file.getvalue() for suffix, file in files.items()}
