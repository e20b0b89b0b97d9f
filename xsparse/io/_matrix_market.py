"""Matrix Market files."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Callable
from typing import BinaryIO, NamedTuple

import numpy as np

import array_api as xp
from array_api import Array

from . import _numbers
from ._dialect import Dialect
from ._duplicates import as_requested, from_entries
from ._entries import (
    inside,
    lossless_endings,
    noted_dtype,
    parse_notes,
    plain_entries,
    restore_dtype,
    wide_integer,
    with_entry_line,
)
from ._npy import as_complex
from ._source import Source, opened
from ._symmetry import SYMMETRIES, mirror
from ._table import read_table, write_table
from ._text import DeclaredCount, Lines, at_line
from ._types import DType, Values

_BANNER = re.compile(r"(?i)\s*%+\s*MatrixMarket\s+(matrix|vector)\b")
_MIN_BULK_ENTRIES = 20_000  # Fewer do not repay the import of SciPy.
_FIELDS: dict[str, list[type]] = {
    "real": [np.float64],
    "double": [np.float64],
    "integer": [np.int64],
    "unsigned-integer": [np.uint64],
    "complex": [np.float64, np.float64],
    "pattern": [],
}


class _Banner(NamedTuple):
    object: str
    layout: str
    field: str
    symmetry: str = "general"


_CHOICES = (("matrix", "vector"), ("coordinate", "array"), tuple(_FIELDS), ("general", *SYMMETRIES))


def read(source: Source, dtype: DType | None) -> Array:
    """Read coordinates as COO, and an array as a dense one."""
    lines = Lines(source.stream)
    comments = lines.take_comments()
    banner_line = next((n for n, line in comments.items() if _BANNER.match(line)), None)
    banner_line = banner_line or min(comments, default=lines.number + 1)
    banner = _parse_banner(comments.get(banner_line, ""), banner_line)
    notes = parse_notes(comments)
    try:
        x = _read_body(source, lines, banner, banner_line, noted_dtype(notes), dtype)
    except ValueError:
        _check_for_sizes_in_comments(source, comments, banner)
        raise
    if "format" in notes and notes["format"].text == "dense" and 0 in x.shape:
        x = xp.empty(x.shape, dtype=x.dtype)
    is_vector = "shape" in notes and x.shape == (x.shape[0], 1)
    return xp.reshape(x, x.shape[:1]) if is_vector and notes["shape"].text == str(x.shape[0]) else x


def _read_body(
    source: Source,
    lines: Lines,
    banner: _Banner,
    banner_line: int,
    noted: DType | None,
    dtype: DType | None,
) -> Array:
    """Read the sizes and the entries."""
    sizes = lines.take("the sizes")
    with at_line(lines.number):
        shape, count = _parse_sizes(sizes, banner)
        source.check_count(count, "entries")
    promise = DeclaredCount(count, "entries", lines.number)
    axes = len(shape) if banner.layout == "coordinate" else 0
    exact = wide_integer(dtype) if banner.field in ("real", "double") and noted is None else None
    columns = read_table(
        lines,
        [np.int64] * axes + (_FIELDS[banner.field] if exact is None else [exact.type]),
        Dialect(truncated=None if exact is None else -1),
        header_line=banner_line,
        rule=inside(shape, promise.line) if axes else None,
        limit=count,
        bulk=_bulk_parser(banner, shape[:axes])
        if count >= _MIN_BULK_ENTRIES and exact is None
        else None,
    )
    lines.check_end(promise, len(columns[0]))
    with with_entry_line(source, header_rows=1):
        values = restore_dtype(_join_values(columns[axes:], count), noted)
        if banner.layout == "array":
            return xp.asarray(_fill_array(as_requested(values, dtype), shape, banner))
        indices = np.stack(columns[:axes], dtype=np.int64)
        indices -= 1
        return from_entries(indices, values, shape, dtype=dtype, base=1, symmetry=banner.symmetry)


def write(stream: BinaryIO, x: Array) -> None:
    """Write a matrix or a vector: a sparse one as coordinates, and a dense one as an array."""
    if x.ndim not in (1, 2):
        raise ValueError(
            f"Matrix Market holds matrices and vectors, not shape {x.shape}; "
            f"write {lossless_endings(x)}"
        )
    # SciPy reads no `vector`, and divides by zero on an `array` with no rows.
    shape = (*x.shape, 1)[:2]
    notes: dict[str, object] = {"shape": x.shape[0]} if x.ndim == 1 else {}
    if x.format == "dense" and shape[0]:
        layout, sizes, columns, values = "array", shape, [], xp.to_numpy(x).ravel("F")
    else:
        indices, values = plain_entries(x, "Matrix Market")
        indices = np.pad(indices, ((0, 2 - x.ndim), (0, 0)), constant_values=1)
        layout, sizes, columns = "coordinate", (*shape, len(values)), list(indices)
        if x.format == "dense":
            notes["format"] = "dense"
    field = {"f": "real", "c": "complex"}.get(x.dtype.kind, "integer")
    if x.dtype == np.uint64:
        field = "unsigned-integer"
    if x.dtype not in (np.int64, np.uint64, np.float64, np.complex128):
        notes["dtype"] = x.dtype
    header = [f"%%MatrixMarket matrix {layout} {field} general"]
    header += [f"% xsparse {key}: {note}" for key, note in notes.items()]
    stream.write("\n".join([*header, " ".join(map(str, sizes)), ""]).encode())
    write_table(stream, columns + ([values.real, values.imag] if field == "complex" else [values]))


def _bulk_parser(
    banner: _Banner, shape: tuple[int, ...]
) -> Callable[[Lines, int], list[Values] | None] | None:
    if banner.object != "matrix":
        return None
    from ._matrix_market_bulk import take_entries

    return functools.partial(take_entries, banner.field, shape)


def _parse_banner(line: str, number: int) -> _Banner:
    words = re.split("[%#]", line.lower().lstrip("% \t"))[0].split()
    if words[:1] != ["matrixmarket"] or len(words) not in (4, 5):
        raise ValueError(
            f"line {number} must be a banner such as "
            "'%%MatrixMarket matrix coordinate real general'"
        )
    banner = _Banner(*words[1:])
    for word, choices in zip(banner, _CHOICES, strict=True):
        if word not in choices:
            raise ValueError(
                f"line {number}: the banner has {_numbers.quoted(word)}; expected one of "
                f"{', '.join(choices)}"
            )
    if (banner.layout, banner.field) == ("array", "pattern"):
        raise ValueError(f"line {number}: the banner says array, but a pattern needs coordinates")
    return banner


def _parse_sizes(line: str, banner: _Banner) -> tuple[tuple[int, ...], int]:
    """Return the shape and the number of entries that should follow."""
    names = ["rows", "columns"] if banner.object == "matrix" else ["length"]
    expected = names + ["entries"] * (banner.layout == "coordinate")
    words = re.split("[%#]", line)[0].split()
    if len(words) != len(expected):
        raise ValueError(f"expected the sizes ({', '.join(expected)}), got {_numbers.quoted(line)}")
    sizes = tuple(map(_numbers.count, words))
    shape = sizes[: len(names)]
    if banner.symmetry != "general" and shape != (shape[0], shape[0]):
        raise ValueError(f"a {banner.symmetry} matrix must be square, not {shape}")
    if banner.layout == "coordinate":
        return shape, sizes[-1]
    if banner.symmetry == "general":
        return shape, math.prod(shape)
    return shape, shape[0] * (shape[0] + (-1 if banner.symmetry == "skew-symmetric" else 1)) // 2


def _check_for_sizes_in_comments(source: Source, comments: dict[int, str], banner: _Banner) -> None:
    """Blame the last comment that reads as the sizes, if the file has no better ones."""
    counts = {n: _promised_entries(line.lstrip("%# \t"), banner) for n, line in comments.items()}
    number = max((n for n, count in counts.items() if count is not None), default=None)
    if number is None:
        return
    with opened(source.path, to_the_end=False) as again:
        lines = Lines(again.stream)
        has_sizes = _promised_entries(lines.next_row(), banner) is not None
        is_at_fault = not has_sizes or lines.pass_over() == counts[number]
    if is_at_fault:
        raise ValueError(
            f"line {number}: the sizes, {_numbers.quoted(comments[number])}, are in a comment; "
            "remove its mark"
        ) from None


def _promised_entries(line: str, banner: _Banner) -> int | None:
    try:
        return _parse_sizes(line, banner)[1]
    except ValueError:
        return None


def _join_values(parts: list[Values], count: int) -> Values:
    if len(parts) == 2:
        return as_complex(*parts)
    return parts[0] if parts else np.ones(count)


def _fill_array(values: Values, shape: tuple[int, ...], banner: _Banner) -> Values:
    """Return the array, given all its elements or the lower triangle by columns."""
    if banner.symmetry == "general":
        return np.ascontiguousarray(values.reshape(shape, order="F"))
    columns, rows = np.triu_indices(shape[0], int(banner.symmetry == "skew-symmetric"))
    indices, values = mirror(np.stack([rows, columns]), values, banner.symmetry, base=1)
    dense = np.zeros(shape, values.dtype)
    dense[tuple(indices)] = values
    return dense
