"""The libsvm (svmlight) format: a label, then index:value for each feature that is not zero."""

from __future__ import annotations

import io
import re
from typing import TextIO

import numpy as np
import pyarrow as pa

from bench import _limits as limits
from bench._diagnostics import Diagnostics
from bench._errors import InputError
from bench._formats.raw_table import RawTable


def is_libsvm(head: str) -> bool:
    # Comments, and rows whose features are all zero, may come first.
    return bool(re.match(r"(?:\s|#.*\n|[-+\d.]+ *\n)*+[-+\d.,e]+(?:[ \t]+(?:qid|\d+):[-+\d.eE]+)+\s", head))


def read_libsvm(file: TextIO, origin: str, diagnostics: Diagnostics) -> RawTable:
    """Read the file into dense columns x1, x2, ... and a column `label`."""
    from sklearn.datasets import load_svmlight_file

    try:
        features, labels = load_svmlight_file(io.BytesIO(file.read().encode()))
    except (ValueError, OverflowError) as error:
        raise InputError(
            f"{origin} starts like libsvm, but: {error}. A row has one label, then index:value with rising "
            "indices. If the file is a plain table, set `separator`."
        ) from None
    rows, width = features.shape
    limits.require_cells(rows, width, origin)
    if width > limits.CODED_WIDTH:
        raise InputError(f"{origin} has {width:,} features, and the limit is {limits.CODED_WIDTH:,}.")
    diagnostics.format.append("Format: libsvm.")
    names = [*(f"x{number}" for number in range(1, width + 1)), "label"]
    columns = [pa.chunked_array([values]) for values in (*features.toarray(order="F").T, labels)]
    return RawTable(origin, names, columns, np.arange(1, rows + 1), "row", targets=frozenset([width]))
