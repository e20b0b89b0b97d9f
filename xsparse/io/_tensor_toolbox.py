"""What ``export_data`` writes in Sandia's Tensor Toolbox, for MATLAB and for Python (pyttb).

A line each gives the type, the number of axes and the shape. A sparse tensor goes on with the
number of entries, and then as FROSTT does.
"""

from __future__ import annotations

import math

import numpy as np

import array_api as xp
from array_api import Array

from . import _numbers
from ._dialect import Dialect
from ._entries import wide_integer
from ._frostt import Sizes, read_entries
from ._source import Source
from ._table import read_table
from ._text import DeclaredCount, Lines, at_line
from ._types import DType

_REFUSALS = {
    "ktensor": "it holds the factors of a ktensor, not one array; export full(K) instead",
    "matrix": "MATLAB writes a 'matrix' by columns and pyttb by rows; if MATLAB wrote it, change "
    "the word to 'tensor', and otherwise export it as a tensor",
}


def read(source: Source, dtype: DType | None) -> Array:
    """Read an ``sptensor`` as COO, and a ``tensor`` as a dense array."""
    lines = Lines(source.stream)
    kind = lines.take("the type").strip().lower()
    if kind not in ("sptensor", "tensor"):
        fault = _REFUSALS.get(kind, f"expected sptensor or tensor, got {_numbers.quoted(kind)}")
        raise ValueError(f"line {lines.number}: {fault}")
    (axes,) = lines.take_counts(1, "the number of axes")
    shape = lines.take_counts(axes, f"{axes} extents")
    shape_line = lines.number
    if kind == "sptensor":
        (count,) = lines.take_counts(1, "the number of entries")
        sizes = Sizes(shape, shape_line, DeclaredCount(count, "entries", lines.number), rows=4)
        return read_entries(source, lines, sizes, None, dtype)
    promise = DeclaredCount(math.prod(shape), "values", shape_line)
    with at_line(shape_line):
        source.check_count(promise.rows, "values")
    exact = wide_integer(dtype)
    (values,) = read_table(
        lines,
        [np.float64 if exact is None else exact],
        Dialect(truncated=None if exact is None else -1),
        header_line=shape_line,
        limit=promise.rows,
    )
    lines.check_end(promise, len(values))
    return xp.asarray(np.ascontiguousarray(values.reshape(shape, order="F")))
