"""Sizes beyond which a data set is refused. docs/reference/formats.md states them."""

from bench._errors import InputError

GIB = 2**30

DOWNLOAD_BYTES = 2 * GIB
UNPACKED_BYTES = 4 * GIB
# Tables shrink 3 to 100 times. Watching the ratio stops a bomb long before it has filled the disk.
EXPANSION = 500
EXPANSION_FREE_BYTES = 128 * 2**20
# A .tar.gz counts as two.
ARCHIVE_DEPTH = 5
# A category with more levels is coded sparsely for the learners that can take that. For the others, its
# rarest levels become one.
MAX_LEVELS = 300
MAX_CELL_LENGTH = 1_000_000
CODED_WIDTH = 100_000
# Rows times coded width: 8 GB as the matrix that a learner is given.
CODED_CELLS = 1_000_000_000


def require_cells(rows: int, columns: int, origin: str) -> None:
    if rows * columns > CODED_CELLS:
        raise InputError(f"{origin} has more than {CODED_CELLS:,} cells, the limit. Use fewer rows.")


def size(count: float) -> str:
    for unit in ("bytes", "KiB", "MiB"):
        if count < 1024:
            return f"{count:.4g} {unit}"
        count /= 1024
    return f"{count:.4g} GiB"
